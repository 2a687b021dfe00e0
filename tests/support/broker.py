"""A real, single-node Apache Kafka on loopback. `python -m tests.support.broker` runs one until it is interrupted."""

import argparse
import base64
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

VERSION = "4.4.0"
JARS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "casewatch" / f"kafka-{VERSION}"
USER, PASSWORD = "watcher", "correct-horse-battery"  # of a secured broker

# The first-tier compiler and the serial collector start in half the time, and leave the cores to the tests.
JAVA = ["java", "-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", f"{JARS}/*"]

_POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>casewatch</groupId><artifactId>test-broker</artifactId><version>1</version>
<dependencies>
<dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version></dependency>
<dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
</dependencies></project>"""


def missing_tool():
    """Why no broker can be started here, or None."""
    if not shutil.which("java"):
        return "Apache Kafka needs Java 17 or later, and there is no `java` on the PATH"
    if not JARS.exists() and not shutil.which("mvn"):
        return "Apache Kafka's jars are fetched with Maven, and there is no `mvn` on the PATH"
    return None


def fetch_jars():
    if JARS.exists():
        return
    JARS.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=JARS.parent) as scratch:
        (Path(scratch) / "pom.xml").write_text(_POM)
        _run(["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=jars"], cwd=scratch)
        if not JARS.exists():
            (Path(scratch) / "jars").rename(JARS)  # in one step, so that a broken download is never taken for a cache


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _run(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


class Broker:
    """`with Broker() as broker:` serves `broker.bootstrap`, and removes its data afterwards.

    A secured one also serves TLS with SCRAM at `secure_bootstrap`, where USER may do only what an ACL allows.
    """

    def __init__(self, port=None, secured=False):
        self.bootstrap = f"127.0.0.1:{port or free_port()}"
        self.secure_bootstrap = f"127.0.0.1:{free_port()}" if secured else None
        self.directory = Path(tempfile.mkdtemp(prefix="casewatch-kafka-"))
        self.certificate = self.directory / "broker.pem"
        self._configuration = self.directory / "server.properties"
        self._process = None

    def __enter__(self):
        try:
            fetch_jars()
            self._format()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)
        shutil.rmtree(self.directory)

    def start(self):
        log = self.directory / "broker.log"
        with log.open("a") as output:
            command = [*JAVA[:1], "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", *JAVA[1:], "kafka.Kafka"]
            self._process = subprocess.Popen([*command, self._configuration], stdout=output, stderr=output)
        admin = AdminClient({"bootstrap.servers": self.bootstrap, "log_level": 0, "reconnect.backoff.max.ms": 200})
        deadline = time.monotonic() + 180
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                if admin.list_topics(timeout=1).brokers:
                    return
            except KafkaException:
                continue
        raise RuntimeError(f"Apache Kafka did not start:\n{log.read_text()[-4000:]}")

    def stop(self, how=signal.SIGTERM):
        if self._process:
            self._process.send_signal(how)
            self._process.wait()

    def _format(self):
        controller = f"127.0.0.1:{free_port()}"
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
        }
        self._configuration.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        users = ["--add-scram", f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"] if self.secure_bootstrap else []
        _run([*JAVA, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", self._configuration, *users])

    def _secure(self):
        keys = self.directory / "broker.p12"
        store = ["-keystore", keys, "-storepass", "unguarded", "-alias", "broker"]
        _run(["keytool", "-genkeypair", *store, "-keyalg", "EC", "-dname", "CN=broker", "-ext", "SAN=ip:127.0.0.1"])
        _run(["keytool", "-exportcert", *store, "-rfc", "-file", self.certificate])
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


def main():
    parser = argparse.ArgumentParser(description="Run a throwaway Apache Kafka on loopback.")
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    if reason := missing_tool():
        sys.exit(reason)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with Broker(port) as broker:
            print(f"Apache Kafka {VERSION} is at {broker.bootstrap}. Ctrl-C stops it and removes its data.", flush=True)
            signal.pause()
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
