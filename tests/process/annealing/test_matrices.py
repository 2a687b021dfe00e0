"""The kernels and the conversions, on the matrices that a random walk of moves meets."""

import math
from random import Random

import pytest

from casewatch.checks.declared.reading import read_drawn
from casewatch.process.alignment import quality_of
from casewatch.process.automaton import followed
from casewatch.process.firing import explore
from casewatch.process.formats.export import export_graph
from casewatch.process.miners.annealing.conversion import matrix_of, net_of
from casewatch.process.miners.annealing.matrix import INPUT, OUTPUT, Matrix, bindings
from casewatch.process.miners.annealing.objective import Balanced
from casewatch.process.miners.annealing.paper import Paper
from casewatch.process.miners.annealing.search import REJECTED, Schedule, anneal
from casewatch.process.miners.annealing.starts import random_matrix
from casewatch.process.net import ProcessGraph
from casewatch.process.prefixes import END, START, prefixes_of
from tests.support.cases import traces_from
from tests.support.nets import REQUESTS, as_pm4py, complete_traces, event_log, requests_log

CASES = ["abcde", "acbde", "abde", "aed", "bbca", "abcbcde", "e"]


def walk(prefixes, seed, steps):
    random = Random(seed)
    objective, matrix = Balanced(prefixes, 0, random), random_matrix(prefixes.nodes, random)
    for _ in range(steps):
        if (moved := objective.neighbour(matrix)) is not None:
            mirrored = [(a, b) for b in range(len(moved)) for a in moved.neighbours(INPUT, b)]
            assert sorted(mirrored) == moved.arcs()
            if objective.value(moved) > REJECTED:
                yield (matrix := moved)


@pytest.fixture(scope="module")
def sample():
    prefixes = prefixes_of(traces_from(CASES), 1000)
    matrices = [m for seed in range(12) for m in walk(prefixes, seed, 1500) if max(map(len, m.sides[OUTPUT])) > 1]
    return prefixes, Random(0).sample(matrices, 150)


def traces_by_definition(matrix, activities, longest):
    inputs, outputs = matrix.sides
    found, queue = set(), [("", {(START, choice) for choice in outputs[START]})]
    for trace, tokens in queue:
        for node in range(len(matrix)):
            for group in bindings(inputs[node]):
                taken = {(source, choice) for source in group for choice in outputs[source] if node in choice}
                if taken <= tokens and node == END:
                    assert taken == tokens
                    found.add(trace)
                elif taken <= tokens and len(trace) < longest:
                    queue.append((trace + activities[node - 2], tokens - taken | {(node, c) for c in outputs[node]}))
    return found


def test_a_matrix_that_the_search_accepts_gives_a_sound_net_with_its_traces(sample):
    prefixes, matrices = sample
    for matrix in matrices:
        net = net_of(matrix, prefixes.activities)
        assert explore(net).flaw() is None
        assert complete_traces(net, 6) == traces_by_definition(matrix, prefixes.activities, 6)


@pytest.mark.parametrize("suffix", [".bpmn", ".pnml"])
def test_an_exported_net_is_sound_and_has_the_same_traces_in_pm4py_and_when_read_back(sample, suffix, tmp_path):
    import pm4py

    prefixes, matrices = sample
    for matrix in matrices[:50]:
        net, path = net_of(matrix, prefixes.activities), tmp_path / f"model{suffix}"
        export_graph(ProcessGraph(net, "csa", 1, 1, net.size), path)
        theirs = (
            pm4py.read_pnml(str(path)) if suffix == ".pnml" else pm4py.convert_to_petri_net(pm4py.read_bpmn(str(path)))
        )
        assert complete_traces(theirs, 5) == complete_traces(net, 5) == complete_traces(read_drawn(path), 5)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_fitness_is_that_of_pm4pys_alignments(sample):
    import pm4py

    prefixes, matrices = sample
    for matrix in matrices[:25]:
        net = net_of(matrix, prefixes.activities)
        theirs = pm4py.fitness_alignments(event_log(CASES), *as_pm4py(net))["average_trace_fitness"]
        assert quality_of(followed(net), prefixes).fitness == pytest.approx(theirs)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_precision_is_pm4pys():
    import pm4py

    cases = ["abdeg"] * 5 + ["adceh", "acdefbdeg", "abeg", "xabdeh", "abd"]
    theirs = pm4py.precision_alignments(event_log(cases), *as_pm4py(REQUESTS))
    assert quality_of(followed(REQUESTS), prefixes_of(traces_from(cases), 1000)).precision == pytest.approx(theirs)


def test_giving_up_early_never_loses_a_candidate_that_reaches_the_floor(sample):
    prefixes, matrices = sample
    objective = Balanced(prefixes, 0.001, Random(0))
    for matrix in matrices:
        value = objective.value(matrix)
        assert objective.value(matrix, value - 1e-9) == value


def test_the_papers_shares_on_a_worked_example():
    prefixes = prefixes_of(traces_from(["abdeg", "acdefdbeh", "abeg", "abde"]), 1000)
    complete, parsed, loop_free = Paper(prefixes, Random(0)).shares(matrix_of(REQUESTS, prefixes.activities))
    assert (complete, parsed) == (2 / 4, 21 / 22)  # e lacks d in the third case, and the fourth does not end
    assert loop_free == pytest.approx(2 / 3, abs=0.2)  # f is one of three ways on from e


def test_the_papers_swap_keeps_the_number_of_arcs_and_its_search_climbs():
    prefixes, random = prefixes_of(traces_from(requests_log()), 1000), Random(1)
    objective = Paper(prefixes, random)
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

    high, low = Matrix.of_arcs(2, ()), Matrix.of_arcs(2, ())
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
