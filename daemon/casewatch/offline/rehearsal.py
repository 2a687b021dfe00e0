"""A first run compiles its kernels one by one as it reaches them. A child compiles the later ones meanwhile."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import numpy as np
from numba.core import event

from casewatch.cases.traces import ENDED, Traces
from casewatch.cases.vocabulary import Vocabulary
from casewatch.checks.sequence.learning.fitting import learn_evidence
from casewatch.collector import without_collector
from casewatch.process.quality import measured
from casewatch.settings import Settings
from casewatch.training.learning import NO_GRAPH, train
from casewatch.worker import Child

_log = logging.getLogger(__name__)

_CASES, _STEPS = 60, 4


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    def __init__(self, children: ExitStack) -> None:
        self._children, self._noticed = children, False

    def on_start(self, _: Any) -> None:
        if self._noticed:
            return
        self._noticed = True
        _log.info("compiling for this machine, which may take half a minute; later runs reuse the result")
        if (os.cpu_count() or 1) > 1:
            self._children.enter_context(closing(Child(rehearse, quiet=True)))

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def rehearsing() -> Iterator[None]:
    """Around a command that learns. It does nothing unless a kernel has to be compiled."""
    with ExitStack() as children, event.install_listener("numba:compile", _FirstCompilation(children)):
        yield


@without_collector()
def rehearse(_send: object) -> None:
    """Learns from made-up cases. The command gets to assembly and mining first, so those are left to it."""
    traces = _made_up()
    learn_evidence(traces)
    graph = train(traces, Settings(), graph=NO_GRAPH).graph
    measured(graph.net, graph.miner, traces)


def _made_up() -> Traces:
    events = np.arange(_CASES * _STEPS)
    steps, names = (events % _STEPS).astype(np.int32), [f"step {step}" for step in range(_STEPS)]
    return Traces(
        [f"case {case}" for case in range(_CASES)],
        np.full(_CASES, ENDED, np.uint8),
        np.arange(_CASES + 1) * _STEPS,
        steps,
        events * 1_000_000,
        (events // _STEPS % 3).astype(np.int32)[:, None],
        np.full((len(events), 1), np.nan),
        Vocabulary(names, ["user"], [["a", "b", "c"]]),
    )
