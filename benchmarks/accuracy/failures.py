"""Failures that no benchmark generator made: of a real system, in parallel processes, and those that auditors seek."""

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.accuracy.measures import alerted, compare, labels_of, later_half, run
from benchmarks.accuracy.platform import machines
from benchmarks.tables import print_table
from casewatch.events.writing import write_log
from tests.support.data import DATA

FAILURES = DATA / "failures"


def failures():
    with tempfile.TemporaryDirectory() as folder:
        events, labels = machines()
        write_log(events, made := Path(folder, "platform.csv"))
        logs = [FAILURES / "hdfs.csv.gz", *sorted(DATA.glob("labelled/scenario?-10.csv.gz"))]
        rows = [_row(log, labels_of(log)) for log in logs] + [_row(made, labels)]
        print_table(["F1", "`score`, best threshold", "`score`, default", "`replay`'s later half, default"], rows)
        print_table(["Contest log", "Right", "Fitting cases refused", "Misfits allowed"], _contest(Path(folder)))
    verdicts, alerts = run("replay", DATA / "labelled" / "scenario2-00.csv.gz")
    print(f"\nCases of `scenario2-00` that alert in `replay`: {len(alerted(alerts)) / len(verdicts):.1%}")
    print_table(["`purchases`", "Cases", "Flagged", "For example"], _purchases())


def _row(log, labels):
    replayed = run("replay", log)[0]
    figures = *compare(run("score", log)[0], labels)[:2], compare(replayed, later_half(labels, replayed))[1]
    return [f"`{log.name.split('.')[0]}`", *(f"{figure:.3f}" for figure in figures)]


def _contest(folder):
    shares = []
    for training in sorted(FAILURES.glob("contest*-train.csv.gz")):
        test = training.with_name(training.name.replace("train", "test"))
        run("discover", training, "-o", folder / "model.json")
        verdicts, labels = run("score", test, "--model", folder / "model.json")[0], labels_of(test)
        flagged, misfit = np.array(
            [(verdicts[case]["anomalous"], one.kind != "normal") for case, one in labels.items()]
        ).T
        shares.append((flagged == misfit).mean())
        yield [training.name[:9], f"{shares[-1]:.1%}", str((flagged & ~misfit).sum()), str((~flagged & misfit).sum())]
    yield ["Mean", f"{np.mean(shares):.1%}", "", ""]


def _purchases():
    log, by_kind = FAILURES / "purchases.csv.gz", defaultdict(list)
    verdicts = run("score", log)[0]
    for case, label in labels_of(log).items():
        by_kind[label.kind].append(verdicts[case])
    for kind, own in sorted(by_kind.items()):
        said = [verdict["deviations"][0]["summary"] for verdict in own if verdict["anomalous"]]
        yield [kind, f"{len(own):,}", str(len(said)), "".join(said[:1])]
