"""Reads a BPMN 2.0 file as modelling tools save it."""

from collections import Counter

from casewatch.errors import InputError
from casewatch.process.formats.diagram import Diagram, Flow, Kind, Node
from casewatch.process.formats.xml import MOST_NODES, Element, children, one_line, tag, title_of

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
_GATEWAYS = ("xor", "and", "or")


def read_diagram(root: Element) -> Diagram:
    processes = [process for process in children(root, "process") if any(tag(child) in _KINDS for child in process)]
    if not processes:
        raise InputError("it has no process with any step in it")
    if len(processes) > 1:
        executable = [process for process in processes if process.get("isExecutable") == "true"]
        if len(executable) != 1:
            titles = " and ".join(map(_title, processes[:2]))
            raise InputError(f"it has several pools, {titles}; mark only the one to watch as executable")
        processes = executable
    reader = _Reader()
    reader.read_scope(processes[0], None)
    return reader.diagram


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
    return "scope" if kind == "task" and any(tag(child) in _KINDS for child in element) else kind


class _Reader:
    def __init__(self) -> None:
        self.diagram = Diagram()
        self._elements: dict[int, Element] = {}

    def read_scope(self, scope: Element, parent: int | None) -> None:
        numbers = self._read_nodes(scope, parent)
        nodes = self.diagram.nodes
        for number in numbers.values():
            if tag(element := self._elements[number]) == "boundaryEvent":
                host = numbers.get(element.get("attachedToRef", "").rpartition(":")[2])
                if host is None or nodes[host].kind not in ("task", "scope"):
                    raise InputError(f"{nodes[number].title} is not attached to a task")
                nodes[number].host = host
        flows = self._read_flows(scope, numbers) + self._links(numbers)
        self.diagram.flows += flows + self._loose_ends(scope, parent, list(numbers.values()), flows)
        for number in numbers.values():
            if nodes[number].kind == "scope":
                self.read_scope(self._elements[number], number)
            elif nodes[number].kind == "terminate" and parent is not None:
                nodes[number].catcher = self._catcher(self._elements[number], parent)

    def _read_nodes(self, scope: Element, parent: int | None) -> dict[str, int]:
        numbers: dict[str, int] = {}
        for element in scope:
            if tag(element) in _UNSUPPORTED or "true" in map(element.get, ("triggeredByEvent", "isForCompensation")):
                raise InputError(f"{_title(element)} has no fixed place in the flow; draw it with tasks and gateways")
            if tag(element) not in _KINDS:
                continue  # lanes, data and notes do not bear on the order of steps
            if element.get("id") in numbers or not element.get("id"):
                raise InputError(f"{_title(element)} needs an id of its own")
            if len(self.diagram.nodes) >= MOST_NODES:
                raise InputError(f"it has more than {MOST_NODES:,} elements")
            kind = _kind(element)
            is_step = kind == "task" and not tag(element).endswith("Event")
            activity = one_line(element.get("name")) or None if is_step else None
            repeats = any(tag(child).endswith("LoopCharacteristics") for child in element)
            numbers[element.get("id")] = self.diagram.add(Node(kind, _title(element), activity, repeats, parent))
            self._elements[numbers[element.get("id")]] = element
        return numbers

    def _read_flows(self, scope: Element, numbers: dict[str, int]) -> list[Flow]:
        nodes = self.diagram.nodes
        leaving: dict[int, list[tuple[Element, int]]] = {}
        for element in children(scope, "sequenceFlow"):
            for side in ("sourceRef", "targetRef"):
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

    def _catcher(self, end: Element, scope: int) -> int | None:
        for kind in ("error", "cancel"):
            if (thrown := _definition(end, kind)) is not None:
                for number, node in enumerate(self.diagram.nodes):
                    caught = _definition(self._elements[number], kind) if node.host == scope else None
                    if caught is not None and caught.get("errorRef") in (None, thrown.get("errorRef")):
                        return number
                raise InputError(f"no boundary event of its sub-process catches {_title(end)}")
        return None
