"""Puts a case's repairs into words."""

import math
from functools import lru_cache, partial
from typing import Any

from casewatch.cases.traces import Traces
from casewatch.cases.vocabulary import Label
from casewatch.checks.contract import Deviation
from casewatch.checks.sequence.sheet import ABSENT, CODE_MASK, END, UNKNOWN
from casewatch.checks.sequence.tables import (
    INSERT,
    MOVE,
    REPLACE,
    REWORK,
    SIBLING,
    SIBLING_KEPT,
    SKIP,
    SWAP,
    VALUE,
    EvidenceTables,
)
from casewatch.checks.words import MOST_EXPECTED, series
from casewatch.settings.alerts import Kind


class Phrasebook:
    """What the sentences need from the tables, as plain Python values."""

    def __init__(self, tables: EvidenceTables) -> None:
        self.tables = tables
        self.usual = lru_cache(4096)(partial(_usual, tables))
        variables = tables.variables
        self.fields: list[int] = variables["field"].tolist()
        self.known: list[int] = variables["known"].tolist()
        self.numeric: list[bool] = (variables["mask"] != CODE_MASK).tolist()
        self.siblings = [
            sorted(
                {
                    int(expert["sibling"])
                    for expert in tables.experts[first:stop]
                    if expert["uses"] & (SIBLING | SIBLING_KEPT)
                }
            )
            for first, stop in variables[["first_expert", "expert_stop"]].tolist()
        ]

    def successors(self, activity: int) -> list[int]:
        """Of the start, if `activity` is -1."""
        row = self.tables.successors[activity + 1].tolist() if activity < self.known[0] else []
        return [code for code in row if code >= 0]


