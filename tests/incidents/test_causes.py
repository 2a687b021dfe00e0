import numpy as np
import pytest

from casewatch.cases.whole_log import traces_of
from casewatch.incidents.causes import find_causes
from casewatch.incidents.common import common_deviations
from casewatch.offline.scoring import score_log
from casewatch.settings import Settings
from tests.support.cases import batch_of

CASES = 2000
NUMBERS = np.arange(CASES)
EARLIER = NUMBERS < CASES // 2
RANDOM = np.random.default_rng(0)
LOTS = RANDOM.random(CASES)
APP, COUNTRY = RANDOM.choice(["web", "mobile", "beta"], CASES), RANDOM.choice(["DE", "FR", "NL"], CASES)
AMOUNT = RANDOM.uniform(0, 1000, CASES).round(2)


def causes(chances, app=APP, **more):
    twin = np.where(LOTS * 1e4 % 1 < 0.8, app, app[::-1])
    columns = {
        "app": app,
        "twin": twin,
        "country": COUNTRY,
        "amount": AMOUNT,
        "number": NUMBERS,
        "key": np.char.add("k", NUMBERS.astype(str)),
        **more,
    }
    events = [(f"c{n}", "a", n, {name: column[n].item() for name, column in columns.items()}) for n in range(CASES)]
    traces = traces_of(batch_of(events), Settings())
    return find_causes(traces, traces.offsets[:-1], chances > LOTS, EARLIER)


def after(troubled, chance=0.5):
    return np.where(troubled & ~EARLIER, chance, 0.03)


def test_the_cause_is_named_with_both_shares_and_not_its_correlate():
    (cause,) = causes(chances := after(APP == "beta"))
    shows, beta = (chances > LOTS)[~EARLIER], (APP == "beta")[~EARLIER]
    assert (cause.field, cause.value, cause.also) == ("app", "beta", None)
    assert (cause.share, cause.others) == pytest.approx((beta[shows].mean(), beta[~shows].mean()), abs=1e-3)


def test_of_values_that_few_cases_cannot_tell_apart_the_one_that_the_others_follow_comes_first():
    random = np.random.default_rng(1)
    shows = np.isin(NUMBERS, np.flatnonzero(~EARLIER & (APP == "beta"))[::33])
    copies = {name: np.where(shows | (random.random(CASES) < 0.8), APP, APP[::-1]) for name in ("a", "b", "c")}
    copies["a"][np.flatnonzero(~EARLIER & ~shows & (copies["a"] == "beta"))[:25]] = "web"  # by luck, it fits best
    assert np.mean(copies["a"][~EARLIER] == "beta") < np.mean(APP[~EARLIER] == "beta")
    found = causes(shows, **copies)
    assert [cause.field for cause in found[:2]] == ["app", "a"]


def test_a_pair_of_values_a_range_and_two_separate_causes():
    (pair,) = causes(after((APP == "beta") & (COUNTRY == "FR")))
    assert {pair.value, pair.also.value} == {"beta", "FR"}
    field, words = (first := causes(after(AMOUNT > 800))[0]).field, first.value
    assert field == "amount" and 780 <= float(words.removeprefix("at least ")) <= 820
    assert {cause.value for cause in causes(after((APP == "beta") | (COUNTRY == "FR")))} == {"beta", "FR"}


def test_no_cause_is_named_for_chance_an_identifier_or_a_shift_in_the_mix():
    assert causes(after(True, 0.2)) == []
    assert causes(after(NUMBERS > 1800)) == []
    shifted = np.where(RANDOM.random(CASES) < np.where(EARLIER, 0.15, 0.6), "beta", "web")
    assert causes(np.where(shifted == "beta", 0.3, 0.03), shifted) == []


def test_a_scored_log_names_the_clerk_behind_most_double_payments():
    events = []
    for n in range(800):
        steps = ["order", "approve", "pay", *["pay"] * (n % 67 == 0), "close"]
        clerk = "eve" if n % 67 == 0 and n else ("ann", "bob", "eve", "joe", "kim")[n % 5]
        events += [
            (f"c{n}", step, 100 * n + at, {"user": clerk if step == "pay" else "system"})
            for at, step in enumerate(steps)
        ]
    scored = score_log(batch_of(events), Settings())
    (common,) = common_deviations(scored.traces, scored.verdicts)
    assert (common.cases, common.causes[0].field, common.causes[0].value) == (12, "user", "eve")
