"""A stream is sent while faults are inflicted, and then the output is checked."""

import sys
import time
import zlib
from collections import Counter
from datetime import UTC, datetime
from itertools import cycle, islice
from random import Random
from typing import NamedTuple

from casewatch.cases.whole_log import traces_of
from casewatch.model.file import model_to_bytes
from casewatch.settings import Settings
from casewatch.simulation.orders import Trouble, order_events
from casewatch.training.learning import train
from tests.chaos.answers import Operator
from tests.chaos.brokers import Brokers
from tests.chaos.fleet import Fleet
from tests.chaos.output import assert_same_output, checked_output, count_uncommitted, has_read_everything, is_complete
from tests.chaos.stream import Sender, Stream
from tests.support.broker import Cluster
from tests.support.daemon import Daemon, sets
from tests.support.registry import StubRegistry
from tests.support.streams import claims, events_of
from tests.support.topics import Follower, create_topic, wait_until

PARTITIONS = 6
CASE_ALERTS = {f"casewatch.case.{kind}" for kind in ("deviating", "stalled", "anomalous", "cleared")}
# Ticks follow the wall clock, so two runs are alike only without them. Small snapshots are interrupted often.
USUAL = sets(kafka__ticks=False, kafka__snapshot_bytes=300_000, kafka__silence_alert_after=0)
USUAL += ["--set", "kafka.properties.session.timeout.ms=3000"]
# So does the moment at which an incident mutes case alerts.
FIXED = sets(model__refresh=False, drift__enabled=False, incidents__enabled=False)
REFRESHING = sets(model__refresh_interval=2, model__window_cases=2000, discovery__effort=0.05)

OF_REPLICAS = ("kill_in_transaction", "freeze", "kill_in_restore", "scale_up", "scale_down", "kill")
OF_MESSAGES = ("wide_event", "reused_id", "compressed_backlog", "events_ahead", "open_transaction")


class Plan(NamedTuple):
    events: int
    faults: int
    seed: int


class Result(NamedTuple):
    events: int
    faults: int
    brokers_killed: int
    verdicts: int
    alerts: int
    aborted_verdicts: int
    answers: int
    models: int
    peak_mb: int


