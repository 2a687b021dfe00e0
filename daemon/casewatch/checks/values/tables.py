"""The limits past which a number is unlike any that its field has held."""

from dataclasses import dataclass

from casewatch.arrays import Floats, Ints


@dataclass(frozen=True, slots=True)
class Extremes:
    fields: Ints
    limits: Floats  # [one of `fields`, lowest and highest]
    seen: Floats  # likewise: the range of the training cases, without their own outliers
