"""The sequence check behind the contract."""

from casewatch.arrays import Bools
from casewatch.cases.traces import Steps, Traces
from casewatch.checks.contract import Check, Context, Findings, Learned, TrainingSet
from casewatch.checks.sequence.learning.fitting import learn_evidence
from casewatch.checks.sequence.scoring import Evidence, EvidenceFindings
from casewatch.checks.sequence.tables import EvidenceTables

FEATURE_NAMES = ("step repairs", "value repairs", "worst step", "mean surprise", "worst value", "repairs")


class SequenceCheck(Check[EvidenceTables]):
    name = "sequence"
    section_type = EvidenceTables

    def __init__(self, section: EvidenceTables, context: Context) -> None:
        super().__init__(section, context)
        self._evidence = Evidence(section)

    @classmethod
    def learn(cls, training: TrainingSet, previous: EvidenceTables | None) -> Learned[EvidenceTables]:
        tables, held_out = learn_evidence(training.traces)
        return Learned(tables, _findings(held_out))

    def screen(self, steps: Steps) -> Bools:
        return self._evidence.suspect(steps)

    def judge(self, traces: Traces) -> Findings:
        return _findings(self._evidence.examine(traces))


def _findings(found: EvidenceFindings) -> Findings:
    return Findings(found.log_odds, found.explain, dict(zip(FEATURE_NAMES, found.features.T, strict=True)))
