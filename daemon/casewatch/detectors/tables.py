"""What the detectors keep in a model. Everything is arrays, so that scoring needs neither scikit-learn nor River."""

from dataclasses import dataclass

from casewatch.arrays import Codes, Floats, Ints, Singles

ISOLATION_DEPTH = 8  # scikit-learn stops at log2 of the 256 cases that a tree draws
LEAST_THRESHOLD = 9.0  # nats. Being the most isolated case of the sample gives 5.5, so that alone never alerts


@dataclass(frozen=True, slots=True)
class CompositeLayout:
    """The columns of the paper's vector: activity counts, a sequence for time and for each field, then ICD."""

    activities: int
    fields: list[int]
    numeric: list[bool]  # for each of `fields`
    length: int  # sequences are padded or cut to this


@dataclass(frozen=True, slots=True)
class Shape:
    """What the default vector counts, and how far each count reached in the training cases."""

    activities: Codes
    fields: Codes
    highest: Singles  # the 99th percentile
    tenfold: Singles  # its distance from the 90th, plus the 1 by which counts are coarse
    within: Ints  # the cases up to `highest`
    cases: int


@dataclass(frozen=True, slots=True)
class Encoding:
    """How a case becomes a point of the unit cube."""

    composite: CompositeLayout | None  # None for the default vector
    origin: Singles
    unit: Singles
    shape: Shape | None = None


@dataclass(frozen=True, slots=True)
class IsolationTrees:
    """The nodes of all trees, in one list. A leaf is its own child, so that every walk takes as many steps."""

    roots: Codes
    columns: Codes  # the column that a node splits on
    children: Codes  # [node, side]
    values: Floats  # the largest value that goes left; for a leaf, its path length over the average one


@dataclass(frozen=True, slots=True)
class HalfSpaces:
    """The splits of River's trees, [tree, node]. The children of node i are 2i + 1 and 2i + 2."""

    columns: Codes
    cuts: Floats  # the smallest value that goes right


@dataclass(frozen=True, slots=True)
class DetectorTables:
    encoding: Encoding
    isolation_trees: IsolationTrees
    half_spaces: HalfSpaces
    sample: Singles  # training vectors: usual cases, then suspects, each evenly from least isolated to most
    sample_log_odds: Floats  # what the checks found against each of them
    icd_range: tuple[float, float]  # over all training cases, for the paper's thresholds
    threshold: float = LEAST_THRESHOLD  # for the forests' own score
