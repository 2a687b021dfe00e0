"""A BPMN process as plain values."""

from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["start", "end", "terminate", "task", "xor", "and", "or", "scope", "interruption", "side-effect"]


@dataclass(slots=True)
class Node:
    kind: Kind  # a "scope" is a sub-process; an "interruption" and a "side-effect" are boundary events
    title: str  # how an error names it
    activity: str | None = None  # a task without one is silent. A collapsed scope's may stand for its contents
    repeats: bool = False
    parent: int | None = None  # the scope that holds it
    host: int | None = None  # the task or scope that a boundary event sits on
    catcher: int | None = None  # of an end that throws an error: the interruption that catches it


@dataclass(frozen=True, slots=True)
class Flow:
    source: int
    target: int
    default: bool = False  # of an "or": taken only when no other is


@dataclass(slots=True)
class Diagram:
    """Only a gateway splits or joins. Any other node takes a token from one flow, and puts one on each that leaves."""

    nodes: list[Node] = field(default_factory=list)
    flows: list[Flow] = field(default_factory=list)

    def add(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1
