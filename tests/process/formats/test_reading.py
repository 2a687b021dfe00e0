from itertools import pairwise, permutations

import pytest

from casewatch.errors import InputError
from casewatch.process.firing import explore
from casewatch.process.formats.export import export_graph
from casewatch.process.formats.reading import read_net, with_pool
from casewatch.process.quality import measured
from tests.support.cases import settings_with, traces_from
from tests.support.nets import complete_traces, flows_xml, side_by_side, write_bpmn

TERMINATE = '<endEvent id="stop"><terminateEventDefinition/></endEvent>'
FAIL = '<endEvent id="fail"><errorEventDefinition errorRef="E1"/></endEvent>'
CONDITION = '<sequenceFlow id="to_{0}" sourceRef="a" targetRef="{0}"><conditionExpression/></sequenceFlow>'


def boundary(host, inner="", **attributes):
    written = "".join(f' {name}="{value}"' for name, value in attributes.items())
    return f'<boundaryEvent id="alarm" attachedToRef="{host}"{written}>{inner}</boundaryEvent>'


def sub(paths, **elements):
    return f'<subProcess id="sub" name="not a step">{flows_xml(paths, **elements)}</subProcess>'


def collapsed(paths):
    return f'<subProcess id="sub" name="s">{flows_xml(paths)}</subProcess><BPMNShape bpmnElement="sub"/>'


def link(kind, name):
    return f'<intermediate{kind}Event id="{name}"><linkEventDefinition name="L"/></intermediate{kind}Event>'


DRAWINGS = {
    "choice": (flows_xml("start a xor1 b xor2 end; xor1 xor2"), "a ab"),
    "parallel": (flows_xml("start and1 a and2 c end; and1 b and2"), "abc bac"),
    "inclusive": (flows_xml("start or1 a or2 c end; or1 b or2"), "ac bc abc bac"),
    "inclusive with a default": (
        flows_xml("start or1 a or2 end; or1 b or2; or1 c or2", or1='<inclusiveGateway id="or1" default="or1_c"/>'),
        "a b ab ba c",
    ),
    "an OR join waits for a long branch": (flows_xml("start and1 a or1 d end; and1 b c or1"), "abcd bacd bcad"),
    "an OR join does not wait for a branch that left": (
        flows_xml("start and1 a or1 d end1; and1 xor1 b or1; xor1 end2"),
        "ad abd bad",
    ),
    "inclusive in a loop": (
        flows_xml("start xor1 or1 a or2 c xor2 end; or1 b or2; xor2 xor1"),
        "ac bc abc bac acac acbc bcac bcbc",
    ),
    "silent steps": (flows_xml("start a wait1 blank b end", blank='<task id="blank"/>'), "ab"),
    "branches that end apart": (flows_xml("start a b end1; a c end2"), "abc acb"),
    "no start or end event": (flows_xml("a b"), "ab"),
    "two start events": (flows_xml("start1 a c end; start2 b c"), "ac bc"),
    "conditions on a task's flows": (
        flows_xml("start a; b end; c end") + CONDITION.format("b") + CONDITION.format("c"),
        "ab ac abc acb",
    ),
    "a loop marker": (
        flows_xml("start a b end", a='<userTask id="a" name="a"><standardLoopCharacteristics/></userTask>'),
        "ab aab aaab",
    ),
    "terminate": (flows_xml("start and1 a stop; and1 b c end", stop=TERMINATE), "a ab ba abc bac bca"),
    "a timer on a task": (flows_xml("start a b end; alarm c end", alarm=boundary("a")), "ab c ac"),
    "a reminder on a task": (
        flows_xml("start a end; alarm r end", alarm=boundary("a", cancelActivity="false")),
        "a ar ra",
    ),
    "a sub-process": (flows_xml("start sub c end", sub=sub("start1 and1 a end1; and1 b end2")), "abc bac"),
    "a timer on a sub-process": (
        flows_xml("start sub end; alarm c end", sub=sub("start1 a b end1"), alarm=boundary("sub")),
        "ab c ac abc",
    ),
    "an error in a sub-process": (
        flows_xml(
            "start sub d end; alarm c end",
            sub=sub("start1 a xor1 b end1; xor1 fail", fail='<endEvent id="fail"><errorEventDefinition/></endEvent>'),
            alarm=boundary("sub", "<errorEventDefinition/>"),
        ),
        "abd ac",
    ),
    "an error caught two levels up, by its code": (
        flows_xml(
            "start outer d end; alarm c end; any x end",
            outer='<subProcess id="outer">'
            + flows_xml("start1 sub e end1", sub=sub("start2 a xor1 b end2; xor1 fail", fail=FAIL))
            + "</subProcess>",
            any='<boundaryEvent id="any" attachedToRef="outer"><errorEventDefinition errorRef="E3"/></boundaryEvent>',
            alarm=boundary("outer", '<errorEventDefinition errorRef="tns:E2"/>'),
        )
        + '</process><error id="E1" errorCode="late"/><error id="E2" errorCode="late"/><process id="empty">',
        "abed ac x ax abx abex",
    ),
    "an escalation": (
        flows_xml(
            "start sub d end; alarm c end",
            sub=sub("start1 a xor1 b end1; xor1 up", up='<endEvent id="up"><escalationEventDefinition/></endEvent>'),
            alarm=boundary("sub", "<escalationEventDefinition/>"),
        ),
        "abd ac",
    ),
    "a collapsed sub-process": (flows_xml("start sub c end", sub=collapsed("start1 a b end1")), "abc sc absc"),
    "a collapsed sub-process that was never drawn out": (flows_xml("start sub end", sub=collapsed("start1")), "s"),
    "a timer on a collapsed sub-process": (
        flows_xml("start sub end; alarm c end", sub=collapsed("start1 a end1"), alarm=boundary("sub")),
        "a s as c ac sc asc",
    ),
    "branches within branches that end apart": (
        flows_xml("start and1 a end; and1 b c end; b d end"),
        "abcd abdc bacd badc bcad bdac bcda bdca",
    ),
    "links": (flows_xml("start a out; back b end", out=link("Throw", "out"), back=link("Catch", "back")), "ab"),
}


