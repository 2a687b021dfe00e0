"""One annealing search, with two ways to set its temperature."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from casewatch.discovery.annealing.matrix import Matrix
from casewatch.discovery.annealing.objective import Objective

_ENTROPY, _HYPER_ENTROPY = 0.5, 0.1  # of the cloud, as shares of the generation's temperature


@dataclass(frozen=True, slots=True)
class Schedule:
    hottest: float
    coldest: float
    generations: int
    cloud: bool

    def centre(self, generation: int) -> float:
        """Each generation is cooler than the last by the same factor."""
        return float(self.hottest * (self.coldest / self.hottest) ** (generation / max(self.generations - 1, 1)))

    def draw(self, centre: float, random: Random) -> float:
        """One step's temperature. A normal cloud's spread is itself drawn from a normal distribution."""
        if not self.cloud:
            return centre
        return abs(random.gauss(centre, random.gauss(_ENTROPY * centre, _HYPER_ENTROPY * centre)))


@dataclass(frozen=True, slots=True)
class Generation:
    temperature: float
    current: float
    best: float
    candidates: int  # evaluated since the search began


@dataclass(frozen=True, slots=True)
class Search:
    best: Matrix
    value: float
    history: list[Generation]
    timed_out: bool


def anneal(
    start: Matrix,
    objective: Objective,
    schedule: Schedule,
    work: float,
    deadline: float,
    random: Random,
    report: Callable[[Generation], None] | None = None,
) -> Search:
    """Share `work` out over the generations. `deadline` is a reading of `time.monotonic`."""
    best = current = start
    highest = value = objective.value(start)
    history: list[Generation] = []
    began, candidates, timed_out = objective.work, 0, False
    for generation in range(schedule.generations):
        centre, due = schedule.centre(generation), began + work * (generation + 1) / schedule.generations
        while objective.work < due and not (timed_out := time.monotonic() > deadline):
            if (candidate := objective.neighbour(current)) is None:
                continue
            # Accepting a relative loss with probability exp(-loss / T) is accepting any value above this floor.
            # Drawing it first lets the objective give up on a hopeless candidate early.
            floor = value + abs(value) * schedule.draw(centre, random) * math.log(1 - random.random())
            candidates += 1
            if (found := objective.value(candidate, floor)) >= floor:
                current, value = candidate, found
                if value > highest:
                    best, highest = current, value
        history.append(Generation(centre, value, highest, candidates))
        if report:
            report(history[-1])
        if timed_out:
            break
    return Search(best, highest, history, timed_out)
