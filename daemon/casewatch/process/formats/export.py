"""Writes a process graph for other tools."""

from pathlib import Path

from casewatch.errors import InputError
from casewatch.process.formats.bpmn_writing import write_bpmn
from casewatch.process.formats.pnml import write_pnml
from casewatch.process.formats.svg import write_map
from casewatch.process.net import ProcessGraph

GRAPH_SUFFIXES = (".pnml", ".bpmn", ".svg")


def export_graph(graph: ProcessGraph, path: Path) -> None:
    """The suffix picks the format."""
    suffix = path.suffix.lower()
    if suffix not in GRAPH_SUFFIXES:
        raise InputError(f"cannot tell the format of {path}; end its name with one of {', '.join(GRAPH_SUFFIXES)}")
    if not graph.net.transitions:
        raise InputError("this model holds only declared rules; it has no process graph yet")
    path.write_bytes(
        write_map(graph) if suffix == ".svg" else (write_bpmn if suffix == ".bpmn" else write_pnml)(graph.net)
    )
