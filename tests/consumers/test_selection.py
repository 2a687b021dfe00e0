import pytest

from casewatch.consumers.selection import Selection
from tests.support.alerts import case_alert, cleared, deviation, drift_alert

SKIP = case_alert("a", "deviating", [deviation("skip", activity="pay"), deviation("attribute", activity="check")])
STALL = case_alert("b", "stalled", [deviation("timing", score=0.6)], score=0.1)
STREAM = {"skip": SKIP, "stall": STALL, "drift": drift_alert(), "unskip": cleared(SKIP), "unstall": cleared(STALL)}


@pytest.mark.parametrize(
    ("filters", "wanted"),
    [
        ({}, "skip stall drift unskip unstall"),
        ({"types": {"drift", "stalled"}}, "stall drift"),
        ({"types": {"stalled", "cleared"}}, "stall unstall"),
        ({"types": {"cleared"}}, "unskip unstall"),
        ({"cases": {"b"}}, "stall unstall"),
        ({"kinds": {"attribute"}}, "skip unskip"),
        ({"activities": {"check"}}, "skip stall unskip unstall"),
        ({"kinds": {"skip"}, "activities": {"check"}}, ""),
        ({"min_score": 0.5}, "skip stall unskip unstall"),
        ({"min_score": 0.7}, "skip unskip"),
    ],
)
def test_filters_combine_and_a_clearing_follows_the_alert_that_it_cites(filters, wanted):
    selection = Selection(**filters)
    assert [name for name, alert in STREAM.items() if selection.wants(alert)] == wanted.split()


def test_after_a_restart_a_clearing_of_an_unknown_alert_is_passed_on():
    assert Selection(kinds={"skip"}).wants(cleared(SKIP))
