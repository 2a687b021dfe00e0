"""Simulated claims as Kafka messages, a model of them, and what one engine makes of them without Kafka."""

import json

from casewatch.cases.whole_log import traces_of
from casewatch.engine.partition import Engine
from casewatch.events.wire.decoding import Decoder
from casewatch.model.file import model_to_bytes, read_model
from casewatch.settings import Settings
from casewatch.simulation.simulator import simulate
from casewatch.training.learning import train
from casewatch.verdicts.records import encode_record


def write_model(path, seed=100, cases=1500):
    events, _ = simulate(cases, seed=seed)
    path.write_bytes(model_to_bytes(train(traces_of(events, Settings()), Settings())))
    return path


def events_of(batch):
    """One dict an event, with the time in epoch milliseconds."""
    columns = {"case_id": batch.case_ids, "activity": batch.activities, "timestamp": (batch.times // 1000).tolist()}
    columns |= batch.attributes | {"end": [end or None for end in batch.ends.tolist()]}
    if batch.event_ids:
        columns["event_id"] = batch.event_ids
    rows = zip(*columns.values(), strict=True)
    return [{name: value for name, value in zip(columns, row, strict=True) if value is not None} for row in rows]


def claims(cases, **scenario):
    return events_of(simulate(cases, **scenario)[0])


def keyed(events):
    return [(event["case_id"], event) for event in events]


def traces_in(events):
    """Each case's activities, in time order."""
    traces = {}
    for event in sorted(events, key=lambda event: event["timestamp"]):
        traces.setdefault(event["case_id"], []).append(event["activity"])
    return traces


def last_traces(verdicts):
    return {verdict["case_id"]: verdict["trace"] for verdict in sorted(verdicts, key=lambda each: each["revision"])}


def closing_events(after, partitions=1, days=1):
    """Enough later cases on every partition to carry its clock past all of `after`, when ticks are off."""
    time = max(event["timestamp"] for event in after) + days * 86_400_000
    return [
        {"case_id": f"later-{number}", "activity": after[0]["activity"], "timestamp": time}
        for number in range(60 * partitions)
    ]


def without_kafka(events, settings, model_path):
    """The verdicts and the alerts of one engine, as parsed JSON."""
    engine = Engine(settings)
    engine.adopt(read_model(model_path))
    output = engine.process(Decoder(settings).decode([json.dumps(event).encode() for event in events]).events)
    return [json.loads(encode_record(records)) for records in (output.verdicts, output.alerts)]
