"""Simulated annealing (SA), and the same with temperatures drawn from a cloud (CSA), over causal matrices.

After Mirmozaffari, Zandieh and Hejazi. By default a matrix is built of nested parallel blocks, so it cannot show an
order between steps of different branches, nor give an activity two places in the process.
"""

from random import Random

import numpy as np

from casewatch.process.concurrency import concurrent_activities
from casewatch.process.corruption import strictness
from casewatch.process.miners.annealing.arcs import ArcChooser
from casewatch.process.miners.annealing.blocks import BlockMiner
from casewatch.process.miners.annealing.conversion import matrix_of, net_of, net_of_any
from casewatch.process.miners.annealing.matrix import Matrix, choices_only
from casewatch.process.miners.annealing.nesting import Nesting
from casewatch.process.miners.annealing.objective import Balanced
from casewatch.process.miners.annealing.paper import Paper, paper_schedule
from casewatch.process.miners.annealing.parsing import SECONDS_A_UNIT, Parser
from casewatch.process.miners.annealing.routing import routed
from casewatch.process.miners.annealing.search import Schedule, anneal
from casewatch.process.miners.contract import Job, Mined
from casewatch.process.net import PetriNet

ROUTINE_EFFORT = 0.5
HOTTEST, HOTTEST_FROM_RANDOM, COLDEST = 0.002, 0.02, 1e-4

_START_EFFORT = 3.0  # that mining the blocks may take, however little the search gets
_GOING_ON = 0.15  # of the routine effort, if the graph in use, which earlier searches improved, is still the best start
_MOST_ROUNDS = 10
_ROUND = 1.0  # effort that is enough for one cooling on a varied log
_VARIED = 10_000  # events, in distinct cases
_FINAL_EVENTS, _PAPER_EVENTS = 400_000, 4_000
_CUT_SHORT = "annealing was cut short to keep to discovery.time_limit; this is the best model that it found"


def simulated_annealing(job: Job) -> Mined:
    return (_as_in_the_paper if job.settings.objective == "paper" else _balanced)(job, False)


def cloud_annealing(job: Job) -> Mined:
    return (_as_in_the_paper if job.settings.objective == "paper" else _balanced)(job, True)


def _balanced(job: Job, cloud: bool) -> Mined:
    options, random, effort = job.settings, Random(job.settings.seed), job.settings.effort or ROUTINE_EFFORT
    objective = Balanced(job, effort, random)
    starts = _starts(job, effort, random)
    start = max(starts, key=objective.value)
    # A search settles early, so much work is better spent on several coolings than on a slow one.
    rounds = min(1 + int(effort // _ROUND), _MOST_ROUNDS)
    hottest = HOTTEST_FROM_RANDOM if options.start == "random" else HOTTEST
    schedule = Schedule(hottest, COLDEST, options.generations, cloud, returns=True, rounds=rounds)
    work = effort * min(max(len(job.log.activities) / _VARIED, 0.2), 1)
    if job.start and start is starts[0] and options.start == "auto" and not options.effort:
        work *= _GOING_ON
    search = anneal(start, objective, schedule, work, job.deadline, random, job.report)
    return Mined(_net(job, [start, search.best]), (_CUT_SHORT,) if search.timed_out else ())


def _starts(job: Job, effort: float, random: Random) -> list[Nesting]:
    size = len(job.activities)
    if job.settings.start == "random":
        return [random_nesting(size, random)]
    starts = [_nesting_of(job.start, job)] if job.start else []
    if not starts or job.settings.start == "auto":  # the process may have moved on
        BlockMiner(job.deadline, max(effort, _START_EFFORT) / SECONDS_A_UNIT).mine(
            mined := Nesting(size), size, job.log
        )
        starts += [Nesting(size), mined.tidied()]
    return starts


def random_nesting(activities: int, random: Random) -> Nesting:
    """It owes nothing to the log."""
    nesting = Nesting(activities)
    branches = [nesting.main]
    for _ in range(1 + activities // 4):
        block = nesting.add(random.choice(branches))
        branches += [nesting.add(block), nesting.add(block)]
    for activity in range(activities):
        nesting.move([activity], random.choice(branches))
    return nesting.tidied()


def _nesting_of(net: PetriNet, job: Job) -> Nesting:
    """An activity that the net lacks joins the one that it is most often next to."""
    numbers = {activity: number for number, activity in enumerate(job.activities)}
    nesting = Nesting.of_concurrency(concurrent_activities(net, numbers))
    known, follows = np.isin(job.activities, net.activities()), job.log.follows(len(numbers))
    for activity in np.flatnonzero(~known).tolist():
        nesting.move([activity], nesting.parents[int(((follows[activity] + follows[:, activity]) * known).argmax())])
    return nesting.tidied()


def _net(job: Job, nestings: list[Nesting]) -> PetriNet:
    """Of the nesting that does best on many more cases than the search has seen."""
    chooser = ArcChooser(job.log, _FINAL_EVENTS, job.settings.arc_cost)
    parses = [(nesting, chooser.parse(nesting)) for nesting in {tuple(n.parents): n for n in nestings[::-1]}.values()]
    chosen, nesting, parse = max(((chooser.choose(*pair), *pair) for pair in parses), key=lambda found: found[0].value)
    if strictness(chosen.fitting) < 1:
        chosen = chooser.choose(nesting, parse, strictness(chosen.fitting))
    kept = chosen.kept
    if chosen.fitting < 0.5:  # most cases have something of their own, so the map shows the paths that recur
        traffic = np.bincount(parse.arcs[:, 0], parse.counts, len(nesting.parents))
        kept = kept | (parse.counts > np.maximum(0.1 * traffic[parse.arcs].min(axis=1), 1))
    matrix = routed(nesting, parse.arcs[kept])
    if matrix is None or not (net := net_of(matrix, job.activities)).activities():
        commonest = job.log.take(np.array([job.log.cases.argmax()]))._replace(flags=np.zeros(1, np.uint8))
        flat = Nesting(nesting.main)
        net = net_of(routed(flat, Parser().parse(flat, commonest).arcs) or Matrix([], []), job.activities)
    return net


def _as_in_the_paper(job: Job, cloud: bool) -> Mined:
    options, random, size = job.settings, Random(job.settings.seed), len(job.activities)
    objective = Paper(job.log.sample(_PAPER_EVENTS), size, random)
    if options.start == "random":
        start = objective.random_matrix()
    else:
        start = matrix_of(job.start or _net(job, [Nesting(size)]), job.activities)
    work = (options.effort or ROUTINE_EFFORT) * min(max(len(job.log.activities) / 1000, 0.25), 1)
    search = anneal(
        start, objective, paper_schedule(options.generations, cloud), work, job.deadline, random, job.report
    )
    notes = [_CUT_SHORT] if search.timed_out else []
    net, sound = net_of_any(search.best, job.activities)
    if not sound:
        kept = "the cases that it can complete" if net else "its arcs, as choices"
        notes.append(f"the paper's objective chose an unsound matrix; the model keeps {kept}")
    return Mined(net or net_of(choices_only(len(search.best), search.best.arcs()), job.activities), tuple(notes))
