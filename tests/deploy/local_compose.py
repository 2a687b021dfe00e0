"""Runs the services of docker-compose.yml without a container engine.

Their commands, environments and files are used as they are, except that each address becomes a free port on
loopback, each volume a folder, and Prometheus's intervals a second.
"""

import json
import os
import re
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import yaml

from tests.support.broker import JAVA, free_port
from tests.support.daemon import CASEWATCH
from tests.support.programs import get, output_of, program, running
from tests.support.topics import wait_until

SERVICES = yaml.safe_load(Path("docker-compose.yml").read_text())["services"]

_PORTS = ("8464", "9464", "9090", "9092", "9093", "19092", "29092")


class LocalCompose(ExitStack):
    def __init__(self, folder, casewatch=CASEWATCH):
        super().__init__()
        self.address = {port: f"127.0.0.1:{free_port()}" for port in _PORTS}
        self.processes = {}
        self._folder, self._casewatch = folder, casewatch

    def start_kafka(self):
        """As the image's entry point does, it turns KAFKA_* into properties and formats the storage."""
        lines = [
            f"{name.removeprefix('KAFKA_').lower().replace('_', '.')}={self._local('kafka', str(value))}\n"
            for name, value in SERVICES["kafka"]["environment"].items()
        ]
        (properties := self._folder / "server.properties").write_text("".join(lines))
        output_of(*JAVA, "kafka.tools.StorageTool", "format", "--cluster-id=casewatchComposeTestAA", "-c", properties)
        self._start("kafka", *JAVA, "kafka.Kafka", properties)

    def start_casewatch(self, service):
        environment = os.environ | SERVICES[service].get("environment", {})
        for section, port in (("METRICS", "9464"), ("WEB", "8464")):
            host, number = self.address[port].split(":")
            environment |= {f"CASEWATCH_{section}__HOST": host, f"CASEWATCH_{section}__PORT": number}
        self._start(service, *self._casewatch, *self._command(service), env=environment)

    def start_monitoring(self, targets=None):
        """`targets` stand in for the one daemon that Prometheus scrapes."""
        for service, port in (("alertmanager", "9093"), ("prometheus", "9090")):
            source, mounted, _ = SERVICES[service]["volumes"][0].split(":")
            for path in Path(source).iterdir():
                text = path.read_text().replace('["casewatch:9464"]', repr(targets or ["casewatch:9464"]))
                copy = Path(self._local(service, mounted), path.name)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_text(re.sub(r"(?<=_interval: )5s", "1s", self._local(service, text)))
            listen = f"--web.listen-address={self.address[port]}"
            self._start(service, program(service, f"prometheus-{service}"), *self._command(service), listen)
        self.wait_healthy("alertmanager")
        self.wait_healthy("prometheus")

    def wait_listening(self, port):
        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", int(self.address[port].split(":")[1]))) == 0

        self.wait_for(listening, f"port {port}")

    def wait_healthy(self, service):
        _, tool, *arguments = (self._local(service, word) for word in SERVICES[service]["healthcheck"]["test"])
        self.wait_for(lambda: get(re.search(r"http://[^']+", arguments[-1])[0]), f"{service} to be healthy")
        if tool == "python":
            output_of(sys.executable, *arguments, env=os.environ | {"no_proxy": "*"})

    def wait_for(self, condition, what):
        def holds():
            assert [service for service, process in self.processes.items() if process.poll() is not None] == []
            return condition()

        return wait_until(holds, what, 240)

    def query(self, expression, **more):
        path = "query_range" if more else "query"
        answer = get(f"http://{self.address['9090']}/api/v1/{path}", query=expression, **more)
        assert answer, f"Prometheus refused {expression}"
        return json.loads(answer)["data"]["result"]

    def _start(self, service, *command, **options):
        self.processes[service] = self.enter_context(running(*command, **options))

    def _command(self, service):
        return [self._local(service, word) for word in SERVICES[service]["command"]]

    def _local(self, service, text):
        for volume in SERVICES[service].get("volumes", []):
            text = re.sub(rf"(^|(?<==)){volume.split(':')[1]}", rf"{self._folder}\g<0>", text)
        return re.sub(rf"[\w.]*:({'|'.join(_PORTS)})\b", lambda match: self.address[match[1]], text)
