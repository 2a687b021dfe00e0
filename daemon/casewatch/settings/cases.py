"""The life of a case, and the limits that bound memory."""

from typing import Annotated

from msgspec import Meta, structs

from casewatch.settings.base import Count, Seconds, Section, clean_text


class CaseSettings(Section):
    end_activities: Annotated[tuple[str, ...], Meta(description="Activities that close their case.")] = ()
    idle_timeout: Annotated[
        Seconds | None, Meta(description="The silence that closes a case. Unset, it is learned from the stream.")
    ] = None
    reorder_grace: Annotated[
        Seconds, Meta(description="How long an event waits for earlier ones before it is scored.")
    ] = Seconds(2)

    def __post_init__(self) -> None:
        structs.force_setattr(self, "end_activities", tuple(map(clean_text, self.end_activities)))


class LimitSettings(Section):
    memory_bytes: Annotated[
        Count | None,
        Meta(
            description="Memory for one `run`. Unset, its container's limit, or else the machine's. "
            "To stay within it, closed cases are forgotten, and then the longest silent open ones are closed."
        ),
    ] = None
    message_bytes: Annotated[Count, Meta(description="A larger message or line is refused.")] = 1_000_000
    nesting: Annotated[Count, Meta(description="A message nested more deeply is refused.")] = 16
    text_length: Annotated[
        Count, Meta(description="An event with a longer case id or activity is refused; a longer value is not scored.")
    ] = 512
    attributes: Annotated[
        Count, Meta(description="An event with more attributes is refused. No more fields than this are scored.")
    ] = 128
    activities: Annotated[
        Count, Meta(description="Distinct activities a partition. An event with yet another is refused.")
    ] = 10_000
    values: Annotated[
        Count, Meta(description="Distinct values a field and partition. Past it, only the field's numbers are scored.")
    ] = 10_000
    case_events: Annotated[
        Count, Meta(description="Events a case. At this length it closes, and further events are refused.")
    ] = 10_000
    open_cases: Annotated[
        Count, Meta(description="Open cases a partition. Past it, one of the longest silent is closed.")
    ] = 2_000_000
    dormant_bytes: Annotated[
        Count, Meta(description="Memory for closed cases, over all partitions. The longest closed are forgotten first.")
    ] = 256_000_000
