"""XES, through expat. Every value is taken as written, so that the rules of the other formats apply to it."""

from collections import defaultdict
from collections.abc import Callable
from itertools import count
from sys import intern
from typing import IO, Any
from xml.parsers import expat

import numpy as np

from casewatch.errors import InputError
from casewatch.events.columns import Columns
from casewatch.events.formats.table import Table, check_width
from casewatch.events.names import XES_NAMES
from casewatch.settings import Settings

_CHUNK = 1 << 16  # small enough for a chunk's strings to stay in the processor's cache
_TRACE_LEVEL, _EVENT_LEVEL, _ATTRIBUTE_LEVEL = 2, 3, 4


class _Cells:
    """The attributes of a sequence of events, or of traces, on their way to becoming columns."""

    def __init__(self) -> None:
        self.pending: list[str] = []  # "key", its name, "value", its text, and so on
        self.starts: list[int] = []  # where each owner's attributes start in `pending`
        self.codes: dict[str, int] = defaultdict(count().__next__)
        self._keys: list[int] = []
        self._values: list[str] = []
        self._starts: list[int] = []

    def pack(self) -> None:
        done = len(self._keys)
        self._starts += [done + start // 4 for start in self.starts]
        self._keys += map(self.codes.__getitem__, self.pending[1::4])
        self._values += map(intern, self.pending[3::4])
        self.pending.clear()
        self.starts.clear()

    def columns(self) -> dict[str, Any]:
        owners = np.repeat(np.arange(len(self._starts)), np.diff([*self._starts, len(self._keys)]))
        cells = np.empty((len(self.codes), len(self._starts)), object)
        cells[np.array(self._keys, np.int64), owners] = np.fromiter(self._values, object, len(self._values))
        return dict(zip(self.codes, cells, strict=True))


class _Walk:
    def __init__(self, settings: Settings) -> None:
        self.events, self.traces = _Cells(), _Cells()
        self.lines: list[int] = []  # of each event
        self.first_events: list[int] = []  # of each trace
        self.closed: list[str] = []  # a C call a closing tag is all that it takes to know the depth
        self._deepest = _ATTRIBUTE_LEVEL + settings.limits.nesting
        self.parser = expat.ParserCreate(intern=None)  # making a short name is quicker than looking it up
        self.parser.ordered_attributes = True
        self.parser.EndElementHandler = self.closed.append
        self.parser.StartElementHandler = self._handler()
        self.parser.EntityDeclHandler = _refuse_entity

    def _handler(self) -> Callable[[str, Any], None]:
        """A closure, because it runs for each of millions of elements."""
        closed, pending, starts, lines, parser = (
            self.closed,
            self.events.pending,
            self.events.starts,
            self.lines,
            self.parser,
        )
        level, attribute_level, in_trace = 0, -1, False

        def start(tag: str, attributes: Any) -> None:
            nonlocal level, attribute_level, in_trace
            if len(closed) != 1:  # most elements follow a sibling
                level += 1 - len(closed)
            closed.clear()
            if level == attribute_level:
                if len(attributes) == 4 and attributes[0] == "key":
                    pending.extend(attributes)
                else:
                    pending.extend(_in_order(attributes))
            elif level == _EVENT_LEVEL and in_trace:
                if tag == "event" or tag.endswith(":event"):
                    attribute_level = _ATTRIBUTE_LEVEL
                    starts.append(len(pending))
                    lines.append(parser.CurrentLineNumber)
                else:
                    attribute_level = -1
                    self.traces.pending.extend(_in_order(attributes))
            elif level <= _TRACE_LEVEL:
                attribute_level, in_trace = -1, self._enter(tag.rpartition(":")[2], level)
            elif level > self._deepest:
                raise InputError(f"line {parser.CurrentLineNumber} is nested too deeply (limits.nesting)")

        return start

    def _enter(self, tag: str, level: int) -> bool:
        if level < _TRACE_LEVEL and tag != "log":
            raise InputError(f"it is XML, but not XES: it starts with <{tag[:40]}>, not <log>")
        if tag in ("event", "events"):
            raise InputError(f"line {self.parser.CurrentLineNumber} has an event outside any trace, as in OCEL")
        if tag == "trace":
            self.traces.starts.append(len(self.traces.pending))
            self.first_events.append(len(self.lines))
        return tag == "trace"


def _in_order(attributes: list[str]) -> tuple[str, ...]:
    """Lists and containers have no value, and are left out."""
    named = dict(zip(attributes[::2], attributes[1::2], strict=True))
    return ("key", named["key"], "value", named["value"]) if "key" in named and "value" in named else ()


def _refuse_entity(*_: object) -> None:
    raise InputError("it declares an XML entity, which XES has no use for and which can expand without limit")


def read_xes(stream: IO[bytes], settings: Settings) -> Table:
    walk = _Walk(settings)
    fed = 0
    try:
        while chunk := stream.read(_CHUNK):
            walk.parser.Parse(chunk)
            fed += len(chunk)
            # Expat keeps an unfinished tag whole, and reads it again with every chunk.
            if fed - walk.parser.CurrentByteIndex > 2 * settings.limits.message_bytes + _CHUNK:
                raise InputError(f"line {walk.parser.CurrentLineNumber} has too long a tag (limits.message_bytes)")
            walk.events.pack()
            walk.traces.pack()
            check_width(len(walk.events.codes) + len(walk.traces.codes), settings)
        walk.parser.Parse(b"", True)
    except (expat.ExpatError, ValueError, LookupError) as error:  # the last two for an encoding that expat lacks
        raise InputError(f"the XML is truncated or damaged: {error}") from None
    walk.events.pack()
    walk.traces.pack()
    return _table(walk)


def _table(walk: _Walk) -> Table:
    lengths = np.diff([*walk.first_events, len(walk.lines)])
    traces = walk.traces.columns()
    names = traces.get("concept:name", [None] * len(lengths))
    traces["concept:name"] = np.array([name or f"trace {n}" for n, name in enumerate(names, 1)], object)
    columns: Columns = {f"case:{key}": np.repeat(cells, lengths).tolist() for key, cells in traces.items()}
    for key, cells in walk.events.columns().items():
        if key != XES_NAMES["case_id"]:
            own = cells.tolist()
            columns[key] = [a or b for a, b in zip(own, columns[key], strict=True)] if key in columns else own
    notes = []
    if empty := np.count_nonzero(lengths == 0):
        notes.append(f"traces without events, which are left out: {empty:,}")
    if repeats := len(lengths) - len(set(traces["concept:name"].tolist())):
        notes.append(f"traces that repeat another's name, and are read as part of its case: {repeats:,}")
    return Table(columns, walk.lines, notes=notes)