class Narrator:
    """Describes the repairs of one case."""

    def __init__(self, book: Phrasebook, traces: Traces, case: int) -> None:
        self._book, self._traces = book, traces
        self._first = traces.offsets.item(case)
        self._length = traces.offsets.item(case + 1) - self._first
        self._codes: list[int] = traces.activities[self._first : self._first + self._length].tolist()
        self._activities = traces.vocabulary.activities

    def describe(self, repair: tuple[Any, ...], score: float) -> Deviation:
        """`repair` is a REPAIR, with places in the case for its rows."""
        _, _, share, fault, start, middle, stop, first, second, third, due = repair
        if fault == VALUE:
            return self.wrong_value(start, middle, first, score)
        if fault == SKIP:
            return self._skipped(start, [first, second, third][:middle], share, score)
        start, middle = min(start, self._length - 1), min(middle, self._length - 1)
        if fault in (INSERT, REPLACE):
            return self.foreign(start, max(stop, start + 1), due, share, score)
        expected = [self._activities[due]] if due >= 0 else []
        usually = self._usually(due, share)
        if fault == REWORK:
            steps = self._listed(start, stop)
            return self._deviation("rework", start, expected, score, f"{steps} done again{self._after(start)}{usually}")
        if fault == SWAP:
            summary = f"{self._name(start)!r} and {self._name(middle)!r} changed places{usually}"
            return self._deviation("early", start, expected, score, summary)
        assert fault == MOVE
        if middle - start <= stop - middle:
            summary = f"{self._listed(start, middle)} done too early, before {self._name(middle)!r}{usually}"
            return self._deviation("early", start, expected, score, summary)
        summary = (
            f"{self._listed(middle, stop)} done too late,{self._after(middle)}; "
            f"{_percent(share)} of such cases have {self._name(middle)!r} before {self._name(start)!r}"
        )
        return self._deviation("late", middle, [self._name(start)], score, summary)

    def foreign(self, start: int, stop: int, due: int, share: float, score: float) -> Deviation:
        code = self._code(start)
        usual = [due] if due >= 0 else []
        usual += [step for step in self._book.successors(self._code(start - 1)) if step not in (due, code)]
        how = "never seen before" if code >= self._book.known[0] and stop == start + 1 else "not expected"
        summary = f"{self._listed(start, stop)} {how}{self._after(start)}{self._usually(due, share)}"
        if how != "not expected":
            summary = f"{self._name(start)!r}, a step {how}, was done{self._after(start)}{self._usually(due, share)}"
        expected: list[Label] = [self._activities[step] for step in usual[:MOST_EXPECTED]]
        return self._deviation("insert", start, expected, score, summary)

    def least_usual(self, place: int, share: float, score: float) -> Deviation:
        """For a case that no repair improves."""
        what = f"{self._name(place)!r}" if place < self._length else "ending"
        summary = (
            f"Nothing stands out; least usual is {what}{self._after(place)}, as in {_percent(share)} of such cases"
        )
        usual = [self._activities[step] for step in self._book.successors(self._code(place - 1))]
        return self._deviation(
            "insert" if place < self._length else "skip", place, usual[:MOST_EXPECTED], score, summary
        )

    def _skipped(self, place: int, steps: list[int], share: float, score: float) -> Deviation:
        where = (
            f"before {self._name(place)!r}"
            if place < self._length
            else f"after {self._name(place - 1)!r}, the last step"
        )
        if steps[0] == UNKNOWN:
            usual: list[Label] = [self._activities[step] for step in self._book.successors(self._code(place - 1))]
            advice = f"; {usual[0]!r} usually comes first" if usual else ""
            return self._deviation("skip", place, usual[:MOST_EXPECTED], score, f"Steps are missing {where}{advice}")
        names: list[Label] = [self._activities[step] for step in steps]
        which = "it" if len(names) == 1 else repr(names[0])
        summary = f"{_subject(names)} skipped {where}; {_percent(share)} of such cases have {which}"
        return self._deviation("skip", place, names, score, summary)

    def wrong_value(self, place: int, column: int, guess: int, score: float) -> Deviation:
        """`guess` is the symbol of a neighbouring event that would have fitted, or UNKNOWN."""
        book, vocabulary = self._book, self._traces.vocabulary
        field, observed = book.fields[column], self._value(place, column)
        usual = book.usual(self._code(place), column)
        expected: list[Label]
        if book.numeric[column]:
            expected = list(usual)
            ordinary = bool(usual) and isinstance(observed, int | float) and usual[0] <= observed <= usual[1]
            advice = f"it is usually between {usual[0]:.6g} and {usual[1]:.6g}" if usual else ""
        else:
            expected = [vocabulary.values[field][int(code)] for code in usual]
            ordinary = observed in expected
            expected = [label for label in expected if label != observed]
            advice = f"it is usually {_joined(expected, 'or')}" if expected else ""
            if self._traces.values.item(self._first + place, field) + 1 >= book.known[column]:
                advice = "that value was never seen before" + (f", and {advice}" if advice else "")
        kept = self._neighbour(place, column, guess) if guess > ABSENT else None
        if kept is not None and (ordinary or kept not in expected):
            expected, advice = [kept], f"the step next to it has {kept!r}, and such cases keep their value"
        elif ordinary:
            values = {
                vocabulary.fields[book.fields[other]]: self._value(place, other) for other in book.siblings[column]
            }
            siblings = [f"{name} {value!r}" for name, value in values.items() if value is not None]
            advice = f"that is unusual with {' and '.join(siblings)}" if siblings else "that is unusual at this point"
        name, activity = vocabulary.fields[field], self._name(place)
        seen = f"{activity!r} has no {name}" if observed is None else f"{activity!r} has {name} {observed!r}"
        summary = f"{seen}; {advice or 'this step does not usually have one'}"
        return Deviation(
            kind="attribute", position=place, activity=activity, field=name, observed=observed, expected=expected,
            score=score, summary=summary,
        )  # fmt: skip

    def _neighbour(self, place: int, column: int, guess: int) -> Label | None:
        if not self._book.numeric[column]:
            return self._traces.vocabulary.values[self._book.fields[column]][guess - 1]
        values = [self._value(near, column) for near in (place - 1, place + 1) if 0 <= near < self._length]
        return next((value for value in values if value not in (None, self._value(place, column))), None)

    def _value(self, place: int, column: int) -> Label | None:
        event, field = self._first + place, self._book.fields[column]
        if (code := self._traces.values.item(event, field)) >= 0:
            return self._traces.vocabulary.values[field][code]
        number = self._traces.numbers.item(event, field)
        return None if math.isnan(number) else float(f"{number:.6g}")

    def _code(self, place: int) -> int:
        return self._codes[place] if place >= 0 else -1

    def _name(self, place: int) -> str:
        return self._activities[self._codes[place if place < self._length else -1]]

    def _listed(self, start: int, stop: int) -> str:
        return _subject([self._name(place) for place in range(start, min(max(stop, start + 1), start + 4))])

    def _after(self, place: int) -> str:
        return f" after {self._name(place - 1)!r}" if place else " at the start"

    def _usually(self, due: int, share: float) -> str:
        if due == UNKNOWN:
            return ""
        return f"; {_percent(share)} of such cases " + (
            "end there" if due == END else f"have {self._activities[due]!r} there"
        )

    def _deviation(self, kind: Kind, place: int, expected: list[Any], score: float, summary: str) -> Deviation:
        name = self._name(place)
        observed = name if place < self._length else None
        return Deviation(
            kind=kind, position=place, activity=name, observed=observed, expected=expected, score=score, summary=summary
        )


def _usual(tables: EvidenceTables, activity: int, column: int) -> list[float]:
    keys, key = tables.usual_keys, activity * len(tables.variables) + column
    at = keys.searchsorted(key)
    found = tables.usual_values[at].tolist() if at < len(keys) and keys[at] == key else []
    return [number for number in found if not math.isnan(number)]


def _joined(labels: list[Label], word: str) -> str:
    return series(list(map(repr, labels)), word)


def _subject(names: list[Label]) -> str:
    return f"{_joined(names, 'and')} {'was' if len(names) == 1 else 'were'}"


def _percent(share: float) -> str:
    return "over 99%" if share > 0.99 else "under 1%" if share < 0.01 else f"{share:.0%}"
