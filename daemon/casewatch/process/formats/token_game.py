"""What a BPMN diagram means, as a net."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

from casewatch.errors import InputError
from casewatch.process.firing import Marking, reached
from casewatch.process.formats.diagram import Diagram
from casewatch.process.net import PetriNet, Transition

MOST_OR_BRANCHES = 8
_SOURCE, _SINK = 0, 1


class TokenGame:
    """The diagram as a net with a place for each flow.

    With `one_end`, an end event ends its process or sub-process, which suits a diagram in which one token does. Without
    it they swallow tokens, as BPMN has it, and the net needs `allows`: an OR join, the end of a sub-process and a
    cancellation all depend on where the other tokens are.
    """

    def __init__(self, diagram: Diagram, one_end: bool) -> None:
        self._nodes, self._flows, self._one_end = diagram.nodes, diagram.flows, one_end
        self.owners: list[int | None] = [None, None, *(flow.target for flow in diagram.flows)]  # a node a place
        self._transitions: list[Transition] = []
        self.authors: list[int | None] = []  # a node a transition
        self._conditions: dict[int, Callable[[Marking], bool]] = {}
        self._incoming: list[list[int]] = [[] for _ in diagram.nodes]
        self._outgoing: list[list[int]] = [[] for _ in diagram.nodes]
        for place, flow in enumerate(diagram.flows, 2):
            self._outgoing[flow.source].append(place)
            self._incoming[flow.target].append(place)
        self._ready = [self._place(number) for number in range(len(diagram.nodes))]
        self._running = {n: self._place(n) for n, node in enumerate(diagram.nodes) if node.kind == "scope"}
        self._ended = {None: _SINK} | {scope: self._place(scope) for scope in self._running if one_end}
        self._cancellations: list[tuple[int, int | None, int | None, list[int]]] = []  # flag, node, scope, outputs
        self._enter(None, _SOURCE, [])
        for number in range(len(diagram.nodes)):
            self._add_node(number)
        self._ordinary = len(self._transitions)
        for cancellation in self._cancellations:
            self._add_clearing(*cancellation)
        self.net = PetriNet(len(self.owners), tuple(self._transitions), (_SOURCE,), (_SINK,) if one_end else ())
        self._flags = {flag for flag, *_ in self._cancellations}
        self._hurried = self._independent_places()

    @property
    def needs_guard(self) -> bool:
        return bool(self._conditions)

    def allows(self, transition: int, marking: Marking) -> bool:
        if self._flags.isdisjoint(marking):
            first = next((place for place in marking if place in self._hurried), None)
            if first is not None:
                return self._transitions[transition].inputs == (first,) and transition < self._ordinary
        elif transition < self._ordinary:
            return False
        return transition not in self._conditions or self._conditions[transition](marking)

    def _independent_places(self) -> set[int]:
        """Those whose tokens move on silently whatever else happens. Moving them first spares most orders of events."""
        waiting = {
            place
            for number, step in enumerate(self._transitions[: self._ordinary])
            if step.activity is not None
            or len(step.inputs) > 1
            or number in self._conditions
            or self._flags.intersection(step.outputs)
            for place in step.inputs
        }
        return {step.inputs[0] for step in self._transitions[: self._ordinary]} - waiting

    def _place(self, owner: int | None) -> int:
        self.owners.append(owner)
        return len(self.owners) - 1

    def _step(
        self,
        author: int | None,
        inputs: Sequence[int],
        outputs: Sequence[int],
        activity: str | None = None,
        condition: Callable[[Marking], bool] | None = None,
    ) -> None:
        if condition:
            self._conditions[len(self._transitions)] = condition
        self._transitions.append(Transition(activity, tuple(inputs), tuple(outputs)))
        self.authors.append(author)

    def _enter(self, scope: int | None, place: int, also: list[int]) -> None:
        for number, node in enumerate(self._nodes):
            if node.kind == "start" and node.parent == scope:
                self._step(number, [place], self._outgoing[number] + also)

    def _add_node(self, number: int) -> None:
        node, ready = self._nodes[number], self._ready[number]
        incoming, outgoing = self._incoming[number], self._outgoing[number]
        if node.kind == "start" or node.host is not None:
            return
        if node.kind == "and":
            self._step(number, incoming, [ready])
        elif node.kind == "or" and len(incoming) > 1:
            self._add_or_join(number)
        else:
            for place in incoming:
                self._step(number, [place], [ready])
        if node.kind in ("task", "scope"):
            self._add_activity(number)
        elif node.catcher is not None:
            pass  # its catcher takes the token
        elif node.kind == "terminate" and not self._one_end:
            self._cancel(number, [ready], node.parent, [])
        elif node.kind in ("end", "terminate"):
            self._step(number, [ready], [self._ended[node.parent]] if self._one_end else [])
        elif node.kind == "xor":
            for place in outgoing:
                self._step(number, [ready], [place])
        elif node.kind == "or":
            defaults = [place for place in outgoing if self._flows[place - 2].default]
            for chosen in (*self._subsets(number, [p for p in outgoing if p not in defaults]), *zip(defaults)):
                self._step(number, [ready], chosen)
        else:
            self._step(number, [ready], outgoing)

    def _add_activity(self, number: int) -> None:
        node, ready, done = self._nodes[number], self._ready[number], self._place(number)
        events = [other for other, event in enumerate(self._nodes) if event.host == number]
        # A side effect happens at most once a visit: its place holds a token until it has happened or been passed up.
        armed = {other: self._place(other) for other in events if self._nodes[other].kind == "side-effect"}
        spent = {other: self._place(other) for other in armed}
        if armed:
            entry, ready = ready, self._place(number)
            self._step(number, [entry], [ready, *armed.values()])
        for other, place in armed.items():
            self._step(other, [place], [spent[other], *self._outgoing[other]])
            self._step(other, [place], [spent[other]])
        if node.kind == "scope":
            self._enter(number, ready, [self._running[number]])
            for activity in dict.fromkeys((None, node.activity)):  # a log may have its name after its contents
                if self._one_end:
                    self._step(number, [self._running[number], self._ended[number]], [done], activity)
                else:
                    self._step(number, [self._running[number]], [done], activity, lambda m: not self._inside(number, m))
        if is_task := node.kind == "task" or node.activity is not None:
            self._step(number, [ready], [done], node.activity)
        if node.repeats:
            self._step(number, [done], [ready])
        self._step(number, [done, *spent.values()], self._outgoing[number])
        for other in events:
            if other not in armed and node.kind == "scope":
                causes = [[self._ready[n]] for n, thrower in enumerate(self._nodes) if thrower.catcher == other]
                for cause in causes or [[]]:
                    self._cancel(other, [self._running[number], *spent.values(), *cause], number, self._outgoing[other])
            if other not in armed and is_task:
                for place in (ready, done):  # an interrupted task may or may not have been logged
                    self._step(other, [place, *spent.values()], self._outgoing[other])

    def _inside(self, scope: int | None, places: Sequence[int]) -> list[int]:
        return [place for place in places if scope in self._scopes_around(self.owners[place])]

    def _scopes_around(self, number: int | None) -> Iterator[int | None]:
        while number is not None:
            number = self._nodes[number].parent
            yield number

    def _cancel(self, author: int, inputs: list[int], scope: int | None, outputs: list[int]) -> None:
        flag = self._place(None)
        self._step(author, inputs, [flag])
        self._cancellations.append((flag, author, scope, outputs))

    def _add_clearing(self, flag: int, author: int | None, scope: int | None, outputs: list[int]) -> None:
        """Take away the scope's tokens, always in the same order, and then go on."""

        def first_is(place: int | None) -> Callable[[Marking], bool]:
            return lambda marking: next(iter(self._inside(scope, marking)), None) == place

        for place in self._inside(scope, range(len(self.owners))):
            self._step(author, [flag, place], [flag], condition=first_is(place))
        self._step(author, [flag], outputs, condition=first_is(None))

    def _add_or_join(self, number: int) -> None:
        """It waits while some token can still reach an empty flow of its own, and no full one."""
        before: list[list[int]] = [[] for _ in self._nodes]
        for flow in self._flows:
            before[flow.target].append(flow.source)
        for other, node in enumerate(self._nodes):
            if node.host is not None:
                before[other].append(node.host)
        before[number] = []
        upstream = {
            place: reached([self._flows[place - 2].source], before.__getitem__) - {number}
            for place in self._incoming[number]
        }

        def due(full: tuple[int, ...]) -> Callable[[Marking], bool]:
            empty = [place for place in upstream if place not in full]
            awaited = set().union(*map(upstream.__getitem__, empty)).difference(*map(upstream.__getitem__, full))
            return lambda marking: not any(place in empty or self.owners[place] in awaited for place in marking)

        for full in self._subsets(number, self._incoming[number]):
            self._step(number, full, [self._ready[number]], condition=due(full))

    def _subsets(self, number: int, places: list[int]) -> list[tuple[int, ...]]:
        if len(places) > MOST_OR_BRANCHES:
            raise InputError(f"{self._nodes[number].title} has more than {MOST_OR_BRANCHES} inclusive branches")
        return [chosen for size in range(1, len(places) + 1) for chosen in combinations(places, size)]
