"""`casewatch answer`: an operator's answer to an alert."""

import argparse
import getpass
from contextlib import closing, suppress

from casewatch.cli.options import add_setting_flag, add_settings_options, settings_from
from casewatch.kafka.answers import LiveTriage
from casewatch.kafka.clients import connect
from casewatch.telemetry.logs import printable

_DECISIONS = {
    "acknowledge": ("acknowledged", "someone is looking into it"),
    "confirm": ("confirmed", "it is true: cases like it go on alerting"),
    "reject": ("rejected", "it is false: cases like it stop alerting"),
    "undo": ("undone", "take its answer back"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("alert", metavar="ALERT", help="the alert's id, or its first 12 characters")
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    for flag, (decision, summary) in _DECISIONS.items():
        add(f"--{flag}", dest="decision", action="store_const", const=decision, help=summary)
    parser.add_argument("--note", default="", metavar="TEXT", help="why")
    parser.add_argument("--by", metavar="NAME", help="who answers (default: your login name)")
    add_setting_flag(parser, "--bootstrap", "kafka.bootstrap", "HOST:PORT", "the Kafka brokers")
    add_setting_flag(parser, "--name", "name", "NAME", "the pipeline")
    add_settings_options(parser)


def run(arguments: argparse.Namespace) -> None:
    settings = settings_from(arguments)
    with closing(LiveTriage(settings, connect(settings))) as answers:
        answer = answers.answer(arguments.alert.strip(), arguments.decision, arguments.by or login(), arguments.note)
    about = "" if answer.case_id is None else f" on case {answer.case_id}"
    print(printable(f"Alert {answer.alert}{about}: {answer.decision} by {answer.by}."))
    effect = {"rejected": "No longer alerts", "confirmed": "Goes on alerting"}.get(answer.decision)
    for deviation in answer.deviations if effect else ():
        print(printable(f"{effect}: {deviation.summary}"))
        if answer.decision == "rejected" and (deviation.activity, deviation.field) in answers.triage.free_fields:
            print(
                printable(
                    f"Nor does any other {deviation.field} at '{deviation.activity}', since several are rejected."
                )
            )


def login() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return "unknown"
