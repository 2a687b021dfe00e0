"""Signs that a log, though readable, is not being read as its user means."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from casewatch.events import looks
from casewatch.events.batch import EventBatch
from casewatch.events.mapping import Mapping, unmatched_settings
from casewatch.events.names import folded
from casewatch.events.packed import Texts
from casewatch.events.rows import numbers_of
from casewatch.settings.fields import FieldSettings

_QUARTER_HOUR, _DAY = 900_000_000, 86_400_000_000
_WITH_POINT = re.compile(r"^\d+\.0$", re.MULTILINE)
_ROUNDED = re.compile(r"^\d[.,]\d+E\+\d\d$", re.MULTILINE)
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4}){0,3}(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2})")
_WITH_UNIT = re.compile(r"-?\d[\d.,]* ([^\W\d][\w/]{0,7})|([A-Z]{3}) -?\d[\d.,]*")


def notes_on(events: EventBatch, mapping: Mapping, fields: FieldSettings) -> list[str]:
    names = [*(name for used in mapping.roles.values() for name in used), *mapping.attributes, *mapping.ignored]
    return [
        *unmatched_settings(names, fields),
        *_damaged_case_ids(events),
        *_alike_activities(events),
        *_reused_event_ids(events, mapping),
        *_numbers_with_units(events),
        *_unused_roles(first := events.slice(0, looks.SAMPLE), mapping, fields),
        *(() if mapping.order or fields.order is not None else _unused_orders(events)),
        *(_encoded_decimals(first) if fields.preset == "debezium" else ()),
    ]


def _damaged_case_ids(events: EventBatch) -> Iterator[str]:
    listed = "\n".join(events.case_ids)
    if ".0" in listed and (match := _WITH_POINT.search(listed)):
        yield f"case ids are text, so {match[0]!r} is another case than {match[0][:-2]!r}; export them without decimals"
    if "E+" in listed and (match := _ROUNDED.search(listed)):
        yield f"a spreadsheet has rounded case ids such as {match[0]!r}, which merges cases; export them as text"


def _alike_activities(events: EventBatch) -> Iterator[str]:
    spellings: dict[str, str] = {}
    for activity in sorted(set(events.activities)):
        first = spellings.setdefault(folded(activity).rstrip(".") or activity, activity)
        if first != activity:
            yield f"{first!r} and {activity!r} are read as two activities, though only their spelling differs"
            return


def _reused_event_ids(events: EventBatch, mapping: Mapping) -> Iterator[str]:
    """A redelivery repeats the whole event. An id that repeats alone is more likely the code of an activity."""
    if not events.event_ids or len(set(events.event_ids)) == len(events):
        return
    rows = zip(events.case_ids, events.event_ids, events.activities, events.times.tolist(), strict=True)
    distinct = {row for row in rows if row[1]}
    if lost := len(distinct) - len({row[:2] for row in distinct}):
        field = " + ".join(mapping.roles.get("event_id", ("event id",)))
        yield (
            f"{lost:,} events are dropped because a different event of their case has the same {field}; "
            'to keep them, set fields.event_id=""'
        )


def _numbers_with_units(events: EventBatch) -> Iterator[str]:
    for name, column in events.attributes.items():
        values = set(column[: looks.SAMPLE]) - {None}
        matches = [match for value in values if isinstance(value, str) and (match := _WITH_UNIT.fullmatch(value))]
        if 2 * len(matches) > len(values) and len({match[1] or match[2] for match in matches}) == 1:
            example = min(match[0] for match in matches)
            yield f"{name!r} is read as categories, since values such as {example!r} carry a unit; remove it"


def _unused_roles(events: EventBatch, mapping: Mapping, fields: FieldSettings) -> Iterator[str]:
    timestamp = mapping.roles["timestamp"]
    are_days = len(np.unique(events.times % _DAY)) <= 2 and not (events.times % _QUARTER_HOUR).any()  # in any zone
    has_one_end = "start_timestamp" not in mapping.roles and fields.start_timestamp is None
    for name, values in events.attributes.items():
        if name.startswith("case:"):
            continue
        if are_days and len(timestamp) == 1 and looks.are_clocks(name, values):
            yield f"{name!r} looks like an unused time of day; if so, set fields.timestamp={[*timestamp, name]}"
        elif has_one_end and (looks.names_start(name) or looks.names_end(name)) and looks.are_times(values):
            yield (
                f"{name!r} looks like the time at which a step starts or ends, but only {' + '.join(timestamp)!r} is "
                "used; if so, set fields.start_timestamp and fields.timestamp"
            )
        elif are_days and fields.timestamp is None and looks.are_times(values) and not looks.are_days(values):
            yield f"{name!r} has finer times than {timestamp[0]!r}, which is used; to change, set fields.timestamp"
        elif "lifecycle" not in mapping.roles and fields.lifecycle is None and looks.may_be_lifecycle(name, values):
            yield f"{name!r} looks like a lifecycle, but is read as an attribute; if it is one, set fields.lifecycle"


def _unused_orders(events: EventBatch) -> Iterator[str]:
    """Only a column that would change a case's order is worth a word."""
    names = [name for name in events.attributes if looks.names_order(name)]
    if not names:
        return
    cases = Texts.of(events.case_ids).coded().codes
    order = np.lexsort((events.times, cases))
    is_tie = (np.diff(cases[order]) == 0) & (np.diff(events.times[order]) == 0)
    for name in names:
        with suppress(TypeError):
            if (np.diff(numbers_of(events.attributes[name]).array[order])[is_tie] < 0).any():
                yield (
                    f"{name!r} looks like an order, and disagrees with that in which events of equal time came; "
                    "to order a file by it, set fields.order"
                )


def _encoded_decimals(events: EventBatch) -> Iterator[str]:
    for name, column in events.attributes.items():
        texts = [value for value in set(column) if isinstance(value, str)]
        if any(text.endswith("=") for text in texts) and all(map(_BASE64.fullmatch, texts)):
            yield f"{name!r} looks like a DECIMAL in base64, but no schema gives its scale; set fields.decimals.{name}"
