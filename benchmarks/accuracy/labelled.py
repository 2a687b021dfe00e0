"""The logs with injected anomalies, and those that have none."""

from collections import Counter

import numpy as np

from benchmarks.accuracy.measures import FAMILIES, alerted, compare, labels_of, later_half, logs_of, run
from benchmarks.tables import print_table
from tests.support.data import DATA

_REPLAYED_RATES = range(5, 16)


def score():
    _families("score", {family: [_scored(log) for log in logs_of(family)] for family in FAMILIES})


def replay():
    _families("replay", {family: [_replayed(log) for log in logs_of(family, _REPLAYED_RATES)] for family in FAMILIES})


def _scored(log):
    return log, compare(run("score", log)[0], labels_of(log))


def _replayed(log):
    verdicts, _ = run("replay", log)
    return log, compare(verdicts, later_half(labels_of(log), verdicts))


def _families(command, results):
    def cells(figures):
        return [f"{figures[0]:.3f}", f"{figures[1]:.3f}", f"{figures[2]:.0%}", f"{figures[3]:.0%}"]

    header = [f"`{command}`", "F1, best threshold", "F1, default threshold", "Position", "Kind"]
    print_table(header, ([log.name.split(".")[0], *cells(own)] for logs in results.values() for log, own in logs))
    print_table(header, ([family, *cells(np.mean([own for _, own in logs], 0))] for family, logs in results.items()))


def untouched():
    """Every alert on these logs counts as false."""
    logs = [DATA / "labelled" / "scenario1-00.csv.gz", *sorted(DATA.glob("logs/*"))]
    header = ["Log", "Cases", "Any alert", "By steps or values", "By timing", "Anomalous in the end"]
    print_table(header, map(_untouched_row, logs))


def _untouched_row(log):
    verdicts, alerts = run("replay", log)
    causes = Counter()
    for by_timing in (False, True):
        causes[by_timing] = len(alerted(alert for alert in alerts if _is_timing(alert) == by_timing))
    counts = (
        len(alerted(alerts)),
        causes[False],
        causes[True],
        sum(verdict["anomalous"] for verdict in verdicts.values()),
    )
    return [f"`{log.name.split('.')[0]}`", f"{len(verdicts):,}", *(f"{count / len(verdicts):.1%}" for count in counts)]


def _is_timing(alert):
    return any(deviation["kind"] == "timing" for deviation in alert["data"].get("deviations", [])[:1])
