"""`casewatch alerts`: follows the alerts topic, or forwards it."""

import argparse
import math
import re
import signal
from contextlib import closing
from pathlib import Path
from typing import get_args

from casewatch.cli.options import add_setting_flag, add_settings_options, settings_from
from casewatch.cli.output import open_alerts
from casewatch.cli.terminal import say
from casewatch.consumers.destinations import DESTINATIONS, Options
from casewatch.consumers.forwarding import Forwarder, group_for
from casewatch.consumers.notices import SEVERITIES
from casewatch.consumers.reading import follow, start_offsets
from casewatch.consumers.selection import Selection
from casewatch.errors import InputError
from casewatch.kafka.clients import connect
from casewatch.kafka.signals import stop_on_signals
from casewatch.settings import Settings
from casewatch.settings.alerts import Kind
from casewatch.settings.base import Seconds, clean_text
from casewatch.verdicts.records import AlertType, encode_record, short_type

_TYPES = [short_type(name) for name in get_args(AlertType)]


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
    add("--severity", action="append", default=[], choices=SEVERITIES, help="a rule's own; an incident's is error")
    add("--case", action="append", default=[], metavar="ID", help="about this case")
    add("--min-score", type=_score, default=0, metavar="S", help="where the case or a deviation scores at least this")

    group = parser.add_argument_group("forwarding; @FILE reads a URL, key or header from a file")
    add = group.add_mutually_exclusive_group().add_argument
    for name, destination in DESTINATIONS.items():
        add(f"--{name}", action="append", metavar=destination.metavar, help=destination.help)
    add = group.add_argument
    add("--template", type=Path, metavar="FILE", help="the body for --webhook, with $text, $title, $link and the like")
    add("--pagerduty-url", metavar="URL", help="the Events API's address, for the EU region or a proxy")
    add("--expire", type=_duration, metavar="AGE", help="how long an alert fires in Alertmanager (default: 24h)")
    add("--header", action="append", default=[], metavar="'NAME: VALUE'", help="send this header too")
    add("--group", help="the consumer group that records progress (default: named after the URL and the filters)")
    add("--skip-rejected", action="store_true", help="go past an alert that gets 400, 413 or 422, instead of stopping")


def run(arguments: argparse.Namespace) -> None:
    settings = settings_from(arguments)
    if arguments.expire is not None and not (arguments.alertmanager and arguments.expire):
        raise InputError("--expire goes with --alertmanager, and must be above 0")
    for option, flag in (("template", "webhook"), ("pagerduty_url", "pagerduty")):
        if getattr(arguments, option) is not None and not getattr(arguments, flag):
            raise InputError(f"--{option.replace('_', '-')} goes with --{flag}")
    if chosen := [name for name in DESTINATIONS if getattr(arguments, name)]:
        if arguments.output or arguments.json:
            raise InputError("a forwarder prints nothing; run a second `casewatch alerts` for --output or --json")
        _forward(chosen[0], arguments, settings)
    elif arguments.header or arguments.group or arguments.skip_rejected:
        raise InputError("--header, --group and --skip-rejected go with --webhook or another destination")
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


def _forward(name: str, arguments: argparse.Namespace, settings: Settings) -> None:
    if arguments.group in ("", settings.name):
        raise InputError(f"--group needs a name of its own; {settings.name} is the daemon's")
    kind, targets = DESTINATIONS[name], list(map(_given, getattr(arguments, name)))
    if len(targets) > 1 and not kind.replicated:
        raise InputError(f"give --{name} once, and run another forwarder for each other address")
    selection, stop = _selection(arguments), stop_on_signals(signal.SIGTERM, signal.SIGINT)
    selection = selection.with_endings() if kind.resolves else selection
    headers, template = dict(map(_header, arguments.header)), arguments.template and _text_of(arguments.template)
    endings = bool(selection.types & {"cleared", "resolved", "accepted"})
    particulars = arguments.expire, template, arguments.pagerduty_url, endings
    options = Options(targets, stop, settings.web.address, headers, *particulars)
    with closing(kind(options)) as destination:
        group = arguments.group or group_for(settings.name, targets[0], destination, selection)
        forwarder = Forwarder(settings, destination, selection, group, arguments.skip_rejected)
        forwarder.run(connect(settings), arguments.since, not arguments.no_follow, stop)
    say(f"Alerts delivered: {forwarder.delivered:,}")


def _selection(arguments: argparse.Namespace) -> Selection:
    lists = arguments.type, arguments.case, arguments.kind, arguments.activity
    types, cases, kinds, activities = (frozenset(map(clean_text, values)) for values in lists)
    return Selection(types, cases, kinds, activities, arguments.min_score, frozenset(arguments.severity))


def _given(text: str) -> str:
    """A file keeps a secret out of the process list."""
    return (_text_of(Path(text[1:])) if text.startswith("@") else text).strip()


def _text_of(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as that") from None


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
