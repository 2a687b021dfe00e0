import json
import time

from confluent_kafka import murmur2

from casewatch.cli.main import main
from casewatch.events.files.reading import read_log
from casewatch.events.rows import in_time_order
from casewatch.events.wire.decoding import Decoder
from casewatch.settings import Settings
from tests.support.broker import free_port
from tests.support.data import data_file
from tests.support.logs import listed
from tests.support.topics import Follower, create_topic


def write_reversed_log(path, events=60):
    rows = [f"{n % 20},step {n // 20},2026-03-14T12:00:{n:02}Z,ann@example.org\n" for n in reversed(range(events))]
    path.write_text("case,activity,timestamp,email\n" + "".join(rows))
    return str(path)


def test_events_are_keyed_by_case_and_sent_in_time_order_at_the_rate(bootstrap, name, tmp_path):
    options = ["--partitions", "3", "--end-markers", "--rate", "100", "--set", "fields.exclude=email"]
    began = time.time()
    assert (
        main(["produce", write_reversed_log(tmp_path / "log.csv"), "--bootstrap", bootstrap, "--topic", name, *options])
        == 0
    )
    with Follower(bootstrap, name) as follower:
        messages = follower.drain().messages
    assert len(messages) == 60 and max(message.timestamp()[1] for message in messages) / 1000 >= began + 0.58
    for partition in range(3):
        times = [json.loads(message.value())["timestamp"] for message in messages if message.partition() == partition]
        assert times and times == sorted(times)
    for message in messages:
        event = json.loads(message.value())
        assert message.key().decode() == event["case_id"] and message.partition() == murmur2(message.key(), 3)
        assert event.get("end", False) == (event["activity"] == "step 2") and "email" not in event


def test_a_public_log_comes_back_from_kafka_as_the_same_events(bootstrap, name):
    path = data_file("logs/Sepsis.xes.gz")
    assert main(["produce", str(path), "--bootstrap", bootstrap, "--topic", name, "--partitions", "1"]) == 0
    with Follower(bootstrap, name) as follower:
        decoded = Decoder(Settings()).decode([message.value() for message in follower.drain().messages])
    assert listed(decoded.events) == listed(in_time_order(read_log(path, Settings()).events))


def test_an_event_that_the_broker_refuses_fails_the_command(bootstrap, name, tmp_path, capsys):
    create_topic(bootstrap, name, config={"max.message.bytes": "50"})
    assert main(["produce", write_reversed_log(tmp_path / "log.csv"), "--bootstrap", bootstrap, "--topic", name]) == 1
    assert f"not every event reached {name}" in capsys.readouterr().err


def test_an_unreachable_broker_gets_one_line(tmp_path, capsys):
    options = ["--bootstrap", f"127.0.0.1:{free_port()}", "--topic", "events", "--set", "kafka.connect_timeout=0.2"]
    assert main(["produce", write_reversed_log(tmp_path / "log.csv"), *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "cannot reach Kafka" in line
