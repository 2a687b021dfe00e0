"""A real Apache Kafka on loopback. `python -m tests.support.broker` runs one node until it is interrupted."""

import argparse
import base64
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.support.java import KAFKA_VERSION, fetch_jars, java_command, missing_tool, run

JAVA = java_command()
USER, PASSWORD = "watcher", "correct-horse-battery"  # of a secured broker


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Broker:
    """`with Broker() as broker:` serves `broker.bootstrap`, and removes its data afterwards.

    A secured one also serves TLS with SCRAM at `secure_bootstrap`, where USER may do only what an ACL allows.
    `properties` and `command` may be changed until it is entered.
    """

    def __init__(self, port=None, secured=False):
        self.bootstrap, self.controller = f"127.0.0.1:{port or free_port()}", f"127.0.0.1:{free_port()}"
        self.secure_bootstrap = f"127.0.0.1:{free_port()}" if secured else None
        self.directory = Path(tempfile.mkdtemp(prefix="casewatch-kafka-"))
        self.certificate = self.directory / "broker.pem"
        self.cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        self.properties, self.command = {}, [*JAVA, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        self.process = None
        self._configuration, self._log = self.directory / "server.properties", self.directory / "broker.log"

    def __enter__(self):
        try:
            self.format()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)
        shutil.rmtree(self.directory)

    def start(self):
        self.launch()
        self.wait()

    def launch(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen([*self.command, "kafka.Kafka", self._configuration], stdout=log, stderr=log)

    def wait(self):
        admin = AdminClient({"bootstrap.servers": self.bootstrap, "log_level": 0, "reconnect.backoff.max.ms": 200})
        deadline = time.monotonic() + 180
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                if self.properties.get("node.id", 1) in admin.list_topics(timeout=1).brokers:
                    return
                time.sleep(0.1)
            except KafkaException:
                continue
        raise RuntimeError(f"Apache Kafka did not start:\n{self._log.read_text()[-4000:]}")

    def stop(self, how=signal.SIGTERM):
        if self.process:
            self.process.send_signal(how)
            self.process.wait()

    def format(self):
        fetch_jars()
        controller = self.controller
        listeners = f"PLAINTEXT://{self.bootstrap}"
        if self.secure_bootstrap:
            listeners += f",SASL_SSL://{self.secure_bootstrap}"
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "log.dirs": self.directory / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            # A lone broker that hands over its partitions to nobody skips the markers of transactions in flight.
            "controlled.shutdown.enable": "false",
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 16 << 20,
            **(self._secure() if self.secure_bootstrap else {}),
            **self.properties,
        }
        self._configuration.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        cluster = self.cluster_id
        users = ["--add-scram", f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"] if self.secure_bootstrap else []
        run(
            [
                *self.command,
                "kafka.tools.StorageTool",
                "format",
                f"--cluster-id={cluster}",
                "-c",
                self._configuration,
                *users,
            ]
        )

    def _secure(self):
        keys = self.directory / "broker.p12"
        store = ["-keystore", keys, "-storepass", "unguarded", "-alias", "broker"]
        run(["keytool", "-genkeypair", *store, "-keyalg", "EC", "-dname", "CN=broker", "-ext", "SAN=ip:127.0.0.1"])
        run(["keytool", "-exportcert", *store, "-rfc", "-file", self.certificate])
        login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        return {
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL",
            "ssl.keystore.location": keys,
            "ssl.keystore.password": "unguarded",
            "ssl.keystore.type": "PKCS12",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": login,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",  # whoever uses the plain listener
        }


class Cluster(ExitStack):
    """Three nodes, by their ids in `brokers`. Every partition is on all of them, and a write needs two."""

    TRANSACTION_PARTITIONS = 3

    def __enter__(self):
        self.brokers = {number: Broker() for number in (1, 2, 3)}
        self.bootstrap = ",".join(broker.bootstrap for broker in self.brokers.values())
        with ExitStack() as started:
            for number, broker in self.brokers.items():
                started.push(broker)
                broker.cluster_id = self.brokers[1].cluster_id
                broker.properties = {"node.id": number, **self._properties()}
                broker.format()
                broker.launch()
            for broker in self.brokers.values():
                broker.wait()
            self.enter_context(started.pop_all())
        return self

    def _properties(self):
        return {
            "controller.quorum.voters": ",".join(
                f"{number}@{each.controller}" for number, each in self.brokers.items()
            ),
            "default.replication.factor": 3,
            "offsets.topic.replication.factor": 3,
            "transaction.state.log.replication.factor": 3,
            "min.insync.replicas": 2,
            "transaction.state.log.min.isr": 2,
            "transaction.state.log.num.partitions": self.TRANSACTION_PARTITIONS,
            "controlled.shutdown.enable": "true",
            # Quicker to notice a death than by default, so that many fit in a run.
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 500,
            "leader.imbalance.check.interval.seconds": 10,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
        }


def main():
    parser = argparse.ArgumentParser(description="Run a throwaway Apache Kafka on loopback.")
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    if reason := missing_tool():
        sys.exit(reason)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with Broker(port) as broker:
            print(
                f"Apache Kafka {KAFKA_VERSION} is at {broker.bootstrap}. Ctrl-C stops it and removes its data.",
                flush=True,
            )
            signal.pause()
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
