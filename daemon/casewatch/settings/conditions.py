"""Conditions on an event, or on a pair of events, and Declare's way of writing them. They are data, never code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from casewatch.settings.base import clean_text

Constant = str | int | float
Operator = Literal["=", "!=", "<", "<=", ">", ">=", "in", "present"]

_DEEPEST = 30
_TOKEN = re.compile(r"""(?:[AaTt]\.)?(?:"[^"]*"|'[^']*')|[<>!=]=|[<>=(),]|[^\s<>=!(),]+|\S""")
_COMPARISONS: dict[str, Operator] = {"=": "=", "==": "=", "!=": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
_STOPS = ("", "and", "or", ")")
_EXAMPLES = "write conditions such as A.amount > 100, T.user is ann, A.kind in (a, b) or same user"


@dataclass(frozen=True, slots=True)
class Attribute:
    name: str
    of_target: bool = False  # else of the activation


@dataclass(frozen=True, slots=True)
class Comparison:
    """False whenever an attribute is missing."""

    left: Attribute
    operator: Operator
    right: Attribute | tuple[Constant, ...] = ()


@dataclass(frozen=True, slots=True)
class Junction:
    word: Literal["and", "or", "not"]  # "not" is true when none of the parts is
    parts: tuple["Comparison | Junction", ...] = ()


Condition = Comparison | Junction
ALWAYS = Junction("and")


def all_of(*conditions: Condition) -> Condition:
    parts = tuple(part for condition in conditions for part in conjuncts(condition))
    return parts[0] if len(parts) == 1 else Junction("and", parts)


def conjuncts(condition: Condition) -> tuple[Condition, ...]:
    return condition.parts if isinstance(condition, Junction) and condition.word == "and" else (condition,)


def between_events(name: str, operator: Operator) -> Comparison:
    return Comparison(Attribute(name), operator, Attribute(name, of_target=True))


def comparisons(condition: Condition) -> Iterator[Comparison]:
    if isinstance(condition, Comparison):
        yield condition
    else:
        for part in condition.parts:
            yield from comparisons(part)


def attributes(condition: Condition) -> list[Attribute]:
    sides = (side for test in comparisons(condition) for side in (test.left, test.right))
    return [side for side in sides if isinstance(side, Attribute)]


def swapped(condition: Condition) -> Condition:
    """With the activation and the target in each other's place."""
    if isinstance(condition, Junction):
        return replace(condition, parts=tuple(map(swapped, condition.parts)))
    left, right = condition.left, condition.right
    right = Attribute(right.name, not right.of_target) if isinstance(right, Attribute) else right
    return Comparison(Attribute(left.name, not left.of_target), condition.operator, right)


def parse_condition(text: str) -> Condition:
    """Constants stay text, to be read as events' values are."""
    parser = _Parser(text)
    condition = parser.either(0) if text.strip() else ALWAYS
    parser.expect("")
    return condition


def unquoted(text: str) -> str:
    text = text.strip()
    return clean_text(text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text)


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = list(_TOKEN.finditer(text))[::-1]

    def either(self, depth: int) -> Condition:
        parts = [self._both(depth)]
        while self._takes("or"):
            parts.append(self._both(depth))
        return parts[0] if len(parts) == 1 else Junction("or", tuple(parts))

    def expect(self, word: str) -> None:
        if self._next() != word:
            raise self._error(repr(word) if word else "'and', 'or' or the end")
        del self._tokens[-1:]

    def _both(self, depth: int) -> Condition:
        parts = [self._one(depth)]
        while self._takes("and"):
            parts.append(self._one(depth))
        return all_of(*parts)

    def _one(self, depth: int) -> Condition:
        if depth > _DEEPEST:
            raise ValueError(f"a condition is nested more than {_DEEPEST} deep; simplify it")
        if self._takes("not"):
            return Junction("not", (self._one(depth + 1),))
        if self._takes("("):
            inner = self.either(depth + 1)
            self.expect(")")
            return inner
        if self._takes("true"):
            return ALWAYS
        if self._takes("false"):
            return Junction("or")
        if self._takes("same"):
            return between_events(self._words(_STOPS), "=")
        if self._takes("different"):
            return between_events(self._words(_STOPS), "!=")
        return self._comparison(self._attribute((*_STOPS, *_COMPARISONS, "is", "in", "not")))

    def _comparison(self, left: Attribute) -> Condition:
        if self._takes("not"):
            self.expect("in")
            return all_of(Comparison(left, "present"), Junction("not", (self._list(left),)))
        if self._takes("in"):
            return self._list(left)
        operator = _COMPARISONS.get(self._next(), "=")
        if self._takes("is"):
            operator = "!=" if self._takes("not") else "="
        elif not any(map(self._takes, _COMPARISONS)):
            raise self._error("a comparison")
        if self._next().startswith(("a.", "t.")):
            return Comparison(left, operator, self._attribute(_STOPS))
        constant = self._words(_STOPS)
        if operator not in ("=", "!="):
            try:
                return Comparison(left, operator, (float(constant),))
            except ValueError:
                raise ValueError(f"{operator} needs a number or an attribute after it, not {constant!r}") from None
        return Comparison(left, operator, (constant,))

    def _list(self, left: Attribute) -> Comparison:
        self.expect("(")
        values = [self._words(("", ",", ")"))]
        while self._takes(","):
            values.append(self._words(("", ",", ")")))
        self.expect(")")
        return Comparison(left, "in", tuple(values))

    def _attribute(self, stops: tuple[str, ...]) -> Attribute:
        if not self._next().startswith(("a.", "t.")):
            raise self._error("an attribute")
        written = self._words(stops)
        if re.search(r"\s[-+*/]\s", written) and written[-1] not in "\"'":
            raise ValueError(f"conditions do no arithmetic, as in {written!r}; if that is a name, put it in quotes")
        return Attribute(unquoted(written[2:]), written[0] in "Tt")

    def _words(self, stops: tuple[str, ...]) -> str:
        taken = []
        while self._next() not in (*stops, "(", *_COMPARISONS):
            taken.append(self._tokens.pop())
        if not taken:
            raise self._error("a name or a value")
        return unquoted(self._text[taken[0].start() : taken[-1].end()])

    def _next(self) -> str:
        return self._tokens[-1][0].lower() if self._tokens else ""

    def _takes(self, word: str) -> bool:
        return self._next() == word and bool(self._tokens.pop())

    def _error(self, wanted: str) -> ValueError:
        place = f"at {self._tokens[-1][0]!r}" if self._tokens else "at the end"
        return ValueError(f"expected {wanted} {place} of {self._text.strip()[:200]!r}; {_EXAMPLES}")
