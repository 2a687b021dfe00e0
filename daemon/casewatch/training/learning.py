"""Learns every part of a model from closed cases."""

from dataclasses import replace

from msgspec import structs

from casewatch.cases.traces import Traces, no_traces
from casewatch.cases.vocabulary import Vocabulary
from casewatch.checks.consistency.neighbourhood_learning import learn_neighbourhoods
from casewatch.checks.consistency.neighbourhoods import Neighbourhoods
from casewatch.checks.consistency.profile_learning import learn_profile
from casewatch.checks.consistency.scoring import Consistency
from casewatch.checks.declared.overrides import profile_under_rules, timing_under_rules
from casewatch.checks.declared.reading import declare, is_drawn, load_declared
from casewatch.checks.declared.tables import Declared
from casewatch.checks.sequence.learning.fitting import learn_evidence
from casewatch.checks.sequence.scoring import EvidenceFindings
from casewatch.checks.timing.learning import learn_timing
from casewatch.checks.timing.tables import TimingTables
from casewatch.checks.values.learning import learn_extremes
from casewatch.detectors.learning import learn_detectors
from casewatch.executor import NO_HELPER, Helper
from casewatch.model.boundaries import Boundaries
from casewatch.model.file import read_model
from casewatch.model.reference import Model
from casewatch.process.mining import graph_of_declared, mine
from casewatch.process.net import PetriNet, ProcessGraph
from casewatch.settings import Settings
from casewatch.verdicts.judge import measures_of

_NO_GRAPH = ProcessGraph(PetriNet(1, (), (0,), (0,)), "none", 0.0, 0.0, 0)


def train(
    traces: Traces, settings: Settings, previous: Model | None = None, graph: ProcessGraph | None = None
) -> Model:
    """A `graph` is used instead of mining one."""
    return learn(traces, settings, previous, graph)[0]


def learn(
    traces: Traces,
    settings: Settings,
    previous: Model | None = None,
    graph: ProcessGraph | None = None,
    helper: Helper = NO_HELPER,
) -> tuple[Model, Traces, EvidenceFindings]:
    """The model, the cases in its codes, and the evidence against each as if the model had not seen it."""
    declared = _declared(settings, previous)
    traces = traces.compacted()
    if declared:
        settings = structs.replace(settings, rules=declared.rules)
        traces = traces.recoded(_vocabulary_of(declared))
    boundaries = Boundaries.of(traces)
    if declared and declared.net:
        # A drawn model says how cases begin, so one that begins otherwise is wrong, not already under way.
        boundaries = replace(boundaries, starts=None)
    traces = boundaries.settle(traces)
    mined, timed = previous.graph if previous and previous.cases else None, previous.timing if previous else None
    flow = helper.start(_learn_flow, _without_attributes(traces), settings, graph, declared, mined, timed)
    evidence, held_out = learn_evidence(traces)
    extremes = learn_extremes(traces, evidence)
    graph, neighbourhoods, timing = flow()
    profile = learn_profile(traces, settings, timing)
    consistency = Consistency(neighbourhoods, profile, settings).measure(traces)
    measures = measures_of(traces, held_out, *consistency, settings)
    detectors = learn_detectors(measures, settings, previous.detectors if previous else None, helper)
    parts = (graph, boundaries, neighbourhoods, profile, evidence, extremes, timing, detectors, declared)
    return Model("", len(traces), len(traces.activities), traces.vocabulary, *parts).named(), traces, held_out


def starting_model(settings: Settings) -> Model | None:
    """The model of `model.path`, or one that holds only what the user declared, if anything."""
    path = settings.model.path
    if path and not is_drawn(path):
        return with_declared(read_model(path), settings)
    return train(no_traces(), settings) if path or settings.rules else None


def with_declared(model: Model, settings: Settings) -> Model:
    """The model under the rules, and the drawn net, that the settings declare now."""
    declared = _declared(settings, model)
    if declared == model.declared or declared is None:
        return model
    vocabulary = no_traces(_vocabulary_of(declared)).recoded(model.vocabulary).vocabulary
    profile = profile_under_rules(model.profile, vocabulary, structs.replace(settings, rules=declared.rules))
    timing = timing_under_rules(model.timing, vocabulary, declared.rules)
    return replace(model, declared=declared, vocabulary=vocabulary, profile=profile, timing=timing).named()


def _without_attributes(traces: Traces) -> Traces:
    values, numbers = traces.values[:, :0], traces.numbers[:, :0]
    return replace(traces, values=values, numbers=numbers, vocabulary=Vocabulary(traces.vocabulary.activities))


def _learn_flow(
    traces: Traces,
    settings: Settings,
    graph: ProcessGraph | None,
    declared: Declared | None,
    previous_graph: ProcessGraph | None,
    previous_timing: TimingTables | None,
) -> tuple[ProcessGraph, Neighbourhoods, TimingTables]:
    """The parts that need only steps and times."""
    graph = graph or _graph(traces, settings, previous_graph, declared)
    return graph, learn_neighbourhoods(graph.net, traces, settings), learn_timing(traces, settings, previous_timing)


def _graph(
    traces: Traces, settings: Settings, previous: ProcessGraph | None, declared: Declared | None
) -> ProcessGraph:
    if declared and declared.net:
        return graph_of_declared(declared.net, traces)
    if not len(traces):
        return _NO_GRAPH
    return mine(traces, settings, previous)


def _declared(settings: Settings, previous: Model | None) -> Declared | None:
    """What the settings declare replaces what a model came with; the rest stays."""
    now, before = load_declared(settings), previous.declared if previous else None
    if now is None or before is None:
        return now or before
    return declare(now.net or before.net, now.rules or before.rules)


def _vocabulary_of(declared: Declared) -> Vocabulary:
    return Vocabulary(list(declared.activities), list(declared.fields), list(map(list, declared.values)))
