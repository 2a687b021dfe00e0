"""Finds records in a topic that has no index, newest first."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from time import monotonic

from confluent_kafka import IsolationLevel, KafkaException, Message, TopicPartition, murmur2
from confluent_kafka.admin import AdminClient, OffsetSpec

from casewatch.errors import CasewatchError, InputError
from casewatch.kafka.clients import in_words, partition_count
from casewatch.kafka.offsets import end_offsets
from casewatch.kafka.reader import PartitionReader, Record
from casewatch.settings import Settings

Pick = Callable[[list[Record]], list[Record]]

_FIRST_STRETCH, _LONGEST_STRETCH = 20_000, 2_000_000  # offsets of a partition
_PATIENCE = 60.0


def partitions_of(admin: AdminClient, topic: str) -> range:
    count = partition_count(admin, topic)
    if count is None:
        raise InputError(f"there is no topic {topic}; give the pipeline's --name, or start it with `casewatch run`")
    return range(count)


def home_of(key: str, partitions: range) -> int:
    return murmur2(key.encode(), len(partitions))


def with_key(key: str) -> Pick:
    wanted = key.encode()

    def pick(records: list[Record]) -> list[Record]:
        return [each for each in records if each.key() == wanted] if wanted in map(Message.key, records) else []

    return pick


def search(
    settings: Settings, admin: AdminClient, topic: str, partitions: Iterable[int], pick: Pick
) -> Generator[list[Record], None, None]:
    """What `pick` finds in each stretch of the topic, from the last stretch to the first. Each is in order."""
    ends = end_offsets(admin, topic, partitions)
    firsts = offsets_at(admin, topic, ends, OffsetSpec.earliest())
    stretch, deadline = _FIRST_STRETCH, monotonic() + _PATIENCE
    options = {"fetch_wait_max_ms": 10, "fetch_queue_backoff_ms": 1, "queued_max_messages_kbytes": 16_384}
    with closing(PartitionReader(settings, topic, None, **options)) as reader:
        while ends := {at: end for at, end in ends.items() if end > firsts[at]}:
            starts, found = {at: max(end - stretch, firsts[at]) for at, end in ends.items()}, []
            reader.follow(starts)
            while reader.positions:
                if monotonic() > deadline:
                    raise CasewatchError(f"gave up searching {topic} after {_PATIENCE:g} s")
                found += [each for each in pick(reader.read(5000, 0.01)) if each.offset() < ends[each.partition()]]
                unread = {at: to for at, to in reader.positions.items() if to < ends[at] and at not in reader.at_end}
                reader.follow(unread)
            if found:
                yield found
            ends, stretch = starts, min(10 * stretch, _LONGEST_STRETCH)


def offsets_at(admin: AdminClient, topic: str, partitions: Iterable[int], which: OffsetSpec) -> dict[int, int]:
    """Among committed records. -1 where there is no record as late as a timestamp."""
    request = {TopicPartition(topic, at): which for at in partitions}
    answers = admin.list_offsets(request, isolation_level=IsolationLevel.READ_COMMITTED, request_timeout=30)
    try:
        found = {asked.partition: answer.result().offset for asked, answer in answers.items()}
    except KafkaException as error:
        raise CasewatchError(f"cannot find where to start in {topic}: {in_words(error)}") from None
    if min(found.values(), default=0) < -1:  # the client gives no error for a partition whose broker is down
        raise CasewatchError(f"cannot find where to start in {topic}: a broker is away; try again")
    return found
