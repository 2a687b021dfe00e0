"""How a row or message maps to an event."""

import codecs
from typing import Annotated, Literal

from msgspec import Meta

from casewatch.settings.base import Section

Names = str | tuple[str, ...] | None
TIME_UNITS = ("s", "ms", "us", "ns", "excel")


class FieldSettings(Section):
    case_id: Annotated[
        Names,
        Meta(
            description="The case id: a name, a path such as `order.id`, `$key` for the Kafka key, or a list to join."
        ),
    ] = None
    activity: Annotated[Names, Meta(description="The activity: a name, a path, or a list to join with `+`.")] = None
    timestamp: Annotated[
        Names,
        Meta(description="The event's time: a name, a path, `$record_time`, or a list of a date and a time field."),
    ] = None
    start_timestamp: Annotated[
        Names, Meta(description='The time at which the step started, if a row holds both ends. `""` for none.')
    ] = None
    lifecycle: Annotated[
        str | None, Meta(description='The field that says start, complete or a status. `""` for none.')
    ] = None
    event_id: Annotated[
        Names, Meta(description='The id by which a repeated event is dropped from its case. `""` for none.')
    ] = None
    end: Annotated[str | None, Meta(description='The flag that closes a case. `""` for none.')] = None
    include: Annotated[
        tuple[str, ...] | None, Meta(description="Only these attributes are read. `*` matches any text.")
    ] = None
    exclude: Annotated[
        tuple[str, ...], Meta(description="These attributes are never read, stored or sent. `*` matches any text.")
    ] = ()
    preset: Annotated[
        Literal["cloudevents", "debezium"] | None, Meta(description="The envelope around each message.")
    ] = None
    timestamp_format: Annotated[
        str | None,
        Meta(description="A `strptime` pattern, or the unit of numeric times: `s`, `ms`, `us`, `ns` or `excel`."),
    ] = None
    day_first: Annotated[
        bool | None, Meta(description="Whether 03/04/2026 is 3 April. Unset, a file's other dates must settle it.")
    ] = None
    decimal_mark: Annotated[
        Literal[".", ","] | None, Meta(description="Decides 1,234 and 1.234. Unset, a file's other numbers settle it.")
    ] = None
    encoding: Annotated[
        str | None, Meta(description="The encoding of a text file that is not Unicode, such as `cp1252`.")
    ] = None
    sheet: Annotated[str | None, Meta(description="The worksheet to read. Unset, it is the only one with events.")] = (
        None
    )
    schema_registry: Annotated[
        str | None, Meta(description="The URL of a Schema Registry, which turns on Avro in Confluent's wire format.")
    ] = None
    schema_registry_properties: Annotated[
        dict[str, str],
        Meta(description="Further properties of the registry's client, such as `basic.auth.user.info`."),
    ] = {}  # noqa: RUF012 (msgspec copies it)

    def __post_init__(self) -> None:
        for role in ("case_id", "activity", "timestamp"):
            if getattr(self, role) in ("", ()):
                raise ValueError(f"{role} must name a field")
        pattern = self.timestamp_format
        if pattern is not None and pattern not in TIME_UNITS and "%" not in pattern:
            raise ValueError(
                f"timestamp_format is a pattern such as '%d/%m/%Y %H:%M', or one of {', '.join(TIME_UNITS)}"
            )
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise ValueError(f"encoding {self.encoding!r} is not known; an example is 'cp1252'") from None
