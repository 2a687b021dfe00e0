"""A signal is one sequential test: Page's CUSUM of the evidence that something has left its baseline.

Its level starts at 0. The stretch until it is back there is a run, and only a finished run joins the baseline, so no
trouble is learned while it lasts. Real processes come in bursts that independent cases never would, and the signal
remembers the highest level that came to nothing: an alarm needs twice as much. These arrays are a stored format.
"""

from typing import NamedTuple

import numpy as np

from casewatch.arrays import Floats, Record, Records, Singles
from casewatch.kernels import small

# Kinds of signal, then states of one, then what a scan stops for.
DEVIATION, WAITING, OUTCOME, SLOWER, FASTER, FEWER, MORE = range(7)
CALM, ALARMED = 0, 1
NOTHING, ALARM, GROWTH, RECOVERY = range(4)

NONE = -1
OCTAVES = 32
SECOND = 1_000_000
THRESHOLD = 16.0  # nats. Among independent cases, a signal passes it less than once in a hundred million
EARNED_CASES = 1_000  # until so many have come, what seems new is more likely just not yet seen
_MEMORY = 20_000  # trials; the baseline is halved past it, so that it follows a creeping change
_SHORTEST_CALM = 10 * SECOND

SIGNAL = np.dtype(
    [
        *((name, "i4") for name in ("kind", "state", "step", "name", "link", "pattern")),
        ("incident", "i8"),  # while alarmed: the serial number of the incident that it belongs to
        *((name, "i8") for name in ("began", "latest")),  # the run's start, and when it was last at the threshold
        *((name, "f8") for name in ("level", "peak", "record", "hit", "miss", "limit", "next_report")),
        *((name, "f8") for name in ("cases", "share")),  # of the run, when it was last at the threshold
        # The baseline, and then the run. The sums are of the logarithms of waits.
        *((name, "f8") for name in ("hits", "trials", "sum", "squares")),
        *((name, "f8") for name in ("run_hits", "run_trials", "run_sum", "run_squares")),
    ]
)

NAME = np.dtype(
    [
        ("first", "i4"),  # as a step: its first signal, from which `link` leads to the others
        ("arrivals", "i4"),
        ("troubled", "i4"),  # a rate of this step is alarmed, so its other rates are not normal either
        *((name, "i8") for name in ("born", "latest")),
        *((name, "f8") for name in ("visits", "squares")),  # of their waits
        ("waits", "f8", OCTAVES),  # how many took up to 2, 4, 8 ... seconds
    ]
)

PATTERN = np.dtype(
    [
        *((name, "i4") for name in ("fewer", "more")),  # its signals
        *((name, "i8") for name in ("born", "slot")),
        *((name, "f8") for name in ("arrived", "in_slot", "recent", "recent_seconds")),
        ("spoiled", "i4"),  # the slot in hand is not whole, or not normal
    ]
)

COUNTERS = np.dtype(
    [
        *((name, "i8") for name in ("signals", "patterns")),  # in use
        *((name, "i8") for name in ("now", "moved_at", "tick")),  # the last row, step and test of arrivals
        ("silences", "i8"),  # stalls and timeouts since that step
        ("zone", "i8"),  # local time less UTC
        ("partial", "i8"),  # some partitions are not being heard
        ("trusts_model", "i8"),
    ]
)


class Tables(NamedTuple):
    counters: Records  # one record
    signals: Records
    names: Records
    patterns: Records  # of the arrivals, one for each usual first activity
    slots: Singles  # [pattern, quarter of an hour in a ring of weeks]: its arrivals, or NONE
    records: Floats  # by kind: the highest of all its signals' records


@small
def threshold_of(tables: Tables, signal: Record) -> float:
    """A process that is bursty at one step is so at others, before each has shown it."""
    return float(max(THRESHOLD, 2 * signal["record"], 1.5 * tables.records[signal["kind"]]))


@small
def new_signal(tables: Tables, at: int, kind: int, step: int, name: int) -> None:
    signal = tables.signals[at]
    signal["kind"], signal["state"], signal["step"], signal["name"] = kind, CALM, step, name
    signal["record"] = signal["hits"] = signal["trials"] = signal["sum"] = signal["squares"] = signal["limit"] = 0
    clear_run(signal)


@small
def clear_run(signal: Record) -> None:
    signal["level"] = signal["peak"] = signal["cases"] = 0
    signal["run_hits"] = signal["run_trials"] = signal["run_sum"] = signal["run_squares"] = 0


@small
def end_run(tables: Tables, signal: Record) -> None:
    """It came to nothing, so it was normal."""
    signal["record"] = max(signal["record"], signal["peak"])
    if signal["level"] == 0:
        tables.records[signal["kind"]] = max(tables.records[signal["kind"]], min(signal["peak"], 2 * THRESHOLD))
    kept = 0.5 if signal["trials"] > _MEMORY else 1.0
    signal["hits"] = kept * signal["hits"] + signal["run_hits"]
    signal["trials"] = kept * signal["trials"] + signal["run_trials"]
    signal["sum"] = kept * signal["sum"] + signal["run_sum"]
    signal["squares"] = kept * signal["squares"] + signal["run_squares"]
    if kept < 1:
        signal["record"] *= 0.9
        tables.records[signal["kind"]] *= 0.99
    clear_run(signal)


@small
def weigh(tables: Tables, signal: Record, evidence: float, time: int) -> bool:
    """Whether the level is now at the threshold. It goes no higher, so a recovery takes as much evidence."""
    threshold = threshold_of(tables, signal)
    signal["level"] = min(max(signal["level"] + evidence, 0.0), threshold)
    signal["peak"] = max(signal["peak"], signal["level"])
    if signal["level"] < threshold:
        return False
    signal["latest"], signal["share"] = time, signal["run_hits"] / max(signal["run_trials"], 1.0)
    return True


@small
def news_of_alarmed(signal: Record, time: int) -> int:
    """A long trouble must stay away for longer, or one that comes and goes would be many."""
    if signal["level"] == 0:
        calm = max(_SHORTEST_CALM, (signal["latest"] - signal["began"]) // 10)
        return RECOVERY if time - signal["latest"] >= calm else NOTHING
    return GROWTH if signal["cases"] >= signal["next_report"] else NOTHING
