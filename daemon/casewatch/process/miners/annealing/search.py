"""One annealing search, with two ways to set its temperature."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Generic, NamedTuple, Protocol, TypeVar

Candidate = TypeVar("Candidate")

REJECTED = -math.inf

_ENTROPY, _HYPER_ENTROPY = 0.5, 0.1  # of the cloud, as shares of the generation's temperature
_PACED = 0.75  # of the time allowed. The clock has no say before that part, so a short stall changes nothing
_OUT_OF_REACH = 16  # temperatures
_IDLE_ROUNDS = 2


class Objective(Protocol[Candidate]):
    @property
    def work(self) -> float:
        """Done so far, in nominal seconds: counted, not timed, so that a seed always gives the same result."""

    def neighbour(self, candidate: Candidate, /) -> Candidate | None:
        """A random candidate nearby, or None if this draw gave none."""

    def value(self, candidate: Candidate, floor: float = REJECTED, /) -> float:
        """Larger is better. It may be REJECTED instead of a value below `floor`."""


@dataclass(frozen=True, slots=True)
class Schedule:
    hottest: float
    coldest: float
    generations: int
    cloud: bool
    returns: bool = False  # go back to the best so far, once the search is too cold to climb back by itself
    rounds: int = 1  # coolings, each from the best so far. The search ends after two in a row that gain nothing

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
class Search(Generic[Candidate]):
    best: Candidate
    value: float
    history: list[Generation]
    timed_out: bool


class _Scored(NamedTuple, Generic[Candidate]):
    candidate: Candidate
    value: float


def anneal(
    start: Candidate,
    objective: Objective[Candidate],
    schedule: Schedule,
    work: float,
    deadline: float,
    random: Random,
    report: Callable[[Generation], None] | None = None,
) -> Search[Candidate]:
    """Share `work` out over the generations.

    A search that would miss `deadline`, a reading of `time.monotonic`, cuts its generations short and still cools.
    """
    current = _Scored(start, objective.value(start))
    best, gained_in = current, -1
    history: list[Generation] = []
    began, candidates, timed_out = objective.work, 0, False
    spare = _PACED * max(deadline - time.monotonic(), 0) if deadline < math.inf else 0.0
    for generation in range(schedule.generations):
        centre, done = schedule.centre(generation), (generation + 1) / schedule.generations
        cooling, within = divmod(generation, schedule.round_length)
        if not within or (schedule.returns and best.value - current.value > _OUT_OF_REACH * centre):
            current = best
        while objective.work < began + work * done and cooling <= gained_in + _IDLE_ROUNDS:
            if time.monotonic() > deadline - spare * (1 - done):
                timed_out = True
                break
            if (candidate := objective.neighbour(current.candidate)) is None:
                continue
            # Accepting a relative loss with probability exp(-loss / T) is accepting any value above this floor.
            # Drawing it first lets the objective give up on a hopeless candidate early.
            floor = current.value + abs(current.value) * schedule.draw(centre, random) * math.log(1 - random.random())
            candidates += 1
            if (found := objective.value(candidate, floor)) >= floor:
                current = _Scored(candidate, found)
                if found > best.value:
                    best, gained_in = current, cooling if found > best.value + schedule.coldest else gained_in
        history.append(Generation(current.value, best.value, candidates))
        if report:
            report(history[-1])
    return Search(best.candidate, best.value, history, timed_out)
