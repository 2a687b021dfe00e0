"""With a fixed model, nothing but the events and ticks decides what is published."""

import functools
import random
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from casewatch.cases.whole_log import traces_of
from casewatch.engine.partition import Engine
from casewatch.events.packed import Coded
from casewatch.events.wire.decoding import Decoder
from casewatch.events.writing import event_messages
from casewatch.settings import Settings
from casewatch.simulation.simulator import simulate
from casewatch.storage import FormatError
from casewatch.training.learning import train
from tests.support.cases import settings_with
from tests.support.engines import published

SETTINGS = settings_with(limits__dormant_bytes=150_000, limits__values=300)


@functools.cache
def model():
    return train(traces_of(simulate(1000, seed=1)[0], Settings()), Settings())


@functools.cache
def stream(seed):
    """Claims with every kind of anomaly, of which some events come late and some twice."""
    events, _ = simulate(900, anomaly_rate=0.2, seed=seed, stall_rate=0.03, event_ids=True, end_markers=seed % 2 == 0)
    chance = np.random.default_rng(seed)
    rows = np.concatenate((np.arange(len(events)), chance.choice(len(events), 50)))
    rows = rows[
        np.argsort(rows + chance.integers(0, 300, len(rows)) * (chance.random(len(rows)) < 0.02), kind="stable")
    ]

    def moved(column):
        return [column[row] for row in rows]

    return replace(
        events,
        case_ids=moved(events.case_ids),
        activities=moved(events.activities),
        times=events.times[rows],
        ends=events.ends[rows],
        attributes={name: moved(column) for name, column in events.attributes.items()},
        event_ids=moved(events.event_ids),
    )


def fresh():
    engine = Engine(SETTINGS)
    engine.adopt(model())
    return engine


@functools.cache
def undisturbed(seed):
    engine = fresh()
    outputs = [engine.process(stream(seed)), engine.tick(3600), engine.finish()]
    assert len({alert.type for output in outputs for alert in output.alerts}) == 4
    assert {verdict.detector for verdict in outputs[0].verdicts} == {"isolation-forest", "half-space-trees"}
    assert engine.forgotten_cases and outputs[0].duplicates and outputs[0].late_events
    return published(outputs)


def batches(seed, sizes):
    events, chance, start = stream(seed), random.Random(seed), 0
    while start < len(events):
        stop = start + chance.choice(sizes)
        yield events.slice(start, stop)
        start = stop


@pytest.mark.parametrize("seed", [2, 3])
def test_batch_size_changes_nothing(seed):
    engine = fresh()
    outputs = [engine.process(batch) for batch in batches(seed, [1, 1, 2, 5, 40, 300])]
    assert published([*outputs, engine.tick(3600), engine.finish()]) == undisturbed(seed)


@pytest.mark.parametrize("seed", [2, 3])
def test_packed_columns_change_nothing(seed):
    engine, decoder, outputs = fresh(), Decoder(SETTINGS), []
    for batch in batches(seed, [250, 900]):
        events = decoder.decode(event_messages(batch, 0, len(batch))[1]).events
        outputs += [engine.process(events.slice(0, 7)), engine.process(events.slice(7, len(events)))]
    assert isinstance(events.activities, Coded)
    assert published([*outputs, engine.tick(3600), engine.finish()]) == undisturbed(seed)


@pytest.mark.parametrize("copied_bytes", [30_000, 10**9])
@pytest.mark.parametrize("seed", [2, 3])
def test_a_snapshot_that_is_read_while_the_engine_goes_on_holds_its_own_moment(seed, copied_bytes, monkeypatch):
    monkeypatch.setattr("casewatch.engine.snapshot._PIECE_BYTES", 2_000)
    monkeypatch.setattr("casewatch.engine.snapshot._COPIED_BYTES", copied_bytes)
    engine, twin, reading, compared = fresh(), fresh(), None, 0
    for batch in batches(seed, [1, 30, 200]):
        engine.process(batch)
        twin.process(batch)
        if reading is None:
            expected, reading, chunks = list(twin.snapshot()), engine.snapshot(), []
            assert reading.holds_the_engine <= (copied_bytes < 10**9)
            while reading.holds_the_engine:
                chunks.append(next(reading))
        elif more := list(islice(reading, 12)):
            chunks += more
        else:
            assert chunks == expected
            twin = Engine.restore(SETTINGS, 1, list(engine.snapshot()))
            engine = Engine.restore(SETTINGS, 1, list(engine.snapshot()))
            for each in (engine, twin):
                each.adopt(model())
            reading, compared = None, compared + 1
    assert compared > 3


@pytest.mark.parametrize("seed", [2, 3, 4])
def test_saving_and_restoring_at_any_point_changes_nothing(seed):
    engine, chance, outputs = fresh(), random.Random(seed), []
    snapshot, blocks = None, []
    for batch in batches(seed, [1, 30, 500]):
        outputs.append(engine.process(batch))
        blocks.append(engine.changes())
        if chance.random() < 0.15:
            snapshot, blocks = list(engine.snapshot()), []
        if chance.random() < 0.5:
            engine = Engine.restore(SETTINGS, 1, snapshot) if snapshot else Engine(SETTINGS)
            for block in blocks:
                engine.apply(block)
            outputs.append(engine.adopt(model()))
    assert published([*outputs, engine.tick(3600), engine.finish()]) == undisturbed(seed)


def test_state_written_under_other_limits_opens_whole():
    engine, blocks = fresh(), []
    for batch in batches(2, [400]):
        engine.process(batch)
        blocks.append(engine.changes())
    restored = Engine(settings_with(cases__reorder_grace=600, limits__case_events=3), partitions=7)
    for block in blocks:
        restored.apply(block)
    restored.adopt(model())
    assert (restored.open_cases, restored.dormant_cases) == (engine.open_cases, engine.dormant_cases)
    assert {v.case_id: v.trace for v in restored.finish().verdicts} == {
        v.case_id: v.trace for v in engine.finish().verdicts
    }


def test_damaged_or_newer_state_is_refused_by_name():
    engine = fresh()
    engine.process(stream(2).slice(0, 500))
    block, chunks = engine.changes(), list(engine.snapshot())
    with pytest.raises(FormatError, match="state block is damaged: its checksum"):
        Engine(SETTINGS).apply(block[:-1] + bytes([block[-1] ^ 1]))
    with pytest.raises(FormatError, match=r"state block has format version 3.*upgrade"):
        Engine(SETTINGS).apply(block[:21] + b"\3" + block[22:])
    for lost in range(len(chunks)):
        with pytest.raises(FormatError, match="state snapshot is damaged"):
            Engine.restore(SETTINGS, 1, chunks[:lost] + chunks[lost + 1 :])
