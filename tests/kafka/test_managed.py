"""What managed clusters do, on a real broker: logins by token, policies on topics, and losing a log's end."""

import gc
import os
import signal
import struct
from pathlib import Path

import pytest

from casewatch.cli.checks.cluster import cluster_findings
from casewatch.errors import CasewatchError
from casewatch.kafka.clients import connect
from casewatch.kafka.topics import prepare_topics
from tests.support.broker import Broker, free_port
from tests.support.cases import settings_with
from tests.support.java import KAFKA_JARS, run
from tests.support.replica import Turned
from tests.support.streams import claims, keyed, last_traces, traces_in
from tests.support.tokens import ASSERTION, CLIENT, LIFETIME, SECRET, token_server
from tests.support.topics import create_topic, recreate_topic, send

EVENTS = claims(40)
OAUTH = "org.apache.kafka.common.security.oauthbearer"


@pytest.fixture(scope="module")
def tokens():
    with token_server() as server:
        yield server


@pytest.fixture(scope="module")
def broker(java, tokens, tmp_path_factory):
    plugins, broker = tmp_path_factory.mktemp("plugins"), Broker()
    run(["javac", "-proc:none", "-cp", f"{KAFKA_JARS}/*", "-d", plugins, Path(__file__).with_name("Plugins.java")])
    broker.oauth, broker.iam = (f"127.0.0.1:{free_port()}" for _ in range(2))
    broker.command[broker.command.index("-cp") + 1] += f"{os.pathsep}{plugins}"
    broker.command.append(f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={tokens.url}")
    listeners = f"PLAINTEXT://{broker.bootstrap},OAUTH://{broker.oauth},IAM://{broker.iam}"
    secured = "OAUTH:SASL_PLAINTEXT,IAM:SASL_PLAINTEXT"
    broker.properties = {
        "listeners": f"{listeners},CONTROLLER://{broker.controller}",
        "advertised.listeners": listeners,
        "listener.security.protocol.map": f"CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,{secured}",
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "sasl.oauthbearer.jwks.endpoint.url": tokens.url,
        "sasl.oauthbearer.expected.audience": "kafka",
        "sasl.oauthbearer.expected.issuer": "tests",
        "connections.max.reauth.ms": 60_000,  # so a connection ends when its token does
        "create.topic.policy.class.name": "Plugins$Policy",
        "broker.session.timeout.ms": 3000,
        "broker.heartbeat.interval.ms": 500,
    }
    for listener, handler in {"oauth": f"{OAUTH}.OAuthBearerValidatorCallbackHandler", "iam": "Plugins$Iam"}.items():
        prefix = f"listener.name.{listener}.oauthbearer.sasl"
        broker.properties[f"{prefix}.server.callback.handler.class"] = handler
        broker.properties[f"{prefix}.jaas.config"] = f"{OAUTH}.OAuthBearerLoginModule required;"
    with broker:
        yield broker


def oidc(tokens, **properties):
    usual = {"method": "oidc", "token.endpoint.url": tokens.url, "client.id": CLIENT}
    named = {f"sasl.oauthbearer.{name.replace('_', '.')}": value for name, value in (usual | properties).items()}
    return {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "OAUTHBEARER", **named}


@pytest.fixture(autouse=True)
def no_client_left():
    """A refused client goes on asking for tokens, and librdkafka aborts if its own thread is the one to free it."""
    yield
    gc.collect()


def problems(address, name, **keys):
    settings = settings_with(name=name, kafka__bootstrap=address, kafka__input=name, kafka__connect_timeout=60, **keys)
    findings = list(cluster_findings(connect(settings), [name], settings))
    assert findings
    return [finding.message for finding in findings if finding.status == "problem"]


def scores_everything(broker, address, name, pause=0, **keys):
    with Turned(address, name, follow_at=broker.bootstrap, **keys) as replica:
        replica.turn_for(pause)
        send(broker.bootstrap, name, keyed(EVENTS))
        replica.until(lambda: last_traces(replica.cases.records()) == traces_in(EVENTS))


def test_oauth_outlasts_its_tokens(broker, tokens, name):
    create_topic(broker.bootstrap, name)
    login = oidc(tokens, client_secret=SECRET)
    assert problems(broker.oauth, name, kafka__properties=login) == []
    scores_everything(broker, broker.oauth, name, LIFETIME + 1, kafka__properties=login)


def test_librdkafka_gets_the_path_of_an_assertion(broker, tokens, name, tmp_path):
    (tmp_path / "assertion").write_text(ASSERTION)
    grant = "urn:ietf:params:oauth:grant-type:jwt-bearer"
    login = oidc(tokens, grant_type=grant, assertion_file=str(tmp_path / "assertion"))
    assert (
        connect(settings_with(kafka__bootstrap=broker.oauth, kafka__connect_timeout=60, kafka__properties=login))
        is not None
    )


def test_a_refused_client_is_named_and_its_secret_is_not(broker, tokens):
    login = oidc(tokens, client_secret="wrong-secret")
    with pytest.raises(CasewatchError, match="invalid_client") as refusal:
        connect(settings_with(kafka__bootstrap=broker.oauth, kafka__connect_timeout=60, kafka__properties=login))
    assert "wrong-secret" not in str(refusal.value)


def test_iam_signs_in_with_the_credentials_at_hand(broker, name, monkeypatch):
    create_topic(broker.bootstrap, name)
    monkeypatch.setattr("aws_msk_iam_sasl_signer.MSKAuthTokenProvider.DEFAULT_TOKEN_EXPIRY_SECONDS", LIFETIME)
    keys = {"kafka__aws_region": "eu-west-1", "kafka__properties": {"security.protocol": "SASL_PLAINTEXT"}}
    assert problems(broker.iam, name, **keys) == []
    scores_everything(broker, broker.iam, name, LIFETIME + 1, **keys)
    with pytest.raises(CasewatchError, match="invalid_token"):
        problems(broker.iam, name, **keys | {"kafka__aws_region": "us-east-1"})


def test_a_cluster_that_refuses_tuning_and_suggests_long_timeouts_is_used(broker, name):
    name = create_topic(broker.bootstrap, f"serverless-{name}")
    keys = {"kafka__properties": {"socket.timeout.ms": 60_000, "delivery.timeout.ms": 120_000}}
    assert problems(broker.bootstrap, name, **keys) == []
    scores_everything(broker, broker.bootstrap, name, **keys)


def test_check_finds_what_would_stop_the_daemon(broker, name):
    locked = create_topic(broker.bootstrap, f"locked-{name}")
    settings = settings_with(name=locked, kafka__bootstrap=broker.bootstrap, kafka__input=locked)
    with pytest.raises(CasewatchError, match="cannot be set") as refusal:
        prepare_topics(connect(settings), settings)
    assert str(refusal.value) in problems(broker.bootstrap, locked)[0]
    create_topic(broker.bootstrap, name)
    (problem,) = problems(broker.bootstrap, name, kafka__properties={"session.timeout.ms": 600})
    assert "session timeout" in problem.lower()


def lose_the_last_batch(broker, topic):
    path = next((broker.directory / "data" / f"{topic}-0").glob("*.log"))
    content, last, following = path.read_bytes(), 0, 0
    while following < len(content):
        last, following = following, following + 12 + struct.unpack_from(">i", content, following + 8)[0]
    path.write_bytes(content[:last])


def test_an_input_that_lost_its_end_is_not_read_again_and_what_follows_is_not_skipped(broker, name):
    """One replica runs all the while. The others are stopped, and find their topics shorter, or longer again."""
    running, shorter, longer = names = [create_topic(broker.bootstrap, f"{name}-{end}") for end in "abc"]
    half = len(EVENTS) // 2
    for topic in names:
        send(broker.bootstrap, topic, keyed(EVENTS[: half - 5]))
        send(broker.bootstrap, topic, keyed(EVENTS[half - 5 : half]), **{"linger.ms": 1000})
    for topic in (shorter, longer):
        with Turned(broker.bootstrap, topic) as replica:
            replica.until(lambda replica=replica: replica.count("events") == half)
    with Turned(broker.bootstrap, running, kafka__properties={"session.timeout.ms": 120_000}) as replica:
        replica.until(lambda: replica.count("events") == half)
        broker.stop(signal.SIGKILL)
        for topic in names:
            lose_the_last_batch(broker, topic)
        broker.start()
        for topic in (running, longer):
            send(broker.bootstrap, topic, keyed(EVENTS[half:]))
        replica.until(lambda: replica.count("events") == len(EVENTS))
        assert replica.count("input_rewinds") == 1
        # The restart has raised the leader epoch, and a new topic's begins again at 0.
        recreate_topic(broker.bootstrap, running)
        send(
            broker.bootstrap, running, keyed(later := claims(2, prefix="later-", start=EVENTS[-1]["timestamp"] * 1000))
        )
        replica.until(lambda: replica.count("events") == len(EVENTS) + len(later))
    for topic in (shorter, longer):
        with Turned(broker.bootstrap, topic) as replica:
            replica.until(lambda replica=replica: replica.count("input_rewinds"))
            if topic == shorter:
                send(broker.bootstrap, topic, keyed(EVENTS[half:]))
            replica.until(lambda replica=replica: last_traces(replica.cases.records()) == traces_in(EVENTS))
            assert replica.count("events") == len(EVENTS) - half
