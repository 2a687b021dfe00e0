"""Every check, in the order of learning. Those that wait for the miner come last."""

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
    TimingCheck,
    ValuesCheck,
    InvariantsCheck,
    SequenceCheck,
    ConsistencyCheck,
]
