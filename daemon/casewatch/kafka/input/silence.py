"""Decides when the whole input has been unusually silent, from the growth of its end offsets in wall time."""

import msgspec

_SHORTEST = 60.0
_MEMORY = 28 * 86400.0  # long enough to hold several weekends
_KEPT_GAPS = 8


class SilenceMemory(msgspec.Struct):
    """Stored with the leader's state. Times are seconds since 1970."""

    total: int = 0  # the sum of the end offsets
    since: float = 0.0  # when it last grew
    reported: bool = False
    gaps: list[tuple[float, float]] = msgspec.field(default_factory=list)  # the longest: length and end


class Silence:
    def __init__(self, memory: SilenceMemory, alert_after: float | None) -> None:
        self._memory, self._alert_after = memory, alert_after
        self._last_look = 0.0

    def look(self, total: int, now: float) -> bool:
        """True once for each unusual silence."""
        memory = self._memory
        watched, self._last_look = now - self._last_look < _SHORTEST / 2, now
        if total != memory.total:
            gaps = [gap for gap in memory.gaps if gap[1] > now - _MEMORY]
            if watched and memory.total:  # else we cannot tell when the silence ended
                gaps.append((now - memory.since, now))
            memory.gaps = sorted(gaps, reverse=True)[:_KEPT_GAPS]
            memory.total, memory.since, memory.reported = total, now, False
        if memory.reported or not total or self._alert_after == 0 or now - memory.since < self._threshold():
            return False
        memory.reported = True
        return True

    def _threshold(self) -> float:
        """A gap is usual once it has happened twice, so nights become usual and one outage does not."""
        gaps = self._memory.gaps
        return self._alert_after or max(_SHORTEST, 2 * gaps[1][0] if len(gaps) > 1 else 0)
