"""The distinct sequences of activities in a log, each with its number of cases."""

from functools import cache
from typing import NamedTuple

import numpy as np

from casewatch.arrays import Bools, Codes, Flags, Floats, Ints, Records
from casewatch.cases.traces import MISSING_END, MISSING_START, Traces, events_of, offsets_of

_MOST_CASES, _FEWEST_VARIANTS = 50_000, 10


class Variants(NamedTuple):
    """Variant i holds `activities[offsets[i] : offsets[i + 1]]`, and at least one."""

    activities: Codes
    offsets: Ints
    flags: Flags  # MISSING_START and MISSING_END
    cases: Floats

    @property
    def owners(self) -> Ints:
        return np.repeat(np.arange(len(self.flags)), np.diff(self.offsets))

    def listed(self) -> list[tuple[list[int], int, int]]:
        """Each one's activities, flags and cases."""
        sequences = (part.tolist() for part in np.split(self.activities, self.offsets[1:-1]))
        return list(zip(sequences, self.flags.tolist(), self.cases.astype(np.int64).tolist(), strict=True))

    def take(self, chosen: Ints) -> "Variants":
        offsets, events = events_of(self.offsets, chosen)
        return Variants(self.activities[events], offsets, self.flags[chosen], self.cases[chosen])

    def only(self, events: Bools) -> "Variants":
        """Without the other events, and without the variants that have nothing else."""
        lengths = np.bincount(self.owners[events], minlength=len(self.flags))
        kept = lengths > 0
        return Variants(self.activities[events], offsets_of(lengths[kept]), self.flags[kept], self.cases[kept])

    def runs(self, chosen: Bools) -> "Variants":
        """Each unbroken stretch of the chosen activities as a variant of its own."""
        within, owners = chosen[self.activities], self.owners
        begins = within.copy()
        begins[1:] &= ~within[:-1] | (owners[1:] != owners[:-1])
        offsets = offsets_of(np.bincount(begins.cumsum()[within] - 1))
        return Variants(self.activities[within], offsets, self.flags[owners[begins]], self.cases[owners[begins]])

    def merged(self) -> "Variants":
        """Equal ones as one, in an order that owes nothing to the log's."""
        owners = self.owners
        positions = np.arange(len(owners)) - self.offsets[owners]
        salts = _salts(int(positions.max(initial=0)).bit_length())
        keys = np.add.reduceat(salts[positions] * (self.activities + 1).astype(np.uint64), self.offsets[:-1])
        _, firsts, which = np.unique(keys + self.flags, return_index=True, return_inverse=True)
        return self.take(firsts)._replace(cases=np.bincount(which, self.cases).astype(np.float64))

    def sample(self, events: int) -> "Variants":
        """The variants of a random share of the cases, with about so many events between them."""
        if len(self.activities) <= events or len(self.flags) <= _FEWEST_VARIANTS:
            return self
        random = np.random.default_rng(0)
        arrivals = random.exponential(1 / self.cases)  # of each one's first case, if all came in a random order
        order = np.argsort(arrivals)
        chosen = order[: max(np.diff(self.offsets)[order].cumsum().searchsorted(events), _FEWEST_VARIANTS)]
        others = random.binomial(self.cases[chosen].astype(np.int64) - 1, -np.expm1(-arrivals[chosen[-1]]))
        return self.take(chosen)._replace(cases=(1 + others).astype(np.float64))

    def follows(self, size: int) -> Floats:
        """[a, b]: how often b comes straight after a."""
        owners = self.owners
        at = np.flatnonzero(owners[1:] == owners[:-1])
        pairs = self.activities[at] * size + self.activities[at + 1]
        return np.bincount(pairs, self.cases[owners[at]], size * size).astype(np.float64).reshape(size, size)


@cache
def _salts(bits: int) -> Records:
    """A random number for each position of so many bits."""
    return np.random.default_rng(0).integers(2**63, size=1 << bits).astype(np.uint64)


def variants_of(traces: Traces, most_activities: int | None = None) -> tuple[tuple[str, ...], Variants]:
    """The sorted names of the activities, and the variants of up to 50,000 cases. Rarer activities are left out."""
    if len(traces) > _MOST_CASES:
        traces = traces.take(np.random.default_rng(0).permutation(len(traces))[:_MOST_CASES])
    names, events = traces.vocabulary.activities, np.bincount(traces.activities)
    common = sorted(np.flatnonzero(events).tolist(), key=lambda code: (-events[code], names[code]))[:most_activities]
    common.sort(key=names.__getitem__)
    numbers = np.full(len(events), -1, np.int32)
    numbers[common] = np.arange(len(common))
    flags = traces.flags & np.uint8(MISSING_START | MISSING_END)
    every = Variants(numbers[traces.activities], traces.offsets, flags, np.ones(len(traces)))
    return tuple(names[code] for code in common), every.only(every.activities >= 0).merged()
