"""Writes BPMN 2.0 with the diagram interchange that modelling tools need to show it."""

from lxml import etree

from casewatch.process.firing import explore
from casewatch.process.formats.checking import net_of_traces, sound_net_of
from casewatch.process.formats.diagram import Diagram
from casewatch.process.formats.drawing import diagram_of, drawing_of
from casewatch.process.formats.xml import add, document
from casewatch.process.net import PetriNet

_NAMESPACES = {
    None: "http://www.omg.org/spec/BPMN/20100524/MODEL",
    "bpmndi": "http://www.omg.org/spec/BPMN/20100524/DI",
    "dc": "http://www.omg.org/spec/DD/20100524/DC",
    "di": "http://www.omg.org/spec/DD/20100524/DI",
}
_BPMN, _BPMNDI, _DC, _DI = (f"{{{uri}}}" for uri in _NAMESPACES.values())
_TAGS = {"start": "startEvent", "end": "endEvent", "task": "task", "xor": "exclusiveGateway", "and": "parallelGateway"}
_MOST_UNFOLDED = 1_000  # places and transitions


def write_bpmn(net: PetriNet) -> bytes:
    drawing = drawing_of(_sound_diagram(net))
    nodes, flows = drawing.diagram.nodes, drawing.diagram.flows
    ids = [f"{_TAGS[node.kind]}_{number}" for number, node in enumerate(nodes)]
    root = etree.Element(
        f"{_BPMN}definitions", {"id": "definitions", "targetNamespace": "urn:casewatch"}, nsmap=_NAMESPACES
    )
    process = add(root, f"{_BPMN}process", id="process", isExecutable="false")
    plane = add(
        add(root, f"{_BPMNDI}BPMNDiagram", id="diagram"), f"{_BPMNDI}BPMNPlane", id="plane", bpmnElement="process"
    )
    elements = []
    for name, node, (x, y), (width, height) in zip(ids, nodes, drawing.layout.centres, drawing.sizes, strict=True):
        label = {} if node.activity is None else {"name": node.activity}
        elements.append(add(process, _BPMN + _TAGS[node.kind], id=name, **label))
        marker = {"isMarkerVisible": "true"} if node.kind == "xor" else {}
        shape = add(plane, f"{_BPMNDI}BPMNShape", id=f"{name}_shape", bpmnElement=name, **marker)
        add(shape, f"{_DC}Bounds", x=round(x - width / 2), y=round(y - height / 2), width=width, height=height)
    for number, flow in enumerate(flows):
        add(elements[flow.target], f"{_BPMN}incoming", f"flow_{number}")
    for number, (flow, route) in enumerate(zip(flows, drawing.layout.routes, strict=True)):
        name = f"flow_{number}"
        add(elements[flow.source], f"{_BPMN}outgoing", name)
        add(process, f"{_BPMN}sequenceFlow", id=name, sourceRef=ids[flow.source], targetRef=ids[flow.target])
        edge = add(plane, f"{_BPMNDI}BPMNEdge", id=f"{name}_edge", bpmnElement=name)
        for x, y in route:
            add(edge, f"{_DI}waypoint", x=round(x), y=round(y))
    return document(root)


def _sound_diagram(net: PetriNet) -> Diagram:
    """Where gateways alone could block a case, the orders of the parallel steps are drawn out instead."""
    diagram = diagram_of(net)
    if isinstance(sound_net_of(diagram), PetriNet):
        return diagram
    unfolded = net_of_traces(explore(net))
    return diagram_of(unfolded) if unfolded.size <= _MOST_UNFOLDED else diagram
