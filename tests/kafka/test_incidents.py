import json
import signal

from casewatch.simulation.orders import Trouble, order_events
from tests.support.daemon import casewatch
from tests.support.incidents import two_replicas


def test_incidents_span_replicas_survive_the_leader_and_are_accepted_by_command(bootstrap, name):
    events, labels = order_events(700, [Trouble("outage", 250, 60), Trouble("bug", 420, size=0.2)], seed=3)
    kinds = {label.case_id: label.kind for label in labels}
    cuts = events.times.searchsorted([events.times[0] + seconds * 10**6 for seconds in (0, 220, 285, 560, 800)])
    calm, outage, bug, rest = map(events.slice, cuts[:-1], cuts[1:])

    def command(*arguments):
        done = casewatch("incidents", *arguments, "--bootstrap", bootstrap, "--name", name)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    with two_replicas(bootstrap, name, "--set", "kafka.ticks=false") as pipeline:

        def told():
            return [
                (a["type"][19:], a["data"]["kind"])
                for a in pipeline.alerts.records()
                if ".incident." in a["type"] and "updated" not in a["type"]
            ]

        pipeline.send(calm)
        pipeline.wait_for(lambda: all(one.metric("model_training_cases") > 500 for one in pipeline.replicas), "a model")
        pipeline.send(outage)
        pipeline.wait_for(told, "the outage")
        pipeline.replicas.sort(key=lambda one: -one.metric("leader"))
        pipeline.wait_for(lambda: pipeline.replicas[0].metric("incidents_open", kind="waiting") == 1, "the gauge")
        assert pipeline.replicas.pop(0).stop(signal.SIGKILL) == -signal.SIGKILL
        pipeline.send(bug)
        pipeline.wait_for(lambda: len(told()) >= 3, "the bug")

        waiting, skipping = map(json.loads, command("list"))
        assert (waiting["status"], waiting["activity"], skipping["status"]) == ("resolved", "take payment", "open")
        assert (skipping["causes"][0]["field"], skipping["causes"][0]["value"]) == ("app", "beta")
        held = {case for case, kind in kinds.items() if kind == "outage"}
        listed = set(command("show", waiting["incident"], "--cases"))
        assert len(listed & held) > 0.95 * len(held) and len(listed - held) < 0.1 * len(held)
        command("accept", skipping["incident"], "--note", "free samples")
        pipeline.send(rest)
        # The gauges trail the topic, so at first they tell of the time before the rest was sent.
        pipeline.wait_for(lambda: len(pipeline.published().verdicts) > len(labels) - 200, "the rest")
        pipeline.wait_for(lambda: len(told()) >= 4, "the acceptance")
        assert told() == [
            ("opened", "waiting"),
            ("resolved", "waiting"),
            ("opened", "deviation"),
            ("accepted", "deviation"),
        ]
        found = pipeline.published()

    assert len({alert["id"] for alert in found.alerts}) == len(found.alerts)
    assert len(found.alerting & held) <= 60
    buggy = [found.verdicts[case] for case, kind in kinds.items() if kind == "bug" and case in found.verdicts]
    accepted_at = rest.times[0] // 1000
    before = [verdict for verdict in buggy if verdict["ended"] < accepted_at - 30_000]
    assert all(verdict["anomalous"] for verdict in before) and len(before) > 150
    assert sum(verdict["incident"] == skipping["incident"] for verdict in before) > len(before) - 80
    assert all(verdict["incident"] or verdict["case_id"] in found.alerting for verdict in before)
    after = [verdict for verdict in buggy if verdict["started"] > accepted_at]
    assert len(after) > 50 and sum(verdict["anomalous"] for verdict in after) <= 2
