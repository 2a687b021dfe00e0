"""Records, such as parsed messages or lines, as blocks of columns. Each is mapped by its own fields alone."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any

import numpy as np

from casewatch.events import names as known
from casewatch.events.batch import Refusal
from casewatch.events.columns import AnyColumns, Problems, most_fields, too_many_attributes
from casewatch.events.mapping import ROLES, MappingError, named_fields, why_ignored
from casewatch.events.names import folded
from casewatch.events.nesting import CONTAINERS, Record, TooDeepError, flattened, too_deep
from casewatch.events.packed import Sparse
from casewatch.events.reader import Block, EventReader
from casewatch.events.rows import RARE, Decoded, merged
from casewatch.settings import Settings

Shapes = dict[tuple[str, ...], list[int]]  # the rows that have just these names
_HINTS = frozenset(("status", "state", "op", "specversion", "payload.op", "orgresource"))  # that mapping.py looks for


class RecordReader:
    def __init__(self, settings: Settings, reader: EventReader) -> None:
        self._reader, self._fields, self._limits = reader, settings.fields, settings.limits
        self._given = {_last_part(folded(name)) for name in named_fields(settings.fields)}
        self._most_fields, self._levels = most_fields(settings), most_levels(settings)
        self.most_columns = most_columns(settings)

    def read(self, records: Iterable[tuple[int, Any]], problems: Problems, metadata: AnyColumns) -> Decoded:
        """`records` come with their rows, ascending. `problems` has those that could not be parsed."""
        flat = self.flat(records, problems)
        shapes: Shapes = defaultdict(list)
        for row, record in flat.items():
            shapes[tuple(record)].append(row)
        parts = [Decoded(refusals=[Refusal(row, *problem) for row, problem in problems.items()])]
        for names, rows in self._groups(shapes, metadata):
            block = Block(columns_of(list(map(flat.__getitem__, rows)), names), np.array(rows))
            parts.append(self._reader.read(block, metadata)[0])
        return merged(parts, self.most_columns)

    def flat(self, records: Iterable[tuple[int, Any]], problems: Problems) -> dict[int, Record]:
        """One at a time, so that what is left out of a record is not kept either."""
        flat, expanded = {}, self._reader.envelope.expanded if self._fields.preset else None
        for row, record in records:
            if type(record) is not dict:
                problems.setdefault(row, ("not-an-object", "it is not a JSON object"))
                continue
            try:
                record = expanded(record) if expanded else record
                if not CONTAINERS.isdisjoint(map(type, record.values())):
                    record = flattened(record, self._levels)
            except (TooDeepError, RecursionError):
                problems[row] = too_deep(self._limits.nesting)
                continue
            if len(record) > self._most_fields:
                problems[row] = too_many_attributes(self._limits.attributes)
            else:
                flat[row] = record
        return flat

    def _groups(self, shapes: Shapes, metadata: Collection[str]) -> Iterator[tuple[dict[str, int], list[int]]]:
        """Rows that are mapped alike, with how many of them use each name."""
        uses = _uses(shapes)
        if len(uses) > self.most_columns:
            for shape in [shape for shape in shapes if len(shape) > self._limits.attributes]:
                yield dict.fromkeys(shape, len(shapes[shape])), shapes.pop(shape)  # whole, to be held to the limit
            shapes = self._narrowed(shapes)
            uses = _uses(shapes)
        is_enveloped, names = self._opened(uses, metadata)
        mapping = self._reader.mapping_of(names)
        groups: dict[Hashable, Shapes] = defaultdict(dict)
        for shape, rows in shapes.items():
            own_envelope, own = self._opened(shape, metadata)
            fits = not isinstance(mapping, MappingError) and own.keys() >= set(mapping.deciding)
            key = (
                None if fits and own_envelope == is_enveloped else (own_envelope, frozenset(filter(self._steers, own)))
            )
            groups[key][shape] = rows
        for group in groups.values():
            yield _uses(group), sorted(chain.from_iterable(group.values()))

    def _narrowed(self, shapes: Shapes) -> Shapes:
        """Every name costs a column, so a flood of fresh names is cut to the first and the most used."""
        uses, limit = _uses(shapes), self._limits.attributes
        inner = {old: new for new, old in (self._reader.envelope.names(uses) or {}).items()}
        steering = [name for name in uses if self._steers(name) or self._steers(inner.get(name, ""))]
        steering = sorted(steering, key=uses.__getitem__, reverse=True)[:limit]
        wanted = Counter({name: count for name, count in uses.items() if not why_ignored(name, self._fields)})
        kept = {*steering, *islice(wanted, limit + len(ROLES)), *(name for name, _ in wanted.most_common(2 * limit))}
        narrowed: Shapes = defaultdict(list)
        for shape, rows in shapes.items():
            narrowed[tuple(filter(kept.__contains__, shape))] += rows
        return narrowed

    def _opened(self, names: Collection[str], metadata: Collection[str]) -> tuple[bool, dict[str, None]]:
        opened = self._reader.envelope.names(names)
        return opened is not None, dict.fromkeys(chain(names if opened is None else opened, metadata))

    def _steers(self, name: str) -> bool:
        """Whether a record's mapping, or its fate at the filter, can depend on its having this field."""
        plain = folded(name)
        return plain in known.STEERING_NAMES or plain in _HINTS or _last_part(plain) in self._given


def most_columns(settings: Settings) -> int:
    """Of one batch."""
    return 4 * settings.limits.attributes + len(ROLES)


def most_levels(settings: Settings) -> int:
    """An envelope takes a level of its own. Python's stack ends at 1,000."""
    return min(settings.limits.nesting, 200) + bool(settings.fields.preset)


def _last_part(name: str) -> str:
    return name.rpartition(".")[2].lstrip("$")


def _uses(shapes: Shapes) -> dict[str, int]:
    uses: dict[str, int] = defaultdict(int)
    for shape, rows in shapes.items():
        for name in shape:
            uses[name] += len(rows)
    return uses


def columns_of(records: Sequence[Record], uses: dict[str, int]) -> AnyColumns:
    """A column for each of these names, given how many records have it."""
    rare: dict[str, list[int]] = {name: [] for name, count in uses.items() if RARE * count < len(records)}
    for row, record in enumerate(records if rare else ()):
        for name in rare.keys() & record.keys():
            rare[name].append(row)
    return {
        name: Sparse(len(records), np.array(rare[name]), [records[row][name] for row in rare[name]])
        if name in rare
        else list(map(dict.get, records, repeat(name)))
        for name in uses
    }
