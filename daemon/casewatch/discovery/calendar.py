"""The usual days and hours of each activity."""

from casewatch.cases.traces import Traces
from casewatch.model.calendar import Calendar, always_open


def learn_calendar(traces: Traces, zone: str) -> Calendar:
    return always_open(len(traces.vocabulary.activities))
