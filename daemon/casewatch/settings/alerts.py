"""Deviations that the user accepts."""

from datetime import date
from typing import Annotated, Literal

from msgspec import Meta, structs

from casewatch.settings.base import Section, clean_text

Kind = Literal["skip", "insert", "rework", "early", "late", "attribute", "timing"]


class Suppression(Section):
    kind: Annotated[Kind | None, Meta(description="Accept deviations of this kind.")] = None
    activity: Annotated[str | None, Meta(description="Accept deviations at, or skips of, this activity.")] = None
    field: Annotated[str | None, Meta(description="Accept deviations of this attribute.")] = None
    value: Annotated[
        str | float | None, Meta(description="With `field`: accept deviations at events that have this value.")
    ] = None
    until: Annotated[date | None, Meta(description="The last day, in event time and `timezone`, that it applies.")] = (
        None
    )

    def __post_init__(self) -> None:
        for key in ("activity", "field", "value"):
            if isinstance(name := getattr(self, key), str):
                structs.force_setattr(self, key, clean_text(name))
        if self.kind is None and self.activity is None and self.field is None:
            raise ValueError("a suppression needs a kind, an activity or a field")
        if self.value is not None and self.field is None:
            raise ValueError("a suppression with a value needs its field")
