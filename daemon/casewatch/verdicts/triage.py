"""Operators' answers to alerts, and what they teach."""

from collections import Counter
from typing import Annotated, Literal, get_args

import msgspec

from casewatch.checks.contract import Deviation
from casewatch.verdicts.records import Verdict

Decision = Literal["acknowledged", "confirmed", "rejected", "undone"]

KEY_PREFIX = b"alert:"
LONGEST_NOTE = 2_000


class Answer(msgspec.Struct, kw_only=True):
    """A stored format. An alert's latest answer holds."""

    alert: str
    decision: Decision
    by: str
    time: int  # milliseconds since 1970
    note: Annotated[str, msgspec.Meta(max_length=LONGEST_NOTE)] = ""
    case_id: str | None = None
    deviations: list[Deviation] = []  # the alert's, since the answer outlives it

    @property
    def key(self) -> bytes:
        return KEY_PREFIX + self.alert.encode()


class Triage:
    """The answers that hold. They are not part of an engine's stored state: every replica reads them all."""

    def __init__(self) -> None:
        self.answers: dict[str, Answer] = {}
        self._rejected: Counter[object] = Counter()

    def take(self, key: bytes | None, value: bytes | None) -> None:
        """A record of the answers topic. Anything but an answer is passed over."""
        if (key or b"").startswith(KEY_PREFIX):
            try:
                self.add(msgspec.json.decode(value or b"", type=Answer))
            except (ValueError, RecursionError):
                return

    def add(self, answer: Answer) -> None:
        earlier = self.answers.pop(answer.alert, None)
        if earlier and earlier.decision == "rejected":
            self._rejected -= Counter(each.likeness for each in earlier.deviations)
        if answer.decision != "undone":
            self.answers[answer.alert] = answer
        if answer.decision == "rejected":
            self._rejected.update(each.likeness for each in answer.deviations)

    def unrejected(self, deviations: list[Deviation], verdict: Verdict) -> list[Deviation]:
        """Those of a case's deviations that still call for an alert."""
        return [each for each in deviations if each.likeness not in self._rejected] if self._rejected else deviations

    def gauges(self) -> dict[tuple[str, ...], float]:
        counts = Counter(answer.decision for answer in self.answers.values())
        return {("answered_alerts", name): counts[name] for name in get_args(Decision) if name != "undone"}
