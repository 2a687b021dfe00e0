"""Cases share variants and faults, so each fault of the steps is put into words once."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from casewatch.cases.traces import Traces

Words = TypeVar("Words")

_MOST = 5_000


class Phrased(Generic[Words]):
    """What it returns is shared, and must not be changed."""

    def __init__(self) -> None:
        self._words: dict[Hashable, Words] = {}
        self._names: list[str] = []  # that the codes in those keys stand for

    def once(self, traces: Traces, case: int, fault: Hashable, phrase: Callable[[], Words]) -> Words:
        """`phrase` may depend on nothing but the case's flags and steps, and `fault`."""
        if traces.vocabulary.activities is not self._names or len(self._words) >= _MOST:
            self._words, self._names = {}, traces.vocabulary.activities
        steps = traces.activities[traces.offsets.item(case) : traces.offsets.item(case + 1)].tobytes()
        key = hash(steps), traces.flags.item(case), fault  # a long case would take much room
        if (words := self._words.get(key)) is None:
            words = self._words[key] = phrase()
        return words
