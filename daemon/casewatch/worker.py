"""A child process that runs one function at a time, under a time limit.

The child is a fresh interpreter, so it never imports the parent's `__main__`. It exits when its standard input
closes, which the kernel does however the parent dies. Calls and results travel by pickle over a private socket.
"""

import gc
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Self

from casewatch.errors import CasewatchError

_OBJECTS_A_COLLECTION = 500_000  # at Python's own 700, collecting takes a seventh of the time of importing libraries


@dataclass(frozen=True, slots=True)
class Outcome:
    value: Any  # None after an error
    error: str | None  # one line
    seconds: float


class Worker:
    """The child starts with the first job, serves later ones too, and is replaced after a death or a timeout."""

    def __init__(self, niceness: int = 0) -> None:
        self._niceness = niceness
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._job: Future[tuple[Any, str | None]] | None = None
        self._started = self._limit = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def busy(self) -> bool:
        return self._job is not None

    @property
    def pid(self) -> int | None:
        return self._child[0].pid if self._child else None

    def submit(self, function: Callable[..., Any], *arguments: Any, time_limit: float) -> None:
        """Start `function(*arguments)` and return at once. The arguments must not change until the outcome is in."""
        if self._job is not None:
            raise RuntimeError("the worker already has a job")
        if self._child is None or self._child[0].poll() is not None:
            self.close()
            self._child = _spawn(self._niceness)
        self._job, self._started, self._limit = Future(), time.monotonic(), time_limit
        threading.Thread(target=_call, args=(self._child[1], (function, arguments), self._job), daemon=True).start()

    def poll(self) -> Outcome | None:
        """The job's outcome, once. None while it runs, and when there is no job."""
        if self._job is None:
            return None
        seconds = time.monotonic() - self._started
        if not self._job.done():
            if seconds < self._limit:
                return None
            self.close()
            return Outcome(None, f"it ran out of time after {self._limit:g} s", seconds)
        job, self._job = self._job, None
        if job.exception() is not None:
            return Outcome(None, f"its process died (exit status {self.close()})", seconds)
        return Outcome(*job.result(), seconds)

    def wait(self) -> Outcome:
        while self._job is not None:
            wait([self._job], min(3600, max(0, self._started + self._limit - time.monotonic())))
            if outcome := self.poll():
                return outcome
        raise RuntimeError("the worker has no job")

    def close(self) -> int | None:
        """End the child and any job, and give the child's exit status. A later `submit` starts another."""
        if self._child is None:
            return None
        (process, connection), self._child = self._child, None
        process.kill()
        process.communicate()
        if self._job is not None:
            wait([self._job])  # its thread must let go of the socket before the descriptor can be reused
            self._job = None
        connection.close()
        return process.returncode


def _spawn(niceness: int) -> tuple[subprocess.Popen[bytes], Connection]:
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.setblocking(True)
        theirs.setblocking(True)
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as w; w.serve({theirs.fileno()}, {niceness})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,  # libraries print banners; errors come back through the socket
            pass_fds=[theirs.fileno()],
            process_group=0,  # Ctrl-C is for the parent to handle
            env=os.environ
            | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "PYTHONHASHSEED": "0"}
            | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )
        return process, Connection(ours.detach())


def _call(connection: Connection, call: object, job: Future[tuple[Any, str | None]]) -> None:
    try:
        connection.send(call)
        job.set_result(connection.recv())
    except (EOFError, OSError) as error:
        job.set_exception(error)
    except Exception as error:
        job.set_result((None, _in_words(error)))


def _in_words(error: Exception) -> str:
    return str(error) if isinstance(error, CasewatchError) else f"{type(error).__name__}: {error}"


def serve(descriptor: int, niceness: int) -> None:
    """The child's main loop."""
    os.nice(niceness)
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    os.set_inheritable(descriptor, False)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    connection = Connection(descriptor)
    while True:
        connection.send_bytes(_answer(connection.recv_bytes()))


def _answer(call: bytes) -> bytes:
    try:
        function, arguments = pickle.loads(call)
        return pickle.dumps((function(*arguments), None))
    except Exception as error:
        return pickle.dumps((None, _in_words(error)))


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)
