import pytest

from casewatch.checks.declared.coverage import unmatched
from casewatch.checks.declared.reading import declare
from casewatch.errors import InputError
from casewatch.settings import load_settings
from tests.support.cases import batch_of, settings_with
from tests.support.nets import REQUESTS


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ('folowed_by = "b"', "folowed_by: no such key; did you mean followed_by?"),
        ("", "it demands nothing"),
        ('after = "b"\nwithin = "40 days"', "within: expected a duration"),
        ('same = ["user"]', "same needs after or not_after or followed_by"),
        ('at_most = 1\nwithin = "1d"', "within needs after"),
        ('at_most = "often"', "at_most: Expected `int | null`, got `str`. How often"),
        ('after = "b"\nseverity = "high"', "choose from critical, error, info, warning"),
        ('followed_by = "b"\nwithin = 5\nwarn_at = 80', "between 0 and 1"),
        ('after = "b"\nsame = "user"\ndifferent = "user"', "both same and different"),
        ('after = "b"\nwhen = { n = { least = 1 } }', "The smallest|min|applies only"),
        ('after = "b"\nwithin = 5\nworking = { days = "Funday" }', "Funday"),
        ('declare = "Init[a]"', "move activity to a rule of its own"),
    ],
)
def test_a_bad_rule_is_refused_with_its_name_its_line_and_what_to_change(tmp_path, keys, advice):
    good = '[[rules]]\nactivity = "a"\nat_most = 1\n'
    (path := tmp_path / "casewatch.toml").write_text(f'{good}\n[[rules]]\nname = "mine"\nactivity = "a"\n{keys}\n')
    with pytest.raises(InputError, match="rule 2, 'mine', on line 5 of") as refusal:
        load_settings(path)
    assert advice.split("|")[-1] in str(refusal.value)


@pytest.mark.parametrize(
    ("constraint", "advice"),
    [
        ("Responce[a, b]", "did you mean Response"),
        ("Response[a]", "two activities"),
        ("Response2[a, b]", "only Existence"),
        ("Response[a, b] |T.n > 1", "move what it says of T"),
        ("Response[a, b] |A.n > many", "needs a number"),
        ("Response[a, b] |A.n + 1 > 2", "no arithmetic"),
        ("Response[a, b] |(A.n > 1", "expected '\\)'"),
        ("Response[a, b] |" + "(" * 5000, "nested"),
        ("Response[a, b] | | |5,1,d", "least,most,unit"),
    ],
)
def test_a_bad_constraint_is_refused(constraint, advice):
    with pytest.raises(InputError, match=advice):
        settings_with(rules=[{"declare": constraint}])


EVENTS = batch_of([("c", "Pay invoice", 0, {"amount": 5, "kind": "Urgent"}), ("c", "order", 1, {"user": "ann"})])


@pytest.mark.parametrize(
    ("rule", "lack"),
    [
        (
            {"activity": "pay invoice", "at_most": 1},
            "no event has the activity 'pay invoice'; the nearest is 'Pay invoice'",
        ),
        ({"activity": "order", "not_after": "Order"}, "no event has the activity 'Order'; the nearest is 'order'"),
        (
            {"activity": "*", "range": {"Amount": {"max": 1}}},
            "no event has the attribute 'Amount'; the nearest is 'amount'",
        ),
        ({"activity": "order", "unique": "amount"}, "no 'order' event has the attribute 'amount'"),
        ({"declare": "Absence[order] |A.user > 1"}, "no 'order' event has a number in the attribute 'user'"),
        (
            {"activity": "*", "when": {"kind": "urgent"}, "at_most": 0},
            "no event has kind 'urgent'; the nearest is 'Urgent'",
        ),
        (
            {"activity": "Pay\xa0invoice+complete", "when": {"amount": "5"}, "allow": {"kind": "other"}, "days": "Mon"},
            None,
        ),
    ],
)
def test_a_rule_that_cannot_fire_says_so(rule, lack):
    found = unmatched(settings_with(rules=[{"name": "mine", **rule}]), EVENTS)
    assert found == [f"the rule 'mine' matches nothing: {lack}"] * bool(lack)


def test_so_do_a_suppression_and_a_drawn_task():
    settings = settings_with(suppress=[{"activity": "Order"}, {"kind": "timing", "field": "duration"}])
    found = unmatched(settings, batch_of([("c", step, 0) for step in ("order", *"abcdefg")]), declare(REQUESTS, ()))
    assert [sentence.partition(" matches")[0] for sentence in found] == [
        "the drawn task 'h'",
        "the suppression 'Order'",
    ]
