"""The two rules of assembly that a state block of version 1 was written under, and that have changed since.

Such a block holds inputs, not their effects, so it opens whole only if they have the same effects again.
"""

from casewatch.arrays import Record
from casewatch.kernels import small

SUSTAINED = 256


@small
def follow(counters: Record, limits: Record, median: int) -> None:
    if median >= counters["front"] - limits["grace"]:
        counters["behind"] = 0
        counters["front"] = max(counters["front"], median)
        counters["clock"] = max(counters["clock"], counters["front"])
        return
    counters["behind"] += 1
    if counters["behind"] > SUSTAINED and median > counters["behind_front"]:
        counters["clock"] += median - counters["behind_front"]
    if counters["behind"] <= SUSTAINED or median > counters["behind_front"]:
        counters["behind_front"] = median


@small
def dormant_bytes(counters: Record) -> int:
    used: int = 150 * counters["dormant"] + (25 + 4 * counters["fields"]) * counters["dormant_rows"]
    return used
