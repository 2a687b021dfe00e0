"""Learns, from the gaps inside cases, how much silence after each activity means that its case is over."""

import math

from casewatch.arrays import Record, Records, Singles
from casewatch.kernels import small, wide

BUCKETS = 176  # four to an octave, from a millisecond to centuries
UNLEARNED_SILENCE = 86_400_000_000

_WAKING_SHARE = 0.05  # of the cases closed after an activity, those that may still have a step to come
_UNHEARD_OF = 0.005  # share of gaps
_FEWEST_EVENTS = 30  # of an activity, for a timeout of its own
_MARKED_PATIENCE = 4  # where cases say when they end, one that has not said so is more likely slow than over
_MEMORY = 1 << 20  # gaps; counts are halved past it, so that the timeouts can change
_SHORTEST_SILENCE = 1_000_000
_LONGEST_SILENCE = 2.0**55


@small
def record_gap(gaps: Singles, counters: Record, activity: int, gap: int) -> None:
    bucket = min(int(4 * math.log2(max(gap / 1000, 1.0))), BUCKETS - 1)
    gaps[0, bucket] += 1
    gaps[1 + activity, bucket] += 1
    counters["gaps"] += 1


@small
def _exceeded_by(counts: Singles, allowed: float) -> float:
    """The shortest gap that at most `allowed` of the counted gaps exceed."""
    above = 0.0
    for bucket in range(BUCKETS - 1, -1, -1):
        above += counts[bucket]
        if above > allowed:
            return 1000 * math.pow(2.0, (bucket + 1) / 4)
    return 0.0


@small
def _total(counts: Singles) -> float:
    total = 0.0
    for count in counts:
        total += count
    return total


@small
def relearn(gaps: Singles, timeouts: Records, counters: Record) -> None:
    counters["relearn_at"] = counters["gaps"] + min(1 + counters["gaps"] // 8, 16_384)
    total = _total(gaps[0])
    if total == 0:
        return
    margin = 2 + 100 / total
    longest = _exceeded_by(gaps[0], total * _UNHEARD_OF)
    common = _exceeded_by(gaps[0], total / 4)
    counters["usual_silence"] = _bounded(margin * longest)
    counters["long_gap"] = _long_gap(gaps[0], total)
    for activity in range(len(timeouts)):
        own, unfollowed = gaps[1 + activity], max(timeouts[activity]["unfollowed"], 0.0)
        followed = _total(own)
        # Where most cases end, a short silence is enough. Where none does, only an unheard-of one is.
        silence = max(_exceeded_by(own, _WAKING_SHARE * unfollowed + _UNHEARD_OF * followed), common)
        if unfollowed + followed < _FEWEST_EVENTS or followed > unfollowed:
            silence = max(silence, longest)
        timeouts[activity]["close_after"] = _bounded(margin * silence)
        timeouts[activity]["long_gap"] = _long_gap(own, followed) if followed >= _FEWEST_EVENTS else 0
    if total > _MEMORY:
        for row in range(len(gaps)):
            for bucket in range(BUCKETS):
                gaps[row, bucket] /= 2
        for activity in range(len(timeouts)):
            timeouts[activity]["unfollowed"] /= 2


@small
def _long_gap(counts: Singles, total: float) -> int:
    """Half as long again as the middle of the last usual bucket, and longer while there are few gaps."""
    return _bounded((1.375 + _FEWEST_EVENTS / total) * _exceeded_by(counts, total * _UNHEARD_OF))


@small
def _bounded(silence: float) -> int:
    return wide(min(max(silence, _SHORTEST_SILENCE), _LONGEST_SILENCE))


@small
def closing_time(timeouts: Records, counters: Record, limits: Record, activity: int, seen: int) -> int:
    """When a case that was last `seen` doing `activity` is over."""
    if limits["idle_timeout"] >= 0:
        return wide(seen + limits["idle_timeout"])
    silence = timeouts[activity]["close_after"] or counters["usual_silence"]
    if 10 * counters["marked_ends"] > counters["closings"]:
        silence *= _MARKED_PATIENCE
    # A young stream has had no time to show its long gaps.
    trusted_from = counters["origin"] + 3 * silence
    return wide(max(seen + max(silence, timeouts[activity]["stall_after"] * 5 // 4), trusted_from))
