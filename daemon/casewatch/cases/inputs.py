"""Everything that changes a partition's cases. Applying the same inputs in the same order rebuilds them."""

from collections.abc import Sequence

import msgspec

from casewatch.arrays import Codes, Flags, Ints
from casewatch.cases.vocabulary import Label


class Names(msgspec.Struct):
    """What a vocabulary has gained."""

    activities: list[str]
    fields: list[str]
    values: dict[int, list[Label]]
    overflowed: list[int]


class Events(msgspec.Struct, tag="events"):
    names: Names
    new_case_ids: Sequence[str]
    new_slots: Codes
    slots: Codes
    times: Ints
    activities: Codes
    marks: Flags
    cells: Codes
    identities: Ints


class Tick(msgspec.Struct, tag="tick"):
    elapsed: int


class Patience(msgspec.Struct, tag="patience"):
    """From the model: the silence after each activity at which a case has stalled."""

    stall_after: dict[str, int]


class Reissue(msgspec.Struct, tag="reissue"):
    """Close every dormant case again, as its next revision."""


class Finish(msgspec.Struct, tag="finish"):
    """The log is over: close every open case."""


Input = Events | Tick | Patience | Reissue | Finish
