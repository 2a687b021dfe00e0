"""One check by itself."""

from functools import cache

from casewatch.checks.contract import Context, TrainingSet
from casewatch.process.mining import mine
from casewatch.settings import Settings


def learned(check, traces, settings=None):
    """Only a check that asks for the graph while it learns gets one."""
    settings = settings or Settings()
    graph = cache(lambda: mine(traces, settings, None))
    section = check.learn(TrainingSet(traces, settings, graph), None).section
    return check(section, Context(traces.vocabulary, graph() if graph.cache_info().currsize else None, settings))
