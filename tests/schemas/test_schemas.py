"""The shipped schemas, against what the engine really publishes."""

import json
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import get_args

import pytest
from cloudevents.core.bindings.kafka import KafkaMessage, from_structured_event
from jsonschema import Draft202012Validator
from msgspec import structs

from casewatch.cases.whole_log import traces_of
from casewatch.engine.partition import Engine
from casewatch.events.wire.decoding import Decoder
from casewatch.events.writing import event_messages
from casewatch.incidents.alerts import drift_alert, incident_alert, silent_alert
from casewatch.incidents.board import Incident, Place, Symptom
from casewatch.incidents.drift import Drift
from casewatch.schemas.__main__ import schema_files
from casewatch.settings import Settings
from casewatch.simulation.simulator import simulate
from casewatch.training.learning import train
from casewatch.verdicts.decoding import decode_alert
from casewatch.verdicts.records import AlertType, Cause, Condition, encode_record


def validator(name):
    schema = json.loads((files("casewatch.schemas") / f"{name}.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    for definition in schema["$defs"].values():
        definition["additionalProperties"] = False  # consumers must allow new fields, but ours must all be listed
    return Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)


@pytest.fixture(scope="module")
def published():
    settings = Settings()
    events, _ = simulate(300, anomaly_rate=0.2, stall_rate=0.1, out_of_hours_rate=0.05, seed=2)
    engine = Engine(settings)
    unscored = engine.process(simulate(5, prefix="early-")[0]).verdicts
    engine = Engine(settings)
    engine.adopt(train(traces_of(simulate(1000, seed=1)[0], settings), settings))
    output = engine.process(replace(events, case_ids=[f"<Zoë> {case}" for case in events.case_ids]))
    drift = Drift(new=["a"], gone=["b"], summary="changed", case_id="1", time=0, since_cases=1)
    alerts = [*output.alerts, drift_alert("claims", drift, engine.model_id), silent_alert("claims", 0, 60)]
    cause = Cause("app", "beta", 0.97, 0.08, "97% have app 'beta'", Condition("version", 2))
    incident = Incident(
        id="a-1", symptoms=[Symptom("waiting", Place("pay", "wait"))], since=0, latest=1, causes=[cause]
    )
    kinds = [kind for kind in get_args(AlertType) if ".incident." in kind]
    alerts[:0] = [incident_alert("claims", kind, incident, 1) for kind in kinds]
    alerts.insert(0, structs.replace(output.alerts[0], type="casewatch.case.due"))
    return [*unscored, *output.verdicts], alerts


def test_the_generated_schemas_are_up_to_date():
    for path, text in schema_files().items():
        assert path.read_text() == text, "run: python -m casewatch.schemas"


def test_verdicts_follow_their_schema(published):
    verdicts, schema = json.loads(encode_record(published[0])), validator("verdict")
    assert {verdict["score"] is None for verdict in verdicts} == {True, False}
    for verdict in verdicts:
        schema.validate(verdict)
    assert not schema.is_valid(verdicts[0] | {"score": 1.5})


def test_alerts_of_every_type_follow_their_schema_and_are_cloud_events(published):
    alerts, schema = published[1], validator("alert")
    assert {alert.type for alert in alerts} == set(get_args(AlertType))
    for alert, content in zip(alerts, map(encode_record, alerts), strict=True):
        schema.validate(record := json.loads(content))
        event = from_structured_event(KafkaMessage(headers={}, key=None, value=content))
        assert (event.get_id(), event.get_subject()) == (alert.id, alert.subject or None)
        assert event.get_data() == record["data"]
        assert encode_record(decode_alert(content)) == content
    assert not schema.is_valid(record | {"type": "casewatch.case.anomalous"})


def test_the_simulators_events_follow_their_schema():
    events, schema = simulate(20, event_ids=True)[0], validator("event")
    for value in event_messages(events, 0, len(events))[1]:
        schema.validate(json.loads(value))


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"case_id": 476, "timestamp": 1767614400000, "event_id": 7, "end": True, "order": {"amount": 1.5}},
        {"event_id": None, "end": None},
        {"case_id": " "},
        {"case_id": None},
        {"activity": "x" * 513},
        {"timestamp": "soon"},
        {"end": "perhaps"},
    ],
)
def test_the_event_schema_and_the_daemon_agree(change):
    event = {"case_id": "476", "activity": "pay", "timestamp": "2026-01-05T09:30:00+01:00"} | change
    assert validator("event").is_valid(event) == (not Decoder(Settings()).decode([json.dumps(event).encode()]).refusals)


def test_the_docs_name_every_field():
    page = Path("docs/records.md").read_text()
    for name in ("alert", "verdict"):
        for definition in validator(name).schema["$defs"].values():
            assert [field for field in definition["properties"] if f"`{field}`" not in page] == []