@pytest.mark.parametrize("name", DRAWINGS)
def test_a_drawing_allows_exactly_its_traces(name, tmp_path):
    body, traces = DRAWINGS[name]
    net = read_net(write_bpmn(tmp_path, body))
    assert complete_traces(net, 4) == set(traces.split())
    assert explore(net).flaw() is None


def test_an_inclusive_gateway_allows_every_order_of_every_subset(tmp_path):
    net = read_net(write_bpmn(tmp_path, flows_xml("start or1; or2 end;" + ";".join(f"or1 {x} or2" for x in "abcde"))))
    assert complete_traces(net) == {"".join(order) for size in range(1, 6) for order in permutations("abcde", size)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_wrapped_label_is_one_line_in_any_encoding(encoding, tmp_path):
    path = write_bpmn(tmp_path, flows_xml("start a end", a='<task id="a" name=" Prüfe&#13;&#10;Antrag "/>'))
    path.write_text(path.read_text("utf-8"), encoding)
    assert read_net(path).activities() == ["Prüfe Antrag"]


@pytest.mark.parametrize(
    ("label", "activity"),
    [("a+complete", "a"), ("a + COMPLETE", "a"), (r"a\ncomplete", "a"), ("a+Start", "a+start"), ("a+b", "a+b")],
)
def test_a_label_with_a_lifecycle_is_read_as_an_event_with_it(label, activity, tmp_path):
    net = read_net(write_bpmn(tmp_path, flows_xml("start a end", a=f'<task id="a" name="{label}" xmlns:v="My Tool"/>')))
    assert net.activities() == [activity]
    assert measured(net, "declared", traces_from([[label], [activity]])).fitting == 1


WIDE = [f"t{number}" for number in range(40)]
FORKED = ";".join(f"and1 {name} and2" for name in WIDE)


@pytest.mark.parametrize(
    "drawing",
    [
        flows_xml(f"start and1; {FORKED}; and2 stop", stop=TERMINATE),
        flows_xml("start sub end", sub=sub(f"start1 and1; {FORKED}; and2 end1")),
        flows_xml(f"start and1; {FORKED.replace('and2', 'end')}"),
        ".bpmn",
        ".pnml",
    ],
    ids=range(5),
)
def test_forty_tasks_may_run_in_parallel(drawing, tmp_path):
    if drawing.startswith("."):
        export_graph(measured(side_by_side(WIDE), "csa", traces_from([WIDE])), path := tmp_path / f"model{drawing}")
    else:
        path = write_bpmn(tmp_path, drawing)
    graph = measured(read_net(path), "declared", traces_from([WIDE, WIDE[::-1], WIDE[1:], [*WIDE, "t3"]]))
    assert (graph.fitting, graph.fitness) == (0.5, pytest.approx(1 - (1 / 79 + 1 / 81) / 4, abs=1e-6))


def test_the_pool_is_the_one_that_is_named_or_else_the_one_whose_tasks_the_log_has(tmp_path):
    pools = '<collaboration><participant id="x" name="The&#10;Shop" processRef="q"/></collaboration>'
    path = write_bpmn(tmp_path, f'{flows_xml("start a b end")}</process>{pools}<process id="q">{flows_xml("b c")}')

    def chosen(activities, **named):
        return read_net(path, with_pool(settings_with(model__path=str(path), **named), activities).model.pool)

    assert chosen(["b", "c+start"]).activities() == ["b", "c"]
    assert chosen(["a"]).activities() == ["a", "b"]
    assert chosen(["a"], model__pool="the shop").activities() == ["b", "c"]
    with pytest.raises(InputError, match=r"several pools, 'p', 'The Shop'; set model\.pool"):
        chosen(["b"])
    with pytest.raises(InputError, match="no pool 'Bank'"):
        chosen([], model__pool="Bank")


FAULTS = {
    r"parallelGateway \(id 'and1', line \d+\) waits for a branch": flows_xml("start xor1 a and1 end; xor1 b and1"),
    r"id 'and1'.* waits": flows_xml("start xor1 a and1 end; xor1 b and1; xor1 c end"),
    "no flow leads into task 'b'": flows_xml("start a end; b end"),
    "no flow leaves task 'b'": flows_xml("start a end; a b"),
    "task '[bc]' .* can never be reached": flows_xml("start a end; b c b"),
    "no end can be reached from task '[bc]'": flows_xml("start xor1 a end; xor1 b c b"),
    "tokens pile up without end at task 'b'": flows_xml("start xor1 and1 xor2 xor1; and1 b end; xor2 end"),
    "id 'f'.* has the targetRef 'gone'": flows_xml("start a end")
    + '<sequenceFlow id="f" sourceRef="a" targetRef="gone"/>',
    "id 'f'.* has no target": flows_xml("start a end") + '<sequenceFlow id="f" sourceRef="a"/>',
    "event sub-process": flows_xml("start a end") + '<subProcess id="x" triggeredByEvent="1"/>',
    "catches endEvent": flows_xml("start sub end", sub=sub("start1 a fail", fail=FAIL)),
    "complexGateway 'Vote'": flows_xml("start x a end", x='<complexGateway id="x" name="Vote"/>'),
    "task 'again' .* needs an id of its own": flows_xml("start a end") + '<task id="a" name="again"/>',
    "id 'alarm'.* is not attached": flows_xml("start a end; alarm end", alarm=boundary("gone")),
    "id 'or1'.* more than 8": flows_xml("start or1;" + ";".join(f"or1 t{n} end" for n in range(9))),
    "none of its steps has a name": flows_xml("start end"),
    "no process": "",
    "several pools": flows_xml("start a end") + '</process><process id="q">' + flows_xml("start1 b end1"),
    "not well-formed XML.*line 4": "<task>",
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_drawing_that_cannot_be_used_is_refused_by_naming_the_element(message, tmp_path):
    with pytest.raises(InputError, match=f"model.bpmn: .*{message}"):
        read_net(write_bpmn(tmp_path, FAULTS[message]))


def test_a_doctype_another_format_and_a_missing_file_are_refused(tmp_path):
    path = tmp_path / "model.bpmn"
    with pytest.raises(InputError, match="cannot read the model"):
        read_net(path)
    for content, message in (('<!DOCTYPE d [<!ENTITY e "x">]><definitions/>', "DOCTYPE"), ("<mxfile/>", "<mxfile>")):
        path.write_text(content)
        with pytest.raises(InputError, match=message):
            read_net(path)


def pnml(folder, paths, extra="", marked="p0"):
    """Words that start with p are places. A transition's name is its id, but s is marked invisible."""
    chains = [path.split() for path in paths.split(";")]
    parts = []
    for word in dict.fromkeys(word for chain in chains for word in chain):
        tag = "place" if word[0] == "p" else "transition"
        inner = "<initialMarking><text>1</text></initialMarking>" * (word == marked)
        inner += '<toolspecific tool="ProM" activity="$invisible$"/>' * (word == "s")
        parts.append(f'<{tag} id="{word}"><name><text>{word}</text></name>{inner}</{tag}>')
    pairs = [pair for chain in chains for pair in pairwise(chain)]
    parts += [f'<arc id="{a}_{b}" source="{a}" target="{b}"/>' for a, b in pairs]
    path = folder / "model.pnml"
    path.write_text(f'<pnml><net id="n"><page id="g">{"".join(parts)}</page>{extra}</net></pnml>')
    return path


@pytest.mark.parametrize(
    ("paths", "options", "traces"),
    [
        ("p0 a p1 b p2; p1 s p2", {}, "a ab"),
        ("p0 a p1 tau p2", {"marked": None}, "a"),
        ("p0 a p1; p0 b p2", {}, "a b"),
        (
            "p0 a p1 b p1",
            {"extra": '<finalmarkings><marking><place idref="p1"><text>1</text></place></marking></finalmarkings>'},
            "a ab abb",
        ),
        (
            "p0 a; p1 b p2 c p3; p3",
            {
                "extra": '<arc id="w" source="a" target="p1"><inscription><text>2</text></inscription></arc>'
                '<arc id="v" source="p2" target="c"/>'
            },
            "abbc",
        ),
    ],
)
def test_a_petri_net_allows_exactly_its_traces(paths, options, traces, tmp_path):
    assert complete_traces(read_net(pnml(tmp_path, paths, **options)), len(traces.split()[-1])) == set(traces.split())


@pytest.mark.parametrize(
    ("paths", "extra", "message"),
    [
        ("p0 a p1", '<arc id="x" source="a" target="gone"/>', "id 'x'.* has the target 'gone'"),
        ("p0 a p1", '<arc id="x" source="p0" target="p1"/>', "id 'x'.* joins two places"),
        ("p0 a p1", '<arc id="x" source="p1" target="a"><type value="inhibitor"/></arc>', "id 'x'.*'inhibitor'"),
        ("p0 a p1; b p1", "", "no arc leads into transition 'b'"),
        ("p0 a p1 c p3; p0 b p2 c", "", "transition 'c' .* waits"),
        ("p0 a p1 b p3; a p2 c p3", "", "stops at place 'p3'"),
        ("p0 a p0; a p1 b p2", "", "pile up without end at place 'p1'"),
        ("p0 a p0", "", "no place where a case ends"),
    ],
)
def test_a_petri_net_that_cannot_be_used_is_refused_by_naming_the_element(paths, extra, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_net(pnml(tmp_path, paths, extra))
