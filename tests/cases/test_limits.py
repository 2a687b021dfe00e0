"""Memory and work stay bounded whatever arrives, and what came first does not keep its place for ever."""

import random

import numpy as np
import pytest

from casewatch.cases import state
from casewatch.cases.inputs import Finish
from casewatch.cases.reading import CaseReader
from casewatch.cases.traces import MISSING_END, concatenate
from casewatch.cases.whole_log import traces_of
from casewatch.engine.partition import Engine
from casewatch.events.fingerprints import fingerprints
from casewatch.settings import Settings
from tests.support.assembly import Assembly, attributes_of
from tests.support.cases import batch_of, settings_with
from tests.support.engines import STEPS, watching

JUNK = {f"junk{n}": n for n in range(127)}


def ordinary(start, stop):
    return [(f"c{n // 4}", "abcd"[n % 4], n, {"user": "ann", "end": n % 4 == 3}) for n in range(start, stop)]


def test_one_wide_event_widens_no_other_row_and_nothing_that_is_scored_or_learned():
    plain, widened = Engine(Settings()), Engine(Settings())
    outputs = []
    for engine, extra in ((plain, {}), (widened, JUNK)):
        batches = (ordinary(0, 8_000), [("wide", "a", 8_000, {"end": True} | extra)], ordinary(8_000, 8_020))
        outputs = [engine.process(batch_of(events)) for events in (*batches, ordinary(8_020, 16_000))]
    assert widened.state_bytes - plain.state_bytes == len(JUNK) * state.CELL_BYTES
    assert len(widened.held("wide").traces.vocabulary.fields) == 127
    assert {traces.values.shape[1] for traces in outputs[-1].closed} == {1}
    window = concatenate([traces for output in outputs for traces in output.closed])
    assert "wide" in window.case_ids and window.vocabulary.fields == ["user"]


def test_a_wide_case_is_not_read_together_with_the_many_that_close_beside_it():
    events = [(f"c{n}", "a", n, {"user": "ann"} | (JUNK if n == 700 else {})) for n in range(1_500)]
    engine = Engine(Settings())
    engine.process(batch_of(events))
    assert [(len(traces), traces.values.shape[1] > 1) for traces in engine.finish().closed].count((1, True)) == 1


def test_a_whole_log_keeps_a_rare_field_but_not_a_hundred_stray_ones():
    rare = [(f"refund{n}", "refund", n, {"amount": n}) for n in range(3)]
    events = batch_of([*ordinary(0, 8_000), *rare, ("wide", "a", 0, dict(list(JUNK.items())[:100]))])
    assert sorted(traces_of(events, Settings()).vocabulary.fields) == ["amount", "user"]
    assert "junk7" in traces_of(events, Settings(), {"junk7": ()}).vocabulary.fields


def reused(kind, count):
    chance = random.Random(0)
    for n in range(count):
        time = {"ends": n, "silences": 100 * n, "late": 10 * (n - chance.choice([0, 0, n]) * chance.random())}[kind]
        yield "unknown", STEPS[n % 5], time, {"end": kind == "ends" and n % 5 == 4}
        yield from [
            (f"c{n}-{k}", "order", {"ends": 1, "silences": 100, "late": 10}[kind] * (n + 0.9)) for k in range(4)
        ]


@pytest.mark.parametrize("kind", ["ends", "silences", "late"])
def test_a_reused_id_is_judged_whole_only_a_few_times_for_each_event(kind):
    assembly, count = Assembly(cases__idle_timeout=60), 2_000
    assembler, judged, last = assembly.assembler, 0, None
    for given in (assembler.prepare(batch_of(list(reused(kind, count)))), Finish()):
        for transitions in assembler.apply(given):
            own = transitions[(transitions["slot"] == 0) & np.isin(transitions["kind"], (state.REVISE, state.CLOSE))]
            judged, last = judged + own["length"].sum(), own[-1].copy() if len(own) else last
    assert 4 * count < judged < 12 * count
    assert (last["kind"], last["length"]) == (state.CLOSE, count)
    assert (last["closed_by"] == state.BY_END) == (kind == "ends")


