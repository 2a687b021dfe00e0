"""When a case's beginning or end may lie outside what was seen. A whole log and a stream ask alike."""

from casewatch.arrays import Ints, Records
from casewatch.kernels import lean_kernel, small, wide


@lean_kernel
def opening_stretch(counters: Records, limits: Records) -> int:
    """A case that appears less than this one long gap into the input may have begun before the input did."""
    learned = counters[0]["long_gap"] or counters[0]["usual_silence"]
    return wide(limits[0]["idle_timeout"] if limits[0]["idle_timeout"] >= 0 else learned)


@small
def closing_stretch(counters: Records, limits: Records, timeouts: Records, activity: int) -> int:
    """A case that did this activity less than so long before the input ended, or fell silent, may have gone on."""
    learned = timeouts[activity]["long_gap"]
    return wide(learned) if learned and limits[0]["idle_timeout"] < 0 else opening_stretch(counters, limits)


@lean_kernel
def closing_stretches(counters: Records, limits: Records, timeouts: Records, stretches: Ints) -> None:
    for activity in range(len(stretches)):
        stretches[activity] = closing_stretch(counters, limits, timeouts, activity)
