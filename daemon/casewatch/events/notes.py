"""Signs that a log, though readable, is not being read as its user means."""

import re
from collections.abc import Iterator

from casewatch.events.batch import EventBatch
from casewatch.events.mapping import Mapping, unmatched_settings
from casewatch.events.names import folded
from casewatch.settings.fields import FieldSettings

_SAMPLE = 2000  # values of each attribute
_WITH_POINT = re.compile(r"^\d+\.0$", re.MULTILINE)
_ROUNDED = re.compile(r"^\d[.,]\d+E\+\d\d$", re.MULTILINE)
_WITH_UNIT = re.compile(r"-?\d[\d.,]* ([^\W\d][\w/]{0,7})|([A-Z]{3}) -?\d[\d.,]*")


def notes_on(events: EventBatch, mapping: Mapping, fields: FieldSettings) -> list[str]:
    names = [*(name for used in mapping.roles.values() for name in used), *mapping.attributes, *mapping.ignored]
    return [
        *unmatched_settings(names, fields),
        *_damaged_case_ids(events),
        *_alike_activities(events),
        *_reused_event_ids(events, mapping),
        *_numbers_with_units(events),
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
        values = set(column[:_SAMPLE]) - {None}
        matches = [match for value in values if isinstance(value, str) and (match := _WITH_UNIT.fullmatch(value))]
        if 2 * len(matches) > len(values) and len({match[1] or match[2] for match in matches}) == 1:
            example = min(match[0] for match in matches)
            yield f"{name!r} is read as categories, since values such as {example!r} carry a unit; remove it"
