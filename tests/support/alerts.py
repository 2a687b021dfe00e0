"""Alerts and verdicts made to order, for the code that reads them."""

import msgspec

from casewatch.checks.contract import Deviation
from casewatch.verdicts.envelope import envelope
from casewatch.verdicts.records import CaseAlertData, ProcessAlertData, Verdict, encode_record
from tests.support.topics import send

NOON = 1_767_614_400_000  # 5 January 2026, in milliseconds
HOUR = 3_600_000


def deviation(kind="insert", position=1, activity="check", **fields):
    usual = {"observed": activity, "expected": [], "score": 0.9, "summary": f"{kind} at '{activity}'"}
    return Deviation(kind=kind, position=position, activity=activity, **usual | fields)


def verdict(case, trace=("open", "check", "close"), deviations=(), score=0.9, closed_by="end"):
    times = NOON, NOON + (len(trace) - 1) * HOUR
    scores = score, bool(deviations), 0.8, 0.9, 0.85
    return Verdict(case, 0, list(trace), closed_by, False, *times, "m0del", "forest", *scores, list(deviations))


def case_alert(case, state="anomalous", deviations=None, clears=None, **fields):
    deviations = ([] if clears else [deviation()]) if deviations is None else deviations
    known = verdict(case, deviations=deviations, closed_by="end" if state == "anomalous" else None, **fields)
    data = CaseAlertData(
        *msgspec.structs.astuple(known),
        summary=deviations[0].summary if deviations else "the case is moving again",
        times=[NOON + step * HOUR for step in range(len(known.trace))],
        clears=clears,
    )
    return envelope("claims", f"casewatch.case.{state}", known.ended * 1000, data, case)


def cleared(alert):
    return case_alert(alert.subject, "cleared", clears=alert.id)


def drift_alert(new="'audit' now follows 'check'"):
    data = ProcessAlertData(summary="the process has changed", new=[new])
    return envelope("claims", "casewatch.process.drift", NOON * 1000, data)


def publish(bootstrap, name, alerts):
    send(bootstrap, f"{name}.alerts", [(alert.subject or None, encode_record(alert)) for alert in alerts])
