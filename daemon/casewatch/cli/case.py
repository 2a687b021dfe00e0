"""`casewatch case`: one case, by its id."""

import argparse
import sys
from collections.abc import Iterator
from zoneinfo import ZoneInfo

from casewatch.cli.options import add_setting_flag, add_settings_options, settings_from
from casewatch.kafka.answers import SHORT_ID
from casewatch.kafka.clients import connect
from casewatch.kafka.finding import find_case
from casewatch.settings.base import clean_text
from casewatch.telemetry.logs import printable
from casewatch.verdicts.case_record import CaseRecord
from casewatch.verdicts.envelope import moment
from casewatch.verdicts.records import encode_record, short_type


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", metavar="ID", help="the case id")
    parser.add_argument("--json", action="store_true", help="print JSON on a terminal too")
    add_setting_flag(parser, "--bootstrap", "kafka.bootstrap", "HOST:PORT", "the Kafka brokers")
    add_setting_flag(parser, "--name", "name", "NAME", "the pipeline")
    add_settings_options(parser)


def run(arguments: argparse.Namespace) -> None:
    settings = settings_from(arguments)
    case = find_case(settings, connect(settings), clean_text(arguments.case.encode(errors="replace").decode()))
    if arguments.json or not sys.stdout.isatty():
        print(encode_record(case).decode())
    else:
        print(*map(printable, lines_of(case, settings.timezone)), sep="\n")


def lines_of(case: CaseRecord, timezone: str) -> Iterator[str]:
    def when(milliseconds: int | None) -> str:
        local = None if milliseconds is None else moment(milliseconds * 1000).astimezone(ZoneInfo(timezone))
        return local.isoformat(" ", "seconds")[:19] if local else " " * 19

    word = "anomalous" if case.anomalous else "not scored" if case.score is None else "normal"
    state = f"open, {word} so far" if case.open else f"closed, {word}"
    score = "" if case.score is None else f" (score {case.score:.3f})"
    yield f"Case {case.case_id}: {state}{score}{f', in incident {case.incident}' if case.incident else ''}"
    yield ""
    yield f"Steps, in {timezone}"
    width = min(max((len(event.activity) for event in case.events), default=0), 40)
    for position, event in enumerate(case.events):
        values = ", ".join(f"{name}={_spoken(value)}" for name, value in event.attributes.items())
        yield f"  {when(event.time)}  {event.activity:<{width}}  {values}".rstrip()
        for deviation in case.deviations:
            if min(deviation.position, len(case.events) - 1) == position:
                yield f"  {when(None)}  ! {deviation.summary}"
    if case.omitted_events:
        yield f"  and {case.omitted_events:,} more"
    if not case.held:
        yield "  No replica holds this case now, so it has only the times and attributes that were published."
    if case.deadlines:
        yield from ("", "Pending", *(f"  {when(each.time)}  {each.summary}" for each in case.deadlines))
    if case.alerts:
        yield from ("", "Alerts")
    for alert in case.alerts:
        yield f"  {alert.id[:SHORT_ID]}  {short_type(alert.type):<9}  {alert.data.summary}"
        for answer in (answer for answer in case.answers if answer.alert == alert.id):
            note = f": {answer.note}" if answer.note else ""
            yield f"  {'':<{SHORT_ID}}  {answer.decision} by {answer.by} at {when(answer.time)}{note}"


def _spoken(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value
