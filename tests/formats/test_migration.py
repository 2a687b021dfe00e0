"""State that release aeeef9e wrote from the streams of `tests.cases.fuzz`, beside the cases that it then held."""

import gzip
from pathlib import Path

import msgspec
import pytest

from casewatch.engine.partition import Engine
from tests.support.assembly import attributes_of
from tests.support.cases import MONDAY, batch_of, settings_with

STORED = msgspec.msgpack.decode(
    gzip.decompress(Path(__file__).with_name("v1").joinpath("hostile.msgpack.gz").read_bytes())
)


def restored(stored, later=(), **keys):
    settings = settings_with(**stored["settings"] | keys)
    engine = Engine.restore(settings, 1, stored["snapshot"]) if stored["snapshot"] else Engine(settings)
    for block in [*stored["blocks"], *later]:
        engine.apply(block)
    assert engine.migrated
    return engine


def held(engine, case_ids):
    return [
        [case_id, case.open, case.revision, case.traces.names(0), attributes]
        for case_id in case_ids
        if (case := engine.held(case_id))
        if (attributes := [attributes_of(case.traces, event) for event in range(len(case.traces.times))])
    ]


@pytest.mark.parametrize("stream", range(len(STORED["streams"])))
def test_every_case_opens_whole_and_later_blocks_build_on_it(stream):
    stored = STORED["streams"][stream]
    case_ids = [case[0] for case in stored["cases"]]
    engine = restored(stored, limits__dormant_bytes=10**7)
    assert [engine.open_cases, engine.dormant_cases, engine.forgotten_cases] == stored["counts"]
    assert held(engine, case_ids) == stored["cases"]
    engine.process(batch_of([(case_id, "a", 0, {"new": case_id}) for case_id in case_ids]))
    engine.tick(30)
    assert held(restored(stored, [engine.changes()]), case_ids) == held(engine, case_ids) != stored["cases"]


@pytest.mark.parametrize("harm", ["clock", "first"])
def test_a_clock_that_ran_at_double_speed_keeps_time_again(harm):
    engine, verdicts = restored(STORED[harm]), []
    for second in range(90, 200):
        steps = [(f"live{second}", "a", second), (f"live{second - 45}", "b", second, {"end": True})]
        verdicts += engine.process(batch_of(steps)).verdicts + engine.tick(0.9).verdicts
        assert abs(engine.clock / 1e6 - MONDAY - second) < 5
    assert [v.trace for v in verdicts if v.case_id in ("live100", "live140")] == [["a", "b"]] * 2


def test_junk_names_make_room_at_once():
    engine = restored(STORED["names"])
    assert not engine.process(batch_of([("good", "order", 30, {"user": "ann"})])).refusals
    assert held(engine, ["good"]) == [["good", True, 0, ["order"], [{"user": "ann"}]]]
