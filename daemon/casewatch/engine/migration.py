"""Opens state of format version 1, whose rows had a cell for every field, and whose blocks held inputs."""

from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from casewatch.arrays import Codes, Flags, Ints, Records
from casewatch.cases import allocation, inputs, state, version_1
from casewatch.cases.assembler import Assembler
from casewatch.cases.clock import SUSTAINED
from casewatch.cases.coding import Names
from casewatch.cases.rows import Arrivals
from casewatch.cases.stored import Changes, Patch, apply_changes
from casewatch.engine.block import BLOCK
from casewatch.engine.sections import Packed
from casewatch.engine.snapshot import read_parts
from casewatch.storage import unseal

_RENAMED = {"gauges": "counters", "pace": "timeouts", "ghosts": "tombstones", "marks": "row_flags"}
_NOTHING = b"\xc0"


class _Sections(msgspec.Struct):
    episodes: msgspec.Raw
    forests: msgspec.Raw
    standing: msgspec.Raw

    def sections(self) -> Packed:
        return {name: raw for name in _Sections.__struct_fields__ if memoryview(raw := getattr(self, name)) != _NOTHING}


class _Head(_Sections, tag="head"):
    names: Names
    stall_after: dict[str, int]
    shapes: dict[str, list[int]]


class _Piece(msgspec.Struct, tag="piece"):
    name: str
    start: int
    content: Records


class _CaseIds(msgspec.Struct, tag="ids"):
    case_ids: Sequence[str]
    slots: Codes


class _Events(msgspec.Struct, tag="events"):
    names: Names
    new_case_ids: Sequence[str]
    new_slots: Codes
    slots: Codes
    times: Ints
    activities: Codes
    marks: Flags
    cells: Codes
    identities: Ints


class _Tick(msgspec.Struct, tag="tick"):
    elapsed: int


class _StallLimits(msgspec.Struct, tag="patience"):
    stall_after: dict[str, int]


class _Reissue(msgspec.Struct, tag="reissue"):
    pass


class _Finish(msgspec.Struct, tag="finish"):
    pass


class _Block(_Sections):
    rules: Records
    ghosts: int
    inputs: list[_Events | _Tick | _StallLimits | _Reissue | _Finish]


def load_snapshot(assembler: Assembler, sealed_parts: Iterable[bytes]) -> Packed:
    parts = read_parts(sealed_parts, 1, _Head, _Piece | _CaseIds)
    head: _Head = next(parts)
    lengths = {_RENAMED.get(name, name): shape[0] for name, shape in head.shapes.items()}
    lengths["cell_ends"] = lengths.pop("cells")
    apply_changes(assembler, Changes(lengths, head.names, head.stall_after))
    cells = 0
    for part in parts:
        if isinstance(part, _CaseIds):
            assembler.slots.put(part.case_ids, part.slots)
        elif part.name == "cells":
            rows, fields = np.nonzero(part.content)
            ends = cells + np.count_nonzero(part.content, axis=1).cumsum()
            patches = [Patch("cell_fields", fields, cells), Patch("cells", part.content[rows, fields], cells)]
            cells += len(rows)
            lengths = dict.fromkeys(state.CELL_ARRAYS, cells)
            apply_changes(assembler, Changes(lengths, patches=[*patches, Patch("cell_ends", ends, part.start)]))
        else:
            content = part.content.reshape(-1, 1) if part.name == "identities" else part.content
            apply_changes(assembler, Changes(patches=[Patch(_RENAMED.get(part.name, part.name), content, part.start)]))
    assembler.arrays.counters["cells"] = cells
    _weigh(assembler)
    assembler.resume()
    return head.sections()


def _weigh(assembler: Assembler) -> None:
    arrays, slots = assembler.arrays, assembler.slots.taken()
    cases, counters, cells = arrays.cases, arrays.counters, np.zeros(len(slots), np.int64)
    for chain in ("tail", "first_waiting"):
        at, rows = np.arange(len(slots)), cases[chain][slots]
        while (going_on := rows != state.NOWHERE).any():
            at, rows = at[going_on], rows[going_on]
            cells[at] += arrays.cell_ends[rows] - np.where(rows > 0, arrays.cell_ends[rows - 1], 0)
            rows = arrays.links[rows]
    cases["cells"][slots], cases["id_bytes"][slots] = cells, np.minimum(assembler.slots.sizes[slots], 0xFFFF)
    sizes = state.CELL_BYTES * cells + state.ROW_BYTES * cases["events"][slots] + cases["id_bytes"][slots]
    sizes += state.CASE_BYTES
    counters["live_cells"], counters["bytes"] = cells.sum(), sizes.sum()
    counters["dormant_bytes"] = sizes[cases["status"][slots] == state.DORMANT].sum()


def apply_block(assembler: Assembler, sealed: bytes) -> Packed:
    """Applies again the inputs that the block's writer has acted on, under the limits and the rules that it had."""
    block, own_limits = unseal(BLOCK, 1, sealed, _Block), assembler.limits.copy()
    assembler.limits[0] = (*block.rules[0].tolist(), state.NEVER, True)
    allocation.resize(assembler.arrays.tombstones, block.ghosts)
    for given in block.inputs:
        for _ in assembler.apply(_input(assembler, given)):
            pass
    assembler.limits[:] = own_limits
    return block.sections()


def _input(assembler: Assembler, given: object) -> inputs.Input:
    if isinstance(given, _Events):
        given.names.overflowed += assembler.coder.overflowed
        assembler.coder.apply(given.names)
        assembler.slots.put(given.new_case_ids, given.new_slots)
        fields, cells = np.arange(given.cells.shape[1], dtype=np.uint16), np.ascontiguousarray(given.cells.T)
        arrivals = Arrivals(given.slots, given.times, given.activities, given.marks, fields, cells, given.identities)
        return inputs.Events(arrivals, given.new_slots)
    if isinstance(given, _Tick):
        return inputs.Tick(given.elapsed)
    if isinstance(given, _StallLimits):
        return inputs.StallLimits(given.stall_after)
    return inputs.Reissue() if isinstance(given, _Reissue) else inputs.Finish()


def conclude(assembler: Assembler) -> None:
    """After the last state of version 1. Later blocks name rows by number, so the numbers must not depend on chance."""
    assembler.compact()
    counters = assembler.arrays.counters[0]
    # Its clock could be far ahead of its events, from wild timestamps or a backfill. That lead is now the offset.
    witnesses = assembler.arrays.witnesses
    newest = witnesses["time"][witnesses["slot"] != state.NOWHERE].max(initial=counters["front"])
    if counters["behind"] > version_1.SUSTAINED:
        counters["peak"], counters["front"] = counters["front"], (newest := counters["behind_front"])
    if counters["arrivals"] and counters["last_arrival"] - newest > 2 * counters["usual_lull"]:
        counters["offset"] = counters["last_arrival"] - newest
    counters["support"], counters["behind"] = min(counters["arrivals"], SUSTAINED), 0
