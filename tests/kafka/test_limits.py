"""A replica's memory, and its last seconds."""

import signal
import subprocess
import sys

import pytest

from casewatch.kafka.memory import case_budget, memory_limit
from tests.support.cases import settings_with

MB = 1_000_000


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": 900 * MB}),
        ("0::/pods/a/b", {"pods/a/b/memory.max": "max", "pods/a/memory.max": 900 * MB, "pods/memory.max": 2000 * MB}),
        ("5:cpu:/x\n4:memory:/docker/a\n0::/", {"memory/memory.limit_in_bytes": 900 * MB}),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": 900 * MB, "memory/memory.limit_in_bytes": 2**63}),
    ],
)
def test_the_limit_is_the_containers_unless_it_is_set(groups, files, tmp_path):
    for path, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{at}": files[at] for at in files}}.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{text}\n")
    assert memory_limit(settings_with(), tmp_path) == 900 * MB
    assert memory_limit(settings_with(limits__memory_bytes=700 * MB), tmp_path) == 700 * MB


@pytest.mark.parametrize(("limit", "workers", "budget"), [(2100, 1, 1000), (4100, 2, 1200), (1000, 1, 150)])
def test_workers_share_what_the_fixed_costs_leave(limit, workers, budget):
    assert case_budget(settings_with(limits__memory_bytes=limit * MB, kafka__workers=workers)) == budget * MB


def test_sigterm_ends_a_process_that_is_stuck_in_compiled_code():
    stuck = """
import hashlib, signal
from casewatch.kafka import signals
signals.GRACE_SECONDS = 0.3
signals.stop_on_signals(signal.SIGTERM)
print(flush=True)
hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)
"""
    with subprocess.Popen([sys.executable, "-c", stuck], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0 and b"still busy" in process.stderr.read()
        finally:
            process.kill()
