"""pm4py's Split Miner, run in a child process so that it can be stopped, and so that pm4py is not loaded here."""

from collections.abc import Sequence

from casewatch.errors import CasewatchError
from casewatch.process.formats.checking import sound_net_of
from casewatch.process.formats.diagram import Diagram, Flow, Kind, Node
from casewatch.process.miners.contract import Job, Mined
from casewatch.worker import Worker

_KINDS: dict[str, Kind] = {
    "StartEvent": "start",
    "EndEvent": "end",
    "Task": "task",
    "ExclusiveGateway": "xor",
    "ParallelGateway": "and",
    "InclusiveGateway": "or",
}
_MOST_EVENTS = 500_000


def split_miner(job: Job) -> Mined:
    net = sound_net_of(_diagram(job))
    if isinstance(net, str):
        raise CasewatchError(f"its net is not sound: {net}")
    return Mined(net)


def _diagram(job: Job) -> Diagram:
    """It knows only whole cases, so the others are left out if there are any that are whole."""
    variants, settings, labels = job.log.sample(_MOST_EVENTS).listed(), job.settings, job.activities
    cases = sorted((steps, count) for steps, _, count in [v for v in variants if not v[1]] or variants)
    # Some of the time is held back for whatever has to follow.
    time_limit = settings.time_limit - min(0.2 * settings.time_limit, 2)
    with Worker() as worker:
        worker.submit(_discover, cases, labels, settings.split_epsilon, settings.split_eta, time_limit=time_limit)
        outcome = worker.wait()
    if outcome.error is not None:
        raise CasewatchError(outcome.error)
    diagram: Diagram = outcome.value
    return diagram


def _discover(cases: list[tuple[list[int], int]], labels: Sequence[str], epsilon: float, eta: float) -> Diagram:
    import pm4py
    from pm4py.objects.log.obj import Event, EventLog, Trace

    # Numbers stand in for the names, which could collide with those that the miner gives its own nodes.
    events = [Event({"concept:name": f"a{node:05}"}) for node in range(len(labels))]
    log = EventLog([trace for nodes, count in cases for trace in [Trace([events[node] for node in nodes])] * count])
    model = pm4py.discover_bpmn_split_miner(log, epsilon=epsilon, eta=eta)
    diagram = Diagram()
    numbers: dict[str, int] = {}
    for node in sorted(model.get_nodes(), key=lambda node: str(node.get_id())):
        kind = _KINDS[type(node).__name__]
        activity = labels[int(node.get_name()[1:])] if kind == "task" else None
        title = repr(activity) if kind == "task" else f"{kind.upper()} node {len(numbers)}"
        numbers[node.get_id()] = diagram.add(Node(kind, title, activity))
    pairs = ((numbers[flow.get_source().get_id()], numbers[flow.get_target().get_id()]) for flow in model.get_flows())
    diagram.flows += [Flow(*pair) for pair in sorted(pairs)]
    return diagram
