"""Runs a command on a log, and compares what it says with the labels."""

import contextlib
import csv
import gzip
import io
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson

from casewatch.cli.main import main as casewatch
from tests.support.data import DATA

FAMILIES = {
    "Sepsis": ["sepsis"],
    "BPIC13 closed": ["bpic13closed"],
    "Simulated": ["p2p", "paper", "medium", "gigantic"],
    "Prepaid": ["prepaid"],
}
CASE_ALERTS = {"casewatch.case.deviating", "casewatch.case.stalled", "casewatch.case.anomalous"}


@dataclass(frozen=True)
class Label:
    kind: str
    positions: list[int]


def logs_of(family, rates=range(100)):
    logs = [log for name in FAMILIES[family] for log in sorted(DATA.glob(f"labelled/{name}-??.csv.gz"))]
    return [log for log in logs if int(log.name[-9:-7]) in rates]


def labels_of(log):
    """By case, in the order in which cases start."""
    with gzip.open(log.with_name(log.name.replace(".csv", ".labels.csv")), "rt") as rows:
        return {
            row["case_id"]: Label(row["kind"], [*map(int, row.get("positions", "").split())])
            for row in csv.DictReader(rows)
        }


def run(command, log, *options):
    """Each case's last verdict, and the alerts. The command runs in this process, which spares its start-up."""
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stderr(io.StringIO()) as said,
        contextlib.redirect_stdout(said),
    ):
        cases, alerts = Path(folder, "cases.jsonl"), Path(folder, "alerts.jsonl")
        outputs = {"score": ["-o", cases], "replay": ["--cases", cases, "--alerts", alerts]}.get(command, [])
        cases.touch()
        if casewatch([command, *map(str, [log, *outputs, *options])]):
            sys.exit(said.getvalue())
        verdicts = {verdict["case_id"]: verdict for verdict in map(orjson.loads, cases.read_bytes().splitlines())}
        return verdicts, [*map(orjson.loads, alerts.read_bytes().splitlines())] if alerts.exists() else []


def alerted(alerts):
    """Even if the alert was cleared later."""
    return {alert["subject"] for alert in alerts if alert["type"] in CASE_ALERTS}


def f1(flagged, anomalous):
    return 2 * (flagged & anomalous).sum() / max(flagged.sum() + anomalous.sum(), 1)


def best_f1(scores, anomalous):
    """Cases with equal scores fall on the same side of the threshold."""
    order = np.argsort(-scores)
    cuts = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    return (2 * np.cumsum(anomalous[order])[cuts] / (cuts + 1 + anomalous.sum())).max()


def compare(verdicts, labels):
    """Over the labelled cases: F1 at the best threshold and at the default, and the caught cases' position and kind."""
    anomalous = np.array([label.kind != "normal" for label in labels.values()])
    scores = np.array([verdicts[case]["score"] or 0.0 for case in labels])
    flagged = np.array([verdicts[case]["anomalous"] for case in labels])
    caught = [
        (verdicts[case]["deviations"][0], label)
        for case, label in labels.items()
        if label.kind != "normal" and verdicts[case]["anomalous"]
    ]
    placed = [any(abs(found["position"] - at) <= 1 for at in label.positions) for found, label in caught]
    named = [found["kind"].replace("late", "early") == label.kind.replace("late", "early") for found, label in caught]
    shares = [np.mean(right) if right else 0.0 for right in (placed, named)]
    return np.array([best_f1(scores, anomalous), f1(flagged, anomalous), *shares])


def later_half(labels, verdicts):
    cases = sorted(labels, key=lambda case: verdicts[case]["started"])
    return {case: labels[case] for case in cases[len(cases) // 2 :]}
