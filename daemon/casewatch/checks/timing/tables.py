"""How long steps take, and when they happen. Durations are in microseconds."""

from dataclasses import dataclass

from casewatch.arrays import Bools, Codes, Ints
from casewatch.checks.timing.calendar import Calendar

SOONEST, USUAL_LOW, USUAL_HIGH, LATEST = range(4)  # the columns of `bounds`
NO_LIMIT = 0  # as a latest time


@dataclass(frozen=True, slots=True)
class History:
    """A sample of the last few weeks' events, which the next model's working days and hours are learned from."""

    names: tuple[str, ...]  # of the activities
    activities: Codes
    times: Ints
    dates: Ints  # that the windows' closings spanned, as days since 1970, ascending
    since: int  # when the earliest case ever learned from began


@dataclass(frozen=True, slots=True)
class TimingTables:
    # A step's duration is the time since the event before. Row `a` of `bounds` holds for any step after activity a,
    # and the rows after those for the pairs that were common enough to have their own.
    pairs: Ints  # earlier activity * activities + later activity, ascending
    bounds: Ints
    stall_after: Ints  # [activity]: the silence after it that is a stall, or NO_LIMIT
    final: Bools  # [activity]: a case that has had it is usually over
    calendar: Calendar
    leeway: Ints  # [season]: the minutes by which a change of clocks may have moved the hours by then; 0 for none
    history: History
    given_up: tuple[int, ...] = ()  # the activities after which so many cases are abandoned that one stall is no news
