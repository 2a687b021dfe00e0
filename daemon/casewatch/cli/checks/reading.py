"""How events are read: their fields, the first few, and what becomes of each attribute."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from casewatch.cases.whole_log import traces_of
from casewatch.checks.consistency.profile import user_field
from casewatch.checks.declared.coverage import unmatched
from casewatch.checks.sequence.learning.variables import plan_fields
from casewatch.cli.checks.report import Finding
from casewatch.errors import InputError
from casewatch.events.batch import EventBatch, Value
from casewatch.events.mapping import ROLES, Mapping
from casewatch.events.times import iso_texts
from casewatch.settings import Settings

_FIRST_EVENTS = 5
_LEARNED_CASES = 5000


def reading_findings(events: EventBatch, mapping: Mapping, notes: list[str], settings: Settings) -> Iterator[Finding]:
    for role, names in mapping.roles.items():
        yield Finding("fields", "ok", ROLES[role], f"{' + '.join(names)} (change it with fields.{role})")
    if mapping.order:
        yield Finding("fields", "ok", "order of ties", f"{mapping.order} (change it with fields.order)")
    yield from _first_events(events)
    yield from _attributes(events, mapping, settings)
    yield from _cases(events, settings)
    for note in notes:
        yield Finding("cases", "warning", "note", note)
    for sentence in unmatched(settings, events):
        yield Finding("cases", "warning", "declared", sentence)


def _first_events(events: EventBatch) -> Iterator[Finding]:
    first = events.slice(0, _FIRST_EVENTS)
    for row, time in enumerate(iso_texts(first.times)):
        case_id, activity, ends = first.case_ids[row], first.activities[row], bool(first.ends[row])
        attributes = {name: column[row] for name, column in first.attributes.items() if column[row] is not None}
        shown = [f"{name}={_short(value)}" for name, value in islice(attributes.items(), 6)]
        shown += ["..."] * (len(attributes) > len(shown))
        message = f"{activity!r} at {time}{', closing the case' * ends}{'; ' * bool(shown)}{', '.join(shown)}"
        event = {"case_id": case_id, "activity": activity, "timestamp": time, "end": ends, "attributes": attributes}
        yield Finding("first events", "ok", f"case {case_id}", message, event)


def _short(value: Value) -> str:
    return repr(value[:40] + "..." if isinstance(value, str) and len(value) > 40 else value)


def _attributes(events: EventBatch, mapping: Mapping, settings: Settings) -> Iterator[Finding]:
    try:
        traces = traces_of(events, settings)
    except InputError as error:
        yield Finding("attributes", "problem", "limits", str(error))
        return
    fields = traces.vocabulary.fields
    if fields:
        sample = traces.take(np.unique(np.linspace(0, len(traces) - 1, _LEARNED_CASES).astype(np.int64))).compacted()
        plan = plan_fields(sample)
        steady = {
            sample.vocabulary.fields[field] for field, closed in plan.variables[["field", "closed"]][1:] if closed
        }
        user = user_field(fields, settings)
        for number, name in enumerate(fields):
            note = plan.notes.get(name, "ignored: too few cases have it")
            is_scored = not note.startswith("ignored")
            if name in steady:
                note += "; new values are rare, so one may alert"
            if number == user:
                note += "" if is_scored else "; it still counts in ACD"
                note += "; it is taken as the user (scoring.user_field)"
            message = f"{_summary(events.attributes[name])}; {note}"
            yield Finding("attributes", "ok" if is_scored else "ignored", name, message)
    for name in dict.fromkeys([*mapping.attributes.values(), *events.attributes]):
        if name not in events.attributes or events.attributes[name].count(None) == len(events):
            yield Finding("attributes", "ignored", name, "ignored: it is always empty")
        elif name not in fields:
            limit = "limits.text_length" if len(name) > settings.limits.text_length else "limits.attributes"
            yield Finding("attributes", "warning", name, f"ignored: it is past {limit}; see fields.include")
    for name, reason in mapping.ignored.items():
        if not name.startswith("$"):
            yield Finding("attributes", "ignored", name, f"ignored: {reason}")


def _summary(column: Sequence[Value]) -> str:
    values = set(column) - {None}
    texts = sum(isinstance(value, str) for value in values)
    counts = [(len(values) - texts, "number"), (texts, "text")]
    kinds = " and ".join(f"{count:,} {kind}{'s' * (count != 1)}" for count, kind in counts if count)
    return f"{kinds}, on {1 - column.count(None) / len(column):.0%} of events"


def _cases(events: EventBatch, settings: Settings) -> Iterator[Finding]:
    cases, activities = len(set(events.case_ids)), set(events.activities)
    first, last = iso_texts(np.array([events.times.min(), events.times.max()]) // 10**6 * 10**6)
    extent = f"events: {len(events):,}, cases: {cases:,}, activities: {len(activities):,}, from {first} to {last}"
    yield Finding("cases", "ok", "extent", extent)
    if len(events) >= 20 and cases in (1, len(events)):
        symptom = "all events are in one case" if cases == 1 else "no case has a second event"
        yield Finding("cases", "warning", "case id", f"{symptom}; is fields.case_id right?")
    if len(events) >= 200 and 2 * len(activities) > len(events):
        yield Finding("cases", "warning", "activity", "most activities occur once; is fields.activity right?")
    if first < "1973":
        advice = "if they are not that old, set fields.timestamp or fields.timestamp_format"
        yield Finding("cases", "warning", "timestamp", f"times start at {first}; {advice}")
    for name in sorted(set(settings.cases.end_activities) - activities):
        yield Finding("cases", "warning", "end activity", f"cases.end_activities names {name!r}, which does not occur")
    ways = ["an end flag"] * bool(events.ends.any()) + ["an end activity"] * bool(settings.cases.end_activities)
    closing = f"a streamed case closes on {' or '.join([*ways, 'silence'])}"
    sooner = "" if ways else '; "end": true or cases.end_activities gives its verdict sooner'
    yield Finding("cases", "ok", "closing", closing + sooner)
