import os
import subprocess
import sys
import time

import numpy as np
import pytest

from casewatch.errors import InputError
from casewatch.worker import Child, ChildDied, Worker


@pytest.fixture
def worker():
    with Worker() as worker:
        yield worker


def run(worker, *call, time_limit=60):
    worker.submit(*call, time_limit=time_limit)
    return worker.wait()


def test_one_child_serves_many_jobs_and_survives_their_errors(worker):
    first = run(worker, os.getpid).value
    assert run(worker, int, "x").error.startswith("ValueError: invalid literal")
    assert run(worker, len, np.zeros(5_000_000).tobytes()).value == 40_000_000
    assert run(worker, os.getpid).value == first != os.getpid()


def test_a_job_that_overruns_is_stopped_and_the_next_one_works(worker):
    worker.submit(time.sleep, 600, time_limit=0.3)
    child = worker.pid
    assert worker.busy
    assert "ran out of time" in worker.wait().error
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)
    assert worker.poll() is None
    assert run(worker, pow, 2, 5).value == 32


def test_a_death_is_reported_and_the_child_replaced(worker):
    assert "exit status 3" in run(worker, os._exit, 3).error
    assert run(worker, pow, 2, 5).value == 32


def test_the_child_neither_runs_the_users_script_nor_outlives_it(tmp_path):
    script, fifo = tmp_path / "script.py", tmp_path / "held"
    os.mkfifo(fifo)
    script.write_text(
        "import os, sys, time\n"
        "from casewatch.worker import Worker\n"
        "open(sys.argv[0] + '.runs', 'a').write('x')\n"
        "worker = Worker()\n"
        f"worker.submit(os.open, {str(fifo)!r}, os.O_WRONLY, time_limit=60)\n"
        "worker.wait()\n"
        "worker.submit(time.sleep, 600, time_limit=600)\n"
        "time.sleep(0.2)\n"
        "os.kill(os.getpid(), 9)\n"
    )
    with subprocess.Popen([sys.executable, script]) as parent:
        assert fifo.read_bytes() == b""  # it ends when the child, which holds it open, has gone
    assert parent.returncode == -9
    assert (tmp_path / "script.py.runs").read_text() == "x"


def refuse(send, reason):
    send("ready")
    raise InputError(reason)


def test_a_child_sends_values_then_its_error_as_it_was_raised():
    child = Child(refuse, "no such topic")
    assert child.receive() == "ready"
    with pytest.raises(InputError, match="no such topic"):
        child.receive()
    with pytest.raises(ChildDied, match="exit status 1"):
        child.receive()
    child.close()
