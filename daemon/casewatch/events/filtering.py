"""`fields.keep` and `fields.drop`, which choose events before any field has a role."""

import fnmatch
import glob
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from casewatch.arrays import Bools
from casewatch.events.columns import AnyColumns
from casewatch.events.labels import texts_of
from casewatch.events.mapping import spellings_of
from casewatch.events.names import folded
from casewatch.events.packed import Coded, Texts
from casewatch.settings.fields import Conditions, FieldSettings


class _Condition(NamedTuple):
    names: frozenset[str]  # folded
    accepts: Callable[[str], object]

    def columns(self, columns: AnyColumns) -> list[Sequence[Any]]:
        return [column for name, column in columns.items() if folded(name) in self.names]

    def holds(self, columns: AnyColumns, count: int) -> Bools:
        """A field that is absent or empty has the value ""."""
        has_value, matches = np.zeros((2, count), np.bool_)
        for column in self.columns(columns):
            coded = column if isinstance(column, Coded) else Texts.of(texts_of(column)).coded()
            texts = texts_of(coded.values)
            has_value |= np.array([bool(text) for text in texts], np.bool_)[coded.codes]
            matches |= np.array([bool(text and self.accepts(text)) for text in texts], np.bool_)[coded.codes]
        found: Bools = matches | ~has_value if self.accepts("") else matches
        return found


class Filter:
    def __init__(self, fields: FieldSettings) -> None:
        self._keep, self._drop = _conditions(fields.keep, fields), _conditions(fields.drop, fields)

    def dropped(self, columns: AnyColumns, count: int, only_given: bool = False) -> Bools:
        """With `only_given`, conditions on other fields than these are left for later."""
        dropped = np.zeros(count, np.bool_)
        for conditions, wanted in ((self._keep, True), (self._drop, False)):
            for condition in conditions:
                if not only_given or condition.columns(columns):
                    dropped |= condition.holds(columns, count) != wanted
        return dropped


def _conditions(given: Conditions, fields: FieldSettings) -> list[_Condition]:
    conditions = []
    for name, wanted in given.items():
        texts = texts_of(wanted if isinstance(wanted, tuple) else [wanted])
        globs = ["?*" if text == "*" else "*".join(map(glob.escape, text.split("*"))) for text in texts]
        pattern = re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)")
        conditions.append(_Condition(frozenset(map(folded, spellings_of(name, fields))), pattern.match))
    return conditions
