"""The project's hash mixer and its open-addressing table. Hashes of texts are part of the stored state format.

A library's hash takes a Python call for each text, which costs as much as the text's share of parsing.
"""

from typing import Any, NamedTuple

import numpy as np

from casewatch.arrays import Codes, Ints, Records
from casewatch.kernels import AHEAD, lean_kernel, prefetch, small, wide

_CACHED_PLACES = 1 << 14
# The multipliers of SplitMix64's and MurmurHash3's finalisers.
_FIRST = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_SECOND = np.uint64(0xFF51AFD7ED558CCD), np.uint64(0xC4CEB9FE1A85EC53)


class KeyTable(NamedTuple):
    """Finds distinct integers. Make it with `table_of`, and ask it with `find` inside a kernel."""

    places: Codes
    hashes: Ints  # [key, 1]


def table_of(keys: Ints) -> KeyTable:
    hashes, rows = mixed(keys).reshape(-1, 1), np.arange(len(keys), dtype=np.int32)
    table = KeyTable(np.zeros(4 << len(keys).bit_length(), np.int32), hashes.copy())
    seat(table.places, table.hashes, hashes, rows, np.empty_like(rows), np.empty_like(rows))
    return table


@small
def find(table: KeyTable, key: int) -> int:
    """The key's index among those that the table was made of, or -1."""
    hashed = mix(key)
    return wide(table.places[place_of(table.places, table.hashes, hashed, hashed)]) - 1


def mixed(keys: Ints) -> Ints:
    """A 64-bit hash of each. No two integers have the same."""
    hashes: Ints = _stir(keys.astype(np.uint64), _FIRST).view(np.int64)
    return hashes


@small
def mix(key: int) -> int:
    """`mixed`, for one integer inside a kernel."""
    return wide(_stirred(np.uint64(wide(key)), _FIRST))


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


def _stir(bits: Any, multipliers: tuple[np.uint64, np.uint64]) -> Any:
    bits = (bits ^ bits >> np.uint64(31)) * multipliers[0]
    bits = (bits ^ bits >> np.uint64(29)) * multipliers[1]
    return bits ^ bits >> np.uint64(32)


_stirred = small(_stir)


@lean_kernel
def _hash(words: Records, starts: Ints, hashes: Ints) -> None:
    """`words[i]` is the eight bytes from byte i on."""
    for text in range(len(hashes)):
        start, stop = starts[text], starts[text + 1] - 1
        first, second = np.uint64(stop - start) * _FIRST[0], np.uint64(stop - start) * _SECOND[0]
        for at in range(start, stop, 8):
            word = words[at]["bits"] << np.uint64(8 * max(at + 8 - stop, 0))
            first, second = _stirred(first ^ word, _FIRST), _stirred(second + word, _SECOND)
        hashes[text, 0], hashes[text, 1] = wide(first), wide(second) | 1


@small
def place_of(table: Codes, keys: Ints, first: int, last: int) -> int:
    """Where a hash of one or two words is, or else the gap where it belongs.

    The table's length is a power of two. It holds a row of `keys` plus 1, or 0.
    """
    at = first & (len(table) - 1)
    while table[at] and (keys[table[at] - 1, 0] != first or keys[table[at] - 1, -1] != last):
        at = (at + 1) & (len(table) - 1)
    return at


@small
def vacate(table: Codes, keys: Ints, gap: int) -> None:
    """Empty a place. Later entries close the gap, unless that would put them before their home."""
    mask = len(table) - 1
    at = (gap + 1) & mask
    while table[at]:
        if (at - keys[table[at] - 1, 0]) & mask >= (at - gap) & mask:
            table[gap], gap = table[at], at
        at = (at + 1) & mask
    table[gap] = 0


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
        first, last = wanted[row, 0], wanted[row, -1]
        at = place_of(table, keys, first, last)
        if not table[at]:
            keys[offered[count], 0], keys[offered[count], -1] = first, last
            table[at], firsts[count] = offered[count] + 1, row
            count += 1
        seats[row] = table[at] - 1
    return count
