"""Puts a case's repairs into words, each with the count that speaks most against the case."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

from casewatch.cases.traces import MISSING_END, MISSING_START, Traces
from casewatch.cases.vocabulary import Label
from casewatch.checks.contract import Deviation
from casewatch.checks.sequence import census
from casewatch.checks.sequence.census import Count, Counts
from casewatch.checks.sequence.matrix import ABSENT, CODE_MASK, UNKNOWN
from casewatch.checks.sequence.tables import (
    INSERT,
    REPLACE,
    REWORK,
    SIBLING,
    SIBLING_KEPT,
    SKIP,
    SWAP,
    EvidenceTables,
)
from casewatch.checks.words import MOST_EXPECTED, quoted, series, so_few
from casewatch.settings.alerts import Kind

_LONGEST_RUN = 4
_PLAINER = 2.0  # a count that takes one more step to state must be so many times rarer
_TELLING = 8.0  # a count is cited if at most one in so many does as this case does

Fact = tuple[float, str]  # how much it speaks against the case, and its words


class Phrasebook:
    """What the sentences need from the tables, as plain Python values."""

    def __init__(self, tables: EvidenceTables) -> None:
        self.tables, self.counts = tables, Counts(tables.census)
        self.usual = lru_cache(4096)(partial(_usual, tables))
        self.value = lru_cache(4096)(self.counts.value)
        self.run = lru_cache(4096)(partial(_run, self.counts))
        variables = tables.variables
        self.fields: list[int] = variables["field"].tolist()
        self.known: list[int] = variables["known"].tolist()
        self.numeric: list[bool] = (variables["mask"] != CODE_MASK).tolist()
        self.siblings = [
            sorted(
                {
                    int(model["sibling"])
                    for model in tables.models[first:stop]
                    if model["uses"] & (SIBLING | SIBLING_KEPT)
                }
            )
            for first, stop in variables[["first_model", "model_stop"]].tolist()
        ]

    def successors(self, activity: int) -> list[int]:
        """Of the start, if `activity` is -1."""
        row = self.tables.successors[activity + 1].tolist() if activity < self.known[0] else []
        return [code for code in row if code >= 0]


class Narrator:
    """Describes the repairs of one case."""

    def __init__(self, book: Phrasebook, traces: Traces, case: int) -> None:
        self._book, self._counts, self._traces = book, book.counts, traces
        self._first, self._flags = traces.offsets.item(case), traces.flags.item(case)
        self._length = traces.offsets.item(case + 1) - self._first
        self._codes: list[int] = traces.activities[self._first : self._first + self._length].tolist()
        self._activities = traces.vocabulary.activities

    def of_steps(
        self, score: float, fault: int, start: int, middle: int, stop: int, due: int, *skipped: int
    ) -> Deviation:
        """From the parts of a REPAIR, with places in the case for its rows."""
        if fault == SKIP:
            return self._skipped(start, list(skipped), score)
        start, middle = min(start, self._length - 1), min(middle, self._length - 1)
        if fault in (INSERT, REPLACE):
            return self.foreign(start, max(stop, start + 1), due, score)
        expected = [self._activities[due]] if due >= 0 else []
        if fault == REWORK:
            what = f"{self._listed(start, stop)} done again{self._after(start)}"
            facts = [*self._repeats(start), *self._runs(start, start + 1, stop)]
            return self._deviation("rework", start, expected, score, what, facts)
        facts = [*self._without(start, self._codes[middle]), *self._runs(start, middle, stop)]
        if fault == SWAP:
            what = f"{self._quoted(start)} and {self._quoted(middle)} changed places"
        elif middle - start <= stop - middle:
            passed = next(
                (at for at in range(middle, min(stop, self._length)) if self._codes[at] != self._codes[start]), middle
            )
            what = f"{self._listed(start, middle)} done too early, before {self._quoted(passed)}"
        else:
            what = f"{self._listed(middle, stop)} done too late,{self._after(middle)}"
            return self._deviation("late", middle, [self._name(start)], score, what, facts)
        return self._deviation("early", start, expected, score, what, facts)

    def foreign(self, start: int, stop: int, due: int, score: float) -> Deviation:
        code = self._code(start)
        usual = [due] if due >= 0 else []
        usual += [step for step in self._book.successors(self._code(start - 1)) if step not in (due, code)]
        what = f"{self._listed(start, stop)} not expected{self._after(start)}"
        if code >= self._book.known[0] and stop == start + 1:
            what = f"{self._quoted(start)}, a step never seen before, was done{self._after(start)}"
        facts = [*self._repeats(start), *self._runs(start, start + 1, stop)]
        return self._deviation("insert", start, self._names(usual), score, what, facts)

    def least_usual(self, place: int, score: float) -> Deviation:
        """For a case that no repair improves."""
        step = self._quoted(place) if place < self._length else "ending"
        kind: Kind = "insert" if place < self._length else "skip"
        what = f"Nothing stands out; least usual is {step}{self._after(place)}"
        usual = self._names(self._book.successors(self._code(place - 1)))
        return self._deviation(kind, place, usual, score, what, list(self._runs(place)))

    def _skipped(self, place: int, steps: list[int], score: float) -> Deviation:
        inside = place < self._length
        where = f"before {self._quoted(place)}" if inside else f"after {self._quoted(place - 1)}, the last step"
        what = f"Steps are missing {where}"
        if steps[0] == UNKNOWN:
            steps = self._book.successors(self._code(place - 1))
        else:
            what = f"{_subject(self._names(steps))} skipped {where}"
        facts = [*(fact for step in steps if inside for fact in self._without(place, step)), *self._runs(place)]
        return self._deviation("skip", place, self._names(steps), score, what, facts)

    def _runs(self, *places: int) -> Iterator[Fact]:
        """How few cases go on as this one does, at each of the places."""
        path = [*[census.START] * (not self._flags & MISSING_START), *self._codes]
        shift = len(path) - self._length
        path += [census.END] * (not self._flags & MISSING_END)
        for at in {place + shift for place in places if 0 < place + shift < len(path)}:
            run = tuple(path[max(at + 1 - _LONGEST_RUN, 0) : at + 1])
            yield self._book.run(run, tuple(self._activities[step] if step >= 0 else "" for step in run))

    def _repeats(self, place: int) -> Iterator[Fact]:
        code, counts = self._codes[place], self._counts
        if (times := self._codes.count(code)) == 1:
            yield _fact(Count(counts.having((code,)), counts.cases), f"cases have {self._quoted(place)}")
        else:
            count = Count(counts.repeating(code, times), counts.having((code,)))
            yield _fact(count, f"cases with {self._quoted(place)} have it {times} times or more")

    def _without(self, place: int, earlier: int) -> Iterator[Fact]:
        code = self._codes[place]
        if not self._flags & MISSING_START and earlier not in self._codes[: self._codes.index(code) + 1]:
            count = self._counts.first_of(code, earlier)
            most = f"{count.of - count.some:,} of {count.of:,}" if count.some else f"all {count.of:,}"
            words = f"{most} cases with {self._quoted(place)} have {quoted(self._activities[earlier])} before it"
            yield _fact(count, "", 0)[0], words

    def wrong_value(self, place: int, column: int, guess: int, score: float) -> Deviation:
        """`guess` is the symbol of a neighbouring event that would have fitted, or UNKNOWN."""
        book, vocabulary, step = self._book, self._traces.vocabulary, self._codes[place]
        field, observed, usual = book.fields[column], self._value(place, column), book.usual(step, column)
        expected: list[Label]
        if book.numeric[column]:
            expected = list(usual)
            ordinary = bool(usual) and isinstance(observed, int | float) and usual[0] <= observed <= usual[1]
            advice = f"it is usually between {usual[0]:.6g} and {usual[1]:.6g}" if usual else ""
        else:
            code = self._traces.values.item(self._first + place, field)
            expected = [vocabulary.values[field][int(code)] for code in usual]
            ordinary = observed in expected
            expected = [label for label in expected if label != observed]
            rarity, words = _fact(book.value(step, field, code), f"{self._quoted(place)} steps do")
            words = "that value was never seen before" if code + 1 >= book.known[column] else words * (rarity > 0)
            usually = f"it is usually {series(list(map(quoted, expected)), 'or')}" * bool(expected)
            advice = ", and ".join(filter(None, (words, usually)))
        kept = self._neighbour(place, column, guess) if guess > ABSENT else None
        if kept is not None and (ordinary or kept not in expected):
            expected, advice = [kept], f"the step next to it has {quoted(kept)}"
            rarity, words = _fact(self._counts.changing(step, field), f"{self._quoted(place)} steps change it")
            advice += f", and {words}" if rarity and place and self._value(place - 1, column) == kept else ""
        elif ordinary:
            values = {
                vocabulary.fields[book.fields[other]]: self._value(place, other) for other in book.siblings[column]
            }
            siblings = [f"{name} {quoted(value)}" for name, value in values.items() if value is not None]
            advice = f"that is unusual with {' and '.join(siblings)}" if siblings else "that is unusual at this point"
        name = vocabulary.fields[field]
        seen = f"has no {name}" if observed is None else f"has {name} {quoted(observed)}"
        return Deviation(
            kind="attribute", position=place, activity=self._name(place), field=name, observed=observed,
            expected=expected, score=score,
            summary=f"{self._quoted(place)} {seen}; {advice or 'this step does not usually have one'}",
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

    def _names(self, codes: list[int]) -> list[str]:
        return [self._activities[code] for code in codes[:MOST_EXPECTED]]

    def _quoted(self, place: int) -> str:
        return quoted(self._name(place))

    def _listed(self, start: int, stop: int) -> str:
        return _subject([self._name(place) for place in range(start, min(max(stop, start + 1), start + 4))])

    def _after(self, place: int) -> str:
        return f" after {self._quoted(place - 1)}" if place else " at the start"

    def _deviation(
        self, kind: Kind, place: int, expected: Sequence[Label], score: float, what: str, facts: list[Fact]
    ) -> Deviation:
        name, (rarity, why) = self._name(place), max(facts, default=(0, ""))
        return Deviation(
            kind=kind, position=place, activity=name, observed=name if place < self._length else None,
            expected=list(expected), score=score, summary=f"{what}; {why}" if rarity else what,
        )  # fmt: skip


def _fact(count: Count, words: str, steps: int = 1) -> Fact:
    return count.rarity / _PLAINER**steps * (count.rarity >= _TELLING), f"{so_few(*count)} {words}"


def _run(counts: Counts, steps: tuple[int, ...], names: tuple[str, ...]) -> Fact:
    """How few cases go on to the last of the steps, after as many of the others as tell most."""
    facts, last = [], quoted(names[-1]) if steps[-1] >= 0 else ""
    for back in range(1, len(steps)):
        run = steps[-1 - back :]
        before = ", ".join(quoted(name) for name in names[-1 - back : -1] if name)
        how = "that begin with" if run[0] == census.START else "with"
        words = f"cases {how} {before}{' in a row' * (back > 1 and run[0] >= 0)} "
        words += f"have {last} next" if last else "end there"
        count = Count(counts.having(run), counts.having(run[:-1]))
        facts.append(_fact(count, words if before else f"cases begin with {last}", back))
    return max(facts)


def _usual(tables: EvidenceTables, activity: int, column: int) -> list[float]:
    keys, key = tables.usual_keys, activity * len(tables.variables) + column
    at = keys.searchsorted(key)
    found = tables.usual_values[at].tolist() if at < len(keys) and keys[at] == key else []
    return [number for number in found if not math.isnan(number)]


def _subject(names: list[str]) -> str:
    return f"{series(list(map(quoted, names)), 'and')} {'was' if len(names) == 1 else 'were'}"
