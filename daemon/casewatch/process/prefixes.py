"""The cases as a tree of prefixes, so that a shared beginning is replayed once."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Codes
from casewatch.cases.traces import MISSING_END, MISSING_START, Traces

START, END, FIRST_ACTIVITY = 0, 1, 2  # node numbers, as in a causal matrix
_MOST_CASES, _FEWEST_CASES = 50_000, 10

# The columns of `Prefixes.tree`. A root has depth 0, and its NODE is START, or END if its cases lack their start.
NODE, DEPTH, PARENT, CASES, ENDING, CUT_OFF = range(6)


@dataclass(frozen=True, slots=True)
class Variant:
    nodes: tuple[int, ...]
    missing_start: bool
    missing_end: bool
    cases: int

    @property
    def path(self) -> tuple[int, ...]:
        """The nodes, with the start and the end if they were seen."""
        return (START,) * (not self.missing_start) + self.nodes + (END,) * (not self.missing_end)


@dataclass(frozen=True, slots=True)
class Prefixes:
    activities: tuple[str, ...]  # of the nodes from FIRST_ACTIVITY on, sorted
    variants: list[Variant]
    tree: Codes  # [prefix, column], each prefix before those that extend it

    @property
    def nodes(self) -> int:
        return FIRST_ACTIVITY + len(self.activities)

    def usual_order(self) -> list[int]:
        """The activities that occur, by how far into a case they first do on average."""
        places: dict[int, list[tuple[float, int]]] = {}
        for variant in self.variants:
            for node, at in {node: at for at, node in reversed(list(enumerate(variant.nodes)))}.items():
                places.setdefault(node, []).append((at / len(variant.nodes), variant.cases))
        means = {node: sum(at * n for at, n in seen) / sum(n for _, n in seen) for node, seen in places.items()}
        return sorted(means, key=lambda node: (means[node], node))


def prefixes_of(traces: Traces, limit: int, most_activities: int | None = None, also: Iterable[str] = ()) -> Prefixes:
    """Of all the cases, or of as large a random sample as has about `limit` prefixes.

    Events of all but the commonest `most_activities` are left out. The activities in `also` get a node regardless.
    """
    flags = traces.flags & (MISSING_START | MISSING_END)
    for flag in (MISSING_START, MISSING_END):
        if (flags & flag).all():  # a graph needs a beginning and an end, and these are the best that there are
            flags = flags & ~np.uint8(flag)
    counts = _sample(traces, flags.tolist(), limit)
    names = traces.vocabulary.activities
    events: Counter[int] = Counter()
    for (_, codes), cases in counts.items():
        for code in codes:
            events[code] += cases
    common = [code for code, _ in events.most_common(most_activities)]
    activities = tuple(sorted({*also, *(names[code] for code in common)}))
    numbers = {activity: node for node, activity in enumerate(activities, FIRST_ACTIVITY)}
    node_of = {code: numbers[names[code]] for code in common}
    variants = [
        Variant(nodes, bool(flag & MISSING_START), bool(flag & MISSING_END), cases)
        for (flag, codes), cases in counts.items()
        if (nodes := tuple(node_of[code] for code in codes if code in node_of))
    ]
    variants.sort(key=lambda variant: (variant.missing_start, variant.nodes, variant.missing_end))
    return Prefixes(activities, variants, _tree(variants))


def _sample(traces: Traces, flags: list[int], limit: int) -> Counter[tuple[int, tuple[int, ...]]]:
    counts: Counter[tuple[int, tuple[int, ...]]] = Counter()
    children: dict[tuple[int, int], int] = {}
    offsets = traces.offsets
    for case in np.random.default_rng(0).permutation(len(traces))[:_MOST_CASES].tolist():
        codes = tuple(traces.activities[offsets[case] : offsets[case + 1]].tolist())
        if (flags[case], codes) not in counts:
            if len(children) >= limit and (len(counts) >= _FEWEST_CASES or len(children) >= 10 * limit):
                break
            prefix = -1
            for code in codes:
                prefix = children.setdefault((prefix, code), len(children))
        counts[flags[case], codes] += 1
    return counts


def _tree(variants: list[Variant]) -> Codes:
    rows: list[list[int]] = []
    branch: list[int] = []
    for variant in variants:
        for depth, node in enumerate((END if variant.missing_start else START, *variant.nodes)):
            if depth >= len(branch) or rows[branch[depth]][NODE] != node:
                rows.append([node, depth, branch[depth - 1] if depth else len(rows), 0, 0, 0])
                branch[depth:] = [len(rows) - 1]
            rows[branch[depth]][CASES] += variant.cases
        rows[branch[len(variant.nodes)]][CUT_OFF if variant.missing_end else ENDING] += variant.cases
    return np.array(rows, np.int32)
