"""From the weighings of the training cases: how common each fault is, which cases to learn from, and where to alert."""

from dataclasses import replace

import numpy as np

from casewatch.arrays import Floats, Records
from casewatch.cases.traces import ENDED, TAILLESS, Traces
from casewatch.model.evidence import KEEP, RECALL, EvidenceTables, Priors
from casewatch.scoring.evidence.counting import WEIGHT_STEPS

# Half of each fault's prior is this guess, so that a kind which the training cases lack is still looked for.
_FAULTS = np.array([0.2, 0.15, 0.04, 0.17, 0.22, 0.04, 0.18])
_STEP_GATES = 0.02, 0.06

_LOWEST, _HIGHEST = 0.5, 4.0  # thresholds, as the log of a likelihood ratio
_TAIL = 0.45  # on the public logs, natural oddities thin out by about this much for each unit of that
_FALSE_SHARE, _FALSE_PER_ALERT = 0.005, 0.2  # the false alarms allowed: of all cases, or of the clear anomalies
_UNSTRUCTURED_SHARE = 0.015


def first_priors(traces: Traces) -> Priors:
    return Priors(0.2, _FAULTS, 1e-3, float(np.median(traces.lengths)))


def gates(variables: Records, experts: list[Records]) -> Floats:
    """Below which chance each variable counts as a surprise."""
    # A wrong value in a field that keeps its value shows as two mild surprises, in any other as one strong one.
    sticky = np.array([(own["uses"] & (KEEP | RECALL)).any() for own in experts])
    found: Floats = np.minimum(variables["uniform"] * np.where(sticky, 1, 0.1), variables["usual"] / 8)
    found[0] = _STEP_GATES[1]
    return found


def reweigh(traces: Traces, priors: Priors, weighings: Records) -> tuple[Priors, Floats]:
    """New priors, and the weight with which to count each case and its end."""
    ratios, anomalous = np.exp(weighings["log_ratio"]), priors.anomalous
    for _ in range(10):
        wrong = anomalous * ratios / (anomalous * ratios + 1 - anomalous)
        anomalous = float(np.clip(wrong.mean(), 0.01, 0.5))
    anomalous = max(anomalous, _share_that_fits(ratios))
    masses = weighings["faults"].astype(np.float64)
    faults = (wrong[:, None] * masses / (masses.sum(axis=1, keepdims=True) + 1e-30)).sum(axis=0) + 30 * _FAULTS
    by_silence = traces.flags & (ENDED | TAILLESS) == 0
    was_cut = np.where(by_silence, np.minimum(priors.cut / weighings["end"], 1), 0)
    cut = (((1 - wrong) * was_cut).sum() + 0.01) / (traces.lengths[by_silence].sum() + 100)
    # Real faults crowd into fewer patterns than our even priors expect, and the surplus would be learned as normal.
    # So the more anomalies there are, the less we count a case that one repair turns into an unremarkable one.
    margin = min(25 * anomalous, 4) * weighings["mended"]
    normal = 1 / (1 + ratios * np.exp(margin) * anomalous / (1 - anomalous))
    weights = np.round(np.column_stack((normal, normal * (1 - was_cut))) * WEIGHT_STEPS) / WEIGHT_STEPS
    return Priors(anomalous, (faults / faults.sum() + _FAULTS) / 2, float(cut), priors.length), weights


def _share_that_fits(ratios: Floats) -> float:
    """The share of anomalies that the counts may have taken for normal.

    Counts that hold a share s of faulty cases give each of them a ratio near 1 / s. The ratios, over the number of
    cases, add up to the part of all possible faults that the cases show; s is read off where that reaches a half.
    """
    ascending = np.sort(ratios)
    at = np.searchsorted(np.cumsum(ascending), len(ratios) / 2)
    return min(1 / float(ascending[at]), 0.5) if at < len(ratios) else 0.0


def is_unstructured(weighings: Records) -> bool:
    """Whether odd steps are the rule: by counts of all cases, most have a clear fault or take a very rare step."""
    plain = weighings["log_ratio"] < 3
    return bool(plain.mean() < 0.4 or (weighings["worst_step"][plain] < 0.005).mean() > 0.36)


def calibrated(tables: EvidenceTables, weighings: Records, unstructured: bool) -> EvidenceTables:
    ratios = weighings["log_ratio"]
    # Cases near even odds are nearly all natural. Their number tells how far the natural tail reaches.
    doubtful = ((np.abs(ratios) < 1).sum() + 1) / len(ratios)
    allowed = max(_FALSE_SHARE, _FALSE_PER_ALERT * (ratios > 3).mean())
    threshold = float(np.clip(np.log(doubtful / allowed) / _TAIL, _LOWEST, _HIGHEST))
    if unstructured:
        threshold = max(_HIGHEST, float(np.quantile(ratios, 1 - _UNSTRUCTURED_SHARE)))
    # Search no more cases than it takes to find those near the threshold.
    by_steps = weighings["worst_step"][(ratios > threshold - 1) & (weighings["worst_value"] <= 1)]
    variables = tables.variables.copy()
    variables["gate"][0] = np.clip(1.5 * np.quantile(by_steps, 0.98) if len(by_steps) else 0, *_STEP_GATES)
    floors = np.median(weighings["features"], axis=0)
    return replace(tables, variables=variables, threshold=threshold, feature_floors=floors)
