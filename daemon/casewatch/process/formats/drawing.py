"""A net as a diagram of tasks and gateways, laid out."""

import textwrap
from collections import defaultdict
from dataclasses import dataclass

from casewatch.process.formats.diagram import Diagram, Flow, Kind, Node
from casewatch.process.formats.layout import Layout, Point, lay_out
from casewatch.process.net import PetriNet, Transition
from casewatch.process.reduction import reduced

LINE_HEIGHT = 15
_LINE_LENGTH, _MOST_LINES = 17, 8
_TASK_WIDTH = 130


@dataclass(frozen=True, slots=True)
class Drawing:
    diagram: Diagram
    sizes: list[Point]
    layout: Layout


def drawing_of(diagram: Diagram) -> Drawing:
    sizes = [_size(node) for node in diagram.nodes]
    return Drawing(diagram, sizes, lay_out(sizes, [(flow.source, flow.target) for flow in diagram.flows], 0))


def label_lines(activity: str) -> list[str]:
    return textwrap.wrap(activity, _LINE_LENGTH, max_lines=_MOST_LINES, placeholder="…")


def _size(node: Node) -> Point:
    if node.kind == "task":
        return _TASK_WIDTH, max(60, (len(label_lines(node.activity or "")) * LINE_HEIGHT + 20) // 2 * 2)
    return (36, 36) if node.kind in ("start", "end") else (50, 50)


def diagram_of(net: PetriNet) -> Diagram:
    """It has the net's complete traces. Node 0 is the start.

    A gateway chooses without looking at other branches, so it may block a case where the net would not.
    """
    net = _prepared(net)
    diagram = Diagram([Node("start", ""), Node("end", "")])
    producers: list[list[int]] = [[] for _ in range(net.places)]
    consumers: list[list[int]] = [[] for _ in range(net.places)]
    producers[net.initial[0]].append(0)
    consumers[net.final[0]].append(1)
    for number, step in enumerate(net.transitions):
        parts: list[tuple[Kind, str | None]] = [("and", None)] * (len(step.inputs) > 1)
        parts += [("task", step.activity)] * (step.activity is not None)
        parts += [("and", None)] * (len(step.outputs) > 1 and parts[-1:] != [("and", None)])
        chain = [diagram.add(Node(kind, "", activity)) for kind, activity in parts] or [~number]  # below 0: a mere flow
        diagram.flows += map(Flow, chain, chain[1:])
        for place in step.inputs:
            consumers[place].append(chain[0])
        for place in step.outputs:
            producers[place].append(chain[-1])
    flows = []
    for before, after in zip(producers, consumers, strict=True):
        if len(before) > 1 or len(after) > 1:
            gateway = diagram.add(Node("xor", ""))
            flows += [*((node, gateway) for node in before), *((gateway, node) for node in after)]
        else:
            flows += zip(before, after, strict=False)
    onward = {source: target for source, target in flows if source < 0}
    for source, target in flows:
        while source >= 0 and target < 0:
            target = onward[target]
        if source >= 0:
            diagram.flows.append(Flow(source, target))
    return diagram


def _prepared(net: PetriNet) -> PetriNet:
    """With one source and one sink. Steps that wait for the same places share a join, and likewise a split."""
    source, sink, places = net.places, net.places + 1, net.places + 2
    steps = [Transition(None, (source,), net.initial), *net.transitions, Transition(None, net.final, (sink,))]
    for _ in range(2):  # the second time round, the net is reversed
        rivals: dict[tuple[int, ...], list[Transition]] = defaultdict(list)
        for step in steps:
            rivals[tuple(sorted(step.inputs))].append(step)
        steps = []
        for inputs, group in rivals.items():
            if len(inputs) > 1 and len(group) > 1:
                steps.append(Transition(None, (places,), inputs))
                inputs, places = (places,), places + 1
            steps += [Transition(step.activity, step.outputs, inputs) for step in group]
    return reduced(PetriNet(places, tuple(steps), (source,), (sink,)))
