from dataclasses import replace

import numpy as np
import pytest

from casewatch.detectors.learning import learn_detectors
from casewatch.detectors.tables import CompositeLayout
from casewatch.detectors.vectors import Measures, composite, encode
from casewatch.settings import Settings
from tests.support.cases import settings_with, traces_from
from tests.support.measures import made_up_measures


def measures_of(traces):
    zeros = np.zeros(len(traces))
    return Measures(traces, zeros, np.zeros((len(traces), 6), np.float32), zeros, zeros, zeros + 0.75)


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


def test_the_compact_vector_shows_only_what_is_worse_than_usual_and_keeps_extremes_apart():
    encoding = learn_detectors(made_up_measures(500), Settings()).encoding
    features = np.repeat(np.array([[0], [0.3], [5], [50], [5000]], np.float32), 6, axis=1)
    vectors = encode(replace(made_up_measures(5), features=features, bcd=np.ones(5), acd=np.ones(5)), encoding)
    assert not vectors[:2].any() and not vectors[:, -2:].any()
    assert 0.5 < vectors[2, 0] < vectors[3, 0] < vectors[4, 0] < 1
