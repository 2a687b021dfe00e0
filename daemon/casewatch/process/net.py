"""The process graph, as every miner and importer gives it: a workflow net."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Transition:
    activity: str | None  # None for a silent step
    inputs: tuple[int, ...]  # places
    outputs: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class PetriNet:
    """Places are the numbers below `places`. A marking lists a place once for each of its tokens."""

    places: int
    transitions: tuple[Transition, ...]
    initial: tuple[int, ...]
    final: tuple[int, ...]

    def activities(self) -> list[str]:
        return sorted({transition.activity for transition in self.transitions if transition.activity is not None})

    @property
    def size(self) -> int:
        return self.places + len(self.transitions)


@dataclass(frozen=True, slots=True)
class ProcessGraph:
    net: PetriNet
    miner: str  # "split", "sa", "csa", "declared", or whatever stood in for a miner that failed
    fitness: float  # of alignments, on the training cases
    precision: float
    size: int
    notes: tuple[str, ...] = ()  # what went other than planned, for the log
    fitting: float | None = None  # the share of the training cases that fit. Version 1 did not record it
