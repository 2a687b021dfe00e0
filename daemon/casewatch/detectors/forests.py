"""One partition's detectors: which of the two is in use, what it decides, and what the trees have learned.

Decisions depend only on the model and the order of the cases. The state is two windows of counts; the choice of
detector and its calibration are derived from them.
"""

import functools
import logging
import math
from dataclasses import dataclass

import numpy as np
import xxhash

from casewatch.arrays import Bools, Flags, Floats, Ints
from casewatch.checks.contract import Deviation, Findings
from casewatch.detectors.half_space import WINDOW, HalfSpaceTrees, count, leaves_of, no_cases
from casewatch.detectors.health import healthy
from casewatch.detectors.isolation import IsolationForest
from casewatch.detectors.shape import excess, explain
from casewatch.detectors.tables import DetectorTables
from casewatch.detectors.thresholds import Decider, alert_margin, surprise, usual_rows
from casewatch.detectors.vectors import Measures, raw_vectors, squashed
from casewatch.errors import InputError
from casewatch.settings import Settings


@dataclass(frozen=True, slots=True)
class Decisions:
    score: Floats
    anomalous: Bools
    detectors: list[str]
    findings: Findings  # the forests' own


@dataclass(frozen=True, slots=True)
class ForestChanges:
    space: str  # names the splits and columns that the counts belong to
    filling: Flags  # each leaf's count in the window under way
    filled: int  # that window's cases
    window: Flags | None  # the last full window, unless it is the same as before


