"""Ids, activity labels and end flags. They stay text, whatever they look like."""

import math
from collections.abc import Sequence
from operator import truth
from types import NoneType
from typing import Any

import numpy as np

from casewatch.arrays import Bools
from casewatch.events.packed import Coded, Numbers, Texts
from casewatch.settings.base import clean_text

START = "+start"
# The transitions of the XES lifecycle extension's standard model.
STANDARD_TRANSITIONS = frozenset(
    ("schedule", "assign", "reassign", "start", "suspend", "resume", "withdraw", "autoskip", "manualskip", "unknown")
) | {"ate_abort", "pi_abort"}
_FLAGS = dict.fromkeys(("true", "yes", "y", "t", "1", "1.0"), True) | dict.fromkeys(
    ("false", "no", "n", "f", "0", "0.0", "-0.0", "", "none", "null", "nan"), False
)
_PLAIN_FLAGS = frozenset((None, False, True))


def texts_of(values: Sequence[Any]) -> Sequence[str]:
    """Each value as clean text, which is empty where there is none."""
    if isinstance(values, Texts) and values.is_plain:
        return values
    if isinstance(values, Numbers) and (values.array % 1 == 0).all():
        return list(map(str, values.array.astype(np.int64).tolist()))
    try:
        texts = list(map(str.strip, values))
    except TypeError:
        kinds = set(map(type, values))
        if kinds == {int}:
            return list(map(str, values))
        if kinds == {NoneType}:
            return [""] * len(values)
        texts = [value.strip() if type(value) is str else _text_of(value) for value in values]
    whole = "\n".join(texts)
    return texts if whole.isascii() or clean_text(whole) == whole.strip() else list(map(clean_text, texts))


def _text_of(value: object) -> str:
    if isinstance(value, float):  # a spreadsheet or a frame with gaps holds 12 as 12.0
        return "" if not math.isfinite(value) else str(int(value)) if value.is_integer() else repr(value)
    return "" if value is None else str(value).lower()


def joined(columns: Sequence[Sequence[Any]], separator: str, needs_all: bool = False) -> list[str]:
    """Several fields as one text. An empty part is left out or, with `needs_all`, makes the whole text empty."""
    parts = [list(texts_of(column)) for column in columns]
    rows = zip(*parts, strict=True)
    if all(map(all, parts)):
        return list(map(separator.join, rows))
    return [separator.join(row) if all(row) else "" if needs_all else separator.join(filter(None, row)) for row in rows]


def lifecycle_suffixes(values: Sequence[Any]) -> list[str]:
    """What each lifecycle adds to its activity's name."""
    texts = texts_of(values)
    suffixes = {text: _suffix(text) for text in set(texts)}
    return list(map(suffixes.__getitem__, texts))


def _suffix(lifecycle: str) -> str:
    lower = lifecycle.lower()
    return "" if lower in ("", "complete") else "+" + (lower if lower in STANDARD_TRANSITIONS else lifecycle)


def end_flags(values: Sequence[Any]) -> tuple[Bools, list[int]]:
    """The flags, and the rows that hold something else."""
    if isinstance(values, Coded) and _PLAIN_FLAGS.issuperset(values.values):
        return end_flags(values.values)[0].take(values.codes), []
    if _PLAIN_FLAGS.issuperset(values):
        return np.frombuffer(bytearray(map(truth, values)), np.bool_), []
    meanings = {value: _FLAGS.get(str(value).strip().lower()) for value in set(values)}
    flags = list(map(meanings.__getitem__, values))
    return np.array(flags, np.bool_), [row for row, flag in enumerate(flags) if flag is None]


def split_lifecycle(label: str) -> tuple[str, str]:
    """The name and the standard transition that would give this label."""
    name, _, transition = label.rpartition("+")
    return (
        (name, transition)
        if transition in STANDARD_TRANSITIONS and name and name == name.strip()
        else (label, "complete")
    )
