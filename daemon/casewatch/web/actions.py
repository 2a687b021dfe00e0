"""What a reader of the page can ask for: one case, an answer to an alert, the acceptance of an incident."""

import threading
from contextlib import closing
from typing import Annotated

import msgspec

from casewatch.kafka.answers import LiveTriage
from casewatch.kafka.clients import connect
from casewatch.kafka.finding import find_case
from casewatch.kafka.incidents.ledger import accept_incident, undo_acceptance
from casewatch.kafka.registry.registry import LiveRegistry
from casewatch.settings import Settings
from casewatch.settings.base import clean_text
from casewatch.verdicts.triage import Decision

_searching = threading.Lock()  # one at a time, since a search shares the interpreter with scoring


class _Answer(msgspec.Struct):
    alert: str
    decision: Decision
    by: str
    note: str = ""


class _Acceptance(msgspec.Struct):
    incident: str
    by: Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
    note: str = ""
    undo: bool = False


def case(settings: Settings, case_id: str) -> object:
    with _searching:
        return find_case(settings, connect(settings), clean_text(case_id))


def answer(settings: Settings, body: bytes) -> object:
    given = msgspec.json.decode(body, type=_Answer)
    with _searching, closing(LiveTriage(settings, connect(settings))) as answers:
        return answers.answer(given.alert, given.decision, given.by.strip(), given.note)


def accept(settings: Settings, body: bytes) -> object:
    given = msgspec.json.decode(body, type=_Acceptance)
    with _searching, closing(LiveRegistry(settings, connect(settings))) as registry:
        registry.catch_up()
        if given.undo:
            return {"incident": undo_acceptance(registry, given.incident, given.by).id}
        return {"incident": accept_incident(registry, given.incident, given.by, given.note).id}
