"""PNML, in the dialect that ProM and pm4py share."""

from collections import Counter

from lxml import etree

from casewatch.errors import InputError
from casewatch.process.formats.checking import checked_graph, net_of_traces
from casewatch.process.formats.layout import lay_out
from casewatch.process.formats.xml import MOST_NODES, Element, add, children, document, one_line, tag, title_of
from casewatch.process.names import as_in_events
from casewatch.process.net import PetriNet, Transition
from casewatch.process.soundness import flaw_of

_INVISIBLE = "$invisible$"
_MOST_TOKENS = 100
_SIDE = 40


def read_pnml(root: Element) -> PetriNet:
    nets = list(children(root, "net"))
    if len(nets) != 1:
        raise InputError(f"it has {len(nets)} nets, not one")
    elements = [element for page in (nets[0], *nets[0].iter("{*}page")) for element in page]
    places, steps = ([e for e in elements if tag(e) == kind] for kind in ("place", "transition"))
    if not steps or len(places) + len(steps) > MOST_NODES:
        raise InputError(f"it needs a transition, and at most {MOST_NODES:,} places and transitions")
    numbers: dict[str, tuple[str, int]] = {}
    for number, element in (*enumerate(places), *enumerate(steps)):
        if element.get("id") in numbers or not element.get("id"):
            raise InputError(f"{_title(element)} needs an id of its own")
        numbers[element.get("id")] = tag(element), number
    numbers |= {e.get("id"): numbers[e.get("ref")] for e in elements if e.get("ref") in numbers}
    transitions = _transitions(steps, [e for e in elements if tag(e) == "arc"], numbers)
    initial = [number for number, place in enumerate(places) for _ in range(_count(place, "initialMarking", 0))]
    filled, emptied = ({p for t in transitions for p in getattr(t, side)} for side in ("outputs", "inputs"))
    initial = initial or sorted(emptied - filled)
    if not initial:
        raise InputError("no place has an initialMarking")
    finals = _final_markings(nets[0], places, numbers) or [(place,) for place in sorted(filled - emptied)]
    if not finals:
        raise InputError("it has no finalmarkings, and no place where a case ends")
    if len(finals) == 1:
        net = PetriNet(len(places), tuple(transitions), tuple(initial), finals[0])
    else:
        endings = (Transition(None, final, (len(places),)) for final in finals)
        net = PetriNet(len(places) + 1, (*transitions, *endings), tuple(initial), (len(places),))
    if flaw_of(net) is None:
        return net
    place_titles = [*map(_title, places), "the end"]
    step_titles = [*map(_title, steps), *(f"the final marking with {place_titles[final[0]]}" for final in finals)]
    return net_of_traces(checked_graph(net, place_titles.__getitem__, step_titles.__getitem__))


def _text(element: Element, label: str) -> str:
    """PNML wraps a value in <text>, and PIPE in <value>."""
    return one_line(element.findtext(f"{{*}}{label}/{{*}}text") or element.findtext(f"{{*}}{label}/{{*}}value"))


def _title(element: Element) -> str:
    return title_of(element, _text(element, "name"))


def _count(element: Element, label: str, default: int) -> int:
    return _tokens(_text(element, label).removeprefix("Default,") or str(default), element)


def _tokens(written: str, element: Element) -> int:
    if not written.isdecimal() or len(written) > 9 or int(written) > _MOST_TOKENS:
        raise InputError(f"{_title(element)} needs a count of 0 to {_MOST_TOKENS} tokens, not {written[:20]!r}")
    return int(written)


def _activity(step: Element) -> str | None:
    name = _text(step, "name")
    hidden = any(tool.get("activity") == _INVISIBLE for tool in children(step, "toolspecific"))
    return None if hidden or name in ("", "tau", "τ") else as_in_events(name)


