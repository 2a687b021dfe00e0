"""Finds a repeated event id. A short case is searched; a long one is indexed, so the cost does not grow with it."""

from typing import Any

from casewatch.arrays import Codes, Ints, lean_kernel, small, wide
from casewatch.cases.state import FREE, NOWHERE, Arrays

SEARCHED_EVENTS = 16


@small
def bits_of(identity: int) -> int:
    """A case that lacks either of these bits has no such event, which nearly always spares the search."""
    return 1 << (identity >> 8 & 63) | 1 << (identity >> 16 & 63)


@small
def is_repeat(identities: Ints, index: Codes, links: Codes, case: Any, identity: int) -> bool:
    """An identity mixes the event's id with its case's, and is never 0. The index holds row + 1."""
    if bits_of(identity) & ~case["ids"]:
        return False
    if case["events"] > SEARCHED_EVENTS:
        at = (identity >> 1) % len(index)
        while index[at]:
            if identities[index[at] - 1] == identity:
                return True
            at = (at + 1) % len(index)
        return False
    for row in (case["tail"], case["first_waiting"]):
        while row != NOWHERE:
            if identities[row] == identity:
                return True
            row = links[row]
    return False


@small
def index_row(identities: Ints, index: Codes, row: int) -> None:
    if identities[row]:
        at = (identities[row] >> 1) % len(index)
        while index[at]:
            at = (at + 1) % len(index)
        index[at] = row + 1


@small
def index_case(identities: Ints, index: Codes, links: Codes, case: Any) -> None:
    for row in (case["tail"], case["first_waiting"]):
        while row != NOWHERE:
            index_row(identities, index, wide(row))
            row = links[row]


@lean_kernel
def index_all(arrays: Arrays) -> None:
    for slot in range(len(arrays.cases)):
        case = arrays.cases[slot]
        if case["status"] != FREE and case["events"] > SEARCHED_EVENTS:
            index_case(arrays.identities, arrays.identity_index, arrays.links, case)
