"""The first messages of an input topic, and how they are keyed."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator

from confluent_kafka import OFFSET_BEGINNING

from casewatch.cli.checks.reading import reading_findings
from casewatch.cli.checks.report import Finding
from casewatch.events.notes import notes_on
from casewatch.events.wire.decoding import Decoded, Decoder
from casewatch.kafka.reader import PartitionReader, Record
from casewatch.kafka.repartition.placement import PARTITIONERS
from casewatch.settings import Settings

_SAMPLE = 20_000  # messages, over all partitions
_SAMPLE_BYTES = 50_000_000
_PATIENCE = 15  # seconds without a message or the end of a partition
_MOST_REASONS = 10
_CLIENTS = {"murmur2": "Java's", "crc32": "librdkafka's"}


def topic_findings(topic: str, partitions: int, settings: Settings, alone: bool) -> Iterator[Finding]:
    records, is_complete = _first_records(topic, partitions, settings)
    if not is_complete:
        yield Finding("messages", "warning", topic, f"some partitions gave no answer in {_PATIENCE} s")
    if not records:
        yield Finding("messages", "warning", topic, "it holds no messages yet, so there is nothing to read")
        return
    decoder = Decoder(settings, topic)
    values, keys = [record.value() for record in records], [record.key() for record in records]
    times, headers = [record.timestamp()[1] for record in records], [record.headers() for record in records]
    decoded = decoder.decode(values, keys, times, headers)
    usable = len(records) - len(decoded.refusals) - decoded.filtered
    filtered = f", and {decoded.filtered:,} are filtered out" if decoded.filtered else ""
    yield Finding(
        "messages",
        "ok" if usable else "warning" if filtered else "problem",
        topic,
        f"{usable:,} of the first {len(records):,} messages are events{filtered}",
    )
    yield from _refusals(decoded, records)
    if not usable or decoder.mapping is None:
        if decoder.mapping_error:
            yield Finding("fields", "problem", "mapping", str(decoder.mapping_error))
        return
    notes = notes_on(decoded.events, decoder.mapping, decoder.fields)
    yield from reading_findings(decoded.events, decoder.mapping, notes, settings)
    if not alone:
        merged = f"its {partitions} partition(s) are merged with the other topics in time order, whatever their keys"
        yield Finding("keys", "ok", topic, merged)
        return
    places = {
        (case_id, records[at].partition())
        for case_id, at in zip(decoded.events.case_ids, decoded.indexes.tolist(), strict=True)
    }
    yield _keys(places, partitions, settings)


def _first_records(topic: str, partitions: int, settings: Settings) -> tuple[list[Record], bool]:
    """An equal share of each partition, and whether all have given theirs. No group is joined."""
    share, size = max(_SAMPLE // partitions, 1), 0
    found: dict[int, list[Record]] = defaultdict(list)
    wanted = set(range(partitions))
    reader = PartitionReader(settings, topic)
    try:
        deadline = time.monotonic() + _PATIENCE
        while wanted and size < _SAMPLE_BYTES and time.monotonic() < deadline:
            reader.follow(dict.fromkeys(wanted, OFFSET_BEGINNING))
            for record in reader.read(50, 0.1):
                if len(found[record.partition()]) < share:
                    found[record.partition()].append(record)
                    size, deadline = size + len(record), time.monotonic() + _PATIENCE
            wanted = {partition for partition in wanted - reader.at_end if len(found[partition]) < share}
    finally:
        reader.close()
    return [record for partition in sorted(found) for record in found[partition]], not wanted or size >= _SAMPLE_BYTES


def _refusals(decoded: Decoded, records: list[Record]) -> Iterator[Finding]:
    firsts = {refusal.reason: records[refusal.index] for refusal in reversed(decoded.refusals)}
    for reason, count in Counter(refusal.reason for refusal in decoded.refusals).most_common(_MOST_REASONS):
        origin = f"partition {firsts[reason].partition()}, offset {firsts[reason].offset()}"
        yield Finding(
            "messages", "warning", f"{count:,} dead letter{'s' * (count != 1)}", f"{reason} (first at {origin})"
        )


def _keys(places: set[tuple[str, int]], partitions: int, settings: Settings) -> Finding:
    """`places` pairs a case id with each partition that has events of it."""
    if partitions == 1:
        return Finding("keys", "ok", "partitions", "there is one partition, so keys do not matter; one replica works")
    chosen = settings.kafka.partitioner
    for name, partitioner in PARTITIONERS.items():
        if chosen in ("auto", name) and all(partitioner(case.encode(), partitions) == at for case, at in places):
            layout = f"keyed by case id over {partitions} partitions, by {_CLIENTS[name]} partitioner"
            return Finding("keys", "ok", "partitions", layout)
    split = sum(count > 1 for count in Counter(case for case, _ in places).values())
    if chosen == "trusted":
        if split:
            advice = "but kafka.partitioner=trusted promises that none is; unset it"
            return Finding("keys", "problem", "partitions", f"{split:,} cases are in several partitions, {advice}")
        return Finding("keys", "ok", "partitions", "each case keeps to one partition, as kafka.partitioner promises")
    symptom = f"{split:,} cases are in several partitions" if split else "cases are not where their ids would put them"
    advice = "results are right, but events are forwarded through the repartition topic; key by case id to spare that"
    return Finding("keys", "warning", "partitions", f"the topic is not keyed by case id: {symptom}; {advice}")
