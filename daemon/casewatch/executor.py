"""Where the miner and the fitting of the forests run: in this process, or beside it on a second core."""

import math
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar, cast

from casewatch.worker import Worker

Result = TypeVar("Result")

_SLOW_IMPORTS = ("casewatch.training.learning", "sklearn.ensemble", "river.anomaly")


class Executor:
    """Given a worker, it starts on the slow imports at once. The results are the same with and without one."""

    def __init__(self, worker: Worker | None = None) -> None:
        self._worker = worker
        self.start(_import_libraries)

    def start(self, function: Callable[..., Result], *arguments: Any) -> Callable[[], Result]:
        """Call what this returns for the result or the failure, before starting anything else. A job runs once."""
        worker = self._worker
        if worker is None:
            return lambda: function(*arguments)
        if worker.busy:
            _result(worker)
        worker.submit(function, *arguments, time_limit=math.inf)
        return lambda: cast(Result, _result(worker))


def _result(worker: Worker) -> Any:
    outcome = worker.wait()
    if outcome.failure is not None:
        raise outcome.failure
    return outcome.value


def _import_libraries() -> None:
    for name in _SLOW_IMPORTS:
        import_module(name)


IN_PROCESS = Executor()
