"""Where the miner and the fitting of the forests run: in this process, or beside it on a second core."""

import math
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

from casewatch.discovery.worker import Worker

Result = TypeVar("Result")

_SLOW_IMPORTS = ("casewatch.discovery.training", "sklearn.ensemble", "river.anomaly")


class Helper:
    """Given a worker, it starts on the slow imports at once. The results are the same with and without one."""

    def __init__(self, worker: Worker | None = None) -> None:
        self._worker = worker
        self.start(_import_libraries)

    def start(self, function: Callable[..., Result], *arguments: Any) -> Callable[[], Result]:
        """Call what this returns for the result, before starting anything else. Without a worker, that does the job."""
        if self._worker is None:
            return partial(function, *arguments)
        if self._worker.busy:
            self._worker.wait()
        self._worker.submit(function, *arguments, time_limit=math.inf)
        return self._worker.result


def _import_libraries() -> None:
    for name in _SLOW_IMPORTS:
        import_module(name)


NO_HELPER = Helper()
