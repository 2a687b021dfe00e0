import numpy as np
import pytest

from casewatch.arrays import distinct
from casewatch.samples import by_group, examples_of, numbered


@pytest.mark.parametrize(("size", "least", "most"), [(0, 0, 1), (500, 0, 9), (500, 0, 2**30), (500, -5, 5)])
def test_keys_are_numbered_as_numpy_numbers_them(size, least, most):
    high, low = np.random.default_rng(0).integers(least, most, (2, size))
    keys = high << 32 | low
    expected, places = np.unique(keys, return_inverse=True)
    assert distinct(keys).tolist() == keys[examples_of(keys)[0]].tolist() == expected.tolist()
    assert [part.tolist() for part in numbered(keys)] == [expected.tolist(), places.tolist()]


def test_groups_come_sorted_and_only_if_large_enough():
    groups = by_group(np.array([7, 2, 7, 5, 2, 7]), np.array([3, 9, 1, 4, 8, 2]), fewest=2)
    assert [(name, sample.tolist()) for name, sample in groups] == [(2, [8, 9]), (7, [1, 2, 3])]
