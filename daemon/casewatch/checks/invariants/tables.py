"""The invariants as the model holds them. The names of the templates are Declare's, where it has one."""

from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Codes, Records

# `a` is a rule's subject, and `b` its other term or a number. A step can break these:
ABSENCE = 0  # no case has a
AT_MOST = 1  # a case with a has it at most b times
NOT_TOGETHER = 2  # a case with a has no b
PRECEDENCE = 3  # the first a comes after a b
FIRST_AFTER = 4  # likewise, in a case that has both
NOT_AFTER = 5  # in a case with both, no a comes after a b
# Only a case's end can break these:
RESPONSE = 6  # the last a is followed by a b
EXISTENCE = 7  # every case has b
AT_LEAST = 8  # a case with a has it at least b times
EQUAL_COUNTS = 9  # a case with both has as many of each

NO_TERM = -1
RULE = np.dtype(
    [("kind", "<i4"), ("subject", "<i4"), ("other", "<i4"), ("applied", "<i4"), ("broken", "<i4"), ("score", "<f8")]
)


@dataclass(frozen=True, slots=True)
class InvariantTables:
    """Rules speak of terms. Term 0 is the case itself; then come choices, and activities, the commonest first."""

    terms: Codes  # [activity, 2]: its own term, and its choice or NO_TERM. The last row is for unknown activities
    rules: Records  # RULE, in order of subject

    @property
    def size(self) -> int:
        return int(self.terms.max()) + 1
