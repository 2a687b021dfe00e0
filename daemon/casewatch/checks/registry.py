"""Every check. Where several find one fault, the first of them tells it."""

from typing import Any

from casewatch.checks.consistency.check import ConsistencyCheck
from casewatch.checks.contract import Check
from casewatch.checks.declared.scoring import DeclaredCheck
from casewatch.checks.invariants.check import InvariantsCheck
from casewatch.checks.sequence.check import SequenceCheck
from casewatch.checks.timing.scoring import TimingCheck
from casewatch.checks.values.scoring import ValuesCheck

CHECKS: list[type[Check[Any]]] = [
    DeclaredCheck,
    ValuesCheck,
    TimingCheck,
    SequenceCheck,
    InvariantsCheck,
    ConsistencyCheck,
]
