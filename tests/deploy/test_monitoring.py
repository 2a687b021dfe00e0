"""Two pipelines, one with two replicas, on real Kafka, watched by real Prometheus and Alertmanager."""

import json
import math
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.deploy.local_compose import LocalCompose
from tests.support.daemon import Daemon, casewatch, sets
from tests.support.programs import get_json
from tests.support.streams import claims, keyed
from tests.support.topics import Follower, create_topic, send

DASHBOARDS = [json.loads(path.read_text()) for path in Path("deploy/grafana/dashboards").glob("*.json")]
PANELS = [panel for dashboard in DASHBOARDS for panel in dashboard["panels"] if panel["type"] != "row"]
TOTALS = {panel["title"]: panel["targets"][0]["expr"] for panel in PANELS if panel["type"] != "timeseries"}
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]
QUERIES += [mark["expr"] for dashboard in DASHBOARDS for mark in dashboard["annotations"]["list"]]


def filled(query, pipeline):
    """As Grafana fills in its variables."""
    return query.replace("$pipeline", pipeline).replace("$__rate_interval", "20s").replace("$__range", "30m")


class Pipeline:
    def __init__(self, stack, bootstrap, name, replicas):
        self.name, self.events, self._bootstrap, self._start = name, 0, bootstrap, {}
        self.topic = create_topic(bootstrap, f"{name}-events", replicas)
        options = sets(web__enabled="false", model__warmup_cases=300, kafka__silence_alert_after=0, kafka__ticks=False)
        # Weeks of claims arrive at once, so time would accept an incident before Prometheus had seen it open.
        options += ["--config", "tests/deploy/one_rule.toml", *sets(incidents__accept_after=0)]
        self.daemons = [stack.enter_context(Daemon(bootstrap, name, self.topic, *options)) for _ in range(replicas)]
        self.verdicts, self.alerts = (
            stack.enter_context(Follower(bootstrap, f"{name}.{s}")) for s in ("cases", "alerts")
        )

    def feed(self, cases, renamed=None, **scenario):
        events = claims(cases, seed=self.events, prefix=f"{self.events}-", **self._start, **scenario)
        if renamed:
            first = events[0]["activity"]
            events = [event | {"activity": renamed} if event["activity"] == first else event for event in events]
        send(self._bootstrap, self.topic, keyed(events))
        self.events, self._start = self.events + len(events), {"start": events[-1]["timestamp"] * 1000}


def test_dashboards_agree_with_the_topics_and_a_surge_reaches_alertmanager(bootstrap, name, tmp_path):
    with ExitStack() as stack:
        busy, calm = Pipeline(stack, bootstrap, name, 2), Pipeline(stack, bootstrap, f"{name}-calm", 1)
        compose, began = stack.enter_context(LocalCompose(tmp_path)), time.time()
        compose.start_monitoring([f"127.0.0.1:{daemon.metrics_port}" for daemon in busy.daemons + calm.daemons])

        def values(query, label="pipeline"):
            return {each["metric"].get(label): float(each["value"][1]) for each in compose.query(query)}

        def wait_for_value(query, value):
            compose.wait_for(lambda: values(query).get(name) == value, f"{query} to be {value}")

        def firing(rule):
            alerts = get_json(f"http://{compose.address['9093']}/api/v2/alerts", filter=f'alertname="{rule}"')
            return [alert["labels"]["pipeline"] for alert in alerts]

        wait_for_value("count by (pipeline) (casewatch_partitions_owned == 1 and casewatch_ready == 1)", 2)
        calm.feed(50)
        busy.feed(700, anomaly_rate=0.02)
        wait_for_value("count by (pipeline) (casewatch_model_training_cases > 0)", 2)
        busy.feed(300, anomaly_rate=0.02, stall_rate=0.03)
        wait_for_value("sum by (pipeline) (casewatch_events_total)", busy.events)
        assert compose.query('ALERTS{alertname=~"Casewatch(.*Surge|Drift)"}') == []

        busy.feed(500, anomaly_rate=0.8)
        send(bootstrap, busy.topic, [(str(number), b"{") for number in range(300)])
        for rule in ("CasewatchAnomalySurge", "CasewatchDeadLetterSurge"):
            assert compose.wait_for(lambda rule=rule: firing(rule), rule) == [name]
        busy.feed(400, renamed="a new first step")
        for rule in ("CasewatchDrift", "CasewatchIncidentOpen"):
            assert set(compose.wait_for(lambda rule=rule: firing(rule), rule)) == {name}
        wait_for_value("sum by (pipeline) (casewatch_events_total)", busy.events)

        def counted():
            closed = values("sum by (pipeline) (casewatch_cases_closed_total)")
            by_type = values(f'sum by (type) (casewatch_alerts_total{{pipeline="{name}"}}) > 0', "type")
            anomalous = values("sum by (pipeline) (casewatch_cases_anomalous_total)")[name]
            return closed, anomalous, by_type

        def published():
            closed = {pipeline.name: len(pipeline.verdicts.records()) for pipeline in (busy, calm)}
            anomalous = sum(verdict["anomalous"] for verdict in busy.verdicts.records())
            return closed, anomalous, Counter(alert["type"].split(".")[-1] for alert in busy.alerts.records())

        compose.wait_for(lambda: counted() == published(), "the counters to agree with the topics")

        closed, anomalous, by_type = published()
        strongest = [verdict["deviations"][0] for verdict in busy.verdicts.records() if verdict["anomalous"]]

        def shown(title, label="pipeline", pipeline=".+"):
            return values(filled(TOTALS[title], pipeline), label)

        def about(count):
            return pytest.approx(count, rel=0.2, abs=3)  # Prometheus extrapolates, by much over so short a history

        assert shown("Ready replicas") == {name: 2, calm.name: 1}
        assert shown("Cases closed") == about(closed)
        assert shown("Cases closed", pipeline=calm.name).keys() == {calm.name}
        assert shown("Anomalous cases") == about({name: anomalous, calm.name: 0})
        assert shown("Stalled cases") == about({name: by_type["stalled"], calm.name: 0})
        assert shown("Dead letters in this time range")[name] == about(300)
        for title, label in (("Kinds of deviation", "kind"), ("Activities that deviate most", "activity")):
            leading, count = Counter(deviation[label] for deviation in strongest).most_common(1)[0]
            assert shown(title, label, name)[leading] == about(count)

        def has_data(query):
            found = compose.query(filled(query, name), start=began, end=time.time(), step=1)
            assert {each["metric"]["pipeline"] for each in found} <= {name}
            return any(math.isfinite(float(value)) for each in found for _, value in each["values"])

        alert = next(each for each in busy.alerts.records() if each["type"] == "casewatch.case.anomalous")
        assert casewatch("answer", alert["id"], "--confirm", "--bootstrap", bootstrap, "--name", name).returncode == 0
        min(busy.daemons, key=lambda daemon: daemon.metric("leader")).stop()  # so that the other has to restore
        for query in QUERIES:
            compose.wait_for(lambda query=query: has_data(query), f"data from {query}")
        for dashboard in DASHBOARDS:
            metric, label = dashboard["templating"]["list"][1]["query"].removeprefix("label_values(")[:-1].split(", ")
            assert values(metric, label).keys() == {name, calm.name}
