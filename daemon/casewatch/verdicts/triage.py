"""Operators' answers to alerts, and what they teach.

An answer reaches the deviations that are the same thing going wrong. Only rejections of several values of one field at
one step reach further, as when staff come and go. On labelled logs, any wider likeness hid many true alerts.
"""

from collections import Counter
from collections.abc import Hashable
from functools import cached_property
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import structs

from casewatch.checks.contract import Deviation
from casewatch.errors import InputError
from casewatch.verdicts.completion import is_declared
from casewatch.verdicts.records import Alert, CaseAlertData, IncidentData
from casewatch.verdicts.suppression import is_telling

Decision = Literal["acknowledged", "confirmed", "rejected", "undone"]

_KEY_PREFIX = b"alert:"
_LONGEST_NOTE, _LONGEST_NAME = 2_000, 200
_REACH = 2.0  # an answer about a number covers those up to this many times as far from the usual range, or as near


class Answer(msgspec.Struct, kw_only=True):
    """A stored format. An alert's latest answer holds."""

    alert: str
    decision: Decision = "undone"
    by: str = ""
    time: Annotated[int, msgspec.Meta(ge=0)] = 0  # milliseconds since 1970
    note: str = ""
    case_id: str | None = None
    incident: str | None = None  # if the alert is that incident's own
    deviations: list[Deviation] = []  # the learned ones that raised the alert, since the answer outlives it

    @property
    def key(self) -> bytes:
        return _KEY_PREFIX + self.alert.encode()


def answer_to(alert: Alert) -> Answer:
    """One that says nothing yet."""
    data = alert.data
    if not isinstance(data, CaseAlertData):
        return Answer(alert=alert.id, incident=data.incident if isinstance(data, IncidentData) else None)
    if data.clears:
        raise InputError(f"alert {alert.id} only withdraws another; answer {data.clears}")
    learned = [] if data.rule else [each for each in _telling(data.deviations) if not is_declared(each)]
    return Answer(
        alert=alert.id, case_id=data.case_id, deviations=[structs.replace(each, attributes={}) for each in learned]
    )


def changed(earlier: Answer, decision: Decision, by: str, time: int, note: str) -> Answer:
    """The next answer to the same alert, if it may be given."""
    if not 0 < len(by) <= _LONGEST_NAME or len(note) > _LONGEST_NOTE:
        raise InputError(
            f"an answer needs a name of 1 to {_LONGEST_NAME} characters, and a note of {_LONGEST_NOTE:,} at most"
        )
    if decision == "undone" and earlier.decision == "undone":
        raise InputError(f"alert {earlier.alert} has no answer to undo")
    if decision == "acknowledged" and earlier.decision in ("confirmed", "rejected"):
        raise InputError(f"alert {earlier.alert} is already {earlier.decision}, by {earlier.by}; undo that first")
    if decision == "rejected" and not earlier.deviations:
        raise InputError(
            "what was declared cannot be rejected; change the rule or the drawing, or add a [[suppress]] for it"
            if earlier.case_id is not None
            else "only a case's alert can be rejected; `casewatch incidents accept` makes an incident normal"
        )
    return structs.replace(earlier, decision=decision, by=plain_text(by), time=time, note=plain_text(note))


def plain_text(typed: str) -> str:
    """A terminal's bytes need not be text."""
    return typed.encode(errors="replace").decode()


class Triage:
    """The answers that hold, the latest last. They are no part of an engine's state: every replica reads them all."""

    def __init__(self) -> None:
        self.answers: dict[str, Answer] = {}

    def take(self, key: bytes | None, value: bytes | None) -> None:
        """A record of the answers topic. Anything but an answer is passed over."""
        if (key or b"").startswith(_KEY_PREFIX):
            try:
                self.add(msgspec.json.decode(value or b"", type=Answer))
            except (ValueError, RecursionError):
                return

    def add(self, answer: Answer) -> None:
        self.answers.pop(answer.alert, None)
        if answer.decision != "undone":
            self.answers[answer.alert] = answer
        for stale in ("_lessons", "free_fields", "counts"):
            self.__dict__.pop(stale, None)

    def unrejected(self, deviations: list[Deviation]) -> list[Deviation]:
        """Those of a case's deviations that still call for an alert."""
        if not self.answers:
            return deviations
        kept = [each for each in deviations if self.decision_on(each) != "rejected"]
        return kept if any(each in kept for each in _telling(deviations)) else []

    def confirms(self, deviations: list[Deviation]) -> bool:
        return any(self.decision_on(each) == "confirmed" for each in _telling(deviations))

    def decision_on(self, deviation: Deviation) -> Decision | None:
        """By the latest answer about its like."""
        if is_declared(deviation):
            return None
        excess = _excess(deviation)
        for decision, answered in reversed(self._lessons.get(_likeness(deviation), ())):
            # A milder number is as harmless as a rejected one, and a wilder one as wrong as a confirmed one.
            if excess <= _REACH * answered if decision == "rejected" else _REACH * excess >= answered:
                return decision
        return "rejected" if _field_of(deviation) in self.free_fields else None

    def gauges(self) -> dict[tuple[str, ...], float]:
        counts = self.counts
        gauges: dict[tuple[str, ...], float] = {("answered_alerts", name): counts[name] for name in get_args(Decision)}
        del gauges["answered_alerts", "undone"]
        if judged := counts["confirmed"] + counts["rejected"]:
            gauges["confirmed_alerts_ratio",] = counts["confirmed"] / judged
        return gauges

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(answer.decision for answer in self.answers.values())

    @cached_property
    def free_fields(self) -> set[tuple[str, str]]:
        """Each step and field at which two values or more are rejected, and fewer confirmed."""
        latest = {
            (place, each.observed): answer.decision
            for answer in self.answers.values()
            for each in answer.deviations
            if answer.decision != "acknowledged" and (place := _field_of(each))
        }
        values = Counter((place, decision) for (place, _), decision in latest.items())
        return {place for place, _ in values if values[place, "rejected"] > max(values[place, "confirmed"], 1)}

    @cached_property
    def _lessons(self) -> dict[Hashable, list[tuple[Decision, float]]]:
        lessons: dict[Hashable, list[tuple[Decision, float]]] = {}
        for answer in self.answers.values():
            for each in answer.deviations if answer.decision != "acknowledged" else ():
                lessons.setdefault(_likeness(each), []).append((answer.decision, _excess(each)))
        return lessons


def _telling(deviations: list[Deviation]) -> list[Deviation]:
    return deviations[:1] + [each for each in deviations[1:] if is_telling(each) or is_declared(each)]


def _likeness(deviation: Deviation) -> Hashable:
    place, observed = (deviation.kind, deviation.activity, deviation.field), deviation.observed
    if deviation.kind == "skip":
        return *place, *deviation.expected
    if beyond := _beyond(deviation):
        return *place, "above" if beyond > 0 else "below"
    return *place, str(observed)[:2] if place[::2] == ("timing", "hour") else observed


def _field_of(deviation: Deviation) -> tuple[str, str] | None:
    """The step and the field of an unusual text."""
    is_text = deviation.kind == "attribute" and isinstance(deviation.observed, str)
    return (deviation.activity, deviation.field) if is_text and deviation.field else None


def _excess(deviation: Deviation) -> float:
    return abs(_beyond(deviation))


def _beyond(deviation: Deviation) -> float:
    """How far a number lies above or below its usual range. 0 for anything else."""
    match deviation.observed, deviation.expected:
        case float(value) | int(value), [float(low) | int(low), float(high) | int(high)] if low <= high:
            return value - min(max(value, low), high)
    return 0
