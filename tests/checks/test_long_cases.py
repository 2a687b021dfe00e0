from benchmarks.speed.shapes import Shape
from casewatch.offline.scoring import score_log
from casewatch.settings import Settings


def test_a_fault_in_a_long_case_is_found():
    events = Shape("", steps=200, open_cases=100).events(40_000, seed=1)
    verdicts = score_log(events, Settings()).verdicts
    altered = [verdict.anomalous for verdict in verdicts if len(verdict.trace) != 200]
    assert len(altered) >= 3
    assert sum(altered) > len(altered) / 2
    assert sum(verdict.anomalous for verdict in verdicts) < 20