class Forests:
    def __init__(self, settings: Settings, online: bool) -> None:
        self._settings = settings.detection
        self._online = online
        self._forced = self._settings.detector == HalfSpaceTrees.name
        self._learns = self._forced or (online and self._settings.detector == "auto")
        self._tables: DetectorTables | None = None
        self._sample_leaves: Ints | None = None
        self._in_use: tuple[HalfSpaceTrees | IsolationForest, Decider] | None = None
        self._fallback: tuple[IsolationForest, Decider] | None = None
        self._space = ""
        self._window: Flags | None = None
        self._filling, self._filled = no_cases(), 0
        self._filling_changed = self._window_changed = False

    @property
    def threshold(self) -> float:
        """The margin above which an open case alerts. The paper's methods judge only whole cases."""
        early = self._settings.vector == "evidence" and self._settings.threshold == "auto"
        return alert_margin(self._settings) if early else math.inf

    @property
    def name(self) -> str | None:
        """The detector that will judge the next case; None without a model."""
        return None if self._tables is None else self._choose(self._tables)[0].name

    def adopt(self, tables: DetectorTables) -> None:
        """The trees keep their counts if the new model's vectors lie in the same space."""
        learned_for = "evidence" if tables.encoding.composite is None else "paper"
        if learned_for != self._settings.vector:
            mismatch = f"the model was learned with detection.vector = {learned_for!r}"
            if not self._online:
                raise InputError(f"{mismatch}; use that setting, or discover the model again")
            _warn_once(f"{mismatch}, which stays in use until the next model")
        self._tables = tables
        self._sample_leaves = self._in_use = self._fallback = None
        if self._learns and (space := _space_of(tables)) != self._space:
            self.apply(ForestChanges(space, no_cases(), 0, None))
            self._filling_changed = True

    def decide(self, measures: Measures, learn: bool = True) -> Decisions:
        """Judge closed cases in closing order."""
        tables = self._tables
        assert tables is not None, "adopt a model first"
        raw, shape, log_odds = raw_vectors(measures, tables.encoding), tables.encoding.shape, measures.log_odds
        vectors, beyond = squashed(raw, tables.encoding), np.zeros(len(raw))
        if shape and shape.cases:
            beyond = excess(raw[:, : len(shape.highest)], shape).max(axis=1)
        surprises = np.empty(len(vectors))

        def explain_case(case: int) -> list[Deviation]:
            return explain(measures.traces, case, shape, round(decisions.score.item(case), 6)) if shape else []

        findings = Findings(surprises, explain_case)
        decisions = Decisions(np.empty(len(vectors)), np.empty(len(vectors), np.bool_), [], findings)
        leaves = leaves_of(vectors if self._learns else vectors[:0], tables.half_spaces)
        # The trees never learn from a suspect, so a burst of anomalies does not become their norm.
        lessons = np.flatnonzero((log_odds <= 0) & (self._learns and learn))
        start = 0
        while start < len(vectors):
            lesson, lessons = lessons[: WINDOW - self._filled], lessons[WINDOW - self._filled :]
            stop = int(lesson[-1]) + 1 if self._filled + len(lesson) == WINDOW else len(vectors)
            detector, decider = self._choose(tables)
            part = np.s_[start:stop]
            if isinstance(detector, HalfSpaceTrees):
                scores = detector.score_leaves(leaves[:, part])
            else:
                scores = detector.score(vectors[part])
            surprises[part] = surprise(scores, decider.usual, beyond[part])
            decided = decider.decide(scores, surprises[part], log_odds[part], measures.margins[part])
            decisions.score[part], decisions.anomalous[part] = decided
            decisions.detectors.extend([detector.name] * (stop - start))
            if len(lesson):
                self._learn(leaves.take(lesson, axis=1))
            start = stop
        return decisions

    def changes(self) -> ForestChanges | None:
        """What the trees have learned since the last call."""
        if not self._filling_changed:
            return None
        window = self._window if self._window_changed else None
        self._filling_changed = self._window_changed = False
        return ForestChanges(self._space, self._filling, self._filled, window)

    def apply(self, changes: ForestChanges) -> None:
        if changes.window is not None or changes.space != self._space:
            self._window, self._in_use = changes.window, None
        self._space, self._filling, self._filled = changes.space, changes.filling, changes.filled

    def state(self) -> ForestChanges:
        """Everything since the start."""
        return ForestChanges(self._space, self._filling, self._filled, self._window)

    def _learn(self, leaves: Ints) -> None:
        self._filling = self._filling + count(leaves)  # a new array, as changes() and state() hand out the old one
        self._filled += leaves.shape[1]
        self._filling_changed = True
        if self._filled == WINDOW:
            self.apply(ForestChanges(self._space, no_cases(), 0, self._filling))
            self._window_changed = True

    def _choose(self, tables: DetectorTables) -> tuple[HalfSpaceTrees | IsolationForest, Decider]:
        if self._in_use is None:
            self._in_use = self._trees(tables) or self._isolation_forest(tables)
        return self._in_use

    def _trees(self, tables: DetectorTables) -> tuple[HalfSpaceTrees, Decider] | None:
        """The half-space trees, if they are forced, or warm and healthy."""
        if not self._forced and (not self._learns or self._window is None):
            return None
        if self._sample_leaves is None:
            self._sample_leaves = leaves_of(tables.sample, tables.half_spaces)
        window = self._window
        if window is None:  # forced while cold: the sample stands in for a first window
            usual = np.flatnonzero(usual_rows(tables))
            window = count(
                self._sample_leaves[:, usual[np.arange(WINDOW) * len(usual) // WINDOW] if len(usual) else usual]
            )
        trees = HalfSpaceTrees(tables.half_spaces, window)
        scores = trees.score_leaves(self._sample_leaves)
        if self._forced or healthy(trees.own_score, scores[usual_rows(tables)]):
            return trees, Decider(self._settings, tables, scores)
        return None

    def _isolation_forest(self, tables: DetectorTables) -> tuple[IsolationForest, Decider]:
        if self._fallback is None:
            forest = IsolationForest(tables.isolation_trees)
            self._fallback = forest, Decider(self._settings, tables, forest.score(tables.sample))
        return self._fallback


def _space_of(tables: DetectorTables) -> str:
    """Default vectors compare across models that count the same things in the same units. Composite ones do not."""
    parts = [tables.half_spaces.columns.tobytes(), tables.half_spaces.cuts.tobytes(), tables.encoding.unit.tobytes()]
    if tables.encoding.composite is not None:
        parts.append(tables.sample.tobytes())
    return xxhash.xxh3_64_hexdigest(b"".join(parts))


@functools.cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)
