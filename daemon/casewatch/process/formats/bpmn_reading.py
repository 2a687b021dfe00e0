"""Reads a BPMN 2.0 file as modelling tools save it."""

from collections import Counter

from casewatch.errors import InputError
from casewatch.process.formats.diagram import Diagram, Flow, Kind, Node
from casewatch.process.formats.xml import MOST_NODES, Element, children, one_line, tag, title_of
from casewatch.process.names import as_in_events

_KINDS: dict[str, Kind] = {
    "startEvent": "start",
    "endEvent": "end",
    "intermediateCatchEvent": "task",
    "intermediateThrowEvent": "task",
    "boundaryEvent": "interruption",
    "exclusiveGateway": "xor",
    "eventBasedGateway": "xor",
    "parallelGateway": "and",
    "inclusiveGateway": "or",
    "subProcess": "task",
    "transaction": "task",
    "callActivity": "task",
    "task": "task",
    **{f"{kind}Task": "task" for kind in ("user", "service", "send", "receive", "manual", "script", "businessRule")},
}
_UNSUPPORTED = ("complexGateway", "adHocSubProcess", "choreographyTask", "callChoreography", "subChoreography")
_TRUE = ("true", "1")
_GATEWAYS = ("xor", "and", "or")
_THROWN = ("error", "cancel", "escalation")


def read_diagram(root: Element, process: Element) -> Diagram:
    reader = _Reader(root)
    reader.read_scope(process, None)
    return reader.diagram


def has_nodes(scope: Element) -> bool:
    return any(tag(child) in _KINDS for child in scope)


def step_names(scope: Element) -> set[str]:
    """Of its tasks and sub-processes, at any depth."""
    return {name for element in scope.iterdescendants() if (name := _step_name(element))}


def reference(element: Element, attribute: str) -> str:
    """An id, without the prefix that some tools put before it."""
    return str(element.get(attribute, "")).strip().rpartition(":")[2]


def _step_name(element: Element) -> str | None:
    is_step = _KINDS.get(tag(element)) == "task" and not tag(element).endswith("Event")
    return as_in_events(one_line(element.get("name"))) or None if is_step else None


def _title(element: Element) -> str:
    return title_of(element, one_line(element.get("name")))


def _definition(event: Element, kind: str) -> Element | None:
    return next(children(event, f"{kind}EventDefinition"), None)


def _kind(element: Element) -> Kind:
    kind = _KINDS[tag(element)]
    if kind == "end" and any(_definition(element, how) is not None for how in ("terminate", "error", "cancel")):
        return "terminate"
    if kind == "interruption" and element.get("cancelActivity") in ("false", "0"):
        return "side-effect"
    return "scope" if kind == "task" and has_nodes(element) else kind


