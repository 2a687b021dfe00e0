"""Rules in the stream: at the event, when a deadline passes, and across partitions."""

from collections import Counter
from random import Random
from zlib import crc32

import pytest

from casewatch.engine.partition import Engine
from casewatch.process.formats.export import export_graph
from casewatch.training.learning import starting_model, with_declared
from tests.support.cases import batch_of, settings_with
from tests.support.controls import broken_in, events_of, random_log, random_rules, standing_alerts
from tests.support.engines import STEPS, case, in_order, orders_model, published, traffic

HOUR, DAY = 3600, 86400  # after 09:00 UTC on a Monday
ON_TIME = {"name": "on time", "severity": "critical", "activity": "bill", "followed_by": "pay", "within": "1d"}
ONCE = {"name": "once", "activity": "bill", "unique": ["invoice"], "within": "30d"}


class Partitions:
    """Engines that pass their messages on, and that can be brought back from what they have stored."""

    def __init__(self, rules, count=1, model=None, **keys):
        self.settings = settings_with(rules=rules, **keys)
        self.model = with_declared(model, self.settings) if model else starting_model(self.settings)
        self.engines, self.stored = [Engine(self.settings, count) for _ in range(count)], {}
        self.outputs, self.mail = [], []
        for number in range(count):
            self._equip(number)
            self.stored[number] = list(self.engines[number].snapshot()), []

    def _equip(self, number):
        self.engines[number].controls.exchange.partition = number
        self._keep(self.engines[number].adopt(self.model))

    def _keep(self, output):
        self.outputs.append(output)
        self.mail += output.messages

    def send(self, events, deliver=True):
        for number, engine in enumerate(self.engines):
            if own := [event for event in events if crc32(event[0].encode()) % len(self.engines) == number]:
                self._keep(engine.process(batch_of(own)))
        while deliver and self.mail:
            number, message = self.mail.pop(0)
            self._keep(self.engines[number].receive(message))
        return self

    def tick(self, seconds):
        for engine in self.engines:
            self._keep(engine.tick(seconds))
        return self.send([])

    def restore(self, snapshot=False):
        for number, engine in enumerate(self.engines):
            if snapshot:
                self.stored[number] = list(engine.snapshot()), []
            elif block := engine.changes():
                self.stored[number][1].append(block)
            self.engines[number] = Engine.restore(self.settings, len(self.engines), self.stored[number][0])
            for block in self.stored[number][1]:
                self.engines[number].apply(block)
            self._equip(number)
        return self

    @property
    def alerts(self):
        return [alert for output in self.outputs for alert in output.alerts]

    def told(self, case_id):
        own = [alert for alert in self.alerts if alert.subject == case_id and alert.data.rule]
        return [alert.type.rpartition(".")[2] for alert in own]

    def last_verdicts(self):
        verdicts = [verdict for output in self.outputs for verdict in output.verdicts]
        revisions = Counter()
        for verdict in verdicts:
            assert verdict.revision == revisions[verdict.case_id]
            revisions[verdict.case_id] += 1
        return {verdict.case_id: verdict for verdict in verdicts}

    def counts(self, outcome):
        counts = Counter()
        for engine in self.engines:
            counts.update({row.rule: getattr(row, outcome) for row in engine.controls.compliance()})
        return +counts


def arrivals(chance, events, disorder):
    """Late by up to `disorder` seconds. Events of one case and time keep their order, which nothing else gives."""
    delays = {event[:1] + event[2:3]: chance.uniform(0, disorder) * (chance.random() < 0.3) for event in events}
    return sorted(events, key=lambda event: event[2] + delays[event[:1] + event[2:3]])


