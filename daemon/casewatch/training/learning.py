"""Learns every part of a model from closed cases."""

from dataclasses import replace

from msgspec import structs

from casewatch.cases.traces import Traces, no_traces
from casewatch.cases.vocabulary import Vocabulary
from casewatch.checks.calibration import calibrate_together
from casewatch.checks.contract import Context, TrainingSet
from casewatch.checks.declared.reading import declare, is_drawn, load_declared
from casewatch.checks.declared.scoring import DeclaredCheck
from casewatch.checks.declared.tables import Declared
from casewatch.checks.registry import CHECKS
from casewatch.detectors.learning import learn_detectors
from casewatch.model.boundaries import Boundaries
from casewatch.model.file import read_model
from casewatch.model.reference import Model
from casewatch.process.mining import graph_of_declared, mine
from casewatch.process.net import PetriNet, ProcessGraph
from casewatch.settings import Settings
from casewatch.verdicts.assessment import Assessment
from casewatch.verdicts.judge import checks_of, findings_of, measure, measures_of

NO_GRAPH = ProcessGraph(PetriNet(1, (), (0,), (0,)), "none", 0.0, 0.0, 0)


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
) -> tuple[Model, Traces, Assessment]:
    """The model, the cases in its codes, and what speaks against each as if the model had not seen it."""
    declared = _declared(settings, previous)
    traces = traces.compacted()
    if declared and declared.net:
        traces = traces.recoded(_widened(traces.vocabulary, Vocabulary(declared.net.activities())))
    boundaries = Boundaries.of(traces)
    if declared and declared.net:
        # A drawn model says how cases begin, so one that begins otherwise is wrong, not already under way.
        boundaries = replace(boundaries, starts=None)
    traces = boundaries.settle(traces)
    mined = previous.graph if previous and previous.cases else None
    graph = graph or _graph(traces, settings, mined, declared)

    # Rules join the model only afterwards, so that none of them changes what is learned.
    training = TrainingSet(traces, structs.replace(settings, rules=()), graph)
    learned = {
        check: check.learn(training, previous.section(check) if previous else None)
        for check in CHECKS
        if not check.binding
    }
    sections = {check.name: own.section for check, own in learned.items() if own.section is not None}
    held_out = {check.name: own.held_out for check, own in learned.items() if own.held_out}
    context = Context(traces.vocabulary, graph, training.settings)
    checks = [check(sections[check.name], context) for check in learned if check.name in sections]
    findings = findings_of(checks, traces, held_out)
    calibrations = calibrate_together({check.name: (own.scores, check.threshold) for check, own in findings.items()})
    found = Assessment.of(traces, findings, calibrations)
    measures = measures_of(found, measure(checks, traces), settings)
    detectors = learn_detectors(measures, settings, previous.detectors if previous else None)
    parts = graph, boundaries, sections, detectors, calibrations
    model = Model("", len(traces), len(traces.activities), traces.vocabulary, *parts)
    if declared is None:
        return model.named(), traces, found
    model = _under(model, declared)
    traces = traces.recoded(model.vocabulary)
    return model, traces, Assessment.of(traces, findings_of(checks_of(model, settings), traces, held_out), calibrations)


def starting_model(settings: Settings) -> Model | None:
    """The model of `model.path`, or one that holds only what the user declared, if anything."""
    path = settings.model.path
    if path and not is_drawn(path):
        model = read_model(path)
        return with_declared(model, settings, model)
    return train(no_traces(), settings) if path or settings.rules else None


def with_declared(model: Model, settings: Settings, given: Model | None = None) -> Model:
    """The model under what is declared now, by the settings or else by the model that the user has `given`.

    What the model itself was learned under is dropped, or a rule could never be taken back.
    """
    declared = _declared(settings, given)
    return model if declared == model.declared else _under(model, declared)


def _under(model: Model, declared: Declared | None) -> Model:
    sections = {name: section for name, section in model.sections.items() if name != DeclaredCheck.name}
    if declared is None:
        return replace(model, sections=sections).named()
    sections[DeclaredCheck.name] = declared
    return replace(model, sections=sections, vocabulary=_widened(model.vocabulary, _names_in(declared))).named()


def _graph(
    traces: Traces, settings: Settings, previous: ProcessGraph | None, declared: Declared | None
) -> ProcessGraph:
    if declared and declared.net:
        return graph_of_declared(declared.net, traces)
    return mine(traces, settings, previous) if len(traces) else NO_GRAPH


def _declared(settings: Settings, given: Model | None) -> Declared | None:
    """The settings' rules replace the model's, and so does their drawing."""
    now, before = load_declared(settings), given.declared if given else None
    if now is None or before is None:
        return now or before
    return declare(now.net or before.net, now.rules or before.rules)


def _names_in(declared: Declared) -> Vocabulary:
    return Vocabulary(list(declared.activities), list(declared.fields), list(map(list, declared.values)))


def _widened(vocabulary: Vocabulary, further: Vocabulary) -> Vocabulary:
    return no_traces(further).recoded(vocabulary).vocabulary
