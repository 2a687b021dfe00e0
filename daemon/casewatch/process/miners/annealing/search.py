"""One annealing search, with two ways to set its temperature."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import NamedTuple, Protocol

from casewatch.process.miners.annealing.matrix import Matrix

REJECTED = -math.inf

_ENTROPY, _HYPER_ENTROPY = 0.5, 0.1  # of the cloud, as shares of the generation's temperature
_PACED = 0.75  # of the time allowed. The clock has no say before that part, so a short stall changes nothing
_OUT_OF_REACH = 16  # temperatures


class Objective(Protocol):
    work: float  # done so far, in nominal seconds: counted, not timed, so that a seed always gives the same result

    def neighbour(self, matrix: Matrix) -> Matrix | None:
        """A random matrix nearby, or None if this draw gave none."""

    def value(self, matrix: Matrix, floor: float = REJECTED) -> float:
        """Larger is better. It may be REJECTED instead of a value below `floor`."""


@dataclass(frozen=True, slots=True)
class Schedule:
    hottest: float
    coldest: float
    generations: int
    cloud: bool
    returns: bool = False  # go back to the best so far, once the search is too cold to climb back by itself
    rounds: int = 1  # coolings. Each goes back to the start, except the last, which goes on from the best of the others

    @property
    def round_length(self) -> int:
        return -(-self.generations // self.rounds)

    def centre(self, generation: int) -> float:
        """Within a round, each generation is cooler than the last by the same factor."""
        done = generation % self.round_length / max(self.round_length - 1, 1)
        return float(self.hottest * (self.coldest / self.hottest) ** done)

    def draw(self, centre: float, random: Random) -> float:
        """One step's temperature. A normal cloud's spread is itself drawn from a normal distribution."""
        if not self.cloud:
            return centre
        return abs(random.gauss(centre, random.gauss(_ENTROPY * centre, _HYPER_ENTROPY * centre)))


@dataclass(frozen=True, slots=True)
class Generation:
    current: float
    best: float
    candidates: int  # evaluated since the search began


@dataclass(frozen=True, slots=True)
class Search:
    best: Matrix
    value: float
    history: list[Generation]
    timed_out: bool


class _Scored(NamedTuple):
    matrix: Matrix
    value: float


def anneal(
    start: Matrix,
    objective: Objective,
    schedule: Schedule,
    work: float,
    deadline: float,
    random: Random,
    report: Callable[[Generation], None] | None = None,
) -> Search:
    """Share `work` out over the generations.

    A search that would miss `deadline`, a reading of `time.monotonic`, cuts its generations short and still cools.
    """
    current = _Scored(start, objective.value(start))
    first = best = round_best = current
    history: list[Generation] = []
    began, candidates, timed_out = objective.work, 0, False
    spare = _PACED * max(deadline - time.monotonic(), 0) if deadline < math.inf else 0.0
    for generation in range(schedule.generations):
        centre, done = schedule.centre(generation), (generation + 1) / schedule.generations
        if generation % schedule.round_length == 0:
            current = round_best = first if generation + schedule.round_length < schedule.generations else best
        elif schedule.returns and round_best.value - current.value > _OUT_OF_REACH * centre:
            current = round_best
        while objective.work < began + work * done:
            if time.monotonic() > deadline - spare * (1 - done):
                timed_out = True
                break
            if (candidate := objective.neighbour(current.matrix)) is None:
                continue
            # Accepting a relative loss with probability exp(-loss / T) is accepting any value above this floor.
            # Drawing it first lets the objective give up on a hopeless candidate early.
            floor = current.value + abs(current.value) * schedule.draw(centre, random) * math.log(1 - random.random())
            candidates += 1
            if (found := objective.value(candidate, floor)) >= floor:
                current = _Scored(candidate, found)
                round_best = current if found > round_best.value else round_best
                best = current if found > best.value else best
        history.append(Generation(current.value, best.value, candidates))
        if report:
            report(history[-1])
    return Search(best.matrix, best.value, history, timed_out)