@pytest.mark.parametrize(
    ("seed", "count", "disorder", "grace"), [(0, 1, 0, 2), (1, 1, 500, 2), (2, 3, 200, 250), (3, 3, 500, 2)]
)
def test_every_template_and_key_holds_under_any_batches_disorder_and_restore(seed, count, disorder, grace):
    chance = Random(seed)
    rules, log = random_rules(chance), random_log(chance, 15)
    rules = {
        name: ({**rule, "warn_at": 0.5} if "followed_by" in rule and "within" in rule else rule, holds)
        for name, (rule, holds) in rules.items()
    }
    others = [(f"other{n}", "z", 10 * n, {"end": True}) for n in range(-20, 350)]  # so the input is never silent
    stream, expected = arrivals(chance, events_of(log, ends=seed % 2) + others, disorder), broken_in(log, rules)
    keys = {"cases__reorder_grace": grace, "cases__idle_timeout": 280}

    def run(sizes, restores):
        run, at = Partitions([rule for rule, _ in rules.values()], count, **keys), 0
        while at < len(stream):
            run.send(stream[at : (at := at + chance.choice(sizes))], deliver=chance.random() < 0.5)
            if chance.random() < restores:
                run.restore(snapshot=chance.random() < 0.3)
        return run.send([])

    whole, pieces = run([10**6], 0), run([1, 5, 20, 50], 0.2)
    for each in (whole, pieces):
        assert {pair for pair in standing_alerts(each.alerts) if pair[0] in log} == expected
        verdicts = each.last_verdicts()
        assert {(case_id, one.rule) for case_id in log for one in verdicts[case_id].deviations} == expected
        assert len({alert.id for alert in each.alerts}) == len(each.alerts)
    assert whole.counts("broken") == pieces.counts("broken")
    assert whole.counts("kept") == pieces.counts("kept")
    if count == 1:
        assert published(whole.outputs) == published(pieces.outputs)


def test_a_deadline_warns_then_fires_after_silence_has_closed_its_case_and_a_late_event_clears_it():
    run = Partitions([ON_TIME | {"warn_at": 0.75}], cases__idle_timeout=600)
    run.send([(case_id, "bill", 0) for case_id in ("late", "unpaid", "just in time")]).tick(17 * HOUR)
    assert not run.alerts
    assert not run.last_verdicts()["unpaid"].anomalous
    assert run.counts("pending") == {"on time": 3}
    assert run.restore().tick(2 * HOUR).told("unpaid") == ["due"]
    run.send([("just in time", "pay", DAY)]).restore().tick(6 * HOUR)
    assert run.told("just in time") == ["due", "cleared"]
    assert run.told("unpaid") == ["due", "cleared", "deviating", "anomalous"]
    alert = next(alert for alert in run.alerts if alert.type.endswith("deviating"))
    assert (alert.time[:19], alert.data.rule, alert.data.severity) == ("2026-01-06T09:00:00", "on time", "critical")
    assert alert.data.summary == (
        "'pay' was not done by 2026-01-06 09:00:00 UTC; rule 'on time' requires 'pay' within 1 day after 'bill'."
    )
    run.restore().send([("late", "pay", DAY - 1), ("unpaid", "pay", DAY + 1)]).tick(HOUR)
    assert standing_alerts(run.alerts) == {("unpaid", "on time")}
    assert {case_id for case_id, verdict in run.last_verdicts().items() if verdict.anomalous} == {"unpaid"}
    assert (run.counts("kept"), run.counts("broken"), run.counts("pending")) == ({"on time": 2}, {"on time": 1}, {})


def test_a_deadline_can_count_working_hours_only():
    working = {"hours": "09:00-17:00", "holidays": ["2026-03-30"]}
    run = Partitions([ON_TIME | {"within": "10h", "working": working}], timezone="Europe/Paris")
    friday = 81 * DAY + 5 * HOUR  # 15:00 in Paris, two days before its clocks go forward
    run.send([("a", "bill", friday)]).tick(10 * DAY)
    assert run.alerts[0].time[:19] == "2026-03-31T15:00:00"  # 17:00 on the Tuesday


def test_a_duplicate_is_the_later_event_whichever_arrives_first_and_names_the_earlier_case():
    bills = [(f"c{n}", "bill", n * DAY, {"invoice": f"inv{n % 20}", "end": True}) for n in range(24)]
    bills += [("in time", "bill", 55 * DAY, {"invoice": "inv3"}), ("blank", "bill", 0), ("blank too", "bill", 1)]
    run = Partitions([ONCE], count=6)
    for bill in bills[::-1]:
        run.send([bill], deliver=False).tick(5)
    blamed = {alert.subject: alert.data.deviations[0].expected for alert in run.alerts if alert.type.endswith("ing")}
    assert blamed == {f"c{n + 20}": [f"c{n}"] for n in range(4)}
    assert {case_id for case_id, verdict in run.last_verdicts().items() if verdict.anomalous} == set(blamed)


def test_unique_holds_past_the_limit_on_values_in_memory_that_its_time_bounds():
    run, sizes = Partitions([ONCE | {"within": 1000}], limits__values=50), []
    for start in range(0, 150_000, 10_000):
        numbers = range(start, start + 10_000)
        run.send([(f"c{n // 10}", "bill", n, {"invoice": f"i{n - 500 * (n == 140_000)}"}) for n in numbers])
        sizes.append(run.engines[0].controls.exchange.memory_bytes)
    assert standing_alerts(run.alerts) == {("c14000", "once")}
    assert sizes[-1] < max(sizes) < 8 * sizes[0]


