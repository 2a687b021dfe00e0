"""One calibration for every check: from its held-out scores to the score at which a case alerts.

The scores near and past a check's least threshold are taken for a mixture. Those of natural cases thin out
exponentially, and those of faults are spread evenly. No labels are needed to tell how many there are of each.
"""

from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Floats

FALSE_ALARMS = 0.002  # of cases, for each check, where the training cases show no faults

_BELOW, _ABOVE = 2.0, 10.0  # nats around the least threshold, in which the mixture is fitted
_THINNING = 0.5  # of natural cases, a nat. Were a check's model exact, it would be 1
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


def calibrate(scores: Floats, least: float) -> Calibration:
    """The threshold is where natural cases have thinned out to FALSE_ALARMS or, if that is lower, to the faults."""
    heights = scores[(scores > least - _BELOW) & (scores < least + _ABOVE)] - (least - _BELOW)
    span, faulty = _BELOW + _ABOVE, np.full(len(heights), 0.5)
    # A natural tail shows below the threshold too. Cases past a gap are faults, however they crowd together.
    most_natural = np.count_nonzero(heights < _BELOW) / -np.expm1(-_THINNING * _BELOW)
    for _ in range(_ROUNDS):
        faults = float(faulty.sum()) / span  # a nat
        natural = min(len(heights) - faults * span, most_natural) + _UNSEEN
        faulty = faults / (faults + natural * _THINNING * np.exp(-_THINNING * heights))
    stated = FALSE_ALARMS * max(len(scores), 1)
    height = max(float(np.log(natural / max(stated, _NATURAL_A_FAULT * faults / _THINNING))) / _THINNING, _BELOW)
    # The tail is only supposed. Where the cases themselves show that it ends sooner, they are believed.
    shown = float(np.quantile(scores, 1 - FALSE_ALARMS, method="lower")) if len(scores) else least
    threshold = max(min(least - _BELOW + height, shown), least)
    passing = max(natural * np.exp(-_THINNING * height), stated)
    return Calibration(threshold, max(float(np.log((np.count_nonzero(scores > threshold) + 1) / (passing + 1))), 0.0))


def score_of(log_odds: Floats) -> Floats:
    """0.5 at even odds. Unlike a probability, it still ranks cases whose odds are overwhelming."""
    return 0.5 + 0.5 * log_odds / (np.abs(log_odds) + _SCALE)
