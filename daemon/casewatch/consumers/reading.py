"""Follows the alerts topic, outside any consumer group."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING
from confluent_kafka.admin import AdminClient, OffsetSpec

from casewatch.kafka.offsets import end_offsets
from casewatch.kafka.reader import PartitionReader, Record
from casewatch.kafka.search import offsets_at, partitions_of
from casewatch.kafka.topics import Topics
from casewatch.settings import Settings
from casewatch.verdicts.decoding import decode_alert
from casewatch.verdicts.records import Alert

log = logging.getLogger(__name__)


def follow(settings: Settings, admin: AdminClient, starts: dict[int, int], endless: bool) -> Iterator[list[Alert]]:
    """Batches, some of them empty. Unless `endless`, it stops at what the topic holds now."""
    topic = Topics.of(settings.name).alerts
    ends = end_offsets(admin, topic, starts)
    with closing(PartitionReader(settings, topic)) as reader:
        reader.follow(starts)
        while endless or any(max(reader.positions[at], 0) < end for at, end in ends.items()):
            yield [alert for alert in map(alert_in, reader.read(1000, 0.2)) if alert]


def start_offsets(settings: Settings, admin: AdminClient, since: float | None) -> dict[int, int]:
    """For each partition, the first alert written in the last `since` seconds, or the first of all."""
    partitions = partitions_of(admin, topic := Topics.of(settings.name).alerts)
    if since is None:
        return dict.fromkeys(partitions, OFFSET_BEGINNING)
    ends = offsets_at(admin, topic, partitions, OffsetSpec.latest())  # first, so that nothing slips between the two
    found = offsets_at(admin, topic, partitions, OffsetSpec.for_timestamp(max(round((time.time() - since) * 1000), 0)))
    return {at: offset if offset >= 0 else ends[at] for at, offset in found.items()}


def alert_in(record: Record) -> Alert | None:
    try:
        return decode_alert(record.value() or b"")
    except (ValueError, RecursionError):
        log.warning("skipped offset %d of %s[%d]: not an alert", record.offset(), record.topic(), record.partition())
        return None