def test_amounts_are_compared_to_the_cent_past_the_limit_on_values():
    run = Partitions([{"name": "match", "activity": "bill", "after": "order", "same": ["amount"]}], limits__values=20)
    for n in range(200):
        amounts = 1e7 + n, 1e7 + n + 0.01 * (n == 150)
        run.send(
            [(f"c{n}", step, n, {"amount": amount}) for step, amount in zip(("order", "bill"), amounts, strict=True)]
        )
    assert standing_alerts(run.tick(5).alerts) == {("c150", "match")}


def test_a_rule_alerts_in_a_case_that_has_already_raised_a_learned_alert():
    rules = [{"name": "drivers", "activity": "ship", "allow": {"user": "driver"}}]
    odd = case("odd", ("order", "pay", "ship", "close"), start=2000)
    odd[2][3]["user"] = "mallory"
    run = Partitions(rules, model=orders_model())
    run.outputs.append(run.engines[0].process(in_order(traffic(400), odd)))
    early = [alert for alert in run.alerts if alert.subject == "odd" and alert.type.endswith("deviating")]
    assert [(alert.data.rule, alert.data.trace[-1]) for alert in early] == [(None, "pay"), ("drivers", STEPS[4])]


def test_a_suppression_that_accepts_one_breach_does_not_hide_the_next():
    rules = [{"name": "staff", "activity": "pay", "allow": {"user": "ann"}}]
    run = Partitions(rules, suppress=[{"field": "user", "value": "robot"}])
    run.send([("a", "pay", n, {"user": "robot"}) for n in range(20)]).tick(5)
    assert not run.alerts
    assert run.send([("a", "pay", 30, {"user": "eve"})]).tick(5).told("a") == ["deviating"]


def test_a_case_with_a_deadline_outlives_others_when_memory_is_short():
    run = Partitions([ON_TIME], limits__dormant_bytes=40_000)
    for start in range(0, 2000, 50):
        run.send(
            [(f"c{n}", "bill" if n % 100 == 0 else "ask", n, {"end": n % 100 > 0}) for n in range(start, start + 50)]
        )
    assert run.engines[0].forgotten_cases > 1000
    assert len(standing_alerts(run.tick(2 * DAY).alerts)) == 20
    assert run.restore().counts("broken") == {"on time": 20}


@pytest.mark.parametrize(("seed", "count"), [(1, 1), (4, 2)])
def test_no_alert_is_doubled_and_no_count_lost_at_every_limit(seed, count):
    chance = Random(seed)
    rules, log = random_rules(chance), random_log(chance, 40, gaps=(0, 30, 600, 3000))
    events = arrivals(chance, events_of(log, ends=seed % 2), 3000)
    wild = [chance.choice([10**9, -(10**9), 3 * 10**10]) * (chance.random() < 0.03) for _ in events]
    events = [(*event[:2], event[2] + error, event[3]) for event, error in zip(events, wild, strict=True)]
    limits = {"limits__dormant_bytes": 2500, "limits__open_cases": 8, "limits__case_events": 5, "limits__values": 2}
    some, model = [rule for rule, _ in rules.values()][seed % 3 :: 3], orders_model() if seed % 2 else None
    run, at = Partitions(some, count, model, cases__idle_timeout=200, **limits), 0
    while at < len(events):
        run.send(events[at : (at := at + chance.choice([1, 7, 40]))], deliver=chance.random() < 0.5)
        if chance.random() < 0.2:
            run.tick(chance.choice([1, 500]))
        if chance.random() < 0.2:
            counts = run.counts("applied")
            assert run.restore(snapshot=chance.random() < 0.5).counts("applied") == counts
    assert all(engine.forgotten_cases for engine in run.send([]).engines)
    assert len({alert.id for alert in run.alerts}) == len(run.alerts) > 100


def test_leaving_the_drawing_alerts_in_a_case_that_has_already_alerted(tmp_path):
    export_graph(orders_model().graph, drawing := tmp_path / "orders.pnml")
    run = Partitions([{"name": "never", "activity": "check", "at_most": 0}], model__path=str(drawing))
    for event in case("odd", ("order", "check", "approve", "ship"), end=False):
        run.send([event]).tick(5)
    assert [(alert.data.rule, alert.data.trace[-1]) for alert in run.alerts] == [("never", "check"), (None, "ship")]
