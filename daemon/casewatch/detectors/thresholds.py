"""From a detector's raw scores to a case's score and verdict."""

import math

import numpy as np

from casewatch.arrays import Bools, Floats
from casewatch.detectors.tables import DetectorTables
from casewatch.settings.detection import DetectionSettings

MOST_TERM = 0.5  # the most log-odds that a forest can add or take away
CERTAIN = 6.0  # log-odds that flag a case under `auto` even if the score is the forest's alone

_NEUTRAL_TAIL = 0.03  # a case that is stranger than all but this share of usual cases gains nothing, and loses nothing
_TERM_A_NAT = 0.14  # the plainest case then just reaches the bound, so the forest ranks every case
_FEWEST_USUAL = 20  # a smaller sample has no tail to speak of
_PAST_SAMPLE = 0.02  # this far past the sample's highest raw score, the term is at its most
_SENSITIVITY_RANGE = 8.0  # log-odds from sensitivity 0 to 1
_SCORE_SCALE = 4.0
_PAPER_SHARE = 0.05


def alert_log_odds(settings: DetectionSettings) -> float:
    """The log-odds above which `auto` flags a case."""
    return _SENSITIVITY_RANGE * (0.5 - settings.sensitivity)


def flagged_share(settings: DetectionSettings, tables: DetectorTables) -> float:
    """The share of training cases to flag: the paper's δ, or under `auto` as many as the evidence flags."""
    least_icd, most_icd = tables.icd_range
    match settings.threshold:
        case "empirical":
            return _PAPER_SHARE
        case "strict":
            return _PAPER_SHARE * most_icd
        case "relaxed":
            return min(least_icd, 0.5)
        case "auto":
            log_odds = tables.sample_log_odds
            return np.count_nonzero(log_odds > alert_log_odds(settings)) / max(len(log_odds), 1)


def usual_rows(tables: DetectorTables) -> Bools:
    """The cases of the sample that the evidence has nothing against."""
    return tables.sample_log_odds <= 0


class Calibration:
    """Gives meaning to one detector's raw scores, from those that it gave the model's sample."""

    def __init__(self, settings: DetectionSettings, tables: DetectorTables, sample_scores: Floats) -> None:
        self._forest_alone = tables.encoding.composite is not None
        self._certain = CERTAIN if settings.threshold == "auto" else math.inf
        self._knots, self._terms = _term_curve(sample_scores[usual_rows(tables)])
        if self._forest_alone:
            self._cutoff = _cutoff(sample_scores, flagged_share(settings, tables))
        elif settings.threshold == "auto":
            self._cutoff = alert_log_odds(settings)
        else:
            combined = self._combined(sample_scores, tables.sample_log_odds)
            self._cutoff = _cutoff(combined, flagged_share(settings, tables))

    def judge(self, raw_scores: Floats, log_odds: Floats) -> tuple[Floats, Bools]:
        if self._forest_alone:
            return raw_scores, (raw_scores > self._cutoff) | (log_odds >= self._certain)
        combined = self._combined(raw_scores, log_odds)
        return score_of(combined), combined > self._cutoff

    def _combined(self, raw_scores: Floats, log_odds: Floats) -> Floats:
        combined: Floats = log_odds + np.interp(raw_scores, self._knots, self._terms)
        return combined


def score_of(log_odds: Floats) -> Floats:
    """0.5 at even odds. Unlike a probability, it still ranks cases whose odds are overwhelming."""
    return 0.5 + 0.5 * log_odds / (np.abs(log_odds) + _SCORE_SCALE)


def _term_curve(usual_scores: Floats) -> tuple[Floats, Floats]:
    """Raw scores, and the log-odds that each adds: its bounded surprise among usual cases."""
    if len(usual_scores) < _FEWEST_USUAL:
        return np.zeros(1), np.zeros(1)
    knots = np.sort(usual_scores)
    tails = 1 - knots.searchsorted(knots) / len(knots)  # ties count as no stranger than each other
    terms = (_TERM_A_NAT * np.log(_NEUTRAL_TAIL / tails)).clip(-MOST_TERM, MOST_TERM)
    return np.append(knots, knots[-1] + _PAST_SAMPLE), np.append(terms, MOST_TERM)


def _cutoff(scores: Floats, share: float) -> float:
    """The value that `share` of the scores exceed. With nothing to go by, none does."""
    return float(np.quantile(scores, 1 - share)) if len(scores) else math.inf
