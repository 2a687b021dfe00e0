"""XES, through expat. Every value is taken as written, so that the rules of the other formats apply to it."""

from collections.abc import Callable
from itertools import chain, repeat
from sys import intern
from typing import IO, Any
from xml.parsers import expat

import numpy as np

from casewatch.errors import InputError
from casewatch.events.columns import Columns
from casewatch.events.files.opening import FREE_EXPANSION
from casewatch.events.files.table import Table, check_width
from casewatch.events.names import TIME_NAMES, XES_NAMES, folded
from casewatch.settings import Settings

_CHUNK = 1 << 16  # small enough for a chunk's strings to stay in the processor's cache
_NO_TIME = "2000-01-01T00:00:00Z"
_MOST_GROWTH = 20
_TRACE_LEVEL, _EVENT_LEVEL, _ATTRIBUTE_LEVEL = 2, 3, 4


class _Cells:
    """The attributes of a sequence of events, or of traces, on their way to becoming columns."""

    def __init__(self) -> None:
        self.pending: list[dict[str, str]] = []
        self.columns: Columns = {}
        self._packed = 0

    def pack(self, unfinished: int, settings: Settings) -> None:
        """Moves all but the last so many owners into the columns."""
        keys = dict.fromkeys(chain.from_iterable(self.pending))
        check_width(len(keys.keys() | self.columns.keys()), settings)
        rows = self.pending[: len(self.pending) - unfinished]
        del self.pending[: len(rows)]
        self.columns |= {key: [None] * self._packed for key in keys if key not in self.columns}
        for key, column in self.columns.items():
            column += map(dict.get, rows, repeat(key)) if key in keys else repeat(None, len(rows))
        self._packed += len(rows)


class _Walk:
    def __init__(self, settings: Settings) -> None:
        self.events, self.traces = _Cells(), _Cells()
        self.lines: list[int] = []  # of each event
        self.first_events: list[int] = []  # of each trace
        self.open: list[str] = []  # only its length matters, so a closing tag needs no Python code
        self._settings, self._deepest = settings, _ATTRIBUTE_LEVEL + settings.limits.nesting
        self.parser = expat.ParserCreate(intern=None)  # making a short name is quicker than looking it up
        self.parser.ordered_attributes = True
        self.parser.EndElementHandler = self.open.remove
        self.parser.StartElementHandler = self._handler()
        self.parser.EntityDeclHandler = refuse_entity

    def pack(self, unfinished: int) -> None:
        self.events.pack(unfinished, self._settings)
        self.traces.pack(unfinished, self._settings)
        check_width(len(self.events.columns) + len(self.traces.columns), self._settings)

    def _handler(self) -> Callable[[str, Any], None]:
        """A closure, because it runs for each of millions of elements."""
        open_tags, events, lines, parser = self.open, self.events.pending, self.lines, self.parser
        event: dict[str, str] = {}
        attribute_level, in_trace = -1, False

        def start(tag: str, attributes: Any) -> None:
            nonlocal event, attribute_level, in_trace
            open_tags.append(tag)
            level = len(open_tags)
            if level == attribute_level:
                if len(attributes) == 4 and attributes[0] == "key" and attributes[2] == "value":
                    event[attributes[1]] = intern(attributes[3])
                else:
                    _note(event, attributes)
            elif level == _EVENT_LEVEL and in_trace:
                if tag == "event" or tag.endswith(":event"):
                    attribute_level = _ATTRIBUTE_LEVEL
                    events.append(event := {})
                    lines.append(parser.CurrentLineNumber)
                else:
                    attribute_level = -1
                    _note(self.traces.pending[-1], attributes)
            elif level <= _TRACE_LEVEL:
                attribute_level, in_trace = -1, self._enter(tag.rpartition(":")[2], level)
            elif level > self._deepest:
                raise InputError(f"line {parser.CurrentLineNumber} is nested too deeply (limits.nesting)")

        return start

    def _enter(self, tag: str, level: int) -> bool:
        if level < _TRACE_LEVEL and tag != "log":
            raise InputError(f"it is XML, but not XES: it starts with <{tag[:40]}>, not <log>")
        if tag in ("event", "events"):
            raise InputError(f"line {self.parser.CurrentLineNumber} has an event outside any trace")
        if tag == "trace":
            self.traces.pending.append({})
            self.first_events.append(len(self.lines))
        return tag == "trace"


def _note(owner: dict[str, str], attributes: list[str]) -> None:
    """Lists and containers have no value, and are left out."""
    names = attributes[::2]
    if "key" in names and "value" in names:
        owner[attributes[2 * names.index("key") + 1]] = intern(attributes[2 * names.index("value") + 1])


def refuse_entity(*_: object) -> None:
    raise InputError("it declares an XML entity, which a log has no use for and which can expand without limit")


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
            walk.pack(unfinished=1)
            _refuse_growth(walk, fed)
        walk.parser.Parse(b"", True)
    except (expat.ExpatError, ValueError, LookupError) as error:  # the last two for an encoding that expat lacks
        raise InputError(f"the XML is truncated or damaged: {error}") from None
    walk.pack(unfinished=0)
    _refuse_growth(walk, fed, _repeated_text(walk))
    return _table(walk, settings)


def _refuse_growth(walk: _Walk, fed: int, text: int = 0) -> None:
    """Every name takes a cell in each event, and a trace's attributes are repeated for each of its events."""
    cells = max(len(walk.lines), len(walk.first_events)) * (len(walk.events.columns) + len(walk.traces.columns))
    if 8 * cells + text > 4 * FREE_EXPANSION + _MOST_GROWTH * fed:
        raise InputError(
            f"as a table it is over {_MOST_GROWTH} times its size, like a compression bomb; "
            "remove the attributes that few events have, and very long ones of traces"
        )


def _repeated_text(walk: _Walk) -> int:
    lengths = np.diff([*walk.first_events, len(walk.lines)])
    return sum(int(lengths @ [len(cell or "") for cell in cells]) for cells in walk.traces.columns.values())


def _table(walk: _Walk, settings: Settings) -> Table:
    lengths = np.diff([*walk.first_events, len(walk.lines)])
    traces = walk.traces.columns
    names = traces.get("concept:name", [None] * len(lengths))
    traces["concept:name"] = [name or f"trace {n}" for n, name in enumerate(names, 1)]
    columns = {f"case:{key}": np.repeat(np.array(cells, object), lengths).tolist() for key, cells in traces.items()}
    for key, own in walk.events.columns.items():
        if key != XES_NAMES["case_id"]:
            columns[key] = [a or b for a, b in zip(own, columns[key], strict=True)] if key in columns else own
    notes = []
    if empty := np.count_nonzero(lengths == 0):
        notes.append(f"traces without events, which are left out: {empty:,}")
    if repeats := len(lengths) - len(set(traces["concept:name"])):
        notes.append(f"traces that repeat another's name, and are read as part of its case: {repeats:,}")
    is_timed = settings.fields.timestamp is not None or not TIME_NAMES.isdisjoint(map(folded, columns))
    if not is_timed:
        columns[XES_NAMES["timestamp"]] = [_NO_TIME] * len(walk.lines)
        notes.append("it has no timestamps, so events keep the file's order and timing is not judged")
    return Table(columns, walk.lines, notes=notes, is_timed=is_timed)
