"""Child processes: `Child` runs one function for as long as it takes, and `Worker` one job after another.

A child is a fresh interpreter, so it never imports the parent's `__main__`. It gets SIGTERM when its standard input
closes, which the kernel does however the parent dies. Calls and results travel by pickle over a private socket.
"""

import gc
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Self

from casewatch.errors import CasewatchError

_OBJECTS_A_COLLECTION = 500_000  # at Python's own 700, collecting takes a seventh of the time of importing libraries


class ChildError(Exception):
    """A fault of the program in a child. Its note is the child's traceback."""


class ChildDied(CasewatchError):
    """A child ended without saying why."""


class Child:
    """Runs `function(send, *arguments)`, where any thread may call `send(value)` for the parent to `receive`."""

    def __init__(self, function: Callable[..., object], *arguments: Any, niceness: int = 0, quiet: bool = False):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.setblocking(True)
            theirs.setblocking(True)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as w; w.main({theirs.fileno()}, {niceness})"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL if quiet else None,
                stderr=subprocess.DEVNULL if quiet else None,
                pass_fds=[theirs.fileno()],
                process_group=0,  # Ctrl-C is for the parent to handle
                env=os.environ
                | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "PYTHONHASHSEED": "0"}
                | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            )
            self.connection = Connection(ours.detach())  # for `multiprocessing.connection.wait`
        self.pid = self._process.pid
        self.connection.send((function, arguments))

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def receive(self) -> Any:
        """The next value that the child sent. What its function raised is raised here, and after that ChildDied."""
        try:
            value, error = self.connection.recv()
        except (EOFError, OSError):
            raise ChildDied(f"its process died (exit status {self._process.wait()})") from None
        if error is not None:
            raise error
        return value

    def terminate(self) -> None:
        """Ask it to stop, and return at once."""
        self._process.terminate()

    def kill(self, after: float = 0) -> int:
        """End it, unless it ends by itself within `after` seconds. Gives its exit status."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(after)
        self._process.kill()
        return self._process.wait()

    def close(self) -> None:
        """Kill it and free its descriptors. No thread may be in `receive`."""
        self.kill()
        self._process.communicate()
        self.connection.close()


@dataclass(frozen=True, slots=True)
class Outcome:
    value: Any  # None after a failure
    failure: Exception | None
    seconds: float

    @property
    def error(self) -> str | None:
        """The failure in one line."""
        return None if self.failure is None else str(self.failure)

    @property
    def traceback(self) -> str:
        """The child's, if the failure is a fault of the program."""
        return "".join(self.failure.__notes__) if isinstance(self.failure, ChildError) else ""


class Worker:
    """Its child starts with the first job, serves later ones too, and is replaced after a death or a timeout."""

    def __init__(self, niceness: int = 0) -> None:
        self._niceness = niceness
        self._child: Child | None = None
        self._job: Future[Any] | None = None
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
        return self._child.pid if self._child else None

    def submit(self, function: Callable[..., Any], *arguments: Any, time_limit: float) -> None:
        """Start `function(*arguments)` and return at once. The arguments must not change until the outcome is in."""
        if self._job is not None:
            raise RuntimeError("the worker already has a job")
        if self._child is None or not self._child.alive:
            self.close()
            self._child = Child(_serve, niceness=self._niceness, quiet=True)  # libraries print banners
        self._job, self._started, self._limit = Future(), time.monotonic(), time_limit
        threading.Thread(target=_call, args=(self._child, (function, arguments), self._job), daemon=True).start()

    def poll(self) -> Outcome | None:
        """The job's outcome, once. None while it runs, and when there is no job."""
        if self._job is None:
            return None
        seconds = time.monotonic() - self._started
        if not self._job.done():
            if seconds < self._limit:
                return None
            self.close()
            return Outcome(None, CasewatchError(f"it ran out of time after {self._limit:g} s"), seconds)
        job, self._job = self._job, None
        value, failure = job.result()
        return Outcome(value, failure, seconds)

    def wait(self) -> Outcome:
        while self._job is not None:
            wait([self._job], min(3600, max(0, self._started + self._limit - time.monotonic())))
            if outcome := self.poll():
                return outcome
        raise RuntimeError("the worker has no job")

    def close(self) -> None:
        """End the child and any job. A later `submit` starts another."""
        if self._child is not None:
            child, self._child = self._child, None
            child.kill()
            if self._job is not None:
                wait([self._job])  # its thread must let go of the socket before the descriptor can be reused
                self._job = None
            child.close()


def _call(child: Child, call: object, job: Future[tuple[Any, Exception | None]]) -> None:
    try:
        with suppress(OSError):  # receiving tells how it died
            child.connection.send(call)
        job.set_result((child.receive(), None))
    except (CasewatchError, ChildError) as error:
        job.set_result((None, error))
    except Exception as error:
        job.set_result((None, _portable(error)))


def _portable(error: Exception) -> Exception:
    """Not every exception survives pickling, and none keeps its traceback."""
    if isinstance(error, CasewatchError):
        copy: Exception = CasewatchError(str(error))
        with suppress(Exception):
            copy = pickle.loads(pickle.dumps(error))
        return copy
    fault = ChildError(f"{type(error).__name__}: {error}")
    fault.add_note("".join(traceback.format_exception(error)))
    return fault


class _Parent:
    """The child's end of the socket."""

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self.connection, self._sending = Connection(descriptor), threading.Lock()

    def __call__(self, value: object, error: Exception | None = None) -> None:
        with self._sending:
            self.connection.send((value, error and _portable(error)))


def main(descriptor: int, niceness: int) -> None:
    """Where a child begins."""
    os.nice(niceness)
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    send = _Parent(descriptor)
    try:
        function, arguments = send.connection.recv()
        function(send, *arguments)
    except Exception as error:
        with suppress(OSError):
            send(None, error)
        sys.exit(1)


def _serve(send: _Parent) -> None:
    while True:
        call = send.connection.recv_bytes()
        try:
            function, arguments = pickle.loads(call)
            send(function(*arguments))
        except Exception as error:
            send(None, error)


def _end_with_parent() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
