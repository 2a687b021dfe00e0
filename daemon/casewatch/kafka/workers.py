"""Several replicas on one machine, each in a process, behind one metrics port."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import NamedTuple

from prometheus_client import Metric

from casewatch.errors import CasewatchError
from casewatch.kafka.clients import connect
from casewatch.kafka.replica import run_replica
from casewatch.kafka.signals import stop_on_signals
from casewatch.settings import Settings
from casewatch.telemetry.logs import start_logging
from casewatch.telemetry.metrics import Metrics, labelled

log = logging.getLogger(__name__)

_REPORT_SECONDS = 1.0
_STOP_SECONDS = 25.0


class _Report(NamedTuple):
    families: list[Metric]
    healthy: bool
    ready: bool


class Workers:
    """A worker that is killed is replaced. One that fails by itself ends them all, since its successor would too."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._children: dict[int, tuple[BaseProcess, Connection]] = {}
        self._reports = dict.fromkeys(range(settings.kafka.workers), (_Report([], True, False), time.monotonic()))

    @property
    def healthy(self) -> bool:
        oldest = time.monotonic() - self._settings.metrics.stuck_after - _REPORT_SECONDS
        return all(report.healthy and at > oldest for report, at in self._reports.values())

    @property
    def ready(self) -> bool:
        return all(report.ready for report, _ in self._reports.values())

    def collect(self) -> list[Metric]:
        merged: dict[str, Metric] = {}
        for report, _ in self._reports.values():
            for family in report.families:
                if family.name not in merged:
                    merged[family.name] = Metric(family.name, family.documentation, family.type)
                merged[family.name].samples += family.samples
        return list(merged.values())

    def run(self, stop: threading.Event) -> None:
        try:
            for number in self._reports:
                self._start(number)
            while not stop.is_set():
                heard = wait([connection for _, connection in self._children.values()], 0.2)
                for number, (_, connection) in list(self._children.items()):
                    if connection in heard and not stop.is_set():
                        self._hear(number)
        finally:
            self._stop_all()

    def _start(self, number: int) -> None:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=_work, args=(self._settings, number, theirs))
        process.start()
        theirs.close()
        self._children[number] = process, ours
        self._reports[number] = _Report([], True, False), time.monotonic()

    def _hear(self, number: int) -> None:
        process, connection = self._children[number]
        try:
            news = connection.recv()
        except (EOFError, OSError):
            process.join()
            connection.close()
            if (process.exitcode or 0) > 0:
                raise CasewatchError(f"worker {number} failed") from None
            log.warning("worker %d ended (status %s); starting another", number, process.exitcode)
            self._start(number)
            return
        if isinstance(news, CasewatchError):
            raise news
        self._reports[number] = news, time.monotonic()

    def _stop_all(self) -> None:
        for process, connection in self._children.values():
            connection.close()
            process.terminate()
        deadline = time.monotonic() + _STOP_SECONDS
        for process, _ in self._children.values():
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()


def _work(settings: Settings, number: int, parent: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    stop, metrics, sending = stop_on_signals(signal.SIGTERM), Metrics(settings), threading.Lock()
    start_logging()
    log.info("worker %d is process %d", number, os.getpid())

    def report() -> None:
        with suppress(OSError):
            while not stop.wait(_REPORT_SECONDS):
                with sending:
                    parent.send(
                        _Report(labelled(metrics.collect(), worker=str(number)), metrics.healthy, metrics.ready)
                    )
        stop.set()  # the parent has gone

    threading.Thread(target=report, name="reports", daemon=True).start()
    try:
        run_replica(settings, connect(settings), metrics, stop)
    except CasewatchError as error:
        with suppress(OSError), sending:
            parent.send(error)
        sys.exit(error.exit_status)
