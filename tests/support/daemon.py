"""`casewatch run` as a user starts it: a process, its log and its metrics port."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.topics import wait_until

CASEWATCH = [sys.executable, "-m", "casewatch"]


def casewatch(*arguments, environment=None):
    """Run a command to its end."""
    command = [*CASEWATCH, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=280, env=os.environ | (environment or {}))


def sets(**keys):
    """`sets(cases__idle_timeout=2)` gives the options for those settings."""
    return [part for key, value in keys.items() for part in ("--set", f"{key.replace('__', '.')}={value}")]


class Daemon:
    """Killed at the end of its `with` block. It has no status page, unless the options ask for one."""

    def __init__(self, bootstrap, name, topic, *options, environment=None):
        descriptor, path = tempfile.mkstemp(prefix="casewatch-", suffix=".log")
        self._log = Path(path)
        command = [sys.executable, "-X", "faulthandler", "-m", "casewatch"]
        command += ["run", "--bootstrap", bootstrap, "--input", topic, "--name", name]
        command += sets(metrics__host="127.0.0.1", metrics__port=0, kafka__connect_timeout=60, web__enabled=False)
        with os.fdopen(descriptor, "w") as log:
            self.process = subprocess.Popen(
                [*command, *map(str, options)], stdout=log, stderr=log, env=os.environ | (environment or {})
            )

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure:
            self.process.send_signal(signal.SIGCONT)
            self.stop(signal.SIGABRT)  # which adds every thread's stack to the log
            print(self.log())
        self.stop(signal.SIGKILL)
        self._log.unlink()

    def log(self):
        return self._log.read_text()

    def stop(self, how=signal.SIGTERM):
        """Its exit status."""
        self.process.send_signal(how)
        return self.process.wait(120)

    def wait_for(self, condition, what, seconds=180):
        """Like wait_until, but fails at once if the daemon ends."""

        def holds():
            assert self.process.poll() is None, f"the daemon ended with status {self.process.returncode}"
            return condition()

        return wait_until(holds, what, seconds)

    def wait_ready(self):
        self.wait_for(lambda: self.get("/readyz")[0] == 200, "/readyz")
        return self

    @property
    def metrics_port(self):
        return int(self.wait_for(lambda: re.search(r"health checks are on port (\d+)", self.log()), "the port")[1])

    def get(self, path):
        """The status and the text."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://127.0.0.1:{self.metrics_port}{path}", timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()

    def metric(self, name, **labels):
        """The sum of the series with these labels. `casewatch_` may be left out of the name."""
        lines = [
            line for line in self.get("/metrics")[1].splitlines() if name in line.partition("{")[0] and line[0] != "#"
        ]
        return sum(
            sample.value
            for family in text_string_to_metric_families("\n".join(lines))
            for sample in family.samples
            if sample.name in (name, f"casewatch_{name}") and labels.items() <= sample.labels.items()
        )
