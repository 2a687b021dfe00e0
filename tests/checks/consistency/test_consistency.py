import csv
import math
import random
from collections import Counter
from dataclasses import fields, replace

import msgspec
import numpy as np
import pytest

from casewatch.cases.traces import MISSING_START, Steps
from casewatch.cases.whole_log import traces_of
from casewatch.checks.consistency.neighbourhood_learning import learn_neighbourhoods
from casewatch.checks.consistency.profile_learning import learn_profile
from casewatch.checks.consistency.scoring import Consistency
from casewatch.checks.declared.overrides import profile_under_rules
from casewatch.process.net import PetriNet, Transition
from casewatch.settings import Settings
from casewatch.settings.rules import Rule
from tests.support.cases import batch_of, settings_with, steps_of, traces_from
from tests.support.data import data_file

DAY = 86_400
NONE = np.zeros(0, np.int64)


def net_of(*steps):
    """From (activity, input places, output places), each place a digit. 0 is the first place and 9 the last."""
    transitions = (Transition(name, tuple(map(int, before)), tuple(map(int, after))) for name, before, after in steps)
    return PetriNet(10, tuple(transitions), (0,), (9,))


CLAIMS = net_of("a01", "b12", "c23", "d23", "e34", "f45", "g56", "h56", "i69")
ANNEALING = net_of(("a", "0", "12"), "b13", "c13", "d24", ("e", "34", "5"), ("f", "5", "12"), "g59", "h59")
SILENT = net_of(("a", "0", "12"), "b13", (None, "1", "3"), "c24", "d42", (None, "34", "5"), (None, "5", "0"), "b59")


def consistency(net, training, settings=None):
    settings = settings or Settings()
    profile = profile_under_rules(learn_profile(training, settings), training.vocabulary, settings)
    return Consistency(learn_neighbourhoods(net, training, settings), profile, settings)


def unweighted(net, cases, settings=None):
    traces = traces_from(cases)
    return consistency(net, traces.take(NONE), settings).measure(traces)[0]


def test_the_worked_examples_of_behavioural_consistency():
    assert unweighted(CLAIMS, ["abcefg", "abefg"]) == pytest.approx([0.8633, 0.5024], abs=5e-5)


def test_a_one_event_case_is_consistent_if_the_model_can_start_with_it():
    assert unweighted(CLAIMS, ["a", "b", "z"]).tolist() == [1, 0, 0]


def test_a_one_event_case_without_its_head_needs_only_be_in_the_model():
    traces = replace(traces_from(["b", "z"]), flags=np.full(2, MISSING_START, np.uint8))
    assert consistency(CLAIMS, traces.take(NONE)).measure(traces)[0].tolist() == [1, 0]


def test_skipping_a_parallel_step_lowers_behavioural_consistency():
    correct, skipped = unweighted(ANNEALING, ["acdeh", "aceh"])
    assert correct > skipped


def test_skipping_a_parallel_step_lowers_it_with_the_weights_of_the_annealing_log():
    with data_file("logs/table-1.csv").open() as lines:
        events = [(row["case_id"], row["activity"], at) for at, row in enumerate(csv.DictReader(lines))]
    training = traces_of(batch_of(events), Settings())
    cases = traces_from(["acdeh", "aceh", "adeh", "abdeg", "abeg", "adeg"]).recoded(training.vocabulary)
    bcd = consistency(ANNEALING, training).measure(cases)[0].reshape(2, 3)
    assert (bcd[:, :1] > bcd[:, 1:]).all()


def test_the_shortest_path_reading_rewards_that_skip():
    scores = unweighted(ANNEALING, ["aceh", "acdeh"], settings_with(scoring__neighbourhood="shortest-path"))
    assert scores == pytest.approx([0.72, 0.42], abs=5e-3)


def claim_scores(changes, **keys):
    """Case 476 of the paper's Table 1, with some events changed, against declared users, resources and days."""
    table = [
        ("a", "client", "certifications", 0),
        ("b", "staff", "archive", 0),
        ("c", "staff", "loggers", 1),
        ("e", "staff", "check", 2),
        ("f", "staff", "quoted price", 3),
        ("g", "manager", "client", 4),
    ]
    rules = [
        Rule(activity=name, allow={"user": user, "resource": resource}, days="Fri" if name == "g" else "Mon-Fri")
        for name, user, resource, _ in table
    ]
    settings = msgspec.structs.replace(settings_with(**keys), rules=tuple(rules))
    rows = [changes.get(row[0], row) for row in table]
    events = [("476", name, day * DAY, {"user": user, "resource": resource}) for name, user, resource, day in rows]
    traces = traces_of(batch_of(events), settings)
    (bcd,), (acd,) = consistency(CLAIMS, traces.take(NONE), settings).measure(traces)
    return bcd, acd, settings.scoring.beta * bcd + (1 - settings.scoring.beta) * acd


