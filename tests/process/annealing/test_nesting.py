"""Parsing, routing and conversion, on the nestings that a random walk of moves meets."""

import math
from itertools import product
from random import Random

import numpy as np
import pytest

from casewatch.process.concurrency import concurrent_activities
from casewatch.process.corruption import corrupted
from casewatch.process.firing import explore
from casewatch.process.formats.export import export_graph
from casewatch.process.formats.reading import read_net
from casewatch.process.miners.annealing.conversion import net_of
from casewatch.process.miners.annealing.miner import random_nesting
from casewatch.process.miners.annealing.moves import Moves
from casewatch.process.miners.annealing.nesting import Nesting
from casewatch.process.miners.annealing.parsing import Parser
from casewatch.process.miners.annealing.routing import routed
from casewatch.process.net import ProcessGraph
from casewatch.process.quality import Quality, measured
from casewatch.process.soundness import flaw_of
from casewatch.process.variants import variants_of
from tests.support.cases import traces_from
from tests.support.nets import REQUESTS, as_pm4py, complete_traces, event_log

CASES = ["abcde", "acbde", "abde", "aed", "bbca", "abcbcde", "e"]
NAMES, LOG = variants_of(traces_from(CASES))


@pytest.fixture(scope="module")
def models():
    """Each with the arcs that all the cases need."""
    found = []
    for random in map(Random, range(8)):
        moves, nesting = Moves(LOG, len(NAMES), math.inf, 1, random), random_nesting(len(NAMES), random)
        for _ in range(10):
            nesting = moves.neighbour(nesting) or nesting
            arcs = Parser().parse(nesting, LOG).arcs
            found.append((nesting, arcs, net_of(routed(nesting, arcs), NAMES)))
    assert sum(len(nesting.parents) > len(NAMES) + 4 for nesting, _, _ in found) > 10
    return found


def test_a_net_is_sound_and_allows_what_its_arcs_do(models):
    every = variants_of(traces_from([case for size in range(1, 6) for case in product(NAMES, repeat=size)]))[1]
    for nesting, arcs, net in models:
        assert explore(net).flaw() is None
        assert flaw_of(net) is None
        parsed, quality = np.diff(Parser().parse(nesting, every, arcs).offsets) > 0, Quality(net, NAMES)
        assert quality.fit(LOG).all()
        assert quality.fit(every)[parsed].all()
        # The net may also pass through a block in which every branch is skipped.
        skipped = {source for source, target in arcs.tolist() if source == target > nesting.main}
        if not any(skipped.issuperset(nesting.children(nesting.parents[branch])) for branch in skipped):
            assert (quality.fit(every) == parsed).all()


def test_any_choice_of_arcs_gives_a_sound_net_or_none(models):
    random = np.random.default_rng(0)
    matrices = [routed(nesting, arcs[random.random(len(arcs)) < 0.7]) for nesting, arcs, _ in models]
    assert None in matrices
    assert {explore(net_of(matrix, NAMES)).flaw() for matrix in matrices if matrix} == {None}


def test_a_nets_nesting_can_be_read_back(models):
    for nesting, _, net in models:
        numbers = {name: number for number, name in enumerate(NAMES)}
        found = Nesting.of_concurrency(concurrent := concurrent_activities(net, numbers))
        for pair in product(range(len(NAMES)), repeat=2):
            for one in (nesting, found):
                shared = len(set(one.path(pair[0])) & set(one.path(pair[1])))
                assert concurrent[pair] == (shared % 2 == 0 and pair[0] != pair[1])


@pytest.mark.parametrize("suffix", [".bpmn", ".pnml"])
def test_an_exported_net_has_the_same_traces_in_pm4py_and_when_read_back(models, suffix, tmp_path):
    import pm4py

    for _, _, net in models[::8]:
        export_graph(ProcessGraph(net, "csa", 1, 1, net.size), path := tmp_path / f"model{suffix}")
        theirs = (
            pm4py.read_pnml(str(path)) if suffix == ".pnml" else pm4py.convert_to_petri_net(pm4py.read_bpmn(str(path)))
        )
        assert complete_traces(theirs, 3) == complete_traces(net, 3) == complete_traces(read_net(path), 3)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_fitness_is_that_of_pm4pys_alignments(models):
    import pm4py

    cases = ["edcba", "cc", "adbd", "abcde", "dxab"]
    for _, _, net in models[::5]:
        theirs = pm4py.fitness_alignments(event_log(cases), *as_pm4py(net))
        ours = measured(net, "csa", traces_from(cases))
        assert ours.fitness == pytest.approx(theirs["average_trace_fitness"], abs=1e-4)
        assert ours.fitting == pytest.approx(theirs["percentage_of_fitting_traces"] / 100)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_precision_is_pm4pys():
    import pm4py

    cases = ["abdeg"] * 5 + ["adceh", "acdefbdeg", "abeg", "xabdeh", "abd"]
    theirs = pm4py.precision_alignments(event_log(cases), *as_pm4py(REQUESTS))
    assert measured(REQUESTS, "csa", traces_from(cases)).precision == pytest.approx(theirs, abs=1e-6)


def test_a_corrupted_copy_has_one_slip_of_a_known_kind():
    names, log = variants_of(traces_from(["abc"] * 10))
    copies = corrupted(log, 10_000)
    skipped, repeated = {"bc", "ac", "ab", "a", "c"}, {"ababc", "abcbc"}
    inserted = {"abc"[:at] + name + "abc"[at:] for at in range(4) for name in names}
    found = {"".join(names[step] for step in steps) for steps, _, _ in copies.listed()}
    assert found == skipped | repeated | inserted | {"bac", "acb", "bca", "cab"}
    assert copies.cases.sum() == pytest.approx(10)
