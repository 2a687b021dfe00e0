"""Which names get a code once a limit is reached, so that those which came first do not keep it for ever.

Time here is the number of events so far, so nothing depends on where a batch ends.
"""

from collections.abc import Collection, Iterable, Sequence

import msgspec

from casewatch.events.batch import Value

_IDLE = 1_000  # events
_EVENTS_A_REPLACEMENT = 100
_REPLACEMENTS_AT_ONCE = 256

_PROBE_PERIOD, _PROBE_HALF, _GLANCE = 16_384, 1_024, 256  # events
_FEWEST_PROBED = 20
_FAMILIAR_SHARE = 0.95


class RosterChanges(msgspec.Struct):
    used_at: dict[str, int | None] = {}  # None for a name that has left
    spent_until: int = 0


class Roster:
    """At most `limit` names. A further one replaces the longest unused, if that has been idle for a while.

    Replacements are rationed, or a flood of names that each come once would be let in whole. With `probation`, a name
    that has come only once is idle from the next event on.
    """

    def __init__(self, limit: int, probation: bool) -> None:
        self.used_at: dict[str, int] = {}
        self.exempt: Collection[str] = ()
        self._limit, self._first_use = limit, 1 - _IDLE if probation else 0
        self._spent_until = -_REPLACEMENTS_AT_ONCE * _EVENTS_A_REPLACEMENT
        self._none_idle_before = 0
        self._changed: set[str] = set()

    def fits(self, names: Iterable[str]) -> bool:
        """Without a replacement. Then only their first and last uses need go through `admit`."""
        new = sum(name not in self.used_at and name not in self.exempt for name in names)
        return not new or len(self.used_at) + new <= self._limit

    def admit(self, name: str, at: int) -> bool:
        if name in self.exempt:
            return True
        if name not in self.used_at and len(self.used_at) >= self._limit and not self._make_room(at):
            return False
        self.used_at[name] = at if name in self.used_at else at + self._first_use
        self._none_idle_before = min(self._none_idle_before, self.used_at[name] + _IDLE)
        self._changed.add(name)
        return True

    def clear(self) -> None:
        self._changed.update(self.used_at)
        self.used_at = {}

    def changes(self, everything: bool) -> RosterChanges:
        changed, self._changed = self.used_at if everything else self._changed, set()
        return RosterChanges({name: self.used_at.get(name) for name in sorted(changed)}, self._spent_until)

    def apply(self, changes: RosterChanges) -> None:
        self._spent_until = changes.spent_until
        for name, at in changes.used_at.items():
            if at is None:
                self.used_at.pop(name, None)
            else:
                self.used_at[name] = at

    def _make_room(self, at: int) -> bool:
        if at < max(self._spent_until, self._none_idle_before):
            return False
        used_at, name = min(zip(self.used_at.values(), self.used_at, strict=True))
        self._none_idle_before = used_at + _IDLE
        if at < self._none_idle_before:
            return False
        earliest = at - _REPLACEMENTS_AT_ONCE * _EVENTS_A_REPLACEMENT
        self._spent_until = max(self._spent_until, earliest) + _EVENTS_A_REPLACEMENT
        del self.used_at[name]
        self._changed.add(name)
        return True


class Probe:
    """Now and then, tests whether a field with too many values has settled down to a few that repeat."""

    def __init__(self) -> None:
        self._began = -_PROBE_PERIOD
        self._seen: set[Value] = set()  # in the first half of the test
        self._values = self._familiar = 0  # in the second
        self._hopeless = False  # a first glance showed hardly a value twice

    def unsettled(self, column: Sequence[Value], first: int) -> int:
        """How many of these rows come before it has settled. `first` is the number of the first one's event."""
        at, stop = first, first + len(column)
        while at < stop:
            is_over = at >= self._began + 2 * _PROBE_HALF
            if is_over and self._values >= _FEWEST_PROBED and self._familiar >= _FAMILIAR_SHARE * self._values:
                return at - first
            phase = at % _PROBE_PERIOD
            if is_over:
                self._began, self._seen, self._values, self._familiar = at - phase, set(), 0, 0
                self._hopeless = False
            if phase >= 2 * _PROBE_HALF or self._hopeless:
                at += _PROBE_PERIOD - phase
                continue
            until = min(at + _GLANCE - phase % _GLANCE, stop)
            values = [value for value in column[at - first : until - first] if value is not None]
            if phase < _PROBE_HALF:
                self._seen.update(values)
            else:
                self._values += len(values)
                self._familiar += sum(map(self._seen.__contains__, values))
            at = until
            self._hopeless = at == self._began + _GLANCE and len(self._seen) > _FAMILIAR_SHARE * _GLANCE
        return len(column)
