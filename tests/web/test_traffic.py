from collections import Counter
from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from casewatch.web.traffic import traffic_maps


def moves_of(drawn):
    names = ["start", "end", *(box.activity for box in drawn.boxes[2:])]
    return {(names[move.source], names[move.target]): move.count for move in drawn.moves}


def test_the_main_map_passes_over_rare_activities_and_the_full_one_shows_them():
    main, full = traffic_maps(Counter({tuple("abbc"): 60, tuple("ac"): 39, tuple("axc"): 1}))
    assert moves_of(main) == {("start", "a"): 100, ("a", "b"): 60, ("b", "c"): 60, ("a", "c"): 40, ("c", "end"): 100}
    assert [(box.activity, box.cases, box.repeats) for box in main.boxes[2:]] == [
        ("a", 100, 0),
        ("b", 60, 60),
        ("c", 100, 0),
    ]
    assert (main.activities_left_out, full.activities_left_out) == (1, 0)
    assert moves_of(full).items() >= {("a", "x"): 1, ("a", "c"): 39}.items()


def test_no_cases_give_no_map():
    assert traffic_maps(Counter()) == []


TRACES = st.lists(st.integers(0, 70).map(str), min_size=1, max_size=12).map(tuple)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.dictionaries(TRACES, st.integers(1, 50), min_size=1, max_size=25))
def test_every_box_lies_on_a_path_from_start_to_end_and_overlaps_no_other(variants):
    for drawn in traffic_maps(Counter(variants)):
        for root, moves in enumerate(
            ([(m.source, m.target) for m in drawn.moves], [(m.target, m.source) for m in drawn.moves])
        ):
            reached = {root}
            for _ in drawn.boxes:
                reached |= {far for near, far in moves if near in reached}
            assert len(reached) == len(drawn.boxes) <= 62
        for a, b in combinations(drawn.boxes, 2):
            assert any(2 * abs(a.centre[axis] - b.centre[axis]) > a.size[axis] + b.size[axis] for axis in (0, 1))
        assert all(0 < box.centre[0] < drawn.width and 0 < box.centre[1] < drawn.height for box in drawn.boxes)
