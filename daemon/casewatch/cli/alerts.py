"""`casewatch alerts`: follows the alerts topic, or forwards it to a webhook or Alertmanager."""

import argparse
import math
import re
import signal
from pathlib import Path
from typing import get_args

from casewatch.cli.options import add_setting_flag, add_settings_options, settings_from
from casewatch.cli.output import open_alerts
from casewatch.cli.terminal import say
from casewatch.consumers.destinations import Alertmanager, Destination, Webhook
from casewatch.consumers.forwarding import Forwarder, group_for
from casewatch.consumers.reading import follow, start_offsets
from casewatch.consumers.receiver import Receiver
from casewatch.consumers.selection import Selection
from casewatch.errors import InputError
from casewatch.kafka.clients import connect
from casewatch.kafka.signals import stop_on_signals
from casewatch.settings import Settings
from casewatch.settings.alerts import Kind
from casewatch.settings.base import Seconds, clean_text
from casewatch.verdicts.records import AlertType, encode_record, short_type

_TYPES = [short_type(name) for name in get_args(AlertType)]
_CLOUD_EVENT = "application/cloudevents+json; charset=utf-8"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_setting_flag(parser, "--bootstrap", "kafka.bootstrap", "HOST:PORT", "the Kafka brokers")
    add_setting_flag(parser, "--name", "name", "NAME", "the pipeline")
    add = parser.add_argument
    add("--since", type=_duration, metavar="AGE", help="start at alerts this old, such as 2h or 0 (default: the first)")
    add("--no-follow", action="store_true", help="stop at the end of the topic")
    add("--json", action="store_true", help="print JSON Lines on a terminal too")
    add("-o", "--output", type=Path, metavar="FILE", help="write to a file: .jsonl, .csv or .parquet")
    add_settings_options(parser)

    add = parser.add_argument_group("filters; repeat one to allow several values").add_argument
    add("--type", action="append", default=[], type=short_type, choices=_TYPES)
    add("--kind", action="append", default=[], choices=get_args(Kind), help="with a deviation of this kind")
    add("--activity", action="append", default=[], metavar="NAME", help="with a deviation at this activity")
    add("--case", action="append", default=[], metavar="ID", help="about this case")
    add("--min-score", type=_score, default=0, metavar="S", help="where the case or a deviation scores at least this")

    group = parser.add_argument_group("forwarding; @FILE reads a URL or header from a file")
    add = group.add_mutually_exclusive_group().add_argument
    add("--webhook", metavar="URL", help="POST each alert as a CloudEvent")
    add("--alertmanager", metavar="URL", help="raise each alert in Alertmanager, and resolve those that are cleared")
    add = group.add_argument
    add("--header", action="append", default=[], metavar="'NAME: VALUE'", help="send this header too")
    add("--group", help="the consumer group that records progress (default: named after the URL and the filters)")
    add("--skip-rejected", action="store_true", help="go past an alert that gets 400, 413 or 422, instead of stopping")
    add("--expire", type=_duration, metavar="AGE", help="how long an alert fires in Alertmanager (default: 24h)")


def run(arguments: argparse.Namespace) -> None:
    settings = settings_from(arguments)
    if arguments.expire is not None and not (arguments.alertmanager and arguments.expire):
        raise InputError("--expire goes with --alertmanager, and must be above 0")
    if arguments.webhook is not None or arguments.alertmanager is not None:
        if arguments.output or arguments.json:
            raise InputError("a forwarder prints nothing; run a second `casewatch alerts` for --output or --json")
        _forward(arguments, settings)
    elif arguments.header or arguments.group or arguments.skip_rejected:
        raise InputError("--header, --group and --skip-rejected go with --webhook or --alertmanager")
    elif arguments.json and arguments.output:
        raise InputError("give --json or --output, whose suffix picks the format")
    else:
        _follow(arguments, settings)


def _follow(arguments: argparse.Namespace, settings: Settings) -> None:

    admin = connect(settings)

    selection, stop = _selection(arguments), stop_on_signals(signal.SIGTERM, signal.SIGINT)
    starts = start_offsets(settings, admin, arguments.since)
    with open_alerts(arguments.output) as output:
        for alerts in follow(settings, admin, starts, not arguments.no_follow):
            wanted = list(filter(selection.wants, alerts))
            if arguments.json:
                print(*(f"{encode_record(alert).decode()}\n" for alert in wanted), sep="", end="", flush=True)
            else:
                output.write(wanted)
            if stop.is_set():
                break


def _forward(arguments: argparse.Namespace, settings: Settings) -> None:

    if arguments.group in ("", settings.name):
        raise InputError(f"--group needs a name of its own; {settings.name} is the daemon's")
    selection, stop, headers = (
        _selection(arguments),
        stop_on_signals(signal.SIGTERM, signal.SIGINT),
        dict(map(_header, arguments.header)),
    )
    receiver = Receiver(_given(arguments.webhook or arguments.alertmanager or ""), headers, stop)
    destination: Destination = Webhook(receiver, headers.get("content-type", _CLOUD_EVENT))
    if arguments.alertmanager:
        destination = Alertmanager(receiver, arguments.expire or 86_400)
        if selection.types:
            selection.types |= {"cleared"}  # or nothing would be resolved
    group = arguments.group or group_for(settings.name, destination, selection)
    forwarder = Forwarder(settings, destination, selection, group, arguments.skip_rejected)
    forwarder.run(connect(settings), arguments.since, not arguments.no_follow, stop)
    say(f"Alerts delivered: {forwarder.delivered:,}")


def _selection(arguments: argparse.Namespace) -> Selection:
    lists = arguments.type, arguments.case, arguments.kind, arguments.activity
    types, cases, kinds, activities = (frozenset(map(clean_text, values)) for values in lists)
    return Selection(types, cases, kinds, activities, arguments.min_score)


def _given(text: str) -> str:
    """A file keeps a secret out of the process list."""
    return (Path(text[1:]).read_text("utf-8-sig", "replace") if text.startswith("@") else text).strip()


def _header(text: str) -> tuple[str, str]:
    match = re.fullmatch(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([\t -~]*)", _given(text), re.ASCII)
    if not match:
        raise InputError("--header takes one line of ASCII, such as 'Authorization: Bearer TOKEN'")
    return match[1].lower(), match[2]


def _duration(text: str) -> float:
    try:
        return Seconds.parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _score(text: str) -> float:
    score = float(text) if re.fullmatch(r"\d*\.?\d+", text) else math.nan
    if not 0 <= score <= 1:
        raise argparse.ArgumentTypeError("expected a number from 0 to 1")
    return score
