import random

import msgspec
import numpy as np
import pytest

from casewatch.cases.whole_log import traces_of
from casewatch.checks.consistency.neighbourhood_learning import learn_neighbourhoods
from casewatch.checks.consistency.profile import user_field
from casewatch.checks.consistency.profile_learning import learn_profile
from casewatch.checks.consistency.scoring import Consistency
from casewatch.checks.declared.overrides import profile_under_rules
from casewatch.process.net import PetriNet
from casewatch.settings import Settings
from casewatch.settings.rules import Bounds, Rule
from tests.support.cases import batch_of, settings_with, traces_from

NO_NET = PetriNet(1, (), (0,), (0,))


def ruled(*rules):
    return msgspec.structs.replace(Settings(), rules=rules)


def accepts(training, attributes, settings=None, seconds=0, activity="pay", profile=None):
    settings = settings or Settings()
    event = traces_of(batch_of([("c", activity, seconds, attributes)]), settings).recoded(training.vocabulary)
    profile = profile or profile_under_rules(learn_profile(training, settings), training.vocabulary, settings)
    return Consistency(learn_neighbourhoods(NO_NET, training, settings), profile, settings).measure(event)[1][0] == 1


def payments(attributes):
    return traces_from([[("pay", each)] for each in attributes])


def test_a_few_wrong_values_in_training_do_not_become_allowed():
    training = payments({"user": user} for user in ["ann"] * 150 + ["bob"] * 40 + ["eve", "mal", "mal", None])
    assert [accepts(training, {"user": user}) for user in ("ann", "bob", "mal", "new", None)] == [1, 1, 0, 0, 0]


def test_a_value_may_be_missing_where_it_often_is():
    assert accepts(payments({"desk": desk} for desk in ["k", None] * 20), {})


def test_a_range_leaves_out_the_outliers_of_training():
    chance = random.Random(1)
    training = payments({"amount": amount} for amount in [9e6, *(chance.uniform(100, 200) for _ in range(300)), -5e3])
    assert [accepts(training, {"amount": amount}) for amount in (150.5, 8e6, -4e3, "free")] == [1, 0, 0, 0]


def test_numbered_users_are_names_and_not_a_range():
    training = payments({"org:resource": 10 * (number % 20)} for number in range(400))
    assert [accepts(training, {"org:resource": user}) for user in (30, 35)] == [1, 0]


def test_identifiers_and_serial_numbers_are_not_scored():
    events = [(f"c{n}", step, n, {"ref": f"r{n}", "serial": 7 * n, "desk": "k"}) for n in range(60) for step in "ab"]
    training = traces_of(batch_of(events), Settings())
    assert [training.vocabulary.fields[field] for field in learn_profile(training, Settings()).fields] == ["desk"]


def test_an_activity_whose_values_keep_coming_new_accepts_any():
    cases = [
        [("ask", {"user": f"customer-{n}"}), ("pay", {"user": "ann"}), ("log", {"user": "bot"})] for n in range(50)
    ]
    training = traces_from(cases)
    assert accepts(training, {"user": "new"}, activity="ask")
    assert not accepts(training, {"user": "new"})


@pytest.mark.parametrize(
    ("fields", "found"),
    [(["resource", "User"], 1), (["org:role", "org:resource"], 1), (["Performed By"], 0), (["amount"], None)],
)
def test_the_usual_names_of_the_user_attribute_are_recognised(fields, found):
    assert user_field(fields, Settings()) == found


def test_the_user_attribute_can_be_named():
    assert user_field(["user", "nurse"], settings_with(scoring__user_field="nurse")) == 1


def test_declared_values_replace_the_learned_ones_and_all_rules_hold():
    training = payments({"user": user} for user in ["ann"] * 200 + ["bob", "cy"])
    settings = ruled(
        Rule(activity="pay", allow={"user": ("bob", "cy")}), Rule(activity="*", allow={"user": ("ann", "bob")})
    )
    assert [accepts(training, {"user": user}, settings) for user in ("ann", "bob", "cy", None)] == [0, 1, 0, 1]


def test_a_declared_range_replaces_the_learned_one_and_may_be_required():
    training = payments({"amount": 100 + number * 7 % 50} for number in range(100))
    settings = ruled(Rule(activity="pay", range={"amount": Bounds(min=120)}, require=("amount",)))
    assert [accepts(training, {"amount": amount}, settings) for amount in (110, 1e6, None)] == [0, 1, 0]


def test_declared_hours_may_have_a_break():
    settings = ruled(Rule(activity="pay", hours="09:00-12:00, 13:30-17:00"))
    minutes_after_nine = (-1, 0, 179, 180, 270)
    assert [accepts(payments([{}]), {}, settings, 60 * after) for after in minutes_after_nine] == [0, 1, 1, 0, 1]


def test_rules_on_new_names_can_be_laid_over_a_stored_profile():
    training = payments([{"desk": "k"}] * 20)
    stored = learn_profile(training, Settings())
    grown = training.recoded(traces_from([[("pay", {"desk": "k"}), ("sign", {"user": "boss"})]]).vocabulary)
    profile = profile_under_rules(stored, grown.vocabulary, ruled(Rule(activity="sign", allow={"user": "boss"})))
    assert accepts(grown, {"user": "boss"}, activity="sign", profile=profile)
    assert not accepts(grown, {"user": "ann"}, activity="sign", profile=profile)
    assert accepts(grown, {"user": "ann", "desk": "k"}, profile=profile)
    assert not accepts(grown, {"desk": "l"}, profile=profile)
    assert np.array_equal(stored.allowed, learn_profile(training, Settings()).allowed)
