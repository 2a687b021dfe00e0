"""What normal cases look like: counts of steps and values in their contexts, and how far to trust each context.

A variable is the step or one attribute. Each has a few context models, which predict it from counts in one
kind of context. docs/method.md describes the method.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from casewatch.arrays import Codes, Floats, Ints, Records
from casewatch.checks.sequence.census import NO_CENSUS, Census


def record(fields: list[Any]) -> np.dtype[Any]:
    """A row's fields are then attributes in plain Python, as they are in a kernel."""
    return np.dtype((np.record, fields))


# What a step's context model looks at.
LAST, SECOND_LAST, THIRD_LAST, DONE, DONE_TWICE = 1, 2, 4, 8, 16
# What a value's context model looks at. The sibling is another attribute of the same event.
ACTIVITY, PREVIOUS_ACTIVITY, PREVIOUS_VALUE, SIBLING, SIBLING_KEPT = 1, 2, 4, 32, 64
# How a value's context model predicts, if not from plain counts.
CHANGES = 128  # counts only the values that have just changed, so that one long case is one vote
KEEP = 256  # predicts the event before's value
RECALL = 512  # predicts the other values that the case has recently had

# Its weight is 2 ** (bias + the slopes times the logarithms of its context's `count`, `kinds` and `rare`).
CONTEXT_MODEL = record(
    [("seed", "u8"), ("uses", "i4"), ("sibling", "i4")]
    + [(name, "f4") for name in ("bias", "by_count", "by_kinds", "by_rare")]
)
VARIABLE = record(
    [
        ("field", "i4"),  # its column in the traces; -1 for the step, which is variable 0
        ("first_model", "i4"),
        ("model_stop", "i4"),
        ("first_edge", "i4"),  # a variable with edges is a number, scored by the interval that it falls in
        ("edge_stop", "i4"),
        ("mask", "i4"),  # the bits of a symbol that are counted
        ("known", "i8"),  # symbols from here on were never seen
        ("closed", "i4"),  # 1 if new symbols are rare enough to alert by themselves
        ("uniform", "f4"),  # a symbol's probability when picked blindly
        ("turnover", "f4"),  # the share of normal events whose symbol is newer than the model
        ("unrest", "f4"),  # how much more its shares varied over time than luck explains; about 1 if steady
        ("usual", "f4"),  # a probability that most normal events exceed
        ("gate", "f4"),  # a lower probability is a surprise
    ]
)
# One hash table holds contexts and (context, symbol) pairs. A context's `kinds` is its number of distinct symbols, and
# `rare` of those seen about once. For KEEP and RECALL, `count` is the hits and `kinds` the misses.
ENTRY = record([("key", "u8"), ("count", "f4"), ("kinds", "f4"), ("rare", "f4")])

# The ways in which a case can have gone wrong.
SKIP, INSERT, REPLACE, REWORK, MOVE, SWAP, VALUE = range(7)
FAULTS = 7
CHOICES = 8  # the usual successors that are kept for each activity


@dataclass(frozen=True, slots=True)
class Priors:
    anomalous: float  # the share of cases that went wrong
    faults: Floats  # how those divide among the FAULTS
    cut: float  # the probability that silence closes a case at a step that is not its last
    length: float  # of a typical case


@dataclass(frozen=True, slots=True, eq=False)
class EvidenceTables:
    variables: Records  # empty if there were no cases to learn from
    models: Records
    entries: Records  # in order of key
    edges: Floats
    successors: Codes  # [activity + 1, CHOICES], most usual first and padded with -1. Row 0 is the start of a case
    settled: Codes  # [activity, variable]: the symbol that the activity all but always has, or -1
    # For explanations: sorted keys (activity * variables + variable), each with its most usual value codes, padded with
    # NaN, or with the two ends of its usual range if the variable is a number.
    usual_keys: Ints
    usual_values: Floats
    priors: Priors
    threshold: float  # the least log of the likelihood ratio at which a case alerts
    novelty: float  # the least score of a case with a step or value never seen, where those are rare
    parallel: Codes  # [pair, 2]: activities whose order is no fault
    census: Census
    attribute_notes: dict[str, str]  # why each field is scored or ignored


def empty_tables() -> EvidenceTables:
    """Tables that find nothing."""
    no_codes = np.zeros((0, 0), np.int32)
    return EvidenceTables(
        variables=np.zeros(0, VARIABLE),
        models=np.zeros(0, CONTEXT_MODEL),
        entries=np.zeros(0, ENTRY),
        edges=np.zeros(0),
        successors=no_codes,
        settled=no_codes,
        usual_keys=np.zeros(0, np.int64),
        usual_values=np.zeros((0, 0)),
        priors=Priors(0.0, np.zeros(FAULTS), 0.0, 0.0),
        threshold=0.0,
        novelty=0.0,
        parallel=np.zeros((0, 2), np.int32),
        census=NO_CENSUS,
        attribute_notes={},
    )
