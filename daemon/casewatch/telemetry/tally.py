"""What a transaction will add to the metrics. It is taken as records are made, so that they need not be kept."""

from collections import Counter, defaultdict
from operator import attrgetter

import numpy as np

from casewatch.alerts.records import Alert, CaseAlertData, Verdict
from casewatch.arrays import Floats

Key = tuple[str, ...]  # a metric's name, then the values of its labels


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[Key] = Counter()
        self.deviations: Counter[tuple[str, str]] = Counter()  # by activity and kind
        self.samples: defaultdict[str, list[Floats]] = defaultdict(list)  # by histogram

    def alert(self, alert: Alert) -> None:
        deviations = alert.data.deviations if isinstance(alert.data, CaseAlertData) else []
        self.counts["alerts", short_type(alert.type), deviations[0].kind if deviations else "none"] += 1

    def verdicts(self, verdicts: list[Verdict]) -> None:
        for closed_by, count in Counter([verdict.closed_by for verdict in verdicts]).items():
            self.counts["cases_closed", str(closed_by)] += count
        measures = {
            "case_score": [verdict.score for verdict in verdicts],
            "case_bcd": [verdict.bcd for verdict in verdicts],
            "case_acd": [verdict.acd for verdict in verdicts],
            "case_icd": [verdict.icd for verdict in verdicts],
            "case_duration_seconds": [(verdict.ended - verdict.started) / 1000 for verdict in verdicts],
        }
        for name, values in measures.items():
            self.samples[name].append(np.array(values, np.float64))
        anomalous = list(filter(attrgetter("anomalous"), verdicts))
        self.counts["cases_anomalous",] += len(anomalous)
        self.deviations.update((first.activity, first.kind) for each in anomalous for first in each.deviations[:1])


def short_type(alert_type: str) -> str:
    return alert_type.rpartition(".")[2]
