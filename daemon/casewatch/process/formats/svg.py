"""The process map, and the plot of a search, as SVG without scripts or styles."""

import math
from collections.abc import Sequence

from lxml import etree

from casewatch.process.formats.diagram import Node
from casewatch.process.formats.drawing import LINE_HEIGHT, diagram_of, drawing_of, label_lines
from casewatch.process.formats.layout import MARGIN, Point
from casewatch.process.formats.xml import Element, add, document
from casewatch.process.miners.annealing.search import Generation
from casewatch.process.net import ProcessGraph

_INK, _FAINT, _BLUE, _PALE_BLUE, _AMBER, _PALE_AMBER = "#22303f", "#8793a1", "#2563a8", "#e8f1fb", "#a8690a", "#fdf3dc"
_CORNER = 7


def write_map(graph: ProcessGraph) -> bytes:
    drawing = drawing_of(diagram_of(graph.net))
    layout = drawing.layout
    root = _canvas(max(layout.width, 620), layout.height + 30, "Process map")
    marker = add(root, "marker", id="head", viewBox="0 0 10 10", refX=10, refY=5, markerWidth=7, markerHeight=7)
    marker.set("orient", "auto")
    add(marker, "path", d="M0 0 10 5 0 10z", fill=_INK)
    for flow, route in zip(drawing.diagram.flows, layout.routes, strict=True):
        colour = _INK if layout.centres[flow.source][0] < layout.centres[flow.target][0] else _FAINT
        add(root, "path", d=_rounded(route), fill="none", stroke=colour, stroke_width=1.2, marker_end="url(#head)")
    for node, centre, size in zip(drawing.diagram.nodes, layout.centres, drawing.sizes, strict=True):
        _draw(add(root, "g", transform="translate({:g} {:g})".format(*centre)), node, size)
    measures = "" if graph.fitting is None else f"{graph.fitting:.1%} of the cases fit, "
    caption = f"{graph.miner}: {measures}size {graph.size}.  × one of the paths, + all of them, grey goes back"
    add(root, "text", caption, x=MARGIN, y=layout.height + 12, fill=_INK)
    return document(root)


def _canvas(width: float, height: float, title: str) -> Element:
    size = {"width": f"{width:g}", "height": f"{height:g}", "viewBox": f"0 0 {width:g} {height:g}"}
    font = {"font-family": "Helvetica, Arial, sans-serif", "font-size": "12"}
    root = etree.Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img", **size, **font})
    add(root, "title", title)
    add(root, "rect", width="100%", height="100%", fill="white")
    return root


def _draw(group: Element, node: Node, size: Point) -> None:
    width, height = size
    if node.kind == "task":
        add(group, "title", node.activity)
        add(group, "rect", x=-width / 2, y=-height / 2, width=width, height=height, rx=8, fill=_PALE_BLUE, stroke=_BLUE)
        lines = label_lines(node.activity or "")
        for number, line in enumerate(lines):
            y = 4 + (number - (len(lines) - 1) / 2) * LINE_HEIGHT
            add(group, "text", line, y=y, text_anchor="middle", fill=_INK)
    elif node.kind in ("start", "end"):
        add(group, "circle", r=width / 2 - 1, fill="white", stroke=_INK, stroke_width=4 if node.kind == "end" else 1.5)
    else:
        half, parallel = width / 2, node.kind == "and"
        fill, stroke = (_PALE_AMBER, _AMBER) if parallel else ("white", _INK)
        add(group, "path", d=f"M{-half} 0 0 {-half} {half} 0 0 {half}z", fill=fill, stroke=stroke)
        add(group, "path", d="M-10 0H10M0-10V10" if parallel else "M-7-7 7 7M-7 7 7-7", stroke=stroke, stroke_width=2.5)


def _rounded(route: list[Point]) -> str:
    path = "M{:g} {:g}".format(*route[0])
    for before, corner, after in zip(route, route[1:], route[2:], strict=False):
        radius = min(_CORNER, math.dist(before, corner) / 2, math.dist(corner, after) / 2)
        path += "L{:g} {:g}Q{:g} {:g} {:g} {:g}".format(
            *_towards(corner, before, radius), *corner, *_towards(corner, after, radius)
        )
    return path + "L{:g} {:g}".format(*route[-1])


def _towards(origin: Point, goal: Point, length: float) -> Point:
    share = length / (math.dist(origin, goal) or 1)
    return origin[0] + (goal[0] - origin[0]) * share, origin[1] + (goal[1] - origin[1]) * share


def write_convergence(history: Sequence[Generation], title: str) -> bytes:
    """The objective of the current and the best matrix in each generation."""
    left, top, width, height = 64, 44, 620, 300
    root = _canvas(left + width + 36, top + height + 56, title)
    low, high = min(step.current for step in history), max(step.best for step in history)
    tick = _round_step(max(high - low, 1e-3))
    ticks = range(math.floor(low / tick), math.floor(high / tick) + 2)

    def x_of(generation: int) -> float:
        return round(left + width * generation / len(history), 1)

    def y_of(value: float) -> float:
        return round(top + height * (ticks[-1] - value / tick) / (len(ticks) - 1), 1)

    for value in (number * tick for number in ticks):
        add(root, "path", d=f"M{left} {y_of(value)}h{width}", stroke="#e1e5ea")
        add(root, "text", f"{value:.6g}", x=left - 8, y=y_of(value) + 4, text_anchor="end", fill=_INK)
    for generation in range(0, len(history) + 1, math.ceil(_round_step(len(history)))):
        add(root, "text", str(generation), x=x_of(generation), y=top + height + 18, text_anchor="middle", fill=_INK)
    add(root, "text", "generation", x=left + width / 2, y=top + height + 42, text_anchor="middle", fill=_INK)
    add(root, "text", title, x=left, y=26, font_size=14, font_weight="bold", fill=_INK)
    for offset, name, colour in ((130, "current", _FAINT), (45, "best", _BLUE)):
        points = " ".join(f"{x_of(n)},{y_of(getattr(step, name))}" for n, step in enumerate(history, 1))
        add(root, "polyline", points=points, fill="none", stroke=colour, stroke_width=2 if name == "best" else 1)
        add(root, "path", d=f"M{left + width - offset} 22h16", stroke=colour, stroke_width=2)
        add(root, "text", name, x=left + width - offset + 21, y=26, fill=_INK)
    return document(root)


def _round_step(span: float) -> float:
    """1, 2 or 5 times a power of ten, so that the span has at most eight."""
    power = 10.0 ** math.floor(math.log10(span / 8))
    return next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= span / 8)
