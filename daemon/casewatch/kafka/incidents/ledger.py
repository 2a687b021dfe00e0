"""What incidents keep among the shared values of NAME.models, which every replica follows.

incident/ID     an incident, open or past
acceptance/ID   an operator's word on it, for the leader to act on
incidents/usual     the rest of the board
incidents/question  what the leader is asking of the shards
incidents/state/N   piece N of the leader's checkpoint
"""

import time
from collections.abc import Mapping

import msgspec

from casewatch.errors import InputError
from casewatch.incidents.board import Board, Incident
from casewatch.incidents.inquiry import Question
from casewatch.kafka.registry.registry import LiveRegistry, ModelRegistry, shared_record
from casewatch.storage import encode_array

INCIDENT, ACCEPTANCE = "incident/", "acceptance/"
USUAL, QUESTION, STATE = "incidents/usual", "incidents/question", "incidents/state/"
_LONGEST_NOTE = 2_000

encode = msgspec.msgpack.Encoder(enc_hook=encode_array).encode


class Acceptance(msgspec.Struct):
    by: str
    at: int  # microseconds since 1970
    note: str = ""
    undone: bool = False


class Asked(msgspec.Struct):
    token: str
    question: Question


def under(shared: Mapping[str, bytes], prefix: str) -> dict[str, bytes]:
    return {name.removeprefix(prefix): value for name, value in shared.items() if name.startswith(prefix)}


def board_values(board: Board) -> dict[str, bytes]:
    values = {INCIDENT + incident.id: encode(incident) for incident in board.incidents}
    return {USUAL: encode(msgspec.structs.replace(board, incidents=[])), **values}


def board_of(registry: ModelRegistry) -> Board:
    board = msgspec.msgpack.decode(registry.shared[USUAL], type=Board) if USUAL in registry.shared else Board()
    board.incidents = incidents_of(registry)
    return board


def incidents_of(registry: ModelRegistry) -> list[Incident]:
    """The oldest first."""
    incidents = (msgspec.msgpack.decode(value, type=Incident) for value in under(registry.shared, INCIDENT).values())
    return sorted(incidents, key=lambda incident: (incident.since, incident.id))


def find_incident(registry: ModelRegistry, incident_id: str) -> Incident:
    for incident in incidents_of(registry):
        if incident_id in (incident.id, *incident.aliases):
            return incident
    raise InputError(f"there is no incident {incident_id}; see casewatch incidents list")


def accept_incident(registry: LiveRegistry, incident_id: str, by: str, note: str = "") -> Incident:
    """The leader acts on it, now or when one next runs."""
    incident = find_incident(registry, incident_id)
    if incident.status == "resolved":
        raise InputError(f"incident {incident.id} is resolved, so there is nothing left to accept")
    if len(note) > _LONGEST_NOTE:
        raise InputError(f"a note takes up to {_LONGEST_NOTE:,} characters")
    _say(registry, incident, Acceptance(by, time.time_ns() // 1000, note))
    return incident


def undo_acceptance(registry: LiveRegistry, incident_id: str, by: str) -> Incident:
    incident = find_incident(registry, incident_id)
    if incident.status != "accepted" and ACCEPTANCE + incident.id not in registry.shared:
        raise InputError(f"incident {incident.id} has not been accepted")
    if incident.until is not None:
        raise InputError(f"incident {incident.id} is over; if a model has learned it, see casewatch model rollback")
    _say(registry, incident, Acceptance(by, time.time_ns() // 1000, undone=True))
    return incident


def _say(registry: LiveRegistry, incident: Incident, word: Acceptance) -> None:
    registry.write([shared_record(ACCEPTANCE + incident.id, encode(word))])
