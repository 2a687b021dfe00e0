import math
from random import Random

import pytest

from casewatch.process.miners.annealing.conversion import matrix_of
from casewatch.process.miners.annealing.paper import Paper
from casewatch.process.miners.annealing.search import REJECTED, Schedule, anneal
from casewatch.process.variants import variants_of
from tests.support.cases import traces_from
from tests.support.nets import REQUESTS, requests_log


def test_the_papers_shares_on_a_worked_example():
    activities, log = variants_of(traces_from(["abdeg", "acdefdbeh", "abeg", "abde"]))
    complete, parsed, loop_free = Paper(log, 8, Random(0)).shares(matrix_of(REQUESTS, activities))
    assert (complete, parsed) == (2 / 4, 21 / 22)  # e lacks d in the third case, and the fourth does not end
    assert loop_free == pytest.approx(2 / 3, abs=0.2)  # f is one of three ways on from e


def test_the_papers_swap_keeps_the_number_of_arcs_and_its_search_climbs():
    log, random = variants_of(traces_from(requests_log()))[1], Random(1)
    objective = Paper(log, 8, random)
    start = objective.random_matrix()
    search = anneal(start, objective, Schedule(1, 1e-4, 400, cloud=True), 0.5, math.inf, random)
    assert len(search.best.arcs()) == len(start.arcs())
    assert search.value == objective.value(search.best) > objective.value(start) + 0.2


def test_a_worse_neighbour_is_accepted_with_the_boltzmann_probability():
    class TwoLevels:
        work = 0.0

        def neighbour(self, matrix):
            self.work += 1
            return low if matrix is high else high

        def value(self, matrix, floor=REJECTED):
            return 2.0 if matrix is high else 1.8

    high, low = object(), object()
    search = anneal(high, TwoLevels(), Schedule(0.1, 0.1, 20_000, cloud=False), 20_000, math.inf, Random(0))
    lows = sum(step.current < 2 for step in search.history)
    assert lows / (20_000 - lows) == pytest.approx(math.exp(-0.1 / 0.1), abs=0.02)


def test_the_cloud_scatters_temperatures_around_a_centre_that_cools_geometrically():
    schedule, random = Schedule(1.0, 0.01, 3, cloud=True), Random(0)
    assert [schedule.centre(generation) for generation in range(3)] == pytest.approx([1, 0.1, 0.01])
    drops = [schedule.draw(0.1, random) for _ in range(5000)]
    assert min(drops) > 0
    assert sum(drops) / len(drops) == pytest.approx(0.1, rel=0.05)
    assert sum(abs(drop - 0.1) > 0.05 for drop in drops) / len(drops) == pytest.approx(0.3, abs=0.05)