class Trial:
    def __init__(self, kafka, name, plan, events=None, disorder=0.002):
        self.kafka, self.bootstrap, self.name, self.plan = kafka, kafka.bootstrap, name, plan
        events = events or claims(plan.events // 7, seed=plan.seed, stall_rate=0.01, event_ids=True)
        self.topics, self.shards = [create_topic(self.bootstrap, f"{name}-events", PARTITIONS)], PARTITIONS
        self.stream = Stream(self.topics[0], events, plan.seed, disorder)

    def run(self, options, odd=OF_MESSAGES, released=False, after_fault=lambda fleet, number: None, at_end=bool):
        random, sender = Random(self.plan.seed), Sender(self.bootstrap, self.stream)
        of_brokers = ("kill_leader", "kill_coordinator") if isinstance(self.kafka, Cluster) else ("restart_broker",)
        faults = list(islice(cycle((*of_brokers, *(*OF_REPLICAS, *odd) * 2)), self.plan.faults - released))
        faults = ["upgrade"] * released + random.sample(faults, len(faults))
        operator = Operator(self.bootstrap, self.name)
        with Fleet(self.bootstrap, self.name, self.topics, self.shards, [*USUAL, *options], random) as fleet:
            brokers = Brokers(self.kafka, fleet, [*self.topics, f"{self.name}.state"], random)
            for replica in [fleet.start(released) for _ in range(fleet.size)]:
                replica.wait_ready()
            sender.start()
            for number, fault in enumerate(faults, 1):
                sender.released = 0.9 * number / len(faults)
                print(f"{time.strftime('%X')} {self.name}: fault {number} of {len(faults)}, {fault}", file=sys.stderr)
                if fault == "upgrade":
                    wait_until(fleet.newest_model, "the release's first model", 600)
                getattr(next(each for each in (fleet, brokers, sender) if hasattr(each, fault)), fault)()
                fleet.check()
                after_fault(fleet, number)
                assert sender.is_alive(), "the stream ran out before the faults did"
                if number == 1:
                    operator.start()
            sender.released = 1
            sender.join()
            assert not sender.failures
            self._await_the_end(self.name, self.topics)
            at_end()
            answers = operator.check(fleet.replicas)
            fleet.check()
            for replica in fleet.replicas:
                assert replica.wait_ready().stop() == 0
        verdicts, alerts = self.output = checked_output(self.bootstrap, self.name, self.stream)
        counts = len(self.stream.events), len(faults), sum(fault in of_brokers for fault in faults)
        aborted = count_uncommitted(self.bootstrap, f"{self.name}.cases") - len(verdicts)
        models = len({verdict["model"] for verdict in verdicts} - {None})
        return Result(*counts, len(verdicts), len(alerts), aborted, answers, models, fleet.peak_memory // 10**6)

    def compare_with_a_calm_run(self, topic, options):
        with Daemon(self.bootstrap, name := f"{self.name}-calm", topic, *USUAL, *options):
            self._await_the_end(name, [topic])
        assert_same_output(self.output, checked_output(self.bootstrap, name, self.stream))
        assert {alert["type"] for alert in self.output[1]} == CASE_ALERTS

    def _await_the_end(self, name, topics):
        wait_until(lambda: has_read_everything(self.bootstrap, name, topics), "the replicas to catch up", 600)
        with Follower(self.bootstrap, f"{name}.cases") as cases:
            wait_until(lambda: is_complete(cases.records(), self.stream), "the last verdicts", 120)


def fixed_model_trial(kafka, name, plan, model_file):
    trial, options = Trial(kafka, name, plan), ["--model", model_file, *FIXED]
    result = trial.run(options)
    trial.compare_with_a_calm_run(trial.topics[0], options)
    return result


def three_topics_trial(kafka, name, plan, model_file):
    """Each step has its topic, as JSON, Avro or Protobuf. No producer is waited for less than any fault lasts."""
    trial = Trial(kafka, name, plan, disorder=0)
    stream, single = trial.stream, create_topic(kafka.bootstrap, f"{name}-single", 3)
    stream.messages = [(single, *message[1:]) for message in stream.messages]
    whole = Sender(kafka.bootstrap, stream)
    whole.released = 1
    whole.run()
    trial.topics, trial.shards = [create_topic(kafka.bootstrap, f"{name}-{count}", count) for count in (1, 2, 3)], 3

    def topic_of(key, event):
        step = event["activity"] if isinstance(event, dict) and key.startswith("claim") else key
        return trial.topics[zlib.crc32(step.encode()) % 3]

    stream.messages = [(topic_of(key, event), key, event) for _, key, event in stream.messages]
    example = {field: value for event in stream.events for field, value in event.items()} | {"amount": 0.5}
    with StubRegistry() as registry:
        stream.encoders = {trial.topics[1]: registry.avro(example), trial.topics[2]: registry.protobuf(example)}
        options = ["--model", model_file, *FIXED]
        result = trial.run([*options, *sets(fields__schema_registry=registry.url, kafka__max_wait="1h")], odd=())
    trial.compare_with_a_calm_run(single, options)
    return result


def refreshing_trial(kafka, name, plan, _):
    def let_discovery_finish(fleet, number):
        """On a slow machine, every leader might die first."""
        if number % 20 in (1, 2):
            version = fleet.newest_model()
            wait_until(lambda: fleet.newest_model() > version, "another model", 600)

    result = Trial(kafka, name, plan).run(
        REFRESHING, (*OF_MESSAGES, "unkeyed_message"), after_fault=let_discovery_finish
    )
    assert result.models > 1, "the model was never refreshed"
    return result


def incidents_trial(kafka, name, plan, model_file):
    """Two troubles befall the orders, and each is told once, whoever leads by then."""
    troubles = [Trouble("outage", start=300, seconds=60), Trouble("bug", start=600, seconds=100)]
    events = events_of(order_events(1000, troubles, plan.seed)[0])
    model = train(traces_of(order_events(900, seed=plan.seed + 1)[0], Settings()), Settings())
    (model_file := model_file.with_name("orders.json")).write_bytes(model_to_bytes(model))
    trial = Trial(kafka, name, plan, [each | {"event_id": str(at)} for at, each in enumerate(events)], disorder=0)

    def let_the_leader_catch_up():
        """It reads the shards' reports after their verdicts are out."""
        with Follower(trial.bootstrap, f"{name}.alerts") as own:
            wait_until(lambda: sum(one["type"].endswith(".resolved") for one in own.records()) >= 2, "incidents", 120)

    options = ["--model", model_file, *sets(model__refresh=False)]
    result = trial.run(options, odd=("open_transaction",), at_end=let_the_leader_catch_up)
    verdicts, alerts = trial.output
    # The stream's end is a trouble too: no more orders come.
    end = datetime.fromtimestamp(events[0]["timestamp"] / 1000 + 950, UTC)
    news = [alert for alert in alerts if ".incident." in alert["type"] and datetime.fromisoformat(alert["time"]) < end]
    told = [alert["type"].rpartition(".")[2] for alert in news if not alert["type"].endswith("updated")]
    assert Counter(told) == {"opened": 2, "resolved": 2}, [(alert["type"], alert["data"]["summary"]) for alert in news]
    alerted = {alert.get("subject") for alert in alerts}
    opened = {alert["data"]["incident"] for alert in alerts if alert["type"].endswith("incident.opened")}
    # None may be muted at all: in a backlog, shards can be through a trouble before they hear of its incident.
    anomalous = [each for each in verdicts if each["anomalous"]]
    untold = [each for each in anomalous if each["case_id"] not in alerted and each["incident"] not in opened]
    assert anomalous and not untold, untold[:3]
    return result


def upgrade_trial(kafka, name, plan, _):
    """The input has no keys, so the release also leaves events held in the repartition topic."""
    trial = Trial(kafka, name, plan)
    trial.stream.messages = [(topic, str(at), event) for at, (topic, _, event) in enumerate(trial.stream.messages)]
    return trial.run(sets(model__refresh_interval=60, discovery__effort=0.05, discovery__time_limit=600), released=True)