def test_a_budget_forgets_closed_cases_and_then_closes_the_longest_silent_without_blame():
    engine, budget = Engine(settings_with(limits__dormant_bytes=10**7, cases__idle_timeout="1w")), 3_000_000
    engine.set_budget(budget)
    engine.process(batch_of(ordinary(0, 4_000)))
    assert (engine.forgotten_cases, engine.shed_cases) == (0, 0)
    closed = []
    for start in range(4_000, 24_000, 1_000):
        output = engine.process(batch_of([(f"open{n}", "a", n) for n in range(start, start + 1_000)]))
        closed += [verdict for verdict in output.verdicts if verdict.closed_by != "end"]
        assert engine.shed_cases == 0 or (engine.dormant_cases == 0 and engine.fullness > 0.99)
    assert engine.memory_bytes - engine.reader._assembler.arrays.transitions.nbytes < budget
    assert engine.shed_cases == len(closed) > 5_000 and {verdict.closed_by for verdict in closed} == {"case-limit"}
    assert max(int(verdict.case_id[4:]) for verdict in closed) < 24_000 - engine.open_cases / 2
    assert all(traces.flags.min() & MISSING_END for traces in output.closed)
    engine.set_budget(budget // 2)
    before = engine.open_cases
    assert len(engine.tick(1).verdicts) > before / 2


def junk_activities(start, stop):
    return [(f"j{n}", f"junk{n}", n, {"end": True}) for n in range(start, stop)]


def test_a_mended_mapping_lets_good_events_in_at_once():
    assembly = Assembly(limits__activities=1_000, fields__activity="event_id").send(*junk_activities(0, 2_000))
    assert assembly.fates.count(state.TOO_MANY_ACTIVITIES) > 700
    good = [("good", f"step{n}", 2_000) for n in range(400)]
    assert not assembly.restart(fields__activity="activity").send(*good).assembler.fates.any()


def test_a_mended_producer_gets_its_activities_in_and_the_junk_is_let_go():
    assembly = Assembly(limits__activities=1_000, limits__dormant_bytes=10_000).send(*junk_activities(0, 2_000))
    assembly.send(*ordinary(2_000, 2_400))
    assert not assembly.send(*ordinary(2_400, 2_800)).assembler.fates.any()
    for start in range(2_800, 4_000, 400):
        assembly.restart(fields__activity="other").send(*ordinary(start, start + 400))
    assert sorted(assembly.assembler.coder.vocabulary.activities) == list("abcd")
    assert assembly.closings("c990") == [("abcd", 0, "end")]


def test_a_first_message_of_junk_fields_keeps_no_field_out():
    assembly = Assembly().send(("first", "a", 0, JUNK | {"last": 1}), *ordinary(0, 8)).finish()
    assert [told.attributes for told in assembly.of("c0", state.STEP)] == [{"user": "ann"}] * 4
    assert len(assembly.of("first", state.STEP)[0].attributes) == 128


def test_later_junk_pushes_out_no_field_in_use_and_no_activity_of_the_model():
    assembly = Assembly().send(*ordinary(0, 8))
    for n in range(3):
        assembly.send((f"wide{n}", "a", 8, {f"{name}-{n}": 1 for name in (*JUNK, "last")}), *ordinary(8 + n, 9 + n))
    assert [told.attributes for told in assembly.finish().of("c2", state.STEP)] == [{"user": "ann"}] * 3
    engine = watching(limits__activities=100)
    output = engine.process(batch_of([("x", "order", 0), *junk_activities(0, 2_000), ("x", "order", 2_000)]))
    assert len(output.refusals) > 1_500 and engine.held("x").traces.names(0) == ["order", "order"]


def test_a_field_that_overflowed_is_scored_again_once_it_repeats_itself_but_an_identifier_is_not():
    engine = Engine(settings_with(limits__values=100))
    users = [
        (f"c{n}", "a", n, {"user": f"u{n if n < 3_000 else n % 7}", "ticket": f"t{n // 3}"}) for n in range(19_000)
    ]
    engine.process(batch_of(users[:10_000]))
    assert engine.overflowed_fields == 2
    engine.process(batch_of(users[10_000:]))
    assert attributes_of(engine.held("c18999").traces, 0) == {"user": "u1", "ticket": None}


def test_fields_that_rules_name_stay_exact_past_the_limit():
    values = [0.1 + 0.2, 1234567.89, -1e-3, 0, "INV-1", "INV-2", "INV-1"]
    events = batch_of([("x", "a", n, {"v": value}) for n, value in enumerate(["first", "second", *values])])
    numbers = traces_of(events, settings_with(limits__values=1), {"v": ()}).numbers[2:, 0]
    assert numbers.tobytes() == fingerprints(values).tobytes()


def test_a_reused_id_costs_scoring_a_bounded_amount_an_event(monkeypatch):
    read, original = [], CaseReader.traces
    monkeypatch.setattr(CaseReader, "traces", lambda *given, **keys: read.append(original(*given, **keys)) or read[-1])
    events = [event for event in reused("ends", 800) if event[0] == "unknown"]
    engine = watching()
    verdicts = engine.process(batch_of(events)).verdicts + engine.finish().verdicts
    assert len(verdicts[-1].trace) == 800
    assert sum(len(traces.times) for traces in read) < 150 * 800
