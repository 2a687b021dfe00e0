"""The sequence check behind the contract."""

from typing import Any

import msgspec

from casewatch.arrays import Bools
from casewatch.cases.traces import Steps, Traces
from casewatch.checks.contract import Check, Context, Findings, Learned, TrainingSet
from casewatch.checks.sequence.learning.fitting import learn_evidence
from casewatch.checks.sequence.learning.parallel import parallel_pairs
from casewatch.checks.sequence.scoring import Evidence, EvidenceFindings
from casewatch.checks.sequence.tables import EvidenceTables, empty_tables
from casewatch.storage import encode_array


class SequenceCheck(Check[EvidenceTables]):
    name = "sequence"
    section_type = EvidenceTables
    version = 2

    def __init__(self, section: EvidenceTables, context: Context) -> None:
        super().__init__(section, context)
        self._evidence = Evidence(section)

    @classmethod
    def learn(cls, training: TrainingSet, previous: EvidenceTables | None) -> Learned[EvidenceTables]:
        tables, held_out = learn_evidence(training.traces, parallel_pairs(training.graph.net, training.traces))
        return Learned(tables, _findings(held_out))

    @classmethod
    def migrate(cls, version: int, stored: dict[str, Any]) -> dict[str, Any]:
        """Version 1 had other names, a threshold that needed no calibration, and no counts to cite."""
        layout, *content = stored["variables"]
        names = {"first_expert": "first_model", "expert_stop": "model_stop"}
        variables = [[[names.get(name, name), kind] for name, kind in layout], *content]
        added = msgspec.to_builtins(empty_tables(), enc_hook=encode_array)
        return {
            **added,
            **stored,
            "variables": variables,
            "models": stored["experts"],
            "novelty": stored["threshold"] + 2,
        }

    def screen(self, steps: Steps) -> Bools:
        return self._evidence.suspect(steps)

    def judge(self, traces: Traces) -> Findings:
        return _findings(self._evidence.examine(traces))


def _findings(found: EvidenceFindings) -> Findings:
    return Findings(found.log_odds, found.explain)
