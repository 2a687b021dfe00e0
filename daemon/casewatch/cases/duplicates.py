"""Finds a repeated event id. A short case is searched; a long one is indexed, so the cost does not grow with it."""

from typing import Any

from casewatch.arrays import Codes, Ints
from casewatch.cases.state import FREE, NOWHERE, Arrays
from casewatch.kernels import lean_kernel, small, wide

SEARCHED_EVENTS = 16
_REMOVED = -1


@small
def _place(identities: Ints, index: Codes, identity: int) -> int:
    """Where the identity is, or else the gap where it belongs. The index holds a row plus 1, 0 or _REMOVED."""
    at = (identity >> 1) % len(index)
    while index[at] and (index[at] == _REMOVED or identities[index[at] - 1] != identity):
        at = (at + 1) % len(index)
    return at


@small
def bits_of(identity: int) -> int:
    """A case that lacks either of these bits has no such event, which nearly always spares the search."""
    return 1 << (identity >> 8 & 63) | 1 << (identity >> 16 & 63)


@small
def is_repeat(identities: Ints, index: Codes, links: Codes, case: Any, identity: int) -> bool:
    """An identity mixes the event's id with its case's, and is never 0."""
    if bits_of(identity) & ~case["ids"]:
        return False
    if case["events"] > SEARCHED_EVENTS:
        return bool(index[_place(identities, index, identity)])
    for row in (case["tail"], case["first_waiting"]):
        while row != NOWHERE:
            if identities[row] == identity:
                return True
            row = links[row]
    return False


@small
def index_row(identities: Ints, index: Codes, row: int) -> None:
    if identities[row]:
        index[_place(identities, index, identities[row])] = row + 1


@small
def index_case(identities: Ints, index: Codes, links: Codes, case: Any) -> None:
    for row in (case["tail"], case["first_waiting"]):
        while row != NOWHERE:
            index_row(identities, index, wide(row))
            row = links[row]


@small
def unindex_case(identities: Ints, index: Codes, links: Codes, case: Any) -> None:
    """For a dormant case, which has no waiting rows."""
    row = case["tail"]
    while row != NOWHERE:
        if identities[row]:
            index[_place(identities, index, identities[row])] = _REMOVED
        row = links[row]


@lean_kernel
def index_all(arrays: Arrays) -> None:
    for slot in range(len(arrays.cases)):
        case = arrays.cases[slot]
        if case["status"] != FREE and case["events"] > SEARCHED_EVENTS:
            index_case(arrays.identities, arrays.identity_index, arrays.links, case)
