"""Observations split by what they were observed of."""

from collections.abc import Iterator

import numpy as np

from casewatch.arrays import Ints, Records


def by_group(groups: Ints, observations: Records, fewest: int = 1) -> Iterator[tuple[int, Records]]:
    """Each group that has enough observations, in ascending order, with those in ascending order."""
    order = np.lexsort((observations, groups))
    names, firsts, counts = np.unique(groups[order], return_index=True, return_counts=True)
    observations = observations[order]
    for name, first, count in zip(names.tolist(), firsts.tolist(), counts.tolist(), strict=True):
        if count >= fewest:
            yield name, observations[first : first + count]
