"""Mines the process graph with the miner that the settings name, and stands in for a miner that fails."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from random import Random

from msgspec import structs

from casewatch.cases.traces import Traces
from casewatch.errors import CasewatchError
from casewatch.process.alignment import STATE_LIMIT, Quality, quality_of
from casewatch.process.automaton import followed
from casewatch.process.firing import TooManyStates
from casewatch.process.formats.checking import sound_net_of
from casewatch.process.miners.annealing.conversion import matrix_of, net_of, net_of_unsound
from casewatch.process.miners.annealing.matrix import Matrix
from casewatch.process.miners.annealing.objective import HOTTEST_FROM_RANDOM, Balanced, balanced_schedule
from casewatch.process.miners.annealing.paper import Paper, paper_schedule
from casewatch.process.miners.annealing.search import REJECTED, Generation, Search, anneal
from casewatch.process.miners.annealing.starts import choices_only, frequent_matrices, random_matrix
from casewatch.process.miners.split import split_miner
from casewatch.process.net import CausalMatrix, PetriNet, ProcessGraph
from casewatch.process.prefixes import Prefixes, prefixes_of
from casewatch.settings import Settings
from casewatch.settings.discovery import DiscoverySettings

ROUTINE_EFFORT, THOROUGH_EFFORT = 0.5, 14.0
Report = Callable[[Generation], None]

_MOST_ROUNDS = 10
_MOST_ACTIVITIES = 500
_MEASURED_PREFIXES = 20_000
_SPLIT_MINER_PREFIXES = 500_000
_WORTH_A_CHANGE = 0.002  # a smaller gain over the model in use is the luck of the window


def mine(
    traces: Traces, settings: Settings, previous: ProcessGraph | None = None, report: Report | None = None
) -> ProcessGraph:
    """Always a sound net. Its notes say what went other than planned."""
    if not len(traces):
        raise CasewatchError("there are no cases to learn from")
    options = settings.discovery
    deadline = time.monotonic() + options.time_limit
    split: PetriNet | None = None
    notes: tuple[str, ...] = ()
    if "split" in (options.miner, options.start):
        try:
            split = _split_net(traces, options)
        except CasewatchError as error:
            instead = "CSA stood in for it" if options.miner == "split" else "annealing began from the frequent paths"
            notes = (f"Split Miner gave no usable model, because {error}; {instead}",)
        if options.miner == "split":
            if split is not None:
                return measured(split, "split", traces)
            options = structs.replace(options, miner="csa", start="auto", objective="balanced")
    in_use = previous.matrix if previous and options.start == "auto" else None
    graph = _annealed(traces, options, in_use, split, deadline, report)
    return replace(graph, notes=notes + graph.notes)


def graph_of_declared(net: PetriNet, traces: Traces) -> ProcessGraph:
    return measured(net, "declared", traces)


def measured(net: PetriNet, miner: str, traces: Traces) -> ProcessGraph:
    """The net with its fitness and precision on the cases, or on a large sample of them."""
    quality, notes = Quality(1.0, 1.0), []
    if len(traces):
        try:
            automaton = followed(net)
            if len(automaton.ends) > STATE_LIMIT:
                raise TooManyStates(f"it has more than {STATE_LIMIT:,} states")
            quality = quality_of(automaton, prefixes_of(traces, _MEASURED_PREFIXES))
        except TooManyStates as error:
            quality = Quality(0.0, 0.0)
            notes.append(f"the model's fitness and precision were not measured, because {error}")
    return ProcessGraph(net, miner, round(quality.fitness, 6), round(quality.precision, 6), net.size, tuple(notes))


def _split_net(traces: Traces, options: DiscoverySettings) -> PetriNet:
    # Some of the time is held back for whatever has to follow.
    time_limit = options.time_limit - min(0.2 * options.time_limit, 2)
    net = sound_net_of(split_miner(prefixes_of(traces, _SPLIT_MINER_PREFIXES), options, time_limit))
    if isinstance(net, str):
        raise CasewatchError(f"its net is not sound: {net}")
    return net


def _annealed(
    traces: Traces,
    options: DiscoverySettings,
    in_use: CausalMatrix | None,
    split: PetriNet | None,
    deadline: float,
    report: Report | None,
) -> ProcessGraph:
    effort = options.effort or ROUTINE_EFFORT
    # More work pays for a larger sample as well as for more candidates, and a log with few variants needs less.
    prefixes = prefixes_of(traces, round(2500 * effort**0.15), _MOST_ACTIVITIES, in_use.activities if in_use else ())
    work = effort * min(max(len(prefixes.tree) / 1000, 0.25), 1)
    random = Random(options.seed)
    objective = Balanced(prefixes, options.arc_cost, random)
    start, is_in_use = _start(prefixes, options, objective, in_use, split, random)
    notes, net = [], None
    if options.objective == "paper":
        search = _as_in_the_paper(prefixes, options, start, work, deadline, random, report)
        best = search.best
        if objective.value(best) == REJECTED:
            net, best = net_of_unsound(best, prefixes.activities), choices_only(prefixes.nodes, best.arcs())
            kept = "the cases that it can complete" if net else "its arcs, as choices"
            notes.append(f"the paper's objective chose an unsound matrix; the model keeps {kept}")
    else:
        hottest = HOTTEST_FROM_RANDOM if options.start == "random" else 0.002 * math.sqrt(min(effort, 25))
        # A search settles on its structure early, so much work is better spent on several than on a slow one.
        rounds = min(1 + int(effort // 2), _MOST_ROUNDS)
        cloud = options.miner == "csa"
        schedule = balanced_schedule(hottest / (4 if is_in_use else 1), options.generations, cloud, rounds)
        search = anneal(start, objective, schedule, work / (2 if is_in_use else 1), deadline, random, report)
        best = start if is_in_use and search.value < objective.value(start) + _WORTH_A_CHANGE else search.best
    if search.timed_out:
        notes.append("annealing was cut short to keep to discovery.time_limit; this is the best model that it found")
    graph = measured(net or net_of(best, prefixes.activities), options.miner, traces)
    return replace(graph, notes=(*notes, *graph.notes), matrix=best.stored(prefixes.activities))


def _start(
    prefixes: Prefixes,
    options: DiscoverySettings,
    objective: Balanced,
    in_use: CausalMatrix | None,
    split: PetriNet | None,
    random: Random,
) -> tuple[Matrix, bool]:
    """A sound matrix, and whether it is the model in use."""
    if options.start == "random":
        return random_matrix(prefixes.nodes, random), False
    if split is not None:
        matrix = matrix_of(split, prefixes.activities)
        return matrix if objective.value(matrix) > REJECTED else choices_only(prefixes.nodes, matrix.arcs()), False
    frequent = max(frequent_matrices(prefixes), key=objective.value)
    if in_use is not None:
        matrix = Matrix.restored(in_use, prefixes.activities)
        if objective.value(matrix) + _WORTH_A_CHANGE >= objective.value(frequent):  # or the process has moved on
            return matrix, True
    return frequent, False


def _as_in_the_paper(
    prefixes: Prefixes,
    options: DiscoverySettings,
    start: Matrix,
    work: float,
    deadline: float,
    random: Random,
    report: Report | None,
) -> Search:
    objective = Paper(prefixes, random)
    start = objective.random_matrix() if options.start == "random" else start
    return anneal(
        start, objective, paper_schedule(options.generations, options.miner == "csa"), work, deadline, random, report
    )
