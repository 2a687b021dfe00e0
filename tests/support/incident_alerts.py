"""An incident's alerts made to order, for the code that reads them."""

from casewatch.verdicts.envelope import envelope
from casewatch.verdicts.records import Cause, IncidentData
from tests.support.alerts import NOON


def incident_alert(state="opened", incident="i-1", examples=("a",), cases=120):
    cause = Cause("app", "beta", 0.97, 0.08, "97% have app 'beta', against 8% of the rest")
    facts = {"kind": "deviation", "activity": "check", "since": NOON, "cases": cases, "examples": list(examples)}
    data = IncidentData(incident=incident, summary=f"{cases} cases skipped 'pay'", causes=[cause], **facts)
    return envelope("claims", f"casewatch.incident.{state}", NOON * 1000, data, incident, cases)
