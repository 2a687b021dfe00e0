"""What timing remembers from one model to the next, since a busy stream's window may span only minutes."""

import numpy as np

from casewatch.cases.traces import Traces
from casewatch.cases.vocabulary import codes_in, index_of
from casewatch.checks.timing.calendar import DAY
from casewatch.checks.timing.tables import History
from casewatch.events.hashing import mixed

_REMEMBERED = 42 * DAY
_ENOUGH = 28 * DAY  # a window whose cases closed over this long needs no help
_MOST_EVENTS = 20_000


def recall(traces: Traces, earlier: History | None) -> tuple[History, History]:
    """The events to learn from, in the traces' codes, and the smaller history to keep for the next model."""
    names = traces.vocabulary.activities
    ends = np.sort(traces.times[traces.offsets[1:] - 1])
    if not len(ends):
        nothing = History((), traces.activities, traces.times, ends, 0)
        return nothing, earlier or nothing
    # A few wild timestamps must not pass for a long history.
    since = int(np.sort(traces.times[traces.offsets[:-1]])[len(ends) // 500])
    oldest, newest = ends[len(ends) // 100], ends[-1 - len(ends) // 100]
    activities, times = traces.activities, traces.times
    dates = np.arange(max(oldest, newest - _REMEMBERED) // DAY, newest // DAY + 1)
    if newest - oldest >= _ENOUGH:
        window = History(tuple(names), activities, times, dates, since)
        return window, History((), activities[:0], times[:0], dates[:0], since)

    # A history from this window's future is of another stream, such as the log that a model file was learned from.
    if earlier is not None and len(earlier.dates) and 0 <= newest // DAY + 1 - earlier.dates[-1] < _REMEMBERED // DAY:
        codes = codes_in(names[:], index_of(names), earlier.names)[earlier.activities]
        kept = (codes < len(names)) & (earlier.times > newest - _REMEMBERED) & ~np.isin(earlier.times, times)
        activities, times = np.append(activities, codes[kept]), np.append(times, earlier.times[kept])
        dates, since = np.union1d(dates, earlier.dates), min(since, earlier.since)
    dates = dates[(dates > (newest - _REMEMBERED) // DAY) & (dates <= newest // DAY)]
    # An event draws the same lot in every window, so the lowest lots are a fair sample of all the windows.
    fair = np.sort(np.argsort(mixed(times), kind="stable")[:_MOST_EVENTS])
    history = History(tuple(names), activities[fair], times[fair], dates, since)
    return history, history
