"""`casewatch case` and `casewatch answer`, against two replicas on real Kafka."""

import json
import time
from contextlib import ExitStack

import pytest

from casewatch.cli.main import main
from casewatch.model.file import model_to_bytes
from tests.support.daemon import Daemon, sets
from tests.support.engines import STEPS, USERS, orders_model
from tests.support.topics import Follower, create_topic, send

RULES = """
[fields]
exclude = ["card"]

[[rules]]
name = "ship in time"
activity = "pay"
followed_by = "ship"
within = "30d"

[[rules]]
name = "approved once"
activity = "approve"
at_most = 1
"""
UNCHECKED = tuple(step for step in STEPS if step != "check")
START = round(time.time() - 3600) * 1000


def events(case, steps=STEPS, end=True):
    for at, step in enumerate(steps):
        event = {"case_id": case, "activity": step, "timestamp": START + at * 62_000, "user": USERS[step]}
        yield case, event | {"card": "4111", "end": end and at == len(steps) - 1}


@pytest.fixture
def command(bootstrap, name, capfd, monkeypatch):
    monkeypatch.setattr("casewatch.telemetry.logs.start_logging", lambda: None)

    def run(*arguments, status=0):
        assert main([*arguments, "--bootstrap", bootstrap, "--name", name, *sets(kafka__connect_timeout=60)]) == status
        return "".join(capfd.readouterr())

    return run


def test_any_case_is_found_and_an_answer_reaches_every_replica(command, bootstrap, name, tmp_path, monkeypatch):
    (model := tmp_path / "orders.model").write_bytes(model_to_bytes(orders_model()))
    (config := tmp_path / "casewatch.toml").write_text(RULES)
    topic = create_topic(bootstrap, f"{name}-events", 2)
    options = ["--model", model, "--config", config, *sets(model__refresh=False, cases__reorder_grace=0)]
    with ExitStack() as stack:
        replicas = [stack.enter_context(Daemon(bootstrap, name, topic, *options)) for _ in range(2)]
        verdicts = stack.enter_context(Follower(bootstrap, f"{name}.cases"))
        for replica in replicas:
            replica.wait_ready().wait_for(lambda each=replica: each.metric("partitions_owned") == 1, "a partition each")

        def closed(steps, *cases):
            send(bootstrap, topic, [each for case in cases for each in events(case, steps)], partitioner="murmur2")
            replicas[0].wait_for(lambda: {*cases} <= {each["case_id"] for each in verdicts.records()}, "verdicts")
            return [each for each in verdicts.records() if each["case_id"] in cases]

        def answer(alert, decision, counted):
            said = command("answer", alert, f"--{decision}", "--note", "a new way", "--by", "Zoë")
            for replica in replicas:
                replica.wait_for(lambda each=replica: each.metric("answered_alerts") == counted, "the answer")
            return said

        send(bootstrap, topic, events("waiting", STEPS[:4], end=False), partitioner="murmur2")
        (published,) = closed(STEPS, "fine")
        closed(UNCHECKED, "hasty")
        closed(STEPS[:3] + STEPS[2:], "twice")

        fine = json.loads(command("case", "fine"))
        assert published.items() <= fine.items() and not fine["open"] and fine["alerts"] == []
        assert fine["events"][2] == {"activity": "approve", "time": START + 124_000, "attributes": {"user": "manager"}}
        waiting = json.loads(command("case", "waiting"))
        assert (waiting["open"], waiting["trace"]) == (True, list(STEPS[:4]))
        assert {each["rule"]: each["time"] for each in waiting["deadlines"]}["ship in time"] == (
            START + 186_000 + 30 * 86_400_000
        )
        assert "knows no case 'nobody'" in command("case", "nobody", status=1)

        alert = json.loads(command("case", "hasty"))["alerts"][0]["id"]
        assert "No longer alerts: 'check' was skipped" in answer(alert[:12], "reject", 1)
        like = [f"like-{number}" for number in range(6)]  # on both partitions
        assert all(each["anomalous"] and each["suppressed"] for each in closed(UNCHECKED, *like))
        with monkeypatch.context() as terminal:
            terminal.setattr("sys.stdout.isatty", lambda: True)
            shown = command("case", "hasty")
        assert "closed, anomalous" in shown and "user=manager" in shown and "rejected by Zoë" in shown

        breach = next(each for each in json.loads(command("case", "twice"))["alerts"] if each["data"]["rule"])
        assert "cannot be rejected" in command("answer", breach["id"], "--reject", status=2)
        assert "there is no alert" in command("answer", "0" * 32, "--confirm", status=2)
        answer(alert, "undo", 0)
        assert not any(each["suppressed"] for each in closed(UNCHECKED, "after-0", "after-1"))

    hasty = json.loads(command("case", "hasty"))
    assert (hasty["held"], hasty["anomalous"], hasty["events"][1]["time"]) == (False, True, START + 62_000)
