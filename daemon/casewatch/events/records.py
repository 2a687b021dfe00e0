"""Records, such as parsed messages or lines, as events. Each is mapped by its own fields, whatever is beside it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, reduce
from itertools import chain, islice, repeat
from operator import ior
from typing import Any

import numpy as np

from casewatch.events import names as known
from casewatch.events.batch import Refusal
from casewatch.events.columns import ColumnReader, Columns, Problems, most_fields, too_many_attributes
from casewatch.events.mapping import ROLES, Mapping, MappingError, choose_mapping, configured, why_ignored
from casewatch.events.names import folded
from casewatch.events.nesting import CONTAINERS, TooDeepError, flattened
from casewatch.events.packed import all_filled
from casewatch.events.rows import Decoded, concatenate, no_events, picked, take, without
from casewatch.events.wire.envelopes import UNWRAPPERS, NotAnEventError, Record
from casewatch.events.wire.layout import Layout
from casewatch.events.wire.payloads import Payloads
from casewatch.settings import Settings

_LARGE_BATCH = 200  # records; enough to show the usual fields, and to be worth a layout
_LONGEST_NAMES = 20_000  # characters in all the names of a mapping that is remembered


class RecordReader:
    def __init__(self, settings: Settings, whole_log: bool) -> None:
        self._fields, self._limits = settings.fields, settings.limits
        self._columns = ColumnReader(settings, whole_log)
        self._unwrap = UNWRAPPERS.get(settings.fields.preset or "")
        self._remembered = lru_cache(256)(self._choose)
        given = [name for role in ROLES for name in configured(settings.fields, role) or ()]
        self._given = {folded(name).rpartition(".")[2].lstrip("$") for name in given}
        self._most_columns = 4 * settings.limits.attributes + len(ROLES)
        self._most_fields = most_fields(settings)
        self._layout: Layout | None = None
        self.mapping: Mapping | None = None  # of most records in the last call that had any
        self.mapping_error: MappingError | None = None  # the last one

    def read_known(self, messages: Sequence[Payloads]) -> Decoded | None:
        """JSON that has only the fields of the last large flat batch, and every one that decides their mapping."""
        if self._layout is None or (columns := self._layout.columns(messages)) is None:
            return None
        mapping = self._mapping(tuple(sorted(columns)))
        if isinstance(mapping, MappingError) or not all(all_filled(columns[name]) for name in mapping.deciding):
            return None
        self.mapping = mapping
        return self._columns.read(columns, mapping)

    def read(self, records: list[Any], problems: Problems, metadata: Sequence[Record] = ()) -> Decoded:
        """`problems` names the rows that could not be parsed. `metadata` has further fields for each row."""
        if self._unwrap or metadata:
            records = self._opened(records, problems, metadata)
        try:
            values = _values_of(without(records, sorted(problems)) if problems else records)
        except TypeError:
            for row in [row for row, record in enumerate(records) if type(record) is not dict]:
                problems.setdefault(row, ("not-an-object", "it is not a JSON object"))
            values = _values_of(without(records, sorted(problems)))
        if not CONTAINERS.isdisjoint(map(type, values)):
            records = self._flattened(records, problems)
        elif len(records) >= _LARGE_BATCH and not (problems or self._unwrap or metadata):
            self._learn_layout(reduce(ior, records, {}))
        return self._read_others(records, problems) if problems else self._read_flat(records)

    def _learn_layout(self, example: Record) -> None:
        is_new = self._layout is None or example.keys() != set(self._layout.names)
        if is_new and 0 < len(example) <= self._limits.attributes:
            with suppress(ValueError):
                self._layout = Layout(example, self._limits.message_bytes)

    def _read_others(self, records: list[Any], problems: Problems) -> Decoded:
        refused = sorted(problems)
        usable = self._read_flat(without(records, refused))
        rest = Decoded(no_events(), np.zeros(0, np.int64), [Refusal(row, *problems[row]) for row in refused])
        return _merged([_renumbered(usable, np.delete(np.arange(len(records)), refused)), rest])

    def _opened(self, records: list[Any], problems: Problems, metadata: Sequence[Record]) -> list[Any]:
        opened = list(records)
        for row, record in enumerate(records):
            if type(record) is dict:
                try:
                    record = self._unwrap(dict(record)) if self._unwrap else record
                    opened[row] = record | metadata[row] if metadata else record
                except NotAnEventError as error:
                    problems.setdefault(row, ("envelope", str(error)))
        return opened

    def _flattened(self, records: list[Any], problems: Problems) -> list[Any]:
        flat, levels = list(records), min(self._limits.nesting, 500)  # Python's own stack ends at 1,000
        for row, record in enumerate(records):
            if row not in problems and not CONTAINERS.isdisjoint(map(type, record.values())):
                try:
                    flat[row] = flattened(record, levels)
                except TooDeepError:
                    problems[row] = ("nesting", f"it is nested more than {levels} deep (limits.nesting)")
        return flat

    def _read_flat(self, records: list[Record]) -> Decoded:
        if not records:
            return Decoded(no_events(), np.zeros(0, np.int64), [])
        names = list(records[0])
        width = len(names)
        if len(records) == 1 and width > self._most_fields:
            return _all_refused(1, too_many_attributes(self._limits.attributes))
        # A name cannot repeat within a record, so equal keys and count mean that all records are laid out alike.
        could_be_alike = width <= self._most_fields and sum(map(len, records)) == width * len(records)
        if could_be_alike and list(chain.from_iterable(records)) == names * len(records):
            mapping = self._mapping(tuple(names))
            if isinstance(mapping, MappingError):
                return self._unmapped(len(records), mapping)
            self.mapping, values = mapping, _values_of(records)
            return self._columns.read({name: values[at::width] for at, name in enumerate(names)}, mapping)
        distinct: set[str] = set().union(*records)
        if len(distinct) > self._most_columns:
            return self._read_wide(records, Counter(chain.from_iterable(records)))
        mapping = self._mapping(tuple(sorted(distinct)))
        if isinstance(mapping, MappingError):
            return _merged(self._read_groups(records, range(len(records)), distinct))
        columns = columns_of(records, sorted(distinct))
        lacking = [name for name in mapping.deciding if not all(columns[name])]
        misfits = {row for name in lacking for row, record in enumerate(records) if name not in record}
        parts = self._read_groups(records, sorted(misfits), distinct) if misfits else []
        if 2 * len(misfits) < len(records):
            self.mapping = mapping
        return _merged([self._columns.read(columns, mapping, misfits), *parts])

    def _read_groups(self, records: list[Record], rows: Sequence[int], names: set[str]) -> list[Decoded]:
        """Reads together the rows that have the same candidates for the roles, the largest group last."""
        steering = set(filter(self._steers, names))
        groups = defaultdict(list)
        for row in rows:
            groups[frozenset(steering.intersection(records[row]))].append(row)
        parts = []
        for group in sorted(groups.values(), key=len):
            members = picked(records, group)
            present = sorted(set().union(*members))
            mapping = self._mapping(tuple(present))
            if isinstance(mapping, MappingError):
                part = self._unmapped(len(group), mapping)
            else:
                part, self.mapping = self._columns.read(columns_of(members, present), mapping), mapping
            parts.append(_renumbered(part, np.array(group)))
        return parts

    def _read_wide(self, records: list[Record], uses: Counter[str]) -> Decoded:
        """Every name costs a whole column, so a flood of fresh names is cut to the first and the most used."""
        limit = self._limits.attributes
        problems: Problems = {}
        for row, record in enumerate(records):
            if len(record) > limit and any(r.cause == "attributes" for r in self._read_alone(record).refusals):
                problems[row] = too_many_attributes(limit)
        if problems:
            return self._read_others(records, problems)
        steering = sorted(filter(self._steers, uses), key=uses.__getitem__, reverse=True)[:limit]
        wanted = Counter({name: count for name, count in uses.items() if not why_ignored(name, self._fields)})
        kept = {*steering, *islice(wanted, limit + len(ROLES)), *(name for name, _ in wanted.most_common(2 * limit))}
        records = [{name: value for name, value in record.items() if name in kept} for record in records]
        return self._read_flat(records)

    def _unmapped(self, count: int, error: MappingError) -> Decoded:
        self.mapping_error = error
        return _all_refused(count, ("mapping", error.reason))

    def _read_alone(self, record: Record) -> Decoded:
        return self._read_flat([record])

    def _steers(self, name: str) -> bool:
        plain = folded(name)
        if plain in known.ROLE_NAMES or plain in known.VARIANT_INDEXES or plain in ("status", "state", "op"):
            return True
        return plain.rpartition(".")[2].lstrip("$") in self._given or name in (
            "specversion",
            "payload.op",
            "org:resource",
        )

    def _mapping(self, names: tuple[str, ...]) -> Mapping | MappingError:
        return self._remembered(names) if len("".join(names)) < _LONGEST_NAMES else self._choose(names)

    def _choose(self, names: tuple[str, ...]) -> Mapping | MappingError:
        try:
            return choose_mapping(names, self._fields, omits_empty=True)
        except MappingError as error:
            return error.with_traceback(None)


def _values_of(records: list[Any]) -> list[Any]:
    return list(chain.from_iterable(map(dict.values, records)))


def columns_of(records: list[Record], names: Sequence[str]) -> Columns:
    if len(names) * len(records) < 1.6 * sum(map(len, records)):  # a look-up in C beats a store in Python by this much
        return {name: list(map(dict.get, records, repeat(name))) for name in names}
    columns: Columns = {name: [None] * len(records) for name in names}
    for row, record in enumerate(records):
        for name in record:
            columns[name][row] = record[name]
    return columns


def _all_refused(count: int, problem: tuple[str, str]) -> Decoded:
    return Decoded(no_events(), np.zeros(0, np.int64), [Refusal(row, *problem) for row in range(count)])


def _renumbered(part: Decoded, rows: Any) -> Decoded:
    refusals = [Refusal(int(rows[refusal.index]), refusal.cause, refusal.reason) for refusal in part.refusals]
    return Decoded(part.events, rows[part.indexes], refusals)


def _merged(parts: list[Decoded]) -> Decoded:
    if len(parts) == 1:
        return parts[0]
    refusals = sorted((refusal for part in parts for refusal in part.refusals), key=lambda refusal: refusal.index)
    parts = [part for part in parts if len(part.indexes)] or parts[:1]
    if len(parts) == 1:
        return Decoded(parts[0].events, parts[0].indexes, refusals)
    indexes = np.concatenate([part.indexes for part in parts])
    order = np.argsort(indexes, kind="stable")
    return Decoded(take(concatenate([part.events for part in parts]), order), indexes[order], refusals)
