import json
import re
import sys

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.admin import ResourceType as Resource

from casewatch.cli.main import main
from tests.kafka.test_security import allow, create_topics_by_hand, environment
from tests.support.broker import PASSWORD, Broker
from tests.support.logs import NOON, event
from tests.support.registry import StubRegistry
from tests.support.topics import create_topic, send


def check(capfd, *arguments):
    """The exit status, and each finding as `status: message` by its section and subject."""
    status = main(["check", *map(str, arguments)])
    findings = map(json.loads, capfd.readouterr().out.splitlines())
    return status, {(f["section"], f["subject"]): f"{f['status']}: {f['message']}" for f in findings}


def test_a_file_shows_its_events_attributes_and_bad_rows(tmp_path, capfd):
    rows = [f"{n // 2},{'ab'[n % 2]},{NOON},{'xy'[n % 2]},token-{n},secret,\n" for n in range(600)]
    (tmp_path / "log.csv").write_text("Case,Task,Time,user,token,email,blank\n" + "".join(rows) + "1,a,never,,,,\n")
    options = ["--set", "fields.exclude=email", "--set", "cases.end_activities=B"]
    status, found = check(capfd, tmp_path / "log.csv", *options)
    assert status == 0 and "secret" not in str(found)
    assert found["fields", "activity"].startswith("ok: Task")
    assert f"'a' at {NOON}; user='x'" in found["first events", "case 2"]
    assert found["attributes", "user"].startswith("ok: 2 texts, on 100% of events; scored")
    assert found["attributes", "token"].startswith("ignored: 600 texts")
    assert "fields.exclude" in found["attributes", "email"] and "empty" in found["attributes", "blank"]
    assert "timestamp" in found["bad rows", "line 602"]
    assert "'B', which does not occur" in found["cases", "end activity"]


def test_a_terminal_sees_users_text_as_text(tmp_path, capsys, monkeypatch):
    (tmp_path / "log.csv").write_text(f"case,activity,time\n[red]\x1b[2J,a,{NOON}\n")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert main(["check", str(tmp_path / "log.csv")]) == 0
    assert r"[red]\x1b[2J" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("partitioner", "expected"),
    [("murmur2_random", "ok: .*Java"), ("consistent_random", "ok: .*librdkafka"), (None, "warning: .*not keyed")],
)
def test_a_topic_shows_its_keys_and_dead_letters_and_creates_nothing(bootstrap, name, capfd, partitioner, expected):
    create_topic(bootstrap, name, 3)
    events = [event(case_id=f"c{n % 20}") for n in range(60)]
    messages = [(e["case_id"], e) if partitioner else (None, e, n % 3) for n, e in enumerate(events)]
    send(bootstrap, name, [*messages, (None, b"oops", 1)], partitioner=partitioner or "random")
    status, found = check(capfd, "--bootstrap", bootstrap, "--input", name, "--name", name)
    assert status == 0 and re.match(expected, found["keys", "partitions"])
    assert "60 of the first 61" in found["messages", name] and "partition 1" in found["messages", "1 dead letter"]
    topics = AdminClient({"bootstrap.servers": bootstrap}).list_topics(timeout=30).topics
    assert [topic for topic in topics if topic.startswith(name)] == [name]


def test_unknown_fields_and_an_expiring_state_topic_are_problems(bootstrap, name, capfd):
    create_topic(bootstrap, f"{name}.state", config={"retention.ms": "1000", "retention.bytes": "-1"})
    send(bootstrap, create_topic(bootstrap, name), [(None, {"order": 1, "activity": "a", "timestamp": NOON})])
    status, found = check(capfd, "--bootstrap", bootstrap, "--topic", name, "--name", name)
    assert status == 2 and "retention.ms=-1" in found["topics", "configuration"]
    assert "fields.case_id" in found["fields", "mapping"] and "'order'" in found["fields", "mapping"]


SOURCES = """
[fields]
schema_registry = "{registry}"
drop = {{ activity = "ping" }}
[fields.topics."*-protobuf"]
case_id = "$key"
activity = "$topic"
[fields.topics."*-cloud"]
preset = "cloudevents"
[fields.topics."*-changes"]
preset = "debezium"
case_id = "id"
"""


def test_each_kind_of_source_shows_its_own_events(bootstrap, name, capfd, tmp_path):
    topics = [create_topic(bootstrap, f"{name}-{kind}") for kind in ("protobuf", "changes", "cloud")]
    change = {"op": "c", "after": {"id": 2, "status": "new", "total": "LxI="}, "source": {"ts_ms": 1773489600000}}
    attributes = {"specversion": "1.0", "id": "1", "source": "/", "type": "sent", "subject": "3", "time": NOON}
    producer = Producer({"bootstrap.servers": bootstrap})
    producer.produce(topics[2], b'{"kg": 2}', headers={f"ce_{key}": value for key, value in attributes.items()})
    producer.flush()
    with StubRegistry() as registry:
        encode = registry.protobuf(event())
        send(bootstrap, topics[0], [((20_000_000).to_bytes(8), encode(event(activity=a))) for a in ("pay", "ping")])
        send(bootstrap, topics[1], [(None, change)])
        (tmp_path / "sources.toml").write_text(SOURCES.format(registry=registry.url))
        options = ["--input", ",".join(topics), "--name", name, "--config", tmp_path / "sources.toml"]
        status, found = check(capfd, "--bootstrap", bootstrap, *options)
    assert status == 0 and "1 are filtered out" in found["messages", topics[0]]
    for case, activity in (("20000000", topics[0]), ("2", "new"), ("3", "sent")):
        assert f"{activity!r} at {NOON}" in found["first events", f"case {case}"]
    assert "fields.decimals.total" in found["cases", "note"]


def test_each_missing_permission_is_named(java, name, capfd, monkeypatch):
    with Broker(secured=True) as broker:
        for variable, value in environment(broker).items():
            monkeypatch.setenv(variable, value)
        for without, problems in [
            (None, set()),
            (Resource.GROUP, {"messages", "permissions"}),
            (Resource.TRANSACTIONAL_ID, {"permissions"}),
            (Resource.TOPIC, {"messages", "topics"}),
        ]:
            pipeline = f"{name}-{without and without.name}"
            allow(broker, pipeline, pipeline, without)
            create_topics_by_hand(broker, pipeline, 1)
            create_topic(broker.bootstrap, pipeline)
            status, found = check(
                capfd, "--bootstrap", broker.secure_bootstrap, "--input", pipeline, "--name", pipeline
            )
            assert {section for (section, _), text in found.items() if text.startswith("problem")} == problems
            assert status == (2 if problems else 0) and PASSWORD not in str(found)
        allow(broker, name, create_topic(broker.bootstrap, name))
        found = check(capfd, "--bootstrap", broker.secure_bootstrap, "--input", name, "--name", name)[1]
        assert "allow CREATE" in found["topics", f"{name}.alerts"]
