from itertools import chain
from random import Random

import pytest

from casewatch.kafka.state import log as state_log
from casewatch.kafka.state.log import Entry, Progress, StateReader, StateWriter
from casewatch.storage import FormatError, seal


def restored(records):
    reader = StateReader()
    for key, value in records:
        reader.take(key, value)
    writer = reader.writer()
    return b"".join(chain(reader.chunks(), reader.blocks())), reader.progress, writer


@pytest.mark.parametrize("seed", range(20))
def test_any_committed_part_of_the_log_restores_the_state_of_its_last_block(seed, monkeypatch):
    """The state is the blocks end to end. Owners die in mid-snapshot, and trimming may or may not happen."""
    monkeypatch.setattr(state_log, "RECORD_BYTES", 5)
    random, log, state, writer, snapshot, start = Random(seed), [], b"", StateWriter(), None, 0
    for turn in range(60):
        change = random.randbytes(random.randrange(14))
        state += change
        if snapshot:
            log += snapshot.take(random.randrange(1, 120))
        log += writer.block(change or None, Progress({0: turn}))
        if snapshot and snapshot.sent:
            snapshot, log = None, log[start * (random.random() < 0.7) :]
        elif not snapshot and state and random.random() < 0.3:
            chunks = [state[at : at + 9] for at in range(0, len(state), 9)]
            snapshot, start = writer.snapshot(iter(chunks), Progress({0: turn})), len(log)
        found, progress, successor = restored(log)
        assert (found, progress.inputs) == (state, {0: turn})
        if random.random() < 0.15:
            writer, snapshot = successor, None


@pytest.mark.parametrize("kept", [(1, 2), (0, 2), (0, 1, 1, 2)])
def test_a_missing_or_repeated_block_is_refused(kept):
    writer = StateWriter()
    blocks = [list(writer.block(b"x", Progress())) for _ in range(3)]
    with pytest.raises(FormatError, match="blocks 1 to 3 are not all there"):
        restored(chain.from_iterable(blocks[number] for number in kept))


def test_a_newer_or_damaged_record_is_refused_by_name():
    with pytest.raises(FormatError, match="state record has format version 2"):
        restored([(seal("state record", 2, Entry("block", 1, 0, Progress())), b"")])
    ((key, value),) = StateWriter().block(b"x", Progress())
    with pytest.raises(FormatError, match="state record is damaged"):
        restored([(key[:-1] + b"\xff", value)])


def test_a_snapshot_is_due_when_the_blocks_outweigh_the_last_one():
    writer = StateWriter(snapshot_bytes=1_000_000)
    list(writer.block(bytes(900_000), Progress()))
    assert writer.overdue(1000) < 1
    list(writer.block(bytes(100_000), Progress()))
    assert writer.overdue(1000) > 1 > writer.overdue(2_000_000)
