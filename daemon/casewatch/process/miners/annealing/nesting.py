"""Which activities run in which branch of which parallel block.

A case runs through the main branch. A branch holds activities and blocks, of which one runs at a time; a block holds
two or more branches, which run side by side. Choices, loops and optional steps are all arcs within a branch.
"""

from collections.abc import Iterable

import numpy as np

from casewatch.arrays import Bools, Codes, Ints


class Nesting:
    """Nodes below `main` are activities. `main` is the main branch, and later nodes are blocks and their branches."""

    __slots__ = ("main", "parents")

    def __init__(self, main: int, parents: Iterable[int] | None = None) -> None:
        self.main = main
        self.parents = [*[main] * main, -1] if parents is None else list(parents)

    @classmethod
    def of_concurrency(cls, concurrent: Bools) -> "Nesting":
        """The blocks that make just these pairs concurrent. A group that no blocks can do that for gets none."""
        nesting = cls(len(concurrent))
        pending = [(nesting.main, np.arange(len(concurrent)))]
        for branch, members in pending:
            for group in components(concurrent, members):
                if len(parts := components(~concurrent, group)) > 1:
                    block = nesting.add(branch)
                    pending += [(nesting.add(block, part.tolist()), part) for part in parts]
        return nesting.tidied()

    def copy(self) -> "Nesting":
        return Nesting(self.main, self.parents)

    def array(self) -> Codes:
        return np.array(self.parents, np.int32)

    def add(self, parent: int, children: Iterable[int] = ()) -> int:
        """A new block in a branch, or a new branch in a block."""
        self.parents.append(parent)
        self.move(children, len(self.parents) - 1)
        return len(self.parents) - 1

    def move(self, nodes: Iterable[int], parent: int) -> None:
        for node in nodes:
            self.parents[node] = parent

    def children(self, node: int) -> list[int]:
        return [child for child, parent in enumerate(self.parents) if parent == node]

    def path(self, node: int) -> list[int]:
        """From the node up to the main branch."""
        path = [node]
        while path[-1] != self.main:
            path.append(self.parents[path[-1]])
        return path

    def within(self, node: int) -> Bools:
        """By activity: it is the node, or lies anywhere inside it."""
        nodes, inside = [node], np.zeros(self.main, np.bool_)
        for inner in nodes:
            if inner < self.main:
                inside[inner] = True
            else:
                nodes += self.children(inner)
        return inside

    def tidied(self) -> "Nesting":
        """Without empty branches or blocks of one branch, and numbered so that equal nestings have equal parents."""
        children: dict[int, list[int]] = {}
        for node in range(self.main):
            while (parent := self.parents[node]) >= 0:
                children.setdefault(parent, []).append(node)
                node = parent if len(children[parent]) == 1 else self.main
        tidy = Nesting(self.main)
        pending = [(self.main, self.main)]
        for old, new in pending:
            items = children.get(old, [])
            for item in items:
                if item < self.main:
                    tidy.parents[item] = new
                elif len(children[item]) == 1:
                    items += children[children[item][0]]
                else:
                    block = tidy.add(new)
                    pending += [(branch, tidy.add(block)) for branch in children[item]]
        return tidy


def components(linked: Bools, members: Ints) -> list[Ints]:
    """The groups of `members` that links join."""
    among = np.packbits(linked[np.ix_(members, members)], axis=1, bitorder="little")
    links = [
        int.from_bytes(row, "little") for row in among
    ]  # as sets of bits, since most groups are too small for NumPy
    groups, unreached = [], (1 << len(members)) - 1
    while unreached:
        group, frontier = [], unreached & -unreached
        while frontier:
            group.append(member := frontier.bit_length() - 1)
            unreached ^= 1 << member
            frontier = (frontier | links[member]) & unreached
        groups.append(members[sorted(group)])
    return groups
