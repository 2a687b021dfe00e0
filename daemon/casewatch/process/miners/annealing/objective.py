"""The default objective: the share of cases that a model allows, less the share of corrupted copies that it allows.

A candidate is a nesting, with the best arcs for it. That value says little about a model that is still far off, since
few cases fit any of those. The length of the cases' description does, so it has a small weight too.
"""

from random import Random

from casewatch.process.miners.annealing.arcs import ArcChooser
from casewatch.process.miners.annealing.moves import Moves
from casewatch.process.miners.annealing.nesting import Nesting
from casewatch.process.miners.annealing.parsing import CALL_WORK, SECONDS_A_UNIT
from casewatch.process.miners.annealing.search import REJECTED
from casewatch.process.miners.contract import Job

_EVENTS = 40_000
_NAT = 0.005  # of a case's description, in shares of the cases
_LONGER = 1.0  # nats a case. The more of this a move adds to the description, the less often it is tried on the copies


class Balanced:
    def __init__(self, job: Job, effort: float, random: Random) -> None:
        self._chooser = ArcChooser(job.log, _EVENTS, job.settings.arc_cost)
        self._moves = Moves(self._chooser.log, len(job.activities), job.deadline, effort, random)
        self._flat = self._chooser.parse(Nesting(len(job.activities))).length
        self._known: dict[tuple[int, ...], tuple[float, float]] = {}  # each nesting's description length and value
        self._longest, self._calls, self._random = self._flat, 0, random

    @property
    def work(self) -> float:
        return SECONDS_A_UNIT * (self._chooser.work + self._moves.miner.work + CALL_WORK * self._calls)

    def neighbour(self, nesting: Nesting) -> Nesting | None:
        self._calls += 1
        slack = _LONGER * self._random.random() ** 6 * self._chooser.cases
        self._longest = self._known[tuple(nesting.parents)][0] + slack
        return self._moves.neighbour(nesting)

    def value(self, nesting: Nesting, floor: float = REJECTED) -> float:
        if (key := tuple(nesting.parents)) not in self._known:
            parse = self._chooser.parse(nesting)
            self._calls += 1
            if floor > REJECTED and parse.length > self._longest:
                return REJECTED
            self._calls += 2
            saved = (self._flat - parse.length) / self._chooser.cases
            self._known[key] = parse.length, 1 + self._chooser.choose(nesting, parse).value + _NAT * saved
        return self._known[key][1]
