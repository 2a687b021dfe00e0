"""Puts a case's broken invariants into words. One fault breaks many, and is told once, by the plainest of them."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from casewatch.arrays import Floats
from casewatch.cases.traces import Traces
from casewatch.checks.confidence import THRESHOLD, Breaches, deviation_score, held
from casewatch.checks.contract import Deviation
from casewatch.checks.invariants import tables as kinds
from casewatch.checks.invariants.tables import NO_TERM, InvariantTables
from casewatch.checks.phrasing import Phrased
from casewatch.checks.words import MOST_EXPECTED, series
from casewatch.settings.alerts import Kind

_MOST_FAULTS = 10
_UNARY = frozenset((kinds.ABSENCE, kinds.AT_MOST, kinds.AT_LEAST))


class _Breach(NamedTuple):
    kind: int
    a: int
    b: int
    applied: int
    broken: int
    score: float
    position: int

    @property
    def terms(self) -> tuple[int, ...]:
        return (self.a,) if self.kind in _UNARY else (self.a, self.b)

    @property
    def held(self) -> str:
        return held(self.applied, self.broken)

    @property
    def failed(self) -> str:
        return f"only {self.broken:,} of {self.applied:,}" if self.broken else f"none of {self.applied:,}"


class Glossary:
    """The tables as plain Python, which is quicker for one case at a time."""

    def __init__(self, tables: InvariantTables) -> None:
        self.rules, self.rows = tables.rules, tables.terms.tolist()
        self.choices: dict[int, int] = dict(self.rows)  # by an activity's own term
        self.members: dict[int, list[int]] = {}
        for activity, terms in enumerate(self.rows):
            for term in terms:
                self.members.setdefault(term, []).append(activity)
        self.needs = Counter(self.rules["subject"][self.rules["kind"] == kinds.PRECEDENCE].tolist())
        self.phrased = Phrased[list[Deviation]]()


def explain(glossary: Glossary, scores: Floats, traces: Traces, breaches: Breaches, case: int) -> list[Deviation]:
    own = breaches.of_case(case)
    weights, positions = scores[own.rules], own.events - traces.offsets.item(case)

    def phrase() -> list[Deviation]:
        listed = zip(glossary.rules[own.rules].tolist(), weights.tolist(), positions.tolist(), strict=True)
        found = [_Breach._make((*rule[:-1], score, position)) for rule, score, position in listed]
        told = islice(_Account(glossary, traces, case, found).deviations(), _MOST_FAULTS)
        return sorted(told, key=lambda deviation: -deviation.score)

    fault = hash((own.rules.tobytes(), weights.tobytes(), positions.tobytes()))
    return glossary.phrased.once(traces, case, fault, phrase)


class _Account:
    """Blames one term after another, and strikes out the breaches that each accounts for."""

    def __init__(self, glossary: Glossary, traces: Traces, case: int, breaches: list[_Breach]) -> None:
        self._glossary, self._names, self._steps = glossary, traces.vocabulary.activities, traces.names(case)
        activities = traces.activities[traces.offsets[case] : traces.offsets[case + 1]]
        self._positions: dict[int, list[int]] = {}
        for position, activity in enumerate(activities.tolist()):
            for term in glossary.rows[min(activity, len(glossary.rows) - 1)]:
                self._positions.setdefault(term, []).append(position)
        self._left = breaches
        self._telling = min(max((breach.score for breach in breaches), default=0.0), THRESHOLD)

    def deviations(self) -> Iterator[Deviation]:
        """A step that should not be there explains one that seems to be missing, and both explain a wrong order."""
        for tell, chosen in (
            (self._rare, lambda one: one.kind == kinds.ABSENCE),
            (self._excluded, lambda one: one.kind == kinds.NOT_TOGETHER),
            (self._repeated, lambda one: one.kind == kinds.AT_MOST),
            (self._missing, lambda one: one.terms[-1] not in self._positions),
            (self._miscounted, lambda one: one.kind >= kinds.AT_LEAST),
            (self._misplaced, lambda one: True),
        ):
            while strong := [one for one in self._left if one.score >= self._telling and chosen(one)]:
                yield tell(strong)

    def _rare(self, breaches: list[_Breach]) -> Deviation:
        first = min(breaches, key=lambda one: one.position)
        self._strike(*(one.a for one in breaches))
        words = f"'{self._steps[first.position]}' is unexpected; {first.failed} cases have it"
        return self._deviation("insert", first.position, max(one.score for one in breaches), words)

    def _excluded(self, breaches: list[_Breach]) -> Deviation:
        involved = Counter(term for one in self._left for term in one.terms)
        stranger = max(
            (term for one in breaches for term in one.terms), key=lambda term: (involved[term], self._first(term))
        )
        one = max((one for one in breaches if stranger in one.terms), key=lambda one: one.score)
        position, other = self._first(stranger), self._first(one.a + one.b - stranger)
        self._strike(stranger)
        words = (
            f"'{self._steps[position]}' does not go with '{self._steps[other]}'; "
            f"{one.failed} cases with {self._quoted(one.a)} also have {self._quoted(one.b)}"
        )
        return self._deviation("insert", position, one.score, words)

    def _repeated(self, breaches: list[_Breach]) -> Deviation:
        """Steps that were done again one after another are one fault."""
        one = min(breaches, key=lambda one: (self._positions[one.a][one.b], -one.a))
        position = stop = self._positions[one.a][one.b]
        excess = {self._positions[other.a][other.b] for other in breaches}
        while stop in excess:
            stop += 1
        self._strike(*(other.a for other in breaches if self._positions[other.a][other.b] < stop))
        name, limit = self._quoted(one.a), "only once" if one.b == 1 else f"at most {_times(one.b)}"
        words = f"{name} was done {_times(len(self._positions[one.a]))}; {one.held} cases with it have it {limit}"
        if len(done := dict.fromkeys(f"'{self._steps[at]}'" for at in self._positions[one.a])) > 1:
            words = (
                f"{series([*done], 'and', MOST_EXPECTED)} were each done; {one.held} cases with {name} have it {limit}"
            )
        return self._deviation("rework", position, one.score, words)

    def _missing(self, breaches: list[_Breach]) -> Deviation:
        """Steps that are missing at the same place are one fault."""
        places: dict[int, int] = {}
        for one in self._left:
            places[one.terms[-1]] = min(one.position, places.get(one.terms[-1], one.position))
        position = min(places[one.b] for one in breaches)
        breaches = [one for one in breaches if places[one.b] == position]
        missing = self._in_order({one.b for one in breaches})
        # The rule that names the nearest step is the easiest to check.
        one = min(
            (one for one in breaches if one.b == missing[0]),
            key=lambda one: (one.position, -self._positions.get(one.a, [-1])[-1]),
        )
        self._strike(*(one.b for one in breaches))
        names, name = series([self._quoted(term) for term in missing], "and", MOST_EXPECTED), self._quoted(one.b)
        if one.kind == kinds.PRECEDENCE:
            words = f"{names} did not come before '{self._steps[one.position]}'"
        else:
            words = f"the case ended without {names}"
        if one.kind == kinds.EXISTENCE:
            words += f"; {one.held} finished cases have {name}"
        elif one.kind == kinds.RESPONSE:
            words += f"; {one.held} finished cases with {self._quoted(one.a)} go on to {name}"
        else:
            words += f"; {one.held} cases with {self._quoted(one.a)} have {name} before it"
        expected = [self._names[activity] for term in missing for activity in self._glossary.members[term]]
        return self._deviation("skip", position, max(one.score for one in breaches), words, expected)

    def _misplaced(self, breaches: list[_Breach]) -> Deviation:
        """Of two steps in the wrong order, the one that is out of order with more others has moved."""

        def early_and_late(one: _Breach) -> tuple[tuple[Kind, int], tuple[Kind, int]]:
            early, late = (one.a, one.b) if one.kind in (kinds.PRECEDENCE, kinds.FIRST_AFTER) else (one.b, one.a)
            return ("early", early), ("late", late)

        pairs = {early_and_late(one) for one in self._left if kinds.PRECEDENCE <= one.kind <= kinds.RESPONSE}
        involved = Counter(move for pair in pairs for move in pair)
        moves = (move for one in breaches for move in early_and_late(one))
        kind, moved = max(moves, key=lambda move: (involved[move], move[0] == "early", move[1]))
        one = min(
            (one for one in breaches if (kind, moved) in early_and_late(one)),
            key=lambda one: (-abs(self._first(one.a) - self._first(one.b)), one.kind, -one.a - one.b),
        )
        self._strike(moved)
        a, b = self._quoted(one.a), self._quoted(one.b)
        reason = {
            kinds.PRECEDENCE: f"{one.held} cases with {a} have {b} before it",
            kinds.FIRST_AFTER: f"{one.held} cases with both have {b} first",
            kinds.NOT_AFTER: f"{one.failed} cases with both have {a} after {b}",
            kinds.RESPONSE: f"{one.held} finished cases with {a} go on to {b}",
        }[one.kind]
        theirs = self._positions[one.b][-1 if one.kind == kinds.RESPONSE else 0]
        position, other = (one.position, theirs) if moved == one.a else (theirs, one.position)
        words = f"'{self._steps[position]}' came {'before' if kind == 'early' else 'after'} '{self._steps[other]}'"
        return self._deviation(kind, position, one.score, f"{words}; {reason}")

    def _miscounted(self, breaches: list[_Breach]) -> Deviation:
        one = max(breaches, key=lambda one: (-one.kind, one.score))
        short = min(one.terms, key=lambda term: len(self._positions[term]))
        self._strike(short)
        words = f"{self._quoted(short)} was done {_times(len(self._positions[short]))}"
        if one.kind == kinds.AT_LEAST:
            words += f"; {one.held} finished cases with it have it at least {_times(one.b)}"
        else:
            other = one.a + one.b - short
            words += f" and {self._quoted(other)} {_times(len(self._positions[other]))}; "
            words += f"{one.held} finished cases with both have as many of each"
        expected = [self._names[activity] for activity in self._glossary.members[short]]
        return self._deviation("skip", len(self._steps), one.score, words, expected)

    def _strike(self, *blamed: int) -> None:
        """A choice and its activities stand or fall together."""
        rows, members = self._glossary.rows, self._glossary.members
        terms = {term for one in blamed for activity in members[one] for term in rows[activity]} - {NO_TERM}
        self._left = [one for one in self._left if one.a not in terms and (one.kind in _UNARY or one.b not in terms)]

    def _in_order(self, terms: set[int]) -> list[int]:
        """Those that need fewer steps before them come first. A choice goes without saying beside one of its own."""
        needs, choices = self._glossary.needs, self._glossary.choices
        return sorted(terms - {choices.get(term) for term in terms}, key=lambda term: (needs[term], term))

    def _first(self, term: int) -> int:
        return self._positions[term][0]

    def _quoted(self, term: int) -> str:
        names = [f"'{self._names[activity]}'" for activity in self._glossary.members[term]]
        return names[0] if len(names) == 1 else f"one of {series(names, 'or', MOST_EXPECTED)}"

    def _deviation(
        self, kind: Kind, position: int, score: float, summary: str, expected: list[str] | None = None
    ) -> Deviation:
        return Deviation(
            kind=kind,
            position=position,
            activity=self._steps[min(position, len(self._steps) - 1)],
            observed=self._steps[position] if position < len(self._steps) else None,
            expected=[*(expected or [])[:MOST_EXPECTED]],
            score=deviation_score(score),
            summary=summary,
        )


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")
