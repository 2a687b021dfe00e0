"""Consistency scores and timing."""

from typing import Annotated, Literal

from msgspec import Meta, structs

from casewatch.settings.base import Section, Share, clean_text


class ScoringSettings(Section):
    order: Annotated[int, Meta(ge=1, le=20, description="K: how many steps ahead of each event BCD looks.")] = 5
    neighbourhood: Annotated[
        Literal["firing", "shortest-path"],
        Meta(description="A neighbour of order i can fire i steps later, or (as in the paper) no sooner than that."),
    ] = "firing"
    alpha: Annotated[Share, Meta(description="The cost in ACD of a wrong user. Other attributes share the rest.")] = 0.5
    beta: Annotated[Share, Meta(description="The weight of BCD in ICD. ACD has the rest.")] = 0.5
    user_field: Annotated[
        str | None,
        Meta(description="The attribute that says who did a step. Unset, it is `user`, `org:resource` or the like."),
    ] = None

    def __post_init__(self) -> None:
        structs.force_setattr(self, "user_field", self.user_field and clean_text(self.user_field))


class TimingSettings(Section):
    durations: Annotated[bool, Meta(description="Report steps that come far too soon or too late.")] = True
    calendar: Annotated[bool, Meta(description="Report steps outside their activity's usual days and hours.")] = True
    stalls: Annotated[bool, Meta(description="Report unfinished cases that have been silent far too long.")] = True
