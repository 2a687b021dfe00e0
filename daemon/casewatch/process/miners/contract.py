"""What every miner takes and gives. tests/process/test_miners.py holds each of them to it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from casewatch.process.miners.annealing.search import Generation
from casewatch.process.net import PetriNet
from casewatch.process.variants import Variants
from casewatch.settings.discovery import DiscoverySettings

Report = Callable[[Generation], None]


@dataclass(frozen=True, slots=True)
class Job:
    activities: tuple[str, ...]  # the names of the log's codes
    log: Variants  # at least one
    settings: DiscoverySettings
    deadline: float  # a reading of `time.monotonic`
    start: PetriNet | None = None  # a net to go on from, for a miner that can
    report: Report | None = None


@dataclass(frozen=True, slots=True)
class Mined:
    net: PetriNet
    notes: tuple[str, ...] = ()  # what went other than planned


class Miner(Protocol):
    def __call__(self, job: Job, /) -> Mined:
        """A sound net with a step in it, and the same one for the same job; or a CasewatchError that says why not."""
