from dataclasses import replace

import pytest
from msgspec import structs

from casewatch.cases.traces import no_traces
from casewatch.checks.contract import Deviation
from casewatch.engine.partition import Engine
from casewatch.settings import Settings
from casewatch.training.learning import starting_model
from casewatch.verdicts.completion import complete
from casewatch.verdicts.records import encode_record
from tests.support.cases import batch_of, settings_with
from tests.support.engines import STEPS, case, in_order, orders_model, told, traffic, watching

SKIPPING = ("order", "check", "pay", "ship", "close")
LATER = 1000  # seconds into the stream, when no case can have been under way before it


def run(engine, *streams):
    return [engine.process(in_order(traffic(400), *streams)), engine.finish()]


def verdicts(outputs, case_id):
    return [verdict for output in outputs for verdict in output.verdicts if verdict.case_id == case_id]


def alerts(outputs):
    return [alert for output in outputs for alert in output.alerts]


def test_a_healthy_stream_is_quiet():
    outputs = run(watching())
    assert alerts(outputs) == []
    assert sum(len(output.verdicts) for output in outputs) == 400


def test_a_case_alerts_at_the_step_where_it_goes_wrong_and_again_when_it_closes():
    outputs = run(watching(), case("x", SKIPPING, LATER))
    early, final = alerts(outputs)
    assert told(outputs, "x") == ["deviating", "anomalous"]
    assert (early.data.trace, early.data.closed_by) == (["order", "check", "pay"], None)
    assert (final.data.deviations[0].kind, final.data.deviations[0].position) == ("skip", 2)
    assert "'approve'" in final.data.summary
    assert early.id != final.id
    assert verdicts(outputs, "x")[0].deviations == final.data.deviations


def test_a_late_event_clears_the_alert_that_its_absence_raised():
    events, engine = case("x", start=LATER), watching()
    missing = events.pop(2)
    outputs = [engine.process(in_order(traffic(400), events)), engine.process(batch_of([missing])), engine.finish()]
    assert told(outputs, "x") == ["deviating", "anomalous", "cleared", "cleared"]
    sent = alerts(outputs)
    assert [alert.data.clears for alert in sent[2:]] == [alert.id for alert in sent[:2]]
    assert [(v.revision, v.anomalous, len(v.trace)) for v in verdicts(outputs, "x")] == [(0, True, 5), (1, False, 6)]
    assert sum(output.late_events for output in outputs) == 1


def test_a_case_that_closes_again_with_the_same_fault_does_not_alert_again():
    events = case("x", SKIPPING, LATER)
    events[-2][3]["end"] = True
    outputs = run(watching(), events)
    assert [verdict.anomalous for verdict in verdicts(outputs, "x")] == [True, True]
    assert told(outputs, "x") == ["deviating", "anomalous"]


def test_a_new_fault_after_closing_is_a_new_episode():
    outputs = run(watching(), case("x", SKIPPING, LATER), [("x", "refund", LATER + 320, {"end": True})])
    assert told(outputs, "x") == ["deviating", "anomalous"] * 2
    assert len({alert.id for alert in alerts(outputs)}) == 4
    assert "'refund'" in alerts(outputs)[2].data.summary


def test_a_stalled_case_is_reported_and_cleared_when_it_moves():
    events = case("x", start=LATER)
    events[3:] = [(*event[:2], event[2] + 1500, event[3]) for event in events[3:]]
    outputs = run(watching(timing__durations=False, cases__idle_timeout="1h"), events)
    assert told(outputs, "x") == ["stalled", "cleared"]
    stalled, cleared = alerts(outputs)
    assert (stalled.data.trace, cleared.data.clears) == (list(STEPS[:3]), stalled.id)


def test_cases_under_way_at_the_start_or_cut_off_at_the_end_are_not_blamed():
    engine = watching()
    events = [event for event in traffic(400) if 500 < event[2] < 3000]
    outputs = [engine.process(in_order(events)), engine.finish()]
    assert alerts(outputs) == []
    every = [verdict for output in outputs for verdict in output.verdicts]
    assert [verdict.partial for verdict in every] == [verdict.trace[0] != "order" for verdict in every]
    assert sum(verdict.partial for verdict in every) > 20


def test_a_missing_first_step_is_blamed_once_the_stream_is_under_way():
    assert told(run(watching(), case("x", STEPS[1:], LATER)), "x") == ["deviating", "anomalous"]