class _Reader:
    def __init__(self, root: Element) -> None:
        self.diagram = Diagram()
        shapes = [shape for shape in root.iter("{*}BPMNShape") if shape.get("isExpanded") not in _TRUE]
        self._collapsed = {reference(shape, "bpmnElement") for shape in shapes}
        self._codes = {e.get("id"): e.get(f"{kind}Code") for kind in _THROWN for e in children(root, kind)}
        self._elements: dict[int, Element] = {}

    def read_scope(self, scope: Element, parent: int | None) -> None:
        numbers = self._read_nodes(scope, parent)
        nodes = self.diagram.nodes
        for number in numbers.values():
            if tag(element := self._elements[number]) == "boundaryEvent":
                host = numbers.get(reference(element, "attachedToRef"))
                if host is None or nodes[host].kind not in ("task", "scope"):
                    raise InputError(f"{nodes[number].title} is not attached to a task")
                nodes[number].host = host
        flows = self._read_flows(scope, numbers) + self._links(numbers)
        self.diagram.flows += flows + self._loose_ends(scope, parent, list(numbers.values()), flows)
        for number in numbers.values():
            if nodes[number].kind == "scope":
                self.read_scope(self._elements[number], number)
            elif nodes[number].kind in ("end", "terminate") and parent is not None:
                nodes[number].catcher = self._catcher(self._elements[number], parent)

    def _read_nodes(self, scope: Element, parent: int | None) -> dict[str, int]:
        numbers: dict[str, int] = {}
        for element in scope:
            if element.get("triggeredByEvent") in _TRUE:
                advice = "draw it as a boundary event, or with tasks and gateways"
                raise InputError(f"{_title(element)} is an event sub-process, which can start at any time; {advice}")
            if tag(element) in _UNSUPPORTED or element.get("isForCompensation") in _TRUE:
                raise InputError(f"{_title(element)} has no fixed place in the flow; draw it with tasks and gateways")
            if tag(element) not in _KINDS:
                continue  # lanes, data and notes do not bear on the order of steps
            if element.get("id") in numbers or not element.get("id"):
                raise InputError(f"{_title(element)} needs an id of its own")
            if len(self.diagram.nodes) >= MOST_NODES:
                raise InputError(f"it has more than {MOST_NODES:,} elements")
            kind, activity = _kind(element), _step_name(element)
            if kind == "scope" and element.get("id") not in self._collapsed:
                activity = None
            elif kind == "scope" and not step_names(element):
                kind = "task"
            repeats = any(tag(child).endswith("LoopCharacteristics") for child in element)
            numbers[element.get("id")] = self.diagram.add(Node(kind, _title(element), activity, repeats, parent))
            self._elements[numbers[element.get("id")]] = element
        return numbers

    def _read_flows(self, scope: Element, numbers: dict[str, int]) -> list[Flow]:
        nodes = self.diagram.nodes
        leaving: dict[int, list[tuple[Element, int]]] = {}
        for element in children(scope, "sequenceFlow"):
            for side in ("sourceRef", "targetRef"):
                if not element.get(side, "").strip():
                    raise InputError(f"{_title(element)} has no {side.removesuffix('Ref')}; connect it or delete it")
                if element.get(side) not in numbers:
                    raise InputError(f"{_title(element)} has the {side} {element.get(side)!r}, which is not beside it")
            source, target = numbers[element.get("sourceRef")], numbers[element.get("targetRef")]
            if nodes[source].kind in ("end", "terminate"):
                raise InputError(f"{_title(element)} leaves {nodes[source].title}")
            if nodes[target].kind == "start" or nodes[target].host is not None:
                raise InputError(f"{_title(element)} leads into {nodes[target].title}")
            leaving.setdefault(source, []).append((element, target))
        flows = []
        for source, options in leaving.items():
            node, default = nodes[source], self._elements[source].get("default", "")
            conditional = [
                option
                for option in options
                if option[0].get("id") == default or next(children(option[0], "conditionExpression"), None) is not None
            ]
            if node.kind in _GATEWAYS or not conditional or len(options) == 1:
                flows += [Flow(source, target, element.get("id") == default) for element, target in options]
                continue
            # Conditions on the flows that leave a task are an inclusive gateway that was not drawn.
            gateway = self.diagram.add(Node("or", node.title, parent=node.parent))
            flows += [Flow(source, gateway), *(Flow(source, o[1]) for o in options if o not in conditional)]
            flows += [Flow(gateway, target, element.get("id") == default) for element, target in conditional]
            if len(conditional) < len(options) and not default:
                flows.append(Flow(gateway, self.diagram.add(Node("end", node.title, parent=node.parent)), True))
        return flows

    def _links(self, numbers: dict[str, int]) -> list[Flow]:
        """A link event stands for a flow that was too long to draw."""
        links = [
            (number, tag(element), link.get("name") or element.get("name"))
            for number in numbers.values()
            if (link := _definition(element := self._elements[number], "link")) is not None
        ]
        targets = {name: number for number, kind, name in links if kind == "intermediateCatchEvent"}
        return [
            Flow(n, targets[name]) for n, kind, name in links if kind == "intermediateThrowEvent" and name in targets
        ]

    def _loose_ends(self, scope: Element, parent: int | None, numbers: list[int], flows: list[Flow]) -> list[Flow]:
        """BPMN lets a process leave out its start or its end events. If it has them, a loose end is a mistake."""
        nodes = self.diagram.nodes
        kinds = Counter(nodes[number].kind for number in numbers)
        sources, targets = {flow.source for flow in flows}, {flow.target for flow in flows}
        first = [n for n in numbers if n not in targets and nodes[n].kind != "start" and nodes[n].host is None]
        last = [n for n in numbers if n not in sources and nodes[n].kind not in ("end", "terminate")]
        if first and kinds["start"]:
            raise InputError(f"no flow leads into {nodes[first[0]].title}")
        if last and kinds["end"] + kinds["terminate"]:
            raise InputError(f"no flow leaves {nodes[last[0]].title}")
        if not first and not kinds["start"]:
            raise InputError(f"{_title(scope)} has no start event")
        added = []
        if first:
            start = self.diagram.add(Node("start", _title(scope), parent=parent))
            added += [Flow(start, number) for number in first]
        if last:
            end = self.diagram.add(Node("end", _title(scope), parent=parent))
            added += [Flow(number, end) for number in last]
        return added

    def _catcher(self, end: Element, scope: int | None) -> int | None:
        """The nearest boundary event for what the end event throws. One that names it goes before one for any."""
        kind = next((kind for kind in _THROWN if _definition(end, kind) is not None), None)
        nodes = self.diagram.nodes
        while kind and scope is not None:
            events = [number for number, node in enumerate(nodes) if node.host == scope]
            catching = {self._code(self._elements[number], kind): number for number in reversed(events)}
            if (found := catching.get(self._code(end, kind), catching.get(""))) is not None:
                return found if nodes[found].kind == "interruption" else None
            scope = nodes[scope].parent
        if kind in ("error", "cancel"):
            raise InputError(f"no boundary event of a sub-process around it catches {_title(end)}")
        return None

    def _code(self, event: Element, kind: str) -> str | None:
        """What the event throws or catches: empty if it does not say, and None if it is of another kind."""
        if (definition := _definition(event, kind)) is None:
            return None
        identifier = reference(definition, f"{kind}Ref")
        return self._codes.get(identifier) or identifier