def test_the_worked_example_of_a_wrong_resource():
    assert claim_scores({"g": ("g", "manager", "staff", 4)}) == pytest.approx((0.8633, 0.9583, 0.9108), abs=5e-5)


def test_a_wrong_weekday_costs_as_much_as_a_wrong_resource():
    assert claim_scores({"g": ("g", "manager", "client", 3)})[1] == pytest.approx(1 - 0.25 / 6)


def test_alpha_prices_the_user_and_beta_weighs_the_two_degrees():
    bcd, acd, both = claim_scores({"g": ("g", "staff", "staff", 4)}, scoring__alpha=0.8, scoring__beta=0.25)
    assert acd == pytest.approx(1 - 0.9 / 6)
    assert both == pytest.approx(0.25 * bcd + 0.75 * acd)


def test_without_a_user_attribute_all_share_the_cost_equally():
    assert claim_scores({"g": ("g", "staff", "client", 4)}, scoring__user_field="nobody")[1] == pytest.approx(
        1 - 1 / 18
    )


def plain_neighbourhoods(net, orders):
    """{(activity, order): neighbours}, by playing the net one step at a time."""

    def moves(marking):
        for step in net.transitions:
            if set(step.inputs) <= marking:
                yield step.activity, marking - set(step.inputs) | set(step.outputs)

    def closure(markings, silent_only):
        found = list(markings)
        for marking in found:
            found += {after for name, after in moves(marking) if after not in found and not (name and silent_only)}
        return found

    def visible(markings):
        return [(name, after) for marking in closure(markings, True) for name, after in moves(marking) if name]

    everything, neighbours = visible(closure([frozenset(net.initial)], False)), {}
    for activity in {name for name, _ in everything}:
        markings = {after for name, after in everything if name == activity}
        for order in range(1, orders + 1):
            neighbours[activity, order] = {name for name, _ in visible(markings)}
            markings = {after for _, after in visible(markings)}
    return neighbours


def plain_bcd(t, neighbours, counts, orders):
    if len(t) == 1:
        return float(t[0] == "a")

    def d(p, i):
        weights = {other: 1 + counts[t[p], other, i] for other in neighbours.get((t[p], i), ())}
        return weights[t[p + i]] / math.hypot(*weights.values()) if t[p + i] in weights else 0

    def m(p):
        k = min(orders, len(t) - 1 - p)
        return 2 / (k + 1) * sum((k + 1 - i) / k * d(p, i) for i in range(1, k + 1))

    return sum(m(p) for p in range(len(t) - 1)) / (len(t) - 1)


def plain_acd(case, alpha):
    """The model has seen the user "u" and the desk "k" on a to f, at no particular time."""
    costs = [
        alpha * (seen["user"] != "u") + (1 - alpha) / 2 * (seen["desk"] != "k") for name, seen in case if name < "g"
    ]
    return 1 - sum(costs) / len(case)


def part_of(steps, rows):
    return Steps(*(getattr(steps, field.name)[rows] for field in fields(Steps)))


@pytest.mark.parametrize("seed", range(12))
def test_incremental_scores_equal_the_formulas_after_every_event(seed):
    chance = random.Random(seed)
    net, orders, alpha = (CLAIMS, ANNEALING, SILENT)[seed % 3], chance.randint(1, 8), chance.random()
    settings = settings_with(scoring__order=orders, scoring__alpha=alpha)
    seen = ["abcdef", *("".join(chance.choices("abcdef", k=chance.randint(1, 9))) for _ in range(40))]
    training = traces_from([[(name, {"user": "u", "desk": "k"}) for name in case] for case in seen])
    counts = Counter((t[p], t[p + i], i) for t in seen for p in range(len(t)) for i in range(1, len(t) - p))
    cases = [
        [
            (name, {"user": chance.choice(["u", "u", "v", None]), "desk": chance.choice("kkl"), "new": 1})
            for name in chance.choices("aabbccddeefz", k=chance.randint(1, 16))
        ]
        for _ in range(30)
    ]
    traces = traces_from(cases).recoded(training.vocabulary)
    scorer, neighbours = consistency(net, training, settings), plain_neighbourhoods(net, orders)
    prefixes = [case[: length + 1] for case in cases for length in range(len(case))]
    expected = np.array(
        [(plain_bcd([name for name, _ in t], neighbours, counts, orders), plain_acd(t, alpha)) for t in prefixes]
    ).T

    # Ten cases at a time, interleaved, in slots that are used again, and cut into batches anywhere.
    steps = steps_of(traces, max(scorer.depth, 6))
    order = np.lexsort((steps.slots, steps.positions, steps.slots // 10))
    steps = replace(steps, slots=steps.slots % 10)
    followed = np.empty_like(expected)
    for rows in np.split(order, sorted(chance.sample(range(len(order)), 6))):
        followed[:, rows] = scorer.follow(part := part_of(steps, rows), np.arange(len(part)))
    assert followed == pytest.approx(expected, abs=1e-6)
    assert np.array_equal(scorer.measure(traces), followed[:, traces.offsets[1:] - 1])
