"""What a transaction will add to the metrics. It is taken as records are made, so that they need not be kept."""

from collections import Counter, defaultdict

from casewatch.arrays import Floats
from casewatch.verdicts.records import Alert, CaseAlertData, short_type
from casewatch.verdicts.verdicts import Verdicts

Key = tuple[str, ...]  # a metric's name, then the values of its labels


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[Key] = Counter()
        self.deviations: Counter[tuple[str, str]] = Counter()  # by activity and kind
        self.samples: defaultdict[str, list[Floats]] = defaultdict(list)  # by histogram

    def alert(self, alert: Alert) -> None:
        deviations = alert.data.deviations if isinstance(alert.data, CaseAlertData) else []
        self.counts["alerts", short_type(alert.type), deviations[0].kind if deviations else "none"] += 1

    def verdicts(self, verdicts: Verdicts) -> None:
        for closed_by, count in Counter(verdicts.closed_by.tolist()).items():
            self.counts["cases_closed", closed_by] += count
        self.samples["case_duration_seconds"].append(verdicts.seconds)
        for name, scores in zip(("case_score", "case_bcd", "case_acd", "case_icd"), verdicts.scores, strict=False):
            self.samples[name].append(scores)
        anomalous = verdicts.anomalous()
        self.counts["cases_anomalous",] += len(anomalous)
        self.deviations.update((first.activity, first.kind) for each in anomalous for first in each.deviations[:1])
