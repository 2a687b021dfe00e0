"""One check by itself."""

from casewatch.checks.contract import Context, TrainingSet
from casewatch.process.mining import mine
from casewatch.settings import Settings


def learned(check, traces, settings=None):
    """Mining takes a while, so only a check that reads the graph gets one."""
    settings = settings or Settings()
    graph = mine(traces, settings, None) if check.name in ("sequence", "consistency") and len(traces) else None
    section = check.learn(TrainingSet(traces, settings, graph), None).section
    return check(section, Context(traces.vocabulary, graph, settings))
