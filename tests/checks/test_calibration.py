import numpy as np
import pytest

from casewatch.checks.calibration import FALSE_ALARMS, calibrate, calibrate_together

CASES = 20_000


def scores(natural, faulty, seed=0):
    """Shares of cases in the natural tail, and of faults spread over 14 nats."""
    draw = np.random.default_rng(seed)
    tail, faults = draw.exponential(2, int(natural * CASES)) - 2, draw.uniform(-2, 12, int(faulty * CASES))
    return np.concatenate((tail, faults, np.full(CASES - len(tail) - len(faults), -6.0)))


@pytest.mark.parametrize("natural", [0.02, 0.1, 0.4])
def test_without_faults_the_stated_share_of_new_cases_alerts(natural):
    threshold = calibrate(scores(natural, 0), 0.0).threshold
    assert (scores(natural, 0, seed=1) > threshold).mean() == pytest.approx(FALSE_ALARMS, rel=0.5)


def test_more_faults_do_not_raise_the_threshold():
    thresholds = [calibrate(scores(0.2, faulty), 0.0).threshold for faulty in (0, 0.02, 0.1, 0.4)]
    assert thresholds == sorted(thresholds, reverse=True) and thresholds[-1] < thresholds[0] - 4


def test_faults_that_crowd_past_a_gap_alert_and_outrank_a_natural_tail():
    crowded = calibrate(np.where(np.arange(CASES) < 600, 0.5, -6.0), 0.0)
    tail = calibrate(scores(0.2, 0), 0.0)
    assert crowded.threshold == 0
    assert crowded.log_odds(np.array([0.5])) > tail.log_odds(np.array([tail.threshold + 5])) > 0


def test_faults_that_a_precise_check_finds_do_not_lower_a_noisy_checks_threshold():
    noisy = scores(0.2, 0.1)
    precise = np.full(CASES, -6.0)
    precise[int(0.2 * CASES) : int(0.3 * CASES)] = 5.0
    together = calibrate_together({"noisy": (noisy, 0.0), "precise": (precise, 0.0)})
    assert together["precise"].threshold == 0
    assert calibrate(noisy, 0.0).threshold + 3 < together["noisy"].threshold
    assert together["noisy"].threshold == pytest.approx(calibrate(scores(0.2, 0), 0.0).threshold)


def test_no_cases_leave_a_finite_threshold():
    assert 3 <= calibrate(np.zeros(0), 3.0).threshold < 20
