"""What normal cases look like, as counts."""

from dataclasses import dataclass

from casewatch.arrays import Floats, Ints

FEATURES = 6


@dataclass(frozen=True, slots=True)
class EvidenceTables:
    activities: int
    pairs: Ints  # sorted keys of the directly-follows pairs
    counts: Floats
    totals: Floats  # by the pair's first activity; the last entry is the start
    attribute_notes: dict[str, str]
