from itertools import combinations, pairwise
from random import Random

import pytest
from lxml import etree

from casewatch.process.formats.export import GRAPH_SUFFIXES, export_graph
from casewatch.process.formats.layout import lay_out
from casewatch.process.formats.reading import read_net
from casewatch.process.net import PetriNet, ProcessGraph, Transition
from tests.support.nets import REQUESTS


@pytest.mark.parametrize("seed", range(30))
def test_boxes_never_overlap_and_lines_join_their_boxes_without_crossing_any(seed):
    random = Random(seed)
    sizes = [random.choice([(130, 60), (50, 50), (130, 110)]) for _ in range(random.randint(1, 20))]
    edges = [(random.randrange(len(sizes)), random.randrange(len(sizes))) for _ in range(2 * len(sizes))]
    layout = lay_out(sizes, edges, 0 if seed % 2 else None)
    boxes = [(x - w / 2, y - h / 2, x + w / 2, y + h / 2) for (x, y), (w, h) in zip(layout.centres, sizes, strict=True)]

    def overlap(a, b):
        return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]

    assert not any(overlap(a, b) for a, b in combinations(boxes, 2))
    for (source, target), route in zip(edges, layout.routes, strict=True):
        assert route[0] == (boxes[source][2], layout.centres[source][1])
        assert route[-1] == (boxes[target][0], layout.centres[target][1])
        for (x1, y1), (x2, y2) in pairwise(route):
            assert x1 == x2 or y1 == y2
            assert 0 < x2 < layout.width and 0 < y2 < layout.height
            assert not any(overlap((min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)), box) for box in boxes)


def test_every_bpmn_element_has_a_shape_or_an_edge(tmp_path):
    export_graph(ProcessGraph(REQUESTS, "csa", 1, 1, 15), tmp_path / "model.bpmn")
    root = etree.parse(tmp_path / "model.bpmn")
    drawn = {element.get("bpmnElement") for element in root.find(".//{*}BPMNPlane")}
    assert drawn == {element.get("id") for element in root.find("{*}process")}
    assert len(root.findall(".//{*}parallelGateway")) == 2


@pytest.mark.parametrize("suffix", GRAPH_SUFFIXES)
def test_an_activitys_name_stays_text(suffix, tmp_path):
    name, path = '<script>"R&D"  é</script>', tmp_path / f"model{suffix}"
    net = PetriNet(3, (Transition(name, (0,), (1,)), Transition("bell\a", (1,), (2,))), (0,), (2,))
    export_graph(ProcessGraph(net, "csa", 1, 1, net.size), path)
    assert etree.parse(path).find(".//{*}script") is None
    if suffix == ".svg":
        assert name in [title.text for title in etree.parse(path).iter("{*}title")]
    else:
        assert read_net(path).activities() == [name, "bell\ufffd"]
