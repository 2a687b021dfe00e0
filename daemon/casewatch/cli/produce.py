"""`casewatch produce`: sends a log to Kafka, keyed by case, in event-time order."""

import argparse
import math
import time
from dataclasses import replace

from casewatch.cli.logs import add_log_argument, load_log
from casewatch.cli.options import add_setting_flag, add_settings_options, settings_from
from casewatch.cli.sending import open_sender
from casewatch.cli.terminal import progress, say
from casewatch.collector import without_collector
from casewatch.errors import InputError
from casewatch.events.batch import EventBatch
from casewatch.events.mapping import named_fields
from casewatch.events.names import TOPIC
from casewatch.events.rows import in_time_order
from casewatch.kafka.clients import connect
from casewatch.settings.kafka import TOPIC_NAME

_MOST_AT_ONCE = 5000
_STEPS_A_SECOND = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_log_argument(parser)
    add_setting_flag(parser, "--bootstrap", "kafka.bootstrap", "HOST:PORT", "the Kafka brokers")
    add_setting_flag(parser, "--topic", "kafka.input", "TOPIC", "the topic to write; it is created if it is missing")
    parser.add_argument(
        "--partitions", type=int, metavar="N", help="of a topic that is created (default: the cluster's)"
    )
    parser.add_argument("--rate", type=float, metavar="N", help="events a second (default: as fast as possible)")
    parser.add_argument("--end-markers", action="store_true", help='mark the last event of each case with "end": true')
    add_settings_options(parser)


def run(arguments: argparse.Namespace) -> None:
    settings = settings_from(arguments)
    topic, rate = ",".join(settings.kafka.inputs), arguments.rate
    if not TOPIC_NAME.fullmatch(topic):
        raise InputError("name one topic with --topic TOPIC, or the setting kafka.input")
    if TOPIC in named_fields(settings.fields.of_topic(topic)):
        raise InputError("the settings take a field from the topic's name, so one topic cannot hold the log")
    if rate is not None and not 0 < rate < math.inf:
        raise InputError("--rate must be more than 0")
    if arguments.partitions is not None and not 0 < arguments.partitions <= 100_000:
        raise InputError("--partitions must be from 1 to 100000")
    connect(settings)  # a wrong address shows before a long read, and a bad file creates no topic
    events = in_time_order(load_log(arguments, settings).events)
    if arguments.end_markers:
        events = with_end_markers(events)
    step = min(math.ceil(rate / _STEPS_A_SECOND), _MOST_AT_ONCE) if rate else _MOST_AT_ONCE
    with (
        open_sender(settings, topic, arguments.partitions) as sender,
        progress("Sending", len(events)) as advance,
        without_collector(),
    ):
        began = time.monotonic()
        for start in range(0, len(events), step):
            if rate:
                time.sleep(max(0, began + start / rate - time.monotonic()))
            batch = events.slice(start, start + step)
            sender.send(batch)
            advance(len(batch))
    say(f"Sent {len(events):,} events to {topic}")


def with_end_markers(events: EventBatch) -> EventBatch:
    """The events must be in time order."""
    last_rows = dict(zip(events.case_ids, range(len(events)), strict=True))
    ends = events.ends.copy()
    ends[list(last_rows.values())] = True
    return replace(events, ends=ends)
