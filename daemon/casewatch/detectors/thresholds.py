"""From a detector's raw scores to a case's score and verdict."""

import math

import numpy as np

from casewatch.arrays import Bools, Floats
from casewatch.checks.calibration import Calibration, score_of
from casewatch.detectors.tables import DetectorTables
from casewatch.settings.detection import DetectionSettings

_OVERWHELMING = 6.0  # a margin that flags a case under `auto` even if the score is the forest's alone
_SENSITIVITY_RANGE = 8.0  # nats from sensitivity 0 to 1
_PAPER_SHARE = 0.05


def alert_margin(settings: DetectionSettings) -> float:
    """How far above its threshold a check must be for `auto` to flag a case."""
    return _SENSITIVITY_RANGE * (0.5 - settings.sensitivity)


def flagged_share(settings: DetectionSettings, tables: DetectorTables) -> float:
    """The share of training cases to flag: the paper's δ, or under `auto` as many as the checks flag."""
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
            return np.count_nonzero(log_odds > alert_margin(settings)) / max(len(log_odds), 1)


def usual_rows(tables: DetectorTables) -> Bools:
    """The cases of the sample that the checks have nothing against."""
    return tables.sample_log_odds <= 0


def surprise(raw_scores: Floats, usual_scores: Floats, excess: Floats | float) -> Floats:
    """How rarely a usual case is as isolated, in nats. `usual_scores` ascend.

    A forest cannot tell far from very far, so the `excess` of the furthest count carries the surprise on.
    """
    as_isolated = len(usual_scores) - usual_scores.searchsorted(raw_scores)
    return np.asarray(np.log((len(usual_scores) + 1) / (as_isolated + 1)) + excess)


class Decider:
    """Gives meaning to one detector's raw scores, from those that it gave the model's sample."""

    def __init__(self, settings: DetectionSettings, tables: DetectorTables, sample_scores: Floats) -> None:
        self.usual = np.sort(sample_scores[usual_rows(tables)])
        self._forest_alone, self._auto = tables.encoding.composite is not None, settings.threshold == "auto"
        self._calibration = Calibration(tables.threshold)
        if self._forest_alone:
            self._cutoff = _cutoff(sample_scores, flagged_share(settings, tables))
        elif self._auto:
            self._cutoff = alert_margin(settings)
        else:
            own = self._calibration.log_odds(surprise(sample_scores, self.usual, 0.0))
            self._cutoff = _cutoff(np.maximum(own, tables.sample_log_odds), flagged_share(settings, tables))

    def decide(self, raw_scores: Floats, surprises: Floats, log_odds: Floats, margins: Floats) -> tuple[Floats, Bools]:
        """Scores and verdicts. The last two arguments are the strongest check's."""
        if self._forest_alone:
            return raw_scores, (raw_scores > self._cutoff) | ((margins >= _OVERWHELMING) & self._auto)
        log_odds = np.maximum(log_odds, self._calibration.log_odds(surprises))
        margins = np.maximum(margins, surprises - self._calibration.threshold)
        return score_of(log_odds), (margins if self._auto else log_odds) > self._cutoff


def _cutoff(scores: Floats, share: float) -> float:
    """The value that `share` of the scores exceed. With nothing to go by, none does."""
    return float(np.quantile(scores, 1 - share)) if len(scores) else math.inf
