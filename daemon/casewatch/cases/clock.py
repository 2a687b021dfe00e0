"""A partition's clock. Event time is the median of the last few cases heard from, which are the witnesses.

One wild timestamp, or one case full of them, is outvoted. If many win the vote, or history is loaded, event time later
goes back. The clock cannot, since timers run on it, so it keeps an offset from event time and goes on at the same rate.
"""

from casewatch.arrays import Record, Records
from casewatch.cases import version_1
from casewatch.cases.state import NEVER, NOWHERE, WITNESSES
from casewatch.kernels import small

SUSTAINED = 256  # arrivals; so many are believed, whatever came before
_WITNESS_LIFE = 256  # arrivals; a few long cases must be able to move the clock without those that have gone quiet
_SHORTEST_LULL = 10_000_000


@small
def testify(witnesses: Records, counters: Record, slot: int, time: int) -> int:
    """Record an event. Returns the slot that stops being a witness, if any."""
    counters["arrivals"] += 1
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
    expired = present > 1 and witnesses[oldest]["arrival"] < counters["arrivals"] - _WITNESS_LIFE
    if present == WITNESSES or expired:
        leaving = witnesses[oldest]["slot"]
        witnesses[oldest]["slot"] = NOWHERE
        vacant = oldest
    witness = witnesses[vacant if own == NOWHERE else own]
    witness["slot"], witness["time"], witness["arrival"] = slot, time, counters["arrivals"]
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
def advance(witnesses: Records, counters: Record, limits: Record, time: int) -> None:
    """Move the clock after `testify`. Once there are three witnesses it never goes back."""
    median, present = _median(witnesses, counters["front"])
    if present < 3 and counters["arrivals"] <= _WITNESS_LIFE and counters["usual_lull"] == 0:
        # Too few to outvote a wild first event, so nothing is settled yet.
        counters["front"] = counters["clock"] = counters["last_arrival"] = median
        counters["origin"] = min(counters["origin"], median)
        return
    if counters["usual_lull"] == 0:
        counters["usual_lull"] = _SHORTEST_LULL
        counters["origin"] = counters["last_arrival"] = median
    if limits["version_1"]:
        version_1.follow(counters, limits, median)
    elif median < counters["front"] - limits["grace"]:
        _fall_behind(counters, median)
    else:
        _go_on(counters, median, time)


@small
def _go_on(counters: Record, median: int, time: int) -> None:
    counters["behind"] = 0
    leap, lull = median + counters["offset"] - counters["clock"], counters["usual_lull"]
    if leap > 2 * lull:
        # It would close every open case, so it takes as many events as there are witnesses.
        counters["ahead"] += time >= median
        if counters["ahead"] <= WITNESSES // 2:
            return
        counters["support"] = WITNESSES
    counters["ahead"] = 0
    counters["support"] += 1
    if counters["front"] < counters["peak"]:
        if median < counters["peak"]:  # this time has passed once already, so a leap in it counts only as a lull
            counters["offset"] -= max(leap - 3 * lull, 0)
        elif counters["clock"] - median - counters["peak_offset"] <= min(median - counters["front"], 2 * lull):
            counters["offset"] = counters["peak_offset"]  # two producers take turns, and their time counts once
        else:
            counters["offset"] = min(counters["offset"], counters["clock"] - median)
    counters["front"] = max(counters["front"], median)
    counters["clock"] = max(counters["clock"], counters["front"] + counters["offset"])


@small
def _fall_behind(counters: Record, median: int) -> None:
    """Event time goes back once more arrivals speak for that than spoke for the front, unless they only scatter."""
    first = counters["behind"] == 0
    counters["behind_back"] = median if first else min(counters["behind_back"], median)
    counters["behind_front"] = median if first else max(counters["behind_front"], median)
    counters["behind"] += 1
    counters["ahead"] = 0
    distance = counters["front"] - counters["behind_front"]
    if counters["behind"] <= (min(counters["support"], SUSTAINED) if distance > _SHORTEST_LULL else SUSTAINED):
        return
    if distance > counters["behind_front"] - counters["behind_back"]:
        if counters["front"] >= counters["peak"]:
            counters["peak"], counters["peak_offset"] = counters["front"], counters["offset"]
        counters["front"], counters["offset"] = counters["behind_front"], counters["clock"] - counters["behind_front"]
    counters["support"], counters["behind"] = counters["support"] + counters["behind"], 0


@small
def coast(counters: Record, elapsed: int) -> None:
    """Follow the wall clock while nothing arrives."""
    if counters["arrivals"]:
        counters["clock"] += elapsed
        counters["usual_lull"] = max(counters["usual_lull"], _SHORTEST_LULL)


@small
def end_lull(counters: Record) -> None:
    """Call once the timers before an event have fired. Nights and weekends become usual; one outage does not."""
    lull = counters["clock"] - counters["last_arrival"]
    counters["usual_lull"] = max(counters["usual_lull"], min(lull, 3 * counters["usual_lull"]))
    counters["last_arrival"] = counters["clock"]


@small
def input_is_silent(counters: Record, time: int) -> bool:
    """Then a case's silence says nothing about that case."""
    lull: int = time - counters["last_arrival"]
    usual: int = counters["usual_lull"]
    return lull > 2 * usual
