"""From the weighings of the training cases: how common each fault is, and which cases to learn from."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np

from casewatch.arrays import Floats, Ints, Records
from casewatch.cases.traces import ENDED, MISSING_END, Traces
from casewatch.checks.sequence.counting import WEIGHT_STEPS
from casewatch.checks.sequence.learning.variables import RESTLESS, RESTLESS_TURNOVER
from casewatch.checks.sequence.tables import KEEP, RECALL, EvidenceTables, Priors

# Part of each fault's prior is this guess, so that a kind which the training cases lack is still looked for.
_FAULTS = np.array([0.2, 0.15, 0.04, 0.17, 0.22, 0.04, 0.18])
_GUESSED, _PRIOR_CASES = 0.6, 0.5
_STEP_GATES = 0.02, 0.06

_MANY_CASES = 800  # a model of fewer has met only part of what is normal
_CAUTION = 2.0  # nats, for having seen few faults and for each factor e below _MANY_CASES
_QUIET, _UNTIDY = 0.025, 0.06  # shares of cases: faulty, and near even odds
_FEW_VALUES = 8
_UNSTRUCTURED_MARGIN = 1.75  # times the 99th percentile


def first_priors(traces: Traces) -> Priors:
    return Priors(0.2, _FAULTS, 1e-3, float(np.median(traces.lengths)))


def gates(variables: Records, models: list[Records]) -> Floats:
    """Below which probability each variable counts as a surprise."""
    # A wrong value in a field that keeps its value shows as two mild surprises, in any other as one strong one.
    sticky = np.array([(own["uses"] & (KEEP | RECALL)).any() for own in models])
    found: Floats = np.minimum(variables["uniform"] * np.where(sticky, 1, 0.1), variables["usual"] / 8)
    found[0] = _STEP_GATES[1]
    return found


def reweigh(traces: Traces, priors: Priors, weighings: Records, all_counted: bool) -> tuple[Priors, Floats]:
    """New priors, and the weight with which to count each case and its end."""
    ratios = np.exp(weighings["log_ratio"])
    # Each fault's own ratio. A further repair counts towards the fault of the first.
    masses = weighings["faults"].astype(np.float64)
    by_fault = masses * (ratios / (masses.sum(axis=1) + 1e-30))[:, None] / priors.faults
    shares = priors.anomalous * priors.faults
    for _ in range(10):
        blame = by_fault * shares
        shares = (blame / (blame.sum(axis=1, keepdims=True) + 1 - shares.sum())).mean(axis=0)
        shares += _FAULTS * _PRIOR_CASES / len(traces)
        shares *= min(0.5 / shares.sum(), 1)
    recurring = _recurring(traces)  # only a fault that recurs can have been learned as normal
    if all_counted:
        hidden = recurring * np.array([_share_that_fits(own, 0.6) for own in by_fault.T])
        shares[hidden.argmax()] = max(shares[hidden.argmax()], hidden.max())
        shares *= max(recurring * _share_that_fits(ratios, 0.5) / shares.sum(), 1)
    anomalous = float(np.clip(shares.sum(), 0.01, 0.5))
    faults = (1 - _GUESSED) * shares / shares.sum() + _GUESSED * _FAULTS
    ratios = np.maximum(ratios, by_fault @ faults)
    wrong = anomalous * ratios / (anomalous * ratios + 1 - anomalous)
    by_silence = traces.flags & (ENDED | MISSING_END) == 0
    was_cut = np.where(by_silence, np.minimum(priors.cut / weighings["end"], 1), 0)
    cut = (((1 - wrong) * was_cut).sum() + 0.01) / (traces.lengths[by_silence].sum() + 100)
    # Real faults crowd into fewer patterns than our even priors expect, and the surplus would be learned as normal.
    # So the more anomalies there are, the less we count a case that one repair turns into an unremarkable one.
    margin = min(25 * anomalous, 4) * recurring * min(len(traces) / _MANY_CASES, 1) * weighings["mended"]
    normal = 1 / (1 + ratios * np.exp(margin) * anomalous / (1 - anomalous))
    weights = np.round(np.column_stack((normal, normal * (1 - was_cut))) * WEIGHT_STEPS) / WEIGHT_STEPS
    return Priors(anomalous, faults, float(cut), priors.length), weights


def _recurring(traces: Traces) -> float:
    """The share of cases whose steps another case has too."""
    steps = traces.activities.tobytes()
    variants = Counter(
        steps[start:stop] for start, stop in pairwise((traces.offsets * traces.activities.itemsize).tolist())
    )
    return 1 - list(variants.values()).count(1) / len(traces)


def _share_that_fits(ratios: Floats, enough: float) -> float:
    """The share of anomalies that the counts may have taken for normal.

    Counts that hold a share s of faulty cases give each of them a ratio near 1 / s. The ratios, over the number of
    cases, add up to the part of all possible faults that the cases show; s is read off where that is `enough`.
    """
    ascending = np.sort(ratios)
    at = np.searchsorted(np.cumsum(ascending), enough * len(ratios))
    return min(1 / float(ascending[at]), 0.5) if at < len(ratios) else 0.0


def is_unstructured(weighings: Records, lengths: Ints) -> bool:
    """Whether odd steps are the rule: by counts of all cases, most have a clear fault or take a very rare step."""
    plain = weighings["log_ratio"] < 3
    rare = weighings["worst_step"] < np.minimum(0.005, 0.2 / lengths)  # a long case meets something rare by luck
    return bool(plain.mean() < 0.4 or rare[plain].mean() > 0.36)


def with_limits(tables: EvidenceTables, weighings: Records, unstructured: bool) -> EvidenceTables:
    """Which steps are worth a search, and the least threshold. Calibration may raise that."""
    ratios, variables, threshold = weighings["log_ratio"], tables.variables.copy(), 0.0
    # Search no more cases than it takes to find those that may alert.
    by_steps = weighings["worst_step"][(ratios > 0) & (weighings["worst_value"] <= 1)]
    variables["gate"][0] = np.clip(1.5 * np.quantile(by_steps, 0.98) if len(by_steps) else 0, *_STEP_GATES)
    quiet = tables.priors.anomalous < _QUIET
    # Without faults to learn from, the next oddity is likelier a change, so such a model stays young for longer.
    young = len(ratios) < _MANY_CASES * (2 if quiet else 0.5)
    if restless := (variables["unrest"] > RESTLESS).any() or ((np.abs(ratios) < 1).mean() > _UNTIDY and quiet):
        # It varies by itself, so the next cases are stranger than the held-out ones: ask for even posterior odds.
        caution = _CAUTION * (quiet + max(np.log(_MANY_CASES / len(ratios)), 0))
        threshold = float(np.log(1 / tables.priors.anomalous - 1) + caution)
    if unstructured or (young and restless):
        # It has not met all the steps, or all the people, of a process that varies by itself.
        varied = (variables["uniform"] < 1 / _FEW_VALUES) | (variables["field"] < 0)
        variables["closed"][varied] = 0
        variables["turnover"][varied] = np.maximum(variables["turnover"][varied], RESTLESS_TURNOVER)
    if unstructured:  # no normal core to calibrate on: only a case with several faults stands out
        threshold = max(_UNSTRUCTURED_MARGIN * float(np.quantile(ratios, 0.99)), threshold)
        variables["gate"] /= 20
    return replace(tables, variables=variables, threshold=threshold, novelty=float(np.log(len(ratios))))
