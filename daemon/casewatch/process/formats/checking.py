"""Turns what was drawn into a net that can be followed, or names the element that prevents it."""

from collections import defaultdict
from collections.abc import Callable

from casewatch.errors import InputError
from casewatch.process.automaton import automaton_of
from casewatch.process.firing import Guard, Reachability, TooManyStates, Unbounded, explore, reached
from casewatch.process.formats.diagram import Diagram, Flow, Node
from casewatch.process.formats.token_game import TokenGame
from casewatch.process.net import PetriNet
from casewatch.process.reduction import reduced
from casewatch.process.soundness import flaw_of


def sound_net_of(diagram: Diagram) -> PetriNet | str:
    """The diagram's net if every case can finish, and does so with one token. Otherwise, what is wrong."""
    try:
        game = TokenGame(diagram, one_end=True)
        if not game.needs_guard:
            net = reduced(game.net)
            return flaw_of(net) or net
        graph = explore(game.net, guard=game.allows)
        return net_of_traces(graph) if len(graph.can_finish) == len(graph.markings) else str(graph.flaw())
    except Unbounded:
        return "tokens can pile up without end"
    except (TooManyStates, InputError) as error:
        return str(error)


def net_of_diagram(diagram: Diagram) -> PetriNet:
    """A sound net with the traces of the diagram's complete runs."""
    game = TokenGame(_with_ends_joined(diagram), one_end=True)
    if not game.needs_guard and flaw_of(net := reduced(game.net)) is None:
        return net
    # What a token may do depends on where the others are, so their markings have to be listed.
    game = TokenGame(diagram, one_end=False)

    def title(node: int | None) -> str:
        return "the process" if node is None else diagram.nodes[node].title

    graph = checked_graph(
        game.net, lambda place: title(game.owners[place]), lambda step: title(game.authors[step]), game.allows
    )
    return net_of_traces(graph)


def _with_ends_joined(diagram: Diagram) -> Diagram:
    """Parallel branches that end apart meet first. If that is sound, it has the same traces."""
    joined = Diagram(diagram.nodes[:], diagram.flows[:])
    nodes, flows, onward = joined.nodes, joined.flows, defaultdict[int, list[int]](list)
    for flow in flows:
        onward[flow.source].append(flow.target)
    forks = [fork for fork, targets in onward.items() if len(targets) > 1 and nodes[fork].kind not in ("xor", "or")]
    starts = {fork: [target for target in onward[fork] if nodes[target].kind != "end"] for fork in forks}
    for number, node in enumerate(nodes):
        if node.host is not None:
            onward[node.host].append(number)
    for fork in sorted(forks, key=lambda fork: len(reached([fork], onward.__getitem__))):  # the inner ones first
        branches = [
            {n for n in reached([start], onward.__getitem__) if nodes[n].kind != "end"} for start in starts[fork]
        ]
        if len(branches) > 1 and sum(map(len, branches)) == len(set[int]().union(*branches)):
            like = nodes[fork]
            join, end = (joined.add(Node(kind, like.title, parent=like.parent)) for kind in ("and", "end"))
            for branch in branches:
                merge = joined.add(Node("xor", like.title, parent=like.parent))
                for at, flow in enumerate(flows):
                    if (
                        flow.source in branch
                        and nodes[flow.target].kind == "end"
                        and nodes[flow.target].catcher is None
                    ):
                        flows[at] = Flow(flow.source, merge)
                flows.append(Flow(merge, join))
            flows.append(Flow(join, end))
            onward[fork].append(join)
    return joined


def net_of_traces(graph: Reachability) -> PetriNet:
    """A sound net with the traces of the graph's complete runs."""
    try:
        return reduced(automaton_of(graph).as_net())
    except TooManyStates as error:
        raise _too_parallel(error, "the model") from None


def checked_graph(
    net: PetriNet, place_title: Callable[[int], str], step_title: Callable[[int], str], guard: Guard | None = None
) -> Reachability:
    """The net's markings, provided that every element, by its title, has a part in some complete run."""
    try:
        graph = explore(net, guard=guard)
    except Unbounded as error:
        raise InputError(f"tokens pile up without end at {place_title(error.place)}") from None
    except TooManyStates as error:
        widest = max(range(len(net.transitions)), key=lambda step: len(net.transitions[step].outputs))
        raise _too_parallel(error, step_title(widest)) from None
    useful = {step_title(step) for step in graph.useful_transitions()}
    useless = [step for step in range(len(net.transitions)) if step_title(step) not in useful]
    if graph.final is not None and not useless:
        return graph
    joins = {place: step for step, t in enumerate(net.transitions) if len(t.inputs) > 1 for place in t.inputs}
    for number, marking in enumerate(graph.markings):
        if not graph.edges[number] and number != graph.final:
            if waiting := [joins[place] for place in marking if place in joins]:
                raise InputError(f"{step_title(waiting[0])} waits for a branch that never comes")
            left = [place for place in marking if marking.count(place) > net.final.count(place)] or net.final
            raise InputError(f"a case cannot finish properly: it stops at {place_title(left[0])}")
    fired = {step_title(step) for edges in graph.edges for step, _ in edges}
    for step in useless:
        if step_title(step) not in fired:
            raise InputError(f"{step_title(step)} can never be reached")
    last = [step for edges in graph.edges for step, _ in edges if step in useless][-1:]
    raise InputError(f"no end can be reached from {step_title(last[0]) if last else 'the start'}")


def _too_parallel(error: TooManyStates, title: str) -> InputError:
    return InputError(f"too much can happen in parallel, as at {title}: {error}")
