import numpy as np
import pytest

from casewatch.detectors.learning import learn_detectors
from casewatch.detectors.tables import CompositeLayout
from casewatch.detectors.vectors import Measures, composite, encode, whole_case
from casewatch.settings import Settings
from tests.support.cases import settings_with, traces_from


def measures_of(traces):
    zeros = np.zeros(len(traces))
    return Measures(traces, zeros, zeros, zeros, zeros, zeros + 0.75)


def test_the_composite_vector_is_counts_then_sequences_then_icd():
    long = [("a", {"user": "ann", "sum": 10}), ("b", {"user": "bob", "sum": 30}), ("a", {"sum": 15}), "c"]
    traces = traces_from([long, [("b", {"user": "bob", "sum": 7})]])
    layout = CompositeLayout(
        activities=2,
        fields=[traces.vocabulary.fields.index(name) for name in ("user", "sum")],
        numeric=[False, True],
        length=3,
    )
    first, second = composite(measures_of(traces), layout).tolist()
    assert first == pytest.approx([2, 1, 0, 1 / 3, 2 / 3, 1, 2, 0, 0, 1, 0.25, 0.75])
    assert second == [0, 1, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0.75]


def test_unseen_values_encode_alike_whatever_codes_a_partition_gave_them():
    training = traces_from([[("a", {"user": user})] for user in ("ann", "bob")])
    encoding = learn_detectors(measures_of(training), settings_with(detection__vector="paper")).encoding
    unseen = traces_from([[("a", {"user": user})] for user in ("eve", "joe")]).recoded(training.vocabulary)
    first, second = encode(measures_of(unseen), encoding).tolist()
    assert first == second


def test_the_default_vector_counts_steps_repeats_hand_overs_and_returns():
    teams = [(step, {"team": team}) for step, team in zip("abbcb", "xyxxy", strict=True)]
    traces = traces_from([teams, [("a", {"team": "x"})]] * 10)
    shape = learn_detectors(measures_of(traces), Settings()).encoding.shape
    assert whole_case(measures_of(traces), shape)[:2].tolist() == [
        pytest.approx([5, 2, 3, 2, 1, 3, 1, np.log1p(240), 1, 1]),
        [1, 0, 0, 0, 1, 0, 0, 0, 1, 1],
    ]
