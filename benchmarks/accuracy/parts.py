"""What each check and the forests add. No setting removes one, so this reads what the judge was told."""

import numpy as np

from benchmarks.accuracy.measures import FAMILIES, best_f1, f1, labels_of, logs_of
from benchmarks.accuracy.platform import machines
from benchmarks.tables import print_table
from casewatch.cases.whole_log import traces_of
from casewatch.checks.calibration import Calibration
from casewatch.detectors.forests import Forests
from casewatch.events.files.reading import read_log
from casewatch.settings import Settings
from casewatch.training.learning import learn
from casewatch.verdicts.judge import FOREST, Judge
from tests.support.data import DATA

_RATES = (10, 15)
_OTHERS = ("failures/hdfs", "labelled/scenario2-10", "failures/purchases")


def parts():
    logs = {family: logs_of(family, _RATES) for family in FAMILIES}
    logs |= {f"`{name.partition('/')[2]}`": [DATA / f"{name}.csv.gz"] for name in _OTHERS}
    found = {
        name: [_log_odds(read_log(log, Settings()).events, labels_of(log)) for log in own] for name, own in logs.items()
    }
    found["`platform`"] = [_log_odds(*machines())]
    names = dict.fromkeys(name for own in found.values() for log_odds, _ in own for name in log_odds)
    choices = {"All": names} | {f"Without `{name}`": names.keys() - {name} for name in names}
    choices |= {f"`{name}` alone": {name} for name in names}
    rows = ([title, *(_cell(own, kept) for own in found.values())] for title, kept in choices.items())
    print_table(["F1 at the best threshold / at the default", *found], rows)


def _log_odds(events, labels):
    model, traces, held_out = learn(traces_of(events, Settings()), Settings())
    found = Judge(model, Forests(Settings(), online=False), Settings()).closed(traces, held_out).assessment
    truth = np.array([labels[case].kind != "normal" for case in traces.case_ids])
    calibrations = model.calibrations | {FOREST: Calibration(model.detectors.threshold)}
    return {name: calibrations[name].log_odds(own.scores) for name, own in found.by_name.items()}, truth


def _cell(logs, kept):
    figures = []
    for log_odds, truth in logs:
        strongest = np.max(
            [np.full(len(truth), -20.0), *(own for name, own in log_odds.items() if name in kept)], axis=0
        )
        figures.append((best_f1(strongest, truth), f1(strongest > 0, truth)))
    return "{:.2f} / {:.2f}".format(*np.mean(figures, axis=0))
