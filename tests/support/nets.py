"""Small drawn models, and the traces of a net by an implementation that is not ours."""

import re
from itertools import count, cycle, pairwise
from xml.sax.saxutils import quoteattr

from casewatch.process.firing import Firing
from casewatch.process.net import PetriNet, Transition

# The process of the annealing paper: a; (b or c) beside d; e; then f and round again, or g, or h.
REQUESTS = PetriNet(
    7,
    (
        Transition("a", (0,), (1, 2)),
        Transition("b", (1,), (3,)),
        Transition("c", (1,), (3,)),
        Transition("d", (2,), (4,)),
        Transition("e", (3, 4), (5,)),
        Transition("f", (5,), (1, 2)),
        Transition("g", (5,), (6,)),
        Transition("h", (5,), (6,)),
    ),
    (0,),
    (6,),
)


def side_by_side(names):
    """Every step once, in any order."""
    waiting, done = range(2, 2 + len(names)), range(2 + len(names), 2 + 2 * len(names))
    steps = [Transition(name, (before,), (after,)) for name, before, after in zip(names, waiting, done, strict=True)]
    gateways = Transition(None, (0,), tuple(waiting)), Transition(None, tuple(done), (1,))
    return PetriNet(2 + 2 * len(names), (*gateways, *steps), (0,), (1,))


def random_net(random, size, names):
    """A sound net of `size` steps in nested sequences, choices, loops and parallel parts, some of them optional."""
    steps, places, labels = [], count(2), cycle(names)

    def part(size, source, sink):
        if random.random() < 0.25:
            steps.append(Transition(None, (source,), (sink,)))
        if size == 1:
            steps.append(Transition(next(labels), (source,), (sink,)))
            return
        left, kind = random.randint(1, size - 1), random.choice(["sequence", "choice", "loop", "parallel"])
        a = next(places)
        ends = [(source, a), (a, sink)]
        if kind != "sequence":
            b = next(places)
            c, d = (next(places), next(places)) if kind == "parallel" else (a, b)
            steps.extend([Transition(None, (source,), tuple({a, c})), Transition(None, tuple({b, d}), (sink,))])
            ends = [(a, b), (b, a) if kind == "loop" else (c, d)]
        part(left, *ends[0])
        part(size - left, *ends[1])

    part(size, 0, 1)
    return PetriNet(next(places), tuple(steps), (0,), (1,))


def random_run(net, random):
    firing, run = Firing(net), []
    marking = firing.initial
    while marking != firing.final:
        step, marking = random.choice(firing.successors(marking))
        run.append(net.transitions[step].activity)
    return list(filter(None, run))


_TAGS = {"start": "startEvent", "end": "endEvent", "xor": "exclusiveGateway", "and": "parallelGateway"}
_TAGS |= {"or": "inclusiveGateway", "wait": "intermediateCatchEvent"}


def flows_xml(paths, **elements):
    """From "start a xor1 b end; xor1 end". A word is a task unless it names a kind, or `elements` gives its XML."""
    chains = [path.split() for path in paths.split(";")]
    for word in dict.fromkeys(word for chain in chains for word in chain):
        kind = _TAGS.get(re.sub(r"\d+$", "", word))
        elements.setdefault(word, f'<{kind} id="{word}"/>' if kind else f'<task id="{word}" name={quoteattr(word)}/>')
    pairs = [pair for chain in chains for pair in pairwise(chain)]
    flows = [f'<sequenceFlow id="{a}_{b}" sourceRef="{a}" targetRef="{b}"/>' for a, b in pairs]
    return "\n".join([*elements.values(), *flows])


def write_bpmn(folder, body):
    path = folder / "model.bpmn"
    namespace = "http://www.omg.org/spec/BPMN/20100524/MODEL"
    path.write_text(f'<definitions xmlns="{namespace}">\n<process id="p">\n{body}\n</process></definitions>', "utf-8")
    return path


def as_pm4py(net):
    from pm4py.objects.petri_net import obj
    from pm4py.objects.petri_net.utils.petri_utils import add_arc_from_to

    theirs = obj.PetriNet()
    places = [obj.PetriNet.Place(f"p{number}") for number in range(net.places)]
    theirs.places.update(places)
    for number, transition in enumerate(net.transitions):
        step = obj.PetriNet.Transition(f"t{number}", transition.activity)
        theirs.transitions.add(step)
        for place in set(transition.inputs):
            add_arc_from_to(places[place], step, theirs, transition.inputs.count(place))
        for place in set(transition.outputs):
            add_arc_from_to(step, places[place], theirs, transition.outputs.count(place))
    return theirs, *(obj.Marking([places[place] for place in marking]) for marking in (net.initial, net.final))


def complete_traces(net, longest=8):
    """Of one of our nets, or of pm4py's (net, initial, final), by pm4py's firing rule. Activities are joined."""
    from pm4py.objects.petri_net import semantics

    net, initial, final = as_pm4py(net) if isinstance(net, PetriNet) else net
    following = {}
    queue, seen, found = [((), initial)], set(), set()
    for trace, marking in queue:
        key = frozenset(marking.items())
        if key == frozenset(final.items()):
            found.add("".join(trace))
        if key not in following:
            following[key] = [
                (t, semantics.execute(t, net, marking)) for t in semantics.enabled_transitions(net, marking)
            ]
        for step, after in following[key]:
            longer = trace if step.label is None else (*trace, step.label)
            if len(longer) <= longest and (longer, frozenset(after.items())) not in seen:
                seen.add((longer, frozenset(after.items())))
                queue.append((longer, after))
    return found


def event_log(cases):
    from pm4py.objects.log.obj import Event, EventLog, Trace

    return EventLog([Trace([Event({"concept:name": activity}) for activity in case]) for case in cases])


def requests_log():
    """Cases of REQUESTS, the plain ones commonest. Without a second return, the log would not show a loop."""
    copies = {5: 80, 9: 5, 13: 1}
    traces = sorted(complete_traces(REQUESTS, 13))
    return [t for n, t in enumerate(traces) if len(t) < 13 or n % 3 == 0 for _ in range(copies[len(t)])]
