"""Records as each format version wrote them. Never regenerate one: a new version adds a file."""

from pathlib import Path

from casewatch.kafka.input.silence import SilenceMemory
from casewatch.kafka.registry.registry import ModelRegistry, Version
from casewatch.kafka.repartition.merge import MergeProgress
from casewatch.kafka.repartition.records import read_record
from casewatch.kafka.samples import read_sample
from casewatch.kafka.state.log import Progress, StateReader


def stored(name):
    return (Path(__file__).parent / "formats" / f"{name}.bin").read_bytes()


def test_state_record_1():
    reader = StateReader()
    reader.take(stored("state-record-1"), b"changes")
    assert list(reader.blocks()) == [b"changes"]
    assert reader.progress == Progress(
        {0: 7}, MergeProgress(1, 2, {0: 3}, {0: 4}), 5, SilenceMemory(6, 7.5, True, [(8, 9)])
    )


def test_parcel_1():
    parcel = read_record(stored("parcel-1"))
    events = parcel.batch.events
    assert (events.case_ids, events.attributes, events.event_ids) == (["c"], {"amount": [2.5]}, ["e"])
    assert (parcel.watermarks, parcel.batch.offsets.tolist()) == ({1: 3}, [9])


def test_sample_1():
    sample = read_sample(stored("sample-1"))
    assert (sample.closed.names(0), sample.closed.vocabulary.values, sample.woken) == (["a", "b"], [["ann"]], ["w"])


def test_model_record_1():
    registry = ModelRegistry()
    registry.take(b"version/abc", stored("model-record-1"))
    assert registry.history() == [Version("abc", 3, 1.5, "given", 1, 100, "csa", 0.9, 0.8, 12)]
