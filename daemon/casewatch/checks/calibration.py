"""One calibration for every check: from its held-out scores to the score at which a case alerts.

The scores near and past a check's least threshold are taken for a mixture. Those of natural cases thin out
exponentially, and those of faults far more slowly. No labels are needed to tell how many there are of each.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from casewatch.arrays import Bools, Floats

FALSE_ALARMS = 0.002  # of cases, for each check, where the training cases show no faults

_BELOW, _ABOVE = 2.0, 10.0  # nats around the least threshold, in which the mixture is fitted
_THINNING, _FAULTS_THINNING = 0.5, 0.125  # a nat. Were a check's model exact, the first would be 1
_NATURAL_A_FAULT = 2.0  # at the threshold itself. Further up nearly all are faults, and F1 is at its best about here
_UNSEEN = 0.5  # natural cases that the sample may just have missed
_ROUNDS = 30
_SCALE = 4.0  # nats


@dataclass(frozen=True, slots=True)
class Calibration:
    threshold: float
    precision: float = 0.0  # the log of how many times more training cases passed it than natural ones would

    def log_odds(self, scores: Floats) -> Floats:
        """Positive past the threshold. There a check's precision counts for more than how far past a case is."""
        margins = scores - self.threshold
        return np.where(margins > 0, self.precision + margins / (np.abs(margins) + _SCALE), margins)


def calibrate_together(checks: Mapping[str, tuple[Floats, float]]) -> dict[str, Calibration]:
    """From each check's scores and least threshold. What a more precise check finds sways no other."""
    calibrations = {name: calibrate(*own) for name, own in checks.items()}
    found: Bools | bool = False
    for name in sorted(checks, key=lambda name: -calibrations[name].precision):
        scores, least = checks[name]
        threshold = calibrate(np.where(found, least - _BELOW, scores), least).threshold
        calibrations[name], found = replace(calibrations[name], threshold=threshold), found | (scores > threshold)
    return calibrations


def calibrate(scores: Floats, least: float) -> Calibration:
    """The threshold is where natural cases have thinned out to FALSE_ALARMS or, if that is lower, to the faults."""
    heights = scores[(scores > least - _BELOW) & (scores < least + _ABOVE)] - (least - _BELOW)
    span, faulty = -np.expm1(-_FAULTS_THINNING * (_BELOW + _ABOVE)) / _FAULTS_THINNING, np.full(len(heights), 0.5)
    faster = _THINNING - _FAULTS_THINNING
    # A natural tail shows below the threshold too. Cases past a gap are faults, however they crowd together.
    most_natural = np.count_nonzero(heights < _BELOW) / -np.expm1(-_THINNING * _BELOW)
    for _ in range(_ROUNDS):
        faults = float(faulty.sum()) / span  # a nat, at the bottom
        natural = min(len(heights) - faults * span, most_natural) + _UNSEEN
        faulty = faults / (faults + natural * _THINNING * np.exp(-faster * heights))
    stated = FALSE_ALARMS * max(len(scores), 1)
    outnumbered = np.log(natural * _THINNING / (_NATURAL_A_FAULT * faults)) / faster if faults else np.inf
    height = max(float(min(np.log(natural / stated) / _THINNING, outnumbered)), _BELOW)
    # The tail is only supposed. Where the cases themselves show that it ends sooner, they are believed.
    shown = float(np.quantile(scores, 1 - FALSE_ALARMS, method="higher")) if len(scores) else least
    threshold = max(min(least - _BELOW + height, shown), least)
    passing = max(natural * np.exp(-_THINNING * height), stated)
    return Calibration(threshold, max(float(np.log((np.count_nonzero(scores > threshold) + 1) / (passing + 1))), 0.0))


def score_of(log_odds: Floats) -> Floats:
    """0.5 at even odds. Unlike a probability, it still ranks cases whose odds are overwhelming."""
    return 0.5 + 0.5 * log_odds / (np.abs(log_odds) + _SCALE)
