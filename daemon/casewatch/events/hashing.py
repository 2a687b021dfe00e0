"""128-bit hashes of a column of texts, and a table that finds them. Hashes are part of the stored state format.

A library's hash takes a Python call for each text, which costs as much as the text's share of parsing.
"""

from typing import Any

import numpy as np

from casewatch.arrays import Codes, Ints
from casewatch.kernels import AHEAD, lean_kernel, prefetch, small

_CACHED_PLACES = 1 << 14
# The multipliers of SplitMix64's and MurmurHash3's finalisers.
_FIRST = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_SECOND = np.uint64(0xFF51AFD7ED558CCD), np.uint64(0xC4CEB9FE1A85EC53)


def hashes_of(content: bytes, starts: Ints) -> Ints:
    """[text, 2], and the second is odd. The texts are laid out as in `Texts`."""
    hashes = np.empty((len(starts) - 1, 2), np.int64)
    _hash(np.ndarray(len(content) - 7, "V8", content, strides=(1,)).view([("bits", "<u8")]), starts, hashes)
    return hashes


def by_first_use(hashes: Ints) -> tuple[Codes, Codes]:
    """A number for each hash, counting the distinct ones as they come, and the row in which each first came."""
    table, offered = np.zeros(2 << len(hashes).bit_length(), np.int32), np.arange(len(hashes), dtype=np.int32)
    numbers, firsts = np.empty_like(offered), np.empty_like(offered)
    return numbers, firsts[: seat(table, np.empty_like(hashes), hashes, offered, numbers, firsts)]


@small
def _stirred(bits: Any, multipliers: Any) -> Any:
    bits = (bits ^ bits >> np.uint64(31)) * multipliers[0]
    bits = (bits ^ bits >> np.uint64(29)) * multipliers[1]
    return bits ^ bits >> np.uint64(32)


@lean_kernel
def _hash(words: Any, starts: Ints, hashes: Ints) -> None:
    """`words[i]` is the eight bytes from byte i on."""
    for text in range(len(hashes)):
        start, stop = starts[text], starts[text + 1] - 1
        first, second = np.uint64(stop - start) * _FIRST[0], np.uint64(stop - start) * _SECOND[0]
        for at in range(start, stop, 8):
            word = words[at].bits << np.uint64(8 * max(at + 8 - stop, 0))
            first, second = _stirred(first ^ word, _FIRST), _stirred(second + word, _SECOND)
        hashes[text, 0], hashes[text, 1] = first, second | np.uint64(1)


@small
def place_of(table: Codes, keys: Ints, first: int, second: int) -> int:
    """Where the key is, or else the gap where it belongs. The table holds a row of `keys` plus 1, or 0."""
    at = first & (len(table) - 1)
    while table[at] and (keys[table[at] - 1, 0] != first or keys[table[at] - 1, 1] != second):
        at = (at + 1) & (len(table) - 1)
    return at


@small
def look_ahead(table: Codes, keys: Ints, wanted: Ints, row: int) -> None:
    if len(table) > _CACHED_PLACES and row + 2 * AHEAD < len(wanted):
        prefetch(table, wanted[row + 2 * AHEAD, 0] & (len(table) - 1))
        prefetch(keys, table[wanted[row + AHEAD, 0] & (len(table) - 1)] - 1)


@lean_kernel
def seat(table: Codes, keys: Ints, wanted: Ints, offered: Codes, seats: Codes, firsts: Codes) -> int:
    """Gives each wanted hash its row of `keys`. New ones take those `offered` in turn; returns how many did."""
    count = 0
    for row in range(len(wanted)):
        look_ahead(table, keys, wanted, row)
        first, second = wanted[row, 0], wanted[row, 1]
        at = place_of(table, keys, first, second)
        if not table[at]:
            keys[offered[count], 0], keys[offered[count], 1] = first, second
            table[at], firsts[count] = offered[count] + 1, row
            count += 1
        seats[row] = table[at] - 1
    return count