def _transitions(steps: list[Element], arcs: list[Element], numbers: dict[str, tuple[str, int]]) -> list[Transition]:
    inputs: list[list[int]] = [[] for _ in steps]
    outputs: list[list[int]] = [[] for _ in steps]
    for arc in arcs:
        for side in ("source", "target"):
            if arc.get(side) not in numbers:
                raise InputError(f"{_title(arc)} has the {side} {arc.get(side)!r}, which is not in the net")
        kinds = {_text(arc, "arctype"), *(kind.get("value") for kind in children(arc, "type"))} - {"", "normal", None}
        if kinds:
            raise InputError(f"{_title(arc)} is of the type {kinds.pop()!r}; only normal arcs can be used")
        (kind, source), (other_kind, target) = numbers[arc.get("source")], numbers[arc.get("target")]
        if kind == other_kind:
            raise InputError(f"{_title(arc)} joins two {kind}s")
        places, place = (inputs[target], source) if kind == "place" else (outputs[source], target)
        places += [place] * _count(arc, "inscription", 1)
    for step, places in zip(steps, inputs, strict=True):
        if not places:
            raise InputError(f"no arc leads into {_title(step)}")
    return [Transition(_activity(step), tuple(inputs[n]), tuple(outputs[n])) for n, step in enumerate(steps)]


def _final_markings(net: Element, places: list[Element], numbers: dict[str, tuple[str, int]]) -> list[tuple[int, ...]]:
    finals = [tuple(number for number, place in enumerate(places) for _ in range(_count(place, "finalMarking", 0)))]
    for marking in net.iterfind("{*}finalmarkings/{*}marking"):
        tokens = []
        for entry in children(marking, "place"):
            kind, number = numbers.get(entry.get("idref"), ("", 0))
            if kind != "place":
                raise InputError(f"the final marking names {entry.get('idref')!r}, which is not a place")
            tokens += [number] * _tokens(one_line(entry.findtext("{*}text")) or "1", places[number])
        finals.append(tuple(tokens))
    return [final for final in dict.fromkeys(finals) if final]


def write_pnml(net: PetriNet) -> bytes:
    ids = [*(f"p{place}" for place in range(net.places)), *(f"t{step}" for step in range(len(net.transitions)))]
    arcs: Counter[tuple[int, int]] = Counter()
    for step, transition in enumerate(net.transitions, net.places):
        arcs.update((place, step) for place in transition.inputs)
        arcs.update((step, place) for place in transition.outputs)
    layout = lay_out([(_SIDE, _SIDE)] * len(ids), list(arcs), net.initial[0])
    root = etree.Element("pnml")
    body = add(root, "net", id="net", type="http://www.pnml.org/version-2009/grammar/pnmlcoremodel")
    add(add(body, "name"), "text", "casewatch")
    page = add(body, "page", id="page")
    for node, (x, y) in enumerate(layout.centres):
        element = add(page, "place" if node < net.places else "transition", id=ids[node])
        activity = None if node < net.places else net.transitions[node - net.places].activity
        add(add(element, "name"), "text", ids[node] if activity is None else activity)
        if node >= net.places and activity is None:
            add(element, "toolspecific", tool="ProM", version="6.4", activity=_INVISIBLE, localNodeID=ids[node])
        graphics = add(element, "graphics")
        add(graphics, "position", x=round(x), y=round(y))
        add(graphics, "dimension", x=_SIDE, y=_SIDE)
        if node in net.initial:
            add(add(element, "initialMarking"), "text", str(net.initial.count(node)))
    for number, ((source, target), weight) in enumerate(arcs.items()):
        arc = add(page, "arc", id=f"a{number}", source=ids[source], target=ids[target])
        if weight > 1:
            add(add(arc, "inscription"), "text", str(weight))
    marking = add(add(body, "finalmarkings"), "marking")
    for place, tokens in Counter(net.final).items():
        add(add(marking, "place", idref=ids[place]), "text", str(tokens))
    return document(root)