def test_cases_that_closed_before_the_first_model_are_scored_when_it_arrives():
    engine = Engine(Settings())
    outputs = [engine.process(in_order(traffic(400), case("x", SKIPPING, LATER))), engine.adopt(orders_model())]
    assert [(v.revision, v.score is None, v.anomalous) for v in verdicts(outputs, "x")] == [
        (0, True, False),
        (1, False, True),
    ]
    assert told(outputs, "x") == ["anomalous"]
    assert engine.adopt(replace(orders_model(), cases=601).named()).verdicts == []


def test_open_cases_carry_over_a_model_swap():
    stream, engine = in_order(traffic(400), case("x", SKIPPING, LATER)), watching()
    cut = [at for at, case_id in enumerate(stream.case_ids) if case_id == "x"][2]
    other = replace(orders_model(), cases=601).named()
    outputs = [
        engine.process(stream.slice(0, cut)),
        engine.adopt(other),
        engine.process(stream.slice(cut, len(stream))),
    ]
    undisturbed = alerts([watching(other).process(stream)])
    assert len(undisturbed) == 2
    assert list(map(encode_record, alerts(outputs))) == list(map(encode_record, undisturbed))


@pytest.mark.parametrize(
    ("rule", "accepted"),
    [
        ("kind = 'skip'", True),
        ("kind = 'rework'", False),
        ("activity = 'approve'", True),
        ("kind = 'skip', activity = 'ship'", False),
        ("field = 'user', value = 'cashier'", True),
        ("field = 'user', value = 'driver'", False),
        ("kind = 'skip', until = 2026-01-05", True),
        ("kind = 'skip', until = 2026-01-04", False),
    ],
)
def test_an_accepted_deviation_is_counted_and_not_published(rule, accepted):
    outputs = run(watching(suppress=f"[{{{rule}}}]"), case("x", SKIPPING, LATER))
    assert (len(alerts(outputs)), len(outputs[0].suppressed)) == ((0, 2) if accepted else (2, 0))
    assert all((alert.subject, alert.data.suppressed) == ("x", True) for alert in outputs[0].suppressed)
    assert [(verdict.anomalous, verdict.suppressed) for verdict in verdicts(outputs, "x")] == [(True, accepted)]


def test_a_suppression_does_not_hide_another_fault_of_the_same_case():
    outputs = run(watching(suppress="[{kind = 'skip'}]"), case("x", (*SKIPPING[:4], "refund", "close"), LATER))
    assert told(outputs, "x") == ["deviating", "anomalous"]
    assert all("'refund'" in alert.data.summary for alert in alerts(outputs))


def test_no_record_outgrows_kafka():
    long = [("x", "\x01" * 500 + str(n % 3), LATER + n / 100) for n in range(3000)]
    outputs = run(watching(), long)
    verdict = verdicts(outputs, "x")[0]
    assert verdict.omitted_events > 0
    assert len(verdict.trace) + verdict.omitted_events == 3000
    assert max(len(encode_record(record)) for record in [verdict, *alerts(outputs)]) < 900_000


def test_a_declared_value_stays_allowed_after_its_field_has_too_many():
    settings = settings_with(limits__values=5, rules="[{activity = 'approve', allow = {user = ['manager']}}]")
    engine = Engine(settings)
    engine.adopt(starting_model(settings))
    crowd = [(f"c{n}", "order", n, {"user": f"u{n}"}) for n in range(20)]
    approvals = [("good", "approve", 30, {"user": "manager"}), ("bad", "approve", 31, {"user": "u19"})]
    outputs = [engine.process(batch_of(crowd + approvals)), engine.tick(5)]
    assert [alert.subject for alert in alerts(outputs)] == ["bad"]


def test_accepted_deviations_do_not_crowd_out_one_that_is_not():
    settings = settings_with(suppress="[{kind = 'attribute'}]")
    accepted = [
        Deviation(kind="attribute", position=n, activity="a", observed=n, expected=[], score=1.0, summary="")
        for n in range(12)
    ]
    broken = [structs.replace(each, check="declared") for each in accepted]
    skip = structs.replace(accepted[0], kind="skip")
    verdict = run(watching())[0].verdicts[0]
    assert complete(verdict, [*accepted, skip], no_traces(), 0, 0, settings) == [skip]
    assert (verdict.suppressed, len(verdict.deviations), verdict.deviations[-1]) == (False, 10, skip)
    assert complete(verdict, [*accepted, *broken], no_traces(), 0, 0, Settings()) == verdict.deviations == broken
