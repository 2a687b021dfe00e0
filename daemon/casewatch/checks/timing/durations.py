"""The soonest and the latest that a step may come, from a sample of its durations in ascending order."""

import math

import numpy as np

from casewatch.arrays import Ints

SECOND = 1_000_000
LONGEST = 2**62
_SHORTEST_LATEST = 5 * SECOND  # less is lost in the jitter of delivery and of stamps to the second
_CLEAR = 0.004  # the most of a sample that a clearing holds
_LATE, _LATE_CLEARING = 2, 1.5
_SOON, _SOON_CLEARING = 10, 3
_PAST_RECORD = 3.0
_NARROW = 100  # the 90th percentile over the 10th


def percentile(sample: Ints, percent: int) -> int:
    return int(sample[len(sample) * percent // 100])


def is_narrow(sample: Ints) -> bool:
    return percentile(sample, 90) < _NARROW * percentile(sample, 10)


def past_the_bulk(sample: Ints) -> tuple[int, int]:
    """Limits just past the first clearing on either side of the bulk. Up to a tenth of the sample may lie beyond."""

    def crowded(low: float, high: float) -> bool:
        return bool(np.searchsorted(sample, high) - np.searchsorted(sample, low) > _CLEAR * len(sample))

    # Three standard errors past the 90th percentile, so that a small sample keeps the waits over a weekend in its bulk.
    edge = sample[min(int(0.9 * len(sample) + 3 * math.sqrt(0.09 * len(sample))), len(sample) - 1)]
    latest = max(_LATE * float(edge), _SHORTEST_LATEST)
    while crowded(latest / _LATE_CLEARING, latest):
        latest *= 1.1
    soonest = percentile(sample, 10) / _SOON
    while soonest >= SECOND and crowded(soonest, soonest * _SOON_CLEARING):
        soonest /= 1.5
    return _settled(soonest, latest)


def past_the_record(sample: Ints, allowance: float, factor: float) -> tuple[int, int]:
    """Limits far past all that was seen, but for the share `allowance` at either end."""
    soonest, latest = past_the_bulk(sample)
    spared = int(allowance * len(sample))
    shortest, longest = float(sample[spared]), float(sample[-1 - spared])
    return _settled(min(soonest, shortest / factor / _SOON), max(latest, longest * factor))


def record_factor(samples: list[Ints], breaches: int) -> float:
    """How far past its record a step must be, for no more than so many to have been that far past the one before."""
    leaps = sorted(sample[-1] / max(sample[-2], _SHORTEST_LATEST) for sample in samples)
    return max([_PAST_RECORD, *leaps[: max(len(leaps) - breaches, 0)]])


def _settled(soonest: float, latest: float) -> tuple[int, int]:
    return int(soonest) if soonest >= SECOND else 0, int(min(latest, LONGEST))
