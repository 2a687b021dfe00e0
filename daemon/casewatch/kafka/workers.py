"""Several replicas on one machine, each in a process, behind one metrics port."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from typing import NamedTuple

from prometheus_client import Metric

from casewatch.kafka.clients import connect
from casewatch.kafka.replica import run_replica
from casewatch.kafka.signals import GRACE_SECONDS, stop_on_signals
from casewatch.settings import Settings
from casewatch.telemetry.logs import start_logging
from casewatch.telemetry.metrics import Metrics, labelled
from casewatch.worker import Child, ChildDied

log = logging.getLogger(__name__)

_REPORT_SECONDS = 1.0


class _Report(NamedTuple):
    families: list[Metric]
    healthy: bool
    ready: bool


class Workers:
    """A worker that is killed is replaced. One that fails by itself ends them all, since its successor would too."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._children: dict[int, Child] = {}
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
                heard = wait([child.connection for child in self._children.values()], 0.2)
                for number, child in list(self._children.items()):
                    if child.connection in heard and not stop.is_set():
                        self._hear(number)
        finally:
            for child in self._children.values():
                child.terminate()
            for child in self._children.values():
                child.kill(after=2 * GRACE_SECONDS)

    def _start(self, number: int) -> None:
        self._children[number] = Child(_work, self._settings, number)
        self._reports[number] = _Report([], True, False), time.monotonic()

    def _hear(self, number: int) -> None:
        try:
            self._reports[number] = self._children[number].receive(), time.monotonic()
        except ChildDied as error:
            log.warning("worker %d ended, so another starts: %s", number, error)
            self._children[number].close()
            self._start(number)


def _work(send: Callable[[_Report], None], settings: Settings, number: int) -> None:
    stop, metrics = stop_on_signals(signal.SIGTERM, impatient=False), Metrics(settings)
    start_logging()
    log.info("worker %d is process %d", number, os.getpid())

    def report() -> None:
        with suppress(OSError):
            while not stop.wait(_REPORT_SECONDS):
                send(_Report(labelled(metrics.collect(), worker=str(number)), metrics.healthy, metrics.ready))

    threading.Thread(target=report, name="reports", daemon=True).start()
    run_replica(settings, connect(settings), metrics, stop)
