"""The records that this check's kernels take and fill."""

from typing import Any, NamedTuple

from casewatch.arrays import Bools, Codes, Flags, Floats, Ints, Records
from casewatch.checks.sequence.tables import FAULTS, record

Row = Any  # one np.record, whose fields mypy cannot see
Hash = Any  # np.uint64, which wraps around in a kernel
Single = Any  # np.float32, which a kernel must not widen

# The best repair of one kind. For MOVE, `start:middle` and `middle:stop` changed places. For REWORK, `middle` is the
# original of `start:stop`. For VALUE, `middle` is the column and `first` the guess. `first` to `third` are activities.
# `due` is the step that the repaired case has at `start`.
REPAIR = record(
    [("mass", "f8"), ("best", "f8")]
    + [(name, "i4") for name in ("fault", "start", "middle", "stop")]
    + [(name, "i8") for name in ("first", "second", "third", "due")]
)
STATE = record([("stop", "i8"), ("cut", "f8"), ("places", "f8"), ("floor", "f8"), ("slack", "f8")])
WEIGHING = record(
    [
        ("mass", "f8"),  # of all repairs; 0 if the case had no surprise to repair
        ("log_ratio", "f8"),  # its logarithm, with a trace of the worst surprise to rank the cases that have none
        ("faults", "f4", FAULTS),  # the first round's mass by kind
        ("repairs", "i4"),
        ("worst_step", "f4"),  # the lowest probability
        ("worst_place", "i4"),  # of that step
        ("worst_value", "f4"),  # the highest ratio of a variable's gate to its probability
        ("surprise", "f4"),  # of all steps, in nats
        ("novel_place", "i4"),  # of the first symbol that is new in a closed variable, or -1
        ("novel_column", "i4"),
        ("mended", "i4"),  # 1 if the repairs left no surprise
        ("end", "f4"),  # the probability that a case ends here
    ]
)


class Mixture(NamedTuple):
    variables: Records
    models: Records
    table: Records  # the entries, hashed
    settled: Codes


class FaultModel(NamedTuple):
    edges: Floats
    successors: Codes
    parallel_rows: Codes  # each activity's row and column in `parallel`; 0 if it is parallel to none
    parallel: Bools
    priors: Floats
    cut: float
    length: float


class CaseArrays(NamedTuple):
    flags: Flags
    offsets: Ints
    activities: Codes
    values: Codes
    numbers: Floats


class StepArrays(NamedTuple):
    slots: Codes
    positions: Codes
    missing_start: Bools
    activities: Codes
    values: Codes
    numbers: Floats
    previous_numbers: Floats


class Workspace(NamedTuple):
    matrix: Ints  # the case in hand
    probabilities: Floats  # of its cells
    heat: Floats  # by row: the most that its values may gain from a new neighbour, negated at the rows to search
    trial: Ints  # the rows around a repair
    plan: Ints
    state: Records  # one STATE
    memo: Records
    remembered: Floats  # [place in the memo, variable]


class Weighed(NamedTuple):
    """Cases that need no weighing when they come again."""

    keys: Ints
    results: Records
    repairs: Records


class Scratch(NamedTuple):
    ranks: Floats  # by row
    found: Records  # a REPAIR for each fault
    priors: Floats
    spare: Records  # one WEIGHING, for the later rounds
