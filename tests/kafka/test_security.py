"""TLS, SCRAM and exactly the ACLs of docs/security.md, on a real broker."""

import json

import pytest
from confluent_kafka.admin import AclBinding, AclOperation, AclPermissionType, AdminClient, ResourcePatternType
from confluent_kafka.admin import ResourceType as Resource

from tests.support.broker import PASSWORD, USER, Broker
from tests.support.daemon import Daemon, casewatch, sets
from tests.support.streams import claims, last_traces, traces_in
from tests.support.topics import Follower, create_topic, send

TRIMMED = {"retention.ms": "-1", "retention.bytes": "-1"}
SUFFIXES = ("alerts", "cases", "metrics", "dead-letters", "models", "state", "repartition", "samples", "reports")
SUFFIXES += ("answers", "lookups")
COMPACTED = {"cleanup.policy": "compact"}


@pytest.fixture(scope="module")
def broker(java):
    with Broker(secured=True) as broker:
        yield broker


def environment(broker, **changes):
    properties = {
        "SECURITY_PROTOCOL": "SASL_SSL",
        "SSL_CA_LOCATION": broker.certificate,
        "SASL_MECHANISM": "SCRAM-SHA-512",
        "SASL_USERNAME": USER,
        "SASL_PASSWORD": PASSWORD,
    }
    return {f"CASEWATCH_KAFKA__PROPERTIES__{key}": str(value) for key, value in (properties | changes).items() if value}


def allow(broker, name, topic, without=None):
    literal, prefixed = ResourcePatternType.LITERAL, ResourcePatternType.PREFIXED
    grants = [
        (Resource.TOPIC, topic, literal, ["READ"]),
        (Resource.TOPIC, f"{name}.", prefixed, ["READ", "WRITE", "DELETE", "DESCRIBE_CONFIGS"]),
        (Resource.GROUP, name, literal, ["READ"]),
        (Resource.TRANSACTIONAL_ID, f"{name}.", prefixed, ["WRITE"]),
    ]
    bindings = [
        AclBinding(kind, resource, pattern, f"User:{USER}", "*", AclOperation[operation], AclPermissionType.ALLOW)
        for kind, resource, pattern, operations in grants
        for operation in operations
        if without not in (kind, operation)
    ]
    admin = AdminClient({"bootstrap.servers": broker.bootstrap})
    for creation in admin.create_acls(bindings).values():
        creation.result()


def create_topics_by_hand(broker, name, partitions):
    configs = {"state": TRIMMED, "repartition": TRIMMED, "models": COMPACTED, "answers": COMPACTED}
    for suffix in SUFFIXES:
        count = partitions if suffix in ("state", "repartition") else 1
        create_topic(broker.bootstrap, f"{name}.{suffix}", count, configs.get(suffix))


def refusal(broker, name, **changes):
    options = sets(metrics__host="127.0.0.1", metrics__port=0, kafka__connect_timeout=60, web__enabled=False)
    done = casewatch(
        *("run", "--bootstrap", broker.secure_bootstrap, "--name", name, "--input", name, *options),
        environment=environment(broker, **changes),
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    assert PASSWORD not in done.stderr
    return done.stderr.splitlines()[-1]


def test_the_documented_acls_are_enough_with_topics_made_by_hand(broker, name, model_file, tmp_path):
    topic, events = create_topic(broker.bootstrap, name, 2), claims(300)
    allow(broker, name, topic)
    create_topics_by_hand(broker, name, 2)
    send(broker.bootstrap, topic, [(None, event, number % 2) for number, event in enumerate(events)])
    (tmp_path / "password").write_text(PASSWORD + "\n")
    secrets = environment(broker, SASL_PASSWORD=None, SASL_PASSWORD_FILE=tmp_path / "password")
    options = ["--model", model_file, *sets(kafka__snapshot_bytes=1)]
    with (
        Daemon(broker.secure_bootstrap, name, topic, *options, environment=secrets) as daemon,
        Follower(broker.bootstrap, f"{name}.cases") as cases,
    ):
        daemon.wait_for(lambda: last_traces(cases.records()) == traces_in(events), "every verdict")
        daemon.wait_for(lambda: daemon.metric("snapshots_total"), "a snapshot")
        assert PASSWORD not in daemon.get("/metrics")[1]
        assert daemon.stop() == 0
        assert PASSWORD not in daemon.log() and "WARNING" not in daemon.log()


def test_check_only_warns_of_topics_that_cannot_be_trimmed(broker, name):
    allow(broker, name, create_topic(broker.bootstrap, name), without="DELETE")
    create_topics_by_hand(broker, name, 1)
    send(broker.bootstrap, name, [(event["case_id"], event) for event in claims(5)])
    options = ("--bootstrap", broker.secure_bootstrap, "--name", name, "--input", name)
    done = casewatch("check", *options, environment=environment(broker))
    growing = [found for found in map(json.loads, done.stdout.splitlines()) if "DELETE" in found["message"]]
    assert done.returncode == 0 and {found["status"] for found in growing} == {"warning"}
    assert sorted(found["subject"] for found in growing) == [
        f"{name}.{end}" for end in ("repartition", "reports", "samples", "state")
    ]


def test_a_wrong_password_is_named_and_not_shown(broker, name):
    assert "Authentication failed" in refusal(broker, name, SASL_PASSWORD=PASSWORD + "!")


def test_an_untrusted_certificate_is_named(broker, name):
    assert "certificate" in refusal(broker, name, SSL_CA_LOCATION=None)


@pytest.mark.parametrize(
    ("without", "named"),
    [(Resource.TOPIC, "the topic"), (Resource.GROUP, "group"), (Resource.TRANSACTIONAL_ID, "transactional id")],
)
def test_a_missing_permission_is_named(broker, name, without, named):
    allow(broker, name, create_topic(broker.bootstrap, name), without)
    create_topics_by_hand(broker, name, 1)
    line = refusal(broker, name)
    assert named in line.lower() and "uthoriz" in line
