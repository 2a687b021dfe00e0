"""Any attribute value in 64 bits, for exact comparison. Fingerprints are part of the stored state format.

A number is its own float. Text is a NaN whose spare bits hold a hash, so it compares as no number does. Two values are
the same if their bits are.
"""

from collections.abc import Sequence

import numpy as np

from casewatch.arrays import Floats
from casewatch.events.batch import Value
from casewatch.events.packed import Coded, Numbers, Texts

NO_VALUE = 0x7FF8_0000_0000_0000  # the bits of a plain NaN
_HASH_BITS = (1 << 51) - 1
LARGEST_EXACT = 2**53


def fingerprints(column: Sequence[Value]) -> Floats:
    if isinstance(column, Numbers):
        return np.where(np.isnan(column.array), np.nan, column.array + 0.0)  # one NaN, and one zero
    if isinstance(column, Coded):
        return fingerprints(column.values).take(column.codes)
    if isinstance(column, Texts):
        return (column.hashes[:, 0] & _HASH_BITS | NO_VALUE | 1).view(np.float64)
    values = np.array(column, object)
    texts = np.fromiter(map(str.__instancecheck__, column), np.bool_, len(values))
    prints = np.where(texts, np.array(None), values).astype(np.float64) + 0.0
    # A whole number that a float would round is an identifier, and its last digit matters.
    texts[[row for row in np.flatnonzero(np.abs(prints) >= LARGEST_EXACT) if isinstance(values[row], int)]] = True
    if texts.any():
        prints[texts] = fingerprints(Texts.of(list(map(str, values[texts]))))
    return prints
