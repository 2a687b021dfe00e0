import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from casewatch.events.hashing import _hash
from casewatch.events.packed import Coded, Numbers, Sparse, Texts, all_filled, coded_by, longest
from casewatch.events.rows import chained, filled

TEXTS = st.lists(st.text("ab\0\n ü\ud800", max_size=20), max_size=12)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(TEXTS, st.slices(12))
def test_packed_text_reads_like_its_list(texts, part):
    packed = Texts.of(texts)
    coded = packed.coded()
    for column in (packed, coded):
        assert column == texts == [column[row] for row in range(-len(texts), 0)]
        assert column[part] == texts[part]
        assert all_filled(column) == all(texts)
        assert longest(column) >= max(map(len, texts), default=0)
    assert coded.values == list(dict.fromkeys(texts))
    assert packed.is_plain <= all(text.isascii() and text and text == text.strip() for text in texts)
    assert packed.take(np.arange(len(texts))[part]) == texts[part]
    assert Texts.of(packed[part]).hashes.tolist() == [Texts.of([text]).hashes[0].tolist() for text in texts[part]]


def test_numbers_read_like_their_list():
    numbers = Numbers(np.array([1.5, np.nan, 0]))
    assert (numbers, numbers[1], numbers[2:]) == ([1.5, None, 0], None, [0])


COLUMNS = [
    Texts.of(["a", "", "b\0c"]),
    Numbers(np.array([1.5, np.nan, 0, 2])),
    Coded(["a", None, 3], np.array([2, 0, 1, 0, 0], np.int32)),
    Sparse(6, np.array([1, 4]), ["a", 0]),
    *(["x"], [None, 2**60], [True], []),
]


def test_a_sparse_column_reads_like_its_list():
    column, values = COLUMNS[3], [None, "a", None, None, 0, None]
    assert column == values == [column[row] for row in range(6)] and column[1:4] == values[1:4]
    assert column.take(np.array([4, 4, 0, 1])) == [0, 0, None, "a"]
    assert coded_by(column, lambda some: np.array([values.index(one) for one in some])).tolist() == [0, 1, 0, 0, 4, 0]


def test_columns_of_any_two_forms_join_up():
    for first in COLUMNS:
        assert filled(first).tolist() == [value not in (None, "") for value in first]
        for second in COLUMNS:
            column, values = chained([first, second]), [*first, *second]
            assert column == values == [column[row] for row in range(len(values))]


def test_hashes_stay_as_stored_state_has_them():
    assert Texts.of(["claim-0000005", "ü"]).hashes.tolist() == [
        [-5017654267663958776, -16030782522891811],
        [-8130573858971467847, 6203442645799802223],
    ]


def test_similar_ids_spread_as_random_ones_would():
    ids = [pattern.format(number) for pattern in ("{}", "case-{:012}", "{:08}-same-end") for number in range(50_000)]
    hashes = Texts.of(ids).hashes
    for lane in hashes.T:
        assert len(set(lane.tolist())) == len(ids)
        for shift in (1, 17, 33, 48):
            counts = np.bincount(lane >> shift & 0x7FFF)
            assert 0.95 < counts.var() / counts.mean() < 1.05


def test_an_empty_column_needs_no_kernel_of_its_own():
    for texts in ([], [""], ["a", "b"]):
        assert len(Texts.of(texts).hashes) == len(texts)
    assert len(_hash.signatures) == 1
