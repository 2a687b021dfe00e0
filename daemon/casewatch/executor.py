"""Where the miner and the fitting of the forests run: in this process, or beside it on a second core."""

import math
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar, cast

from casewatch.worker import Worker

Result = TypeVar("Result")

_SLOW_IMPORTS = ("casewatch.training.learning", "sklearn.ensemble", "river.anomaly")


class Helper:
    """Given a worker, it starts on the slow imports at once. The results are the same with and without one."""

    def __init__(self, worker: Worker | None = None) -> None:
        self._worker = worker
        self.start(_import_libraries)

    def start(self, function: Callable[..., Result], *arguments: Any) -> Callable[[], Result]:
        """Call what this returns for the result, before starting anything else. Without a worker, that does the job."""
        worker = self._worker
        if worker:
            if worker.busy:
                worker.wait()
            worker.submit(function, *arguments, time_limit=math.inf)

        def result() -> Result:
            # A job that failed there is done again here, so that it fails as it would without a worker.
            outcome = worker.wait() if worker else None
            return cast(Result, outcome.value) if outcome and outcome.error is None else function(*arguments)

        return result


def _import_libraries() -> None:
    for name in _SLOW_IMPORTS:
        import_module(name)


NO_HELPER = Helper()
