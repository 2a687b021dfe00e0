"""Turns what was drawn into a net that can be followed, or names the element that prevents it."""

from collections.abc import Callable

from casewatch.errors import InputError
from casewatch.process.automaton import automaton_of
from casewatch.process.firing import Guard, Reachability, TooManyStates, Unbounded, explore
from casewatch.process.formats.diagram import Diagram
from casewatch.process.formats.token_game import TokenGame
from casewatch.process.net import PetriNet
from casewatch.process.reduction import reduced

_PLAIN = ("start", "end", "task", "xor", "and", "interruption")


def sound_net_of(diagram: Diagram) -> PetriNet | str:
    """The diagram's net if every case can finish, and does so with one token. Otherwise, what is wrong."""
    game = TokenGame(diagram, one_end=True)
    try:
        if not game.needs_guard:
            net = reduced(game.net)
            return explore(net).flaw() or net
        graph = explore(game.net, guard=game.allows)
        return net_of_traces(graph) if len(graph.can_finish) == len(graph.markings) else str(graph.flaw())
    except Unbounded:
        return "tokens can pile up without end"
    except (TooManyStates, InputError) as error:
        return str(error)


def net_of_diagram(diagram: Diagram) -> PetriNet:
    """A sound net with the traces of the diagram's complete runs."""
    if all(node.kind in _PLAIN for node in diagram.nodes) and isinstance(net := sound_net_of(diagram), PetriNet):
        return net
    game = TokenGame(diagram, one_end=False)

    def title(node: int | None) -> str:
        return "the process" if node is None else diagram.nodes[node].title

    graph = checked_graph(
        game.net, lambda place: title(game.owners[place]), lambda step: title(game.authors[step]), game.allows
    )
    return net_of_traces(graph)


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
