import logging
import os
import uuid

import pytest
from confluent_kafka.admin import AdminClient

from tests.support.broker import Broker, fetch_jars, missing_tool
from tests.support.topics import wait_until

# For the whole run: a Kafka client renews its token in the background, even after its test has ended.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_ACCESS_KEY_ID="TESTKEY", AWS_SECRET_ACCESS_KEY="test-secret")


@pytest.fixture(autouse=True)
def own_log_handlers(monkeypatch, caplog):
    """A command that runs in this process points the log at a standard error that is closed after its test."""
    monkeypatch.setattr(logging.getLogger("casewatch"), "handlers", [])
    caplog.set_level(logging.INFO, "casewatch")


@pytest.fixture(scope="session")
def java():
    """For a test that starts a broker of its own, or runs Apache Kafka's client."""
    if reason := missing_tool():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    fetch_jars()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config):
    """One broker serves all the workers."""
    if "CASEWATCH_TEST_BOOTSTRAP" not in os.environ and not missing_tool():
        config.add_cleanup((broker := Broker()).__exit__)
        broker.format()
        broker.launch()
        os.environ["CASEWATCH_TEST_BOOTSTRAP"] = broker.bootstrap


@pytest.fixture(scope="session")
def bootstrap(request):
    """The address of a real Apache Kafka, shared by the whole run."""
    if address := os.environ.get("CASEWATCH_TEST_BOOTSTRAP"):
        properties = {"bootstrap.servers": address, "log_level": 0, "reconnect.backoff.max.ms": 200}
        wait_until(lambda: AdminClient(properties).list_topics(timeout=120).brokers, "the broker")
        yield address
        return
    request.getfixturevalue("java")
    with Broker() as broker:
        yield broker.bootstrap


@pytest.fixture
def name():
    """A pipeline name or topic prefix that no other test has."""
    return f"test-{uuid.uuid4().hex[:10]}"
