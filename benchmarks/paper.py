"""The consistency paper's experiment: its vector and thresholds on its four logs, with our injector.

python -m benchmarks.paper [--seeds N]
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.svm import OneClassSVM

from benchmarks.accuracy.measures import best_f1
from benchmarks.tables import print_table
from casewatch.arrays import Codes, Singles
from casewatch.cases.traces import Traces
from casewatch.cases.whole_log import traces_of
from casewatch.detectors.forests import Forests
from casewatch.detectors.isolation import IsolationForest
from casewatch.detectors.learning import fit_isolation_trees
from casewatch.detectors.vectors import Measures, encode
from casewatch.events.batch import EventBatch
from casewatch.events.files.reading import read_log
from casewatch.offline.scoring import score_log
from casewatch.settings import Settings, load_settings
from casewatch.simulation.injection import inject
from casewatch.simulation.labels import NORMAL
from casewatch.training.learning import learn
from casewatch.verdicts.judge import Judge
from tests.support.data import DATA

LOGS = {
    "BPIC13 closed": "BPIC13_closed_problems",
    "Helpdesk": "Helpdesk",
    "Sepsis": "Sepsis",
    "Prepaid": "BPIC20_PrepaidTravelCost",
}
RATES = (0.05, 0.1, 0.2)
THRESHOLDS = ("empirical", "strict", "relaxed")
FOREST_SIZES = (10, 50, 100, 200)
COMPARED_RATE = 0.1
MOST_ONE_HOT_VALUES = 1000  # a field with more is an identifier


def paper_settings(threshold: str = "empirical") -> Settings:
    keys = {
        "discovery.miner": "split",
        "scoring.neighbourhood": "shortest-path",
        "detection.vector": "paper",
        "detection.threshold": threshold,
    }
    return load_settings(assignments=list(keys.items()))


def one_hot(traces: Traces, codes: Codes, width: int) -> Singles:
    """Whether each case has each code."""
    present = np.zeros((len(traces), width), np.float32)
    present[traces.owners[codes >= 0], codes[codes >= 0]] = 1
    return present


def inputs_of(measures: Measures, composite: Singles) -> dict[str, Singles]:
    """The four inputs of Figure 8, and the whole vector."""
    traces, vocabulary = measures.traces, measures.traces.vocabulary
    activities = one_hot(traces, traces.activities, len(vocabulary.activities))
    attributes = [
        one_hot(traces, traces.values[:, field], len(labels))
        for field, labels in enumerate(vocabulary.values)
        if len(labels) <= MOST_ONE_HOT_VALUES
    ]
    return {
        "One-hot activities": activities,
        "One-hot activities and attributes": np.hstack([activities, *attributes]),
        "BCD": measures.bcd.astype(np.float32)[:, None],
        "ICD": measures.icd.astype(np.float32)[:, None],
        "Composite vector": composite,
    }


def trial(events: EventBatch, rate: float, seed: int) -> Iterator[tuple[str, float]]:
    """Every figure for one injected log. Nothing but the measuring sees the labels."""
    events, labels = inject(events, rate, seed, foreign_share=1)  # the paper's logs gained activities
    injected = {label.case_id for label in labels if label.kind != NORMAL}
    model, traces, held_out = learn(traces_of(events, Settings()), paper_settings())
    truth = np.array([case_id in injected for case_id in traces.case_ids])
    for threshold in THRESHOLDS:
        settings = paper_settings(threshold)
        judgement = Judge(model, Forests(settings, online=False), settings).closed(traces, held_out)
        yield f"F1, {threshold}", f1_score(truth, judgement.anomalous)
    yield "AUC", roc_auc_score(truth, judgement.scores)
    yield "Best F1", best_f1(judgement.scores, truth)
    composite = encode(judgement.measures, model.detectors.encoding)
    svm = -OneClassSVM().fit(composite).score_samples(composite)
    yield "SVM AUC", roc_auc_score(truth, svm)
    yield "SVM best F1", best_f1(svm, truth)
    default = {verdict.case_id: verdict.score for verdict in score_log(events, Settings()).verdicts}
    scores = np.array([default[case_id] for case_id in traces.case_ids])
    yield "Default AUC", roc_auc_score(truth, scores)
    yield "Default best F1", best_f1(scores, truth)
    if rate == COMPARED_RATE:
        for name, vectors in inputs_of(judgement.measures, composite).items():
            for trees in FOREST_SIZES:
                forest = IsolationForest(fit_isolation_trees(vectors, trees, seed))
                yield f"{name}/{trees}", roc_auc_score(truth, forest.score(vectors))
        yield "Low ICD, with no forest/100", roc_auc_score(truth, -judgement.measures.icd)


def main(seeds: int) -> None:
    found: dict[tuple[str, float, str], list[float]] = defaultdict(list)
    for log, file in LOGS.items():
        events = read_log(DATA / "logs" / f"{file}.xes.gz", Settings()).events
        for rate in RATES:
            for seed in range(seeds):
                for measure, value in trial(events, rate, seed):
                    found[log, rate, measure].append(value)

    def mean(log: str, rate: float, measure: str) -> str:
        return f"{np.mean(found[log, rate, measure]):.2f}"

    own = ["AUC", "Best F1", *(f"F1, {threshold}" for threshold in THRESHOLDS)]
    for measures in (own, ["SVM AUC", "SVM best F1", "Default AUC", "Default best F1"]):
        rows = [[log, f"{rate:.0%}", *(mean(log, rate, name) for name in measures)] for log in LOGS for rate in RATES]
        print_table(["Log", "Anomalies", *measures], rows)
    inputs = list(dict.fromkeys(name.split("/")[0] for _, _, name in found if "/" in name))
    rows = [[name, *(mean(log, COMPARED_RATE, f"{name}/100") for log in LOGS)] for name in inputs]
    print_table(["Input", *LOGS], rows)
    rows = [
        [name, *(mean("BPIC13 closed", COMPARED_RATE, f"{name}/{trees}") for trees in FOREST_SIZES)]
        for name in inputs[:-1]
    ]
    print_table(["Input", *(f"{trees} trees" for trees in FOREST_SIZES)], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="injections to average over")
    if not DATA.is_dir():
        sys.exit("set CASEWATCH_DATA to the folder of public logs")
    main(parser.parse_args().seeds)
