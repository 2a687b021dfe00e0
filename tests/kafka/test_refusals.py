"""What is wrong at the start gets one line."""

import pytest

from casewatch.errors import InputError
from casewatch.kafka.clients import connect, new_producer, user_properties
from casewatch.kafka.topics import Topics, prepare_topics
from casewatch.settings import load_settings
from tests.support.broker import free_port
from tests.support.cases import settings_with
from tests.support.daemon import Daemon, casewatch, sets
from tests.support.topics import create_topic, partition_count, send


def one_line(done, status):
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done.stderr.splitlines()[-1]


def run(bootstrap, name, topic):
    options = sets(metrics__host="127.0.0.1", metrics__port=0, kafka__connect_timeout=60, web__enabled=False)
    return casewatch("run", "--bootstrap", bootstrap, "--name", name, "--input", topic, *options)


def test_an_unreachable_broker():
    address = f"127.0.0.1:{free_port()}"
    done = casewatch("run", "--bootstrap", address, "--input", "events", *sets(kafka__connect_timeout=1))
    assert one_line(done, 1).startswith(f"casewatch: cannot reach Kafka at {address}")
    assert len(done.stderr.splitlines()) == 1


@pytest.mark.parametrize(("given", "missing"), [(["--input", "t"], "--bootstrap"), ([], "--input")])
def test_a_missing_option(given, missing):
    assert missing in one_line(casewatch("run", *given), 2)


def test_a_missing_input_topic_creates_nothing(bootstrap, name):
    assert f"the topic {name} does not exist" in one_line(run(bootstrap, name, name), 2)
    assert partition_count(connect(settings_with(kafka__bootstrap=bootstrap)), f"{name}.state") == 0


@pytest.mark.parametrize(
    ("suffix", "config", "advice"),
    [
        ("state", {}, "needs retention.ms=-1"),
        ("state", {"cleanup.policy": "compact"}, "needs cleanup.policy=delete"),
        ("models", {}, "needs cleanup.policy=compact"),
        ("alerts", {"max.message.bytes": "100000"}, "max.message.bytes"),
    ],
)
def test_a_topic_that_would_lose_data(bootstrap, name, suffix, config, advice):
    create_topic(bootstrap, f"{name}.{suffix}", config=config)
    settings = settings_with(name=name, kafka__bootstrap=bootstrap, kafka__input=create_topic(bootstrap, name))
    with pytest.raises(InputError, match=f"{name}.{suffix} .*{advice}"):
        prepare_topics(connect(settings), settings)


def test_another_input_under_the_same_name_and_a_damaged_state(bootstrap, name):
    with Daemon(bootstrap, name, create_topic(bootstrap, name)) as daemon:
        assert daemon.wait_ready().stop() == 0
    assert f"watches {name}; choose" in one_line(run(bootstrap, name, create_topic(bootstrap, f"{name}-2")), 2)
    send(bootstrap, Topics.of(name).state, [(b"k" * 40, b"v")])
    assert f"cannot restore partition 0 of {name}.state" in one_line(run(bootstrap, name, name), 1)


@pytest.mark.parametrize(
    "assignment",
    ["acks=1", "topic.acks=0", "isolation.level=read_uncommitted", "enable.auto.commit=true", "transactional.id=x"],
)
def test_a_property_that_would_break_the_guarantees(assignment):
    key, value = assignment.split("=")
    with pytest.raises(InputError, match=f"kafka.properties.{key} "):
        user_properties(load_settings(assignments=[(f"kafka.properties.{key}", value)]))


def test_an_unknown_property():
    with pytest.raises(InputError, match=r'No such configuration property: "lingr\.ms"'):
        new_producer(settings_with(kafka__bootstrap="127.0.0.1:1", kafka__properties={"lingr.ms": 5}))


def test_properties_may_be_nested_tables_or_come_from_files(tmp_path):
    (tmp_path / "secret").write_bytes(b" p w \r\n")
    (tmp_path / "c.toml").write_text('[kafka.properties]\nsasl.username = "ann"\nacks = "all"\n"log.queue" = false')
    settings = load_settings(
        tmp_path / "c.toml", {"CASEWATCH_KAFKA__PROPERTIES__SASL_PASSWORD_FILE": str(tmp_path / "secret")}
    )
    assert user_properties(settings) == {"sasl.username": "ann", "log.queue": "false", "sasl.password": " p w "}
