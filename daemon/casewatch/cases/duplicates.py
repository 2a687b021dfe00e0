"""Finds an event that says nothing new: its id is repeated, or it restates its case's state.

A short case is searched for an id. A long one is indexed, so the cost does not grow with it.
"""

from casewatch.arrays import Record
from casewatch.cases.state import FREE, NOWHERE, Arrays
from casewatch.events.hashing import place_of, vacate
from casewatch.kernels import lean_kernel, small, wide

SEARCHED_EVENTS = 16


@small
def _place(arrays: Arrays, identity: int) -> int:
    return place_of(arrays.identity_index, arrays.identities, identity, identity)


@small
def bits_of(identity: int) -> int:
    """A case that lacks either of these bits has no such event, which nearly always spares the search."""
    return wide(1) << (identity >> 8 & 63) | wide(1) << (identity >> 16 & 63)


@small
def is_repeat(arrays: Arrays, case: Record, identity: int) -> bool:
    """An identity mixes the event's id with its case's, and is never 0."""
    if bits_of(identity) & ~case["ids"]:
        return False
    if case["events"] > SEARCHED_EVENTS:
        return bool(arrays.identity_index[_place(arrays, identity)])
    for row in (case["tail"], case["first_waiting"]):
        while row != NOWHERE:
            if arrays.identities[row, 0] == identity:
                return True
            row = arrays.links[row]
    return False


@small
def activity_at(arrays: Arrays, case: Record, time: int) -> int:
    """That of the step which an event at `time` would follow, or NOWHERE."""
    times, links = arrays.times, arrays.links
    released, waiting, row = case["tail"], NOWHERE, case["first_waiting"]
    if row != NOWHERE and times[case["last_waiting"]] <= time:
        row = case["last_waiting"]
    while row != NOWHERE and times[row] <= time:
        waiting, row = row, links[row]
    while released != NOWHERE and times[released] > time:
        released = links[released]
    latest = waiting if released == NOWHERE or (waiting != NOWHERE and times[waiting] >= times[released]) else released
    return NOWHERE if latest == NOWHERE else wide(arrays.activities[latest])


@small
def index_row(arrays: Arrays, row: int) -> None:
    if arrays.identities[row, 0]:
        arrays.identity_index[_place(arrays, arrays.identities[row, 0])] = row + 1


@small
def index_case(arrays: Arrays, case: Record) -> None:
    for row in (case["tail"], case["first_waiting"]):
        while row != NOWHERE:
            index_row(arrays, wide(row))
            row = arrays.links[row]


@small
def unindex_case(arrays: Arrays, case: Record) -> None:
    """For a dormant case, which has no waiting rows."""
    row = case["tail"]
    while row != NOWHERE:
        if arrays.identities[row, 0]:
            vacate(arrays.identity_index, arrays.identities, _place(arrays, arrays.identities[row, 0]))
        row = arrays.links[row]


@lean_kernel
def index_all(arrays: Arrays) -> None:
    for slot in range(len(arrays.cases)):
        case = arrays.cases[slot]
        if case["status"] != FREE and case["events"] > SEARCHED_EVENTS:
            index_case(arrays, case)
