"""A partition's clock: event time, as the median of the last few cases heard from.

Those cases are the witnesses. One wild timestamp, or one case full of them, is outvoted.
"""

from typing import Any

from casewatch.arrays import Records
from casewatch.cases.state import NEVER, NOWHERE, WITNESSES
from casewatch.kernels import small

_WITNESS_LIFE = 256  # arrivals; a few long cases must be able to move the clock without those that have gone quiet
_SUSTAINED = 256  # arrivals behind the front before such traffic drives the clock
_SHORTEST_LULL = 10_000_000


@small
def testify(witnesses: Records, gauges: Any, slot: int, time: int) -> int:
    """Record an event. Returns the slot that stops being a witness, if any."""
    gauges["arrivals"] += 1
    oldest, present, own = NOWHERE, 0, NOWHERE
    vacant = NOWHERE
    for at in range(WITNESSES):
        if witnesses[at]["slot"] == NOWHERE:
            vacant = at
        elif witnesses[at]["slot"] == slot:
            own = at
        else:
            present += 1
            if oldest == NOWHERE or witnesses[at]["arrival"] < witnesses[oldest]["arrival"]:
                oldest = at
    leaving = NOWHERE
    expired = present > 1 and witnesses[oldest]["arrival"] < gauges["arrivals"] - _WITNESS_LIFE
    if present == WITNESSES or expired:
        leaving = witnesses[oldest]["slot"]
        witnesses[oldest]["slot"] = NOWHERE
        vacant = oldest
    witness = witnesses[vacant if own == NOWHERE else own]
    witness["slot"], witness["time"], witness["arrival"] = slot, time, gauges["arrivals"]
    return leaving


@small
def _median(witnesses: Records, front: int) -> tuple[int, int]:
    """The latest time that a strict majority has reached, and the number of witnesses."""
    present, ahead, nearest = 0, 0, NEVER
    for at in range(WITNESSES):
        is_present, time = witnesses[at]["slot"] != NOWHERE, witnesses[at]["time"]
        present += is_present
        ahead += is_present & (time > front)
        nearest = min(nearest, time if is_present & (time > front) else NEVER)
    if ahead == present // 2 + 1:  # as for every event of a stream in order
        return nearest, present
    median = -NEVER
    for at in range(WITNESSES):
        time = witnesses[at]["time"]
        reached = 0
        for other in range(WITNESSES):
            reached += (witnesses[other]["slot"] != NOWHERE) & (witnesses[other]["time"] >= time)
        if 2 * reached > present and time > median and witnesses[at]["slot"] != NOWHERE:
            median = time
    return median, present


@small
def advance(witnesses: Records, gauges: Any, rules: Any) -> None:
    """Move the clock after `testify`. Once there are three witnesses it never goes back."""
    median, present = _median(witnesses, gauges["front"])
    if present < 3 and gauges["arrivals"] <= _WITNESS_LIFE and gauges["usual_lull"] == 0:
        # Too few to outvote a wild first event, so nothing is settled yet.
        gauges["front"] = gauges["clock"] = gauges["last_arrival"] = median
        gauges["origin"] = min(gauges["origin"], median)
        return
    if gauges["usual_lull"] == 0:
        gauges["usual_lull"] = _SHORTEST_LULL
        gauges["origin"] = gauges["last_arrival"] = median
    if median >= gauges["front"] - rules["grace"]:
        gauges["behind"] = 0
        gauges["front"] = max(gauges["front"], median)
        gauges["clock"] = max(gauges["clock"], gauges["front"])
        return
    # A backfill of older events. Time passes in it too, or none of its cases would ever close.
    gauges["behind"] += 1
    if gauges["behind"] > _SUSTAINED and median > gauges["behind_front"]:
        gauges["clock"] += median - gauges["behind_front"]
    if gauges["behind"] <= _SUSTAINED or median > gauges["behind_front"]:
        gauges["behind_front"] = median


@small
def coast(gauges: Any, elapsed: int) -> None:
    """Follow the wall clock while nothing arrives."""
    if gauges["arrivals"]:
        gauges["clock"] += elapsed
        gauges["usual_lull"] = max(gauges["usual_lull"], _SHORTEST_LULL)


@small
def end_lull(gauges: Any) -> None:
    """Call once the timers before an event have fired. Nights and weekends become usual; one outage does not."""
    lull = gauges["clock"] - gauges["last_arrival"]
    gauges["usual_lull"] = max(gauges["usual_lull"], min(lull, 3 * gauges["usual_lull"]))
    gauges["last_arrival"] = gauges["clock"]


@small
def input_is_silent(gauges: Any, time: int) -> bool:
    """Then a case's silence says nothing about that case."""
    lull: int = time - gauges["last_arrival"]
    usual: int = gauges["usual_lull"]
    return lull > 2 * usual
