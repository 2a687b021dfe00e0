"""Array types, and a few operations that NumPy lacks or is slow at."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Flags = NDArray[np.uint8]
Codes = NDArray[np.int32]
Ints = NDArray[np.int64]
Singles = NDArray[np.float32]
Floats = NDArray[np.float64]
Records = NDArray[Any]
Record = np.void  # one row of Records, which writes through to them


def distinct(keys: Records) -> Records:
    """In ascending order. Alone, `np.unique` hashes, which takes up to thirty times as long as this sort."""
    ascending = np.sort(keys)
    found: Records = ascending[run_starts(ascending)]
    return found


def run_starts(keys: Records) -> Bools:
    """Which keys differ from the one before."""
    starts = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts


def among(numbers: NDArray[Any], chosen: Collection[int]) -> Bools:
    """`np.isin` for a few chosen numbers, without its fixed cost."""
    ordered = np.array([*sorted(chosen), 2**62])
    found: Bools = ordered[ordered.searchsorted(numbers)] == numbers if chosen else np.zeros(len(numbers), np.bool_)
    return found


def grown(array: NDArray[Any], length: int) -> NDArray[Any]:
    """The array with room for `length` rows. Unused zero rows take no resident memory."""
    if length <= len(array):
        return array
    larger = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
