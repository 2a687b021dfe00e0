"""casewatch incidents: the troubles that hit many cases, open and past."""

import argparse
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

import msgspec

from casewatch.cli.options import settings_from
from casewatch.cli.pipeline import add_pipeline_options, open_registry
from casewatch.errors import CasewatchError
from casewatch.settings import Settings
from casewatch.telemetry.logs import printable

if TYPE_CHECKING:
    from confluent_kafka.admin import AdminClient

    from casewatch.incidents.board import Incident
    from casewatch.kafka.registry.registry import LiveRegistry

_ACTIONS = {
    "list": "show the incidents, the oldest first",
    "show": "show one incident with its causes, or its cases",
    "accept": "make an incident's change normal, for every replica",
}
_LEADER_SECONDS, _READING_SECONDS = 10.0, 60.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choices = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    actions = {name: choices.add_parser(name, help=summary, description=summary) for name, summary in _ACTIONS.items()}
    for name in ("show", "accept"):
        actions[name].add_argument("incident", metavar="ID")
    actions["show"].add_argument(
        "--cases", action="store_true", help="print the id of each of its closed cases instead"
    )
    actions["accept"].add_argument("--note", default="", metavar="TEXT", help="why; it is kept with the incident")
    actions["accept"].add_argument("--by", metavar="NAME", help="who accepts (default: your login name)")
    actions["accept"].add_argument("--undo", action="store_true", help="open it again, unless a model has learned it")
    for action in actions.values():
        add_pipeline_options(action)


def run(arguments: argparse.Namespace) -> None:
    from casewatch.kafka.incidents.ledger import find_incident, incidents_of

    settings = settings_from(arguments)
    with open_registry(settings) as (admin, registry):
        if arguments.action == "accept":
            _accept(registry, arguments)
        elif arguments.action == "list":
            _print(incidents := incidents_of(registry), whole=False)
            if not incidents:
                print("There has been no incident.", file=sys.stderr)
        elif arguments.cases:
            for case_id in _cases(settings, admin, find_incident(registry, arguments.incident)):
                print(printable(case_id) if sys.stdout.isatty() else case_id)
        else:
            _print([find_incident(registry, arguments.incident)], whole=True)


def _print(incidents: Iterable["Incident"], whole: bool) -> None:
    from casewatch.incidents.alerts import incident_data

    for incident in incidents:
        data = incident_data(incident)
        if not sys.stdout.isatty():
            until = incident.until and incident.until // 1000
            record: dict[str, Any] = {**msgspec.structs.asdict(data), "status": incident.status, "until": until}
            sys.stdout.buffer.write(msgspec.json.encode(record) + b"\n")
            continue
        lines = [f"{incident.id:<12} {incident.status:<9} {incident.summary}"]
        if whole:
            lines += [f"  Cause: {cause.summary}" for cause in incident.causes] or ["  No attribute stands out."]
            lines += [f"  For example: {', '.join(data.examples)}"] * bool(data.examples)
            lines += [f"  Accepted by {incident.accepted_by}. {incident.note}"] * (incident.accepted_by is not None)
        print(*map(printable, lines), sep="\n")


def _accept(registry: "LiveRegistry", arguments: argparse.Namespace) -> None:
    from casewatch.cli.answer import login
    from casewatch.kafka.incidents.ledger import accept_incident, find_incident, undo_acceptance
    from casewatch.verdicts.triage import plain_text

    by, note = plain_text(arguments.by or login()), plain_text(arguments.note)
    if arguments.undo:
        incident = undo_acceptance(registry, arguments.incident, by)
    else:
        incident = accept_incident(registry, arguments.incident, by, note)
    deadline = time.monotonic() + _LEADER_SECONDS
    while (find_incident(registry, incident.id).status == "accepted") == arguments.undo:
        if time.monotonic() > deadline:
            print("That is recorded, and takes effect when the daemon next runs.", file=sys.stderr)
            return
        registry.poll(0.1)
    print(f"Incident {incident.id} {'is open again' if arguments.undo else 'now counts as normal'}.", file=sys.stderr)


class _Named(msgspec.Struct):
    case_id: str = ""
    incident: str | None = None


class _Alert(msgspec.Struct):
    data: _Named


def _cases(settings: Settings, admin: "AdminClient", incident: "Incident") -> Iterator[str]:
    """Its first cases came before it had a name. The others' verdicts and alerts carry that."""
    from casewatch.kafka.topics import Topics

    topics, names, seen = Topics.of(settings.name), (incident.id, *incident.aliases), set(incident.examples)
    yield from incident.examples
    for topic in (topics.alerts, topics.cases):
        for value in _values(settings, admin, topic):
            if any(name.encode() in value for name in names):
                found = (
                    msgspec.json.decode(value, type=_Alert).data
                    if topic == topics.alerts
                    else msgspec.json.decode(value, type=_Named)
                )
                if found.incident in names and found.case_id and found.case_id not in seen:
                    seen.add(found.case_id)
                    yield found.case_id


def _values(settings: Settings, admin: "AdminClient", topic: str) -> Iterator[bytes]:
    from confluent_kafka import OFFSET_BEGINNING

    from casewatch.kafka.clients import require_topic
    from casewatch.kafka.offsets import end_offsets
    from casewatch.kafka.reader import PartitionReader

    ends, heard_at = end_offsets(admin, topic, range(require_topic(admin, topic))), time.monotonic()
    with closing(PartitionReader(settings, topic)) as reader:
        reader.follow(dict.fromkeys(ends, OFFSET_BEGINNING))
        while any(end > max(reader.positions[partition], 0) for partition, end in ends.items()):
            for record in reader.read(10_000, 0.1):
                heard_at = time.monotonic()
                yield record.value() or b""
            if time.monotonic() - heard_at > _READING_SECONDS:
                raise CasewatchError(f"cannot read to the end of {topic}")
