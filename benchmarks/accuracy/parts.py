"""What each part of the evidence adds. No setting removes one, so this calls the learner itself."""

from dataclasses import replace
from unittest import mock

import numpy as np

from benchmarks.accuracy.measures import FAMILIES, best_f1, labels_of, logs_of
from benchmarks.tables import print_table
from casewatch.cases.vocabulary import MISSING
from casewatch.cases.whole_log import traces_of
from casewatch.checks.sequence.learning import contexts as evidence_experts
from casewatch.checks.sequence.learning import fitting as evidence
from casewatch.checks.sequence.tables import ACTIVITY, CHANGES, LAST
from casewatch.events.files.reading import read_log
from casewatch.settings import Settings

_RATES = (10, 15)


def _whole(traces):
    return evidence.learn_evidence(traces)[1].log_odds


def _no_repairs(traces):
    features = evidence.learn_evidence(traces)[1].features
    return features[:, 2] + features[:, 4]  # the worst step's surprise and the worst value's


def _one_round(traces):
    with mock.patch.object(evidence, "_ROUNDS", 1):
        return _whole(traces)


def _last_step_only(traces):
    with mock.patch.object(evidence_experts, "_FOR_STEPS", (0, LAST)):
        return _whole(traces)


def _activity_only(traces):
    alone = (CHANGES, ACTIVITY)
    with mock.patch.multiple(evidence_experts, _FOR_VALUES=alone, _FOR_FLEETING_VALUES=alone, _WITH_A_SIBLING=()):
        return _whole(traces)


def _no_attributes(traces):
    return _whole(replace(traces, values=np.full_like(traces.values, MISSING)))


PARTS = {
    "The evidence alone": _whole,
    "Ranked by worst surprise instead of by repairs": _no_repairs,
    "Suspects counted like other cases": _one_round,
    "Steps predicted from the last step only": _last_step_only,
    "Values predicted from the activity only": _activity_only,
    "No attributes": _no_attributes,
}


def parts():
    families = [[_loaded(log) for log in logs_of(family, _RATES)] for family in FAMILIES]
    rows = (
        [name, *(f"{np.mean([best_f1(rank(traces), truth) for traces, truth in logs]):.3f}" for logs in families)]
        for name, rank in PARTS.items()
    )
    print_table(["F1 at the best threshold", *FAMILIES], rows)


def _loaded(log):
    traces, labels = traces_of(read_log(log, Settings()).events, Settings()).compacted(), labels_of(log)
    return traces, np.array([labels[case].kind != "normal" for case in traces.case_ids])
