"""Events as columns: what every source hands to the engine."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from casewatch.arrays import Bools, Ints

# A number is an int or a finite float however it was written. All else is text, with booleans as "true" and "false".
Value = str | int | float | None


@dataclass(frozen=True, slots=True)
class EventBatch:
    """Usable events in arrival order. Every column has one entry an event, and is a list or a packed one."""

    case_ids: Sequence[str]
    activities: Sequence[str]  # with the lifecycle, unless that is "complete"
    times: Ints  # microseconds since 1970, UTC
    ends: Bools  # the event closes its case
    attributes: dict[str, Sequence[Value]] = field(default_factory=dict)
    event_ids: Sequence[str | None] | None = None
    restates: Bools | None = None  # the event reports a state, so it is no step if its case is in that state already

    def __len__(self) -> int:
        return len(self.case_ids)

    def slice(self, start: int, stop: int) -> "EventBatch":
        part = np.s_[start:stop]
        return EventBatch(
            self.case_ids[part],
            self.activities[part],
            self.times[part],
            self.ends[part],
            {name: column[part] for name, column in self.attributes.items()},
            self.event_ids and self.event_ids[part],
            None if self.restates is None else self.restates[part],
        )


@dataclass(frozen=True, slots=True)
class Refusal:
    """Why one message, row or event was not used."""

    index: int  # in the messages or the batch that was handed over
    cause: str  # one of a few fixed words, fit for a metric's label
    reason: str  # a sentence for the dead letter; it quotes no attribute value
