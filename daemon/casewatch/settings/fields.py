"""How a row or message maps to an event."""

import codecs
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from msgspec import Meta, structs

from casewatch.settings.base import Section

Names = str | tuple[str, ...] | None
TIME_UNITS = ("s", "ms", "us", "ns", "excel")


Scalar = str | int | float | bool
Conditions = dict[str, Scalar | tuple[Scalar, ...]]


class TopicFields(Section):
    """What can differ from one topic to the next."""

    case_id: Annotated[
        Names,
        Meta(
            description="The case id: a name, a path such as `order.id`, `$key` for the Kafka key, or a list to join."
        ),
    ] = None
    activity: Annotated[
        Names, Meta(description="The activity: a name, a path, `$topic` for the topic's name, or a list to join.")
    ] = None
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
    keep: Annotated[
        Conditions, Meta(description="Only events in which each of these fields has such a value are read.")
    ] = {}  # noqa: RUF012 (msgspec copies it)
    drop: Annotated[
        Conditions, Meta(description="Events in which any of these fields has such a value are not read.")
    ] = {}  # noqa: RUF012
    headers: Annotated[tuple[str, ...], Meta(description="Kafka headers that are read as fields.")] = ()
    key_format: Annotated[
        Literal["text", "integer", "registry"] | None,
        Meta(description="How Kafka keys are written. Unset, each key's own bytes decide."),
    ] = None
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
    decimals: Annotated[
        dict[str, Annotated[int, Meta(ge=0, le=100)]],
        Meta(description="The decimal places of each DECIMAL column that Debezium sends as base64 with no schema."),
    ] = {}  # noqa: RUF012
    schema_context: Annotated[
        str | None, Meta(description="The Schema Registry's context that holds the schemas, if not the default one.")
    ] = None

    def __post_init__(self) -> None:
        for role in ("case_id", "activity", "timestamp"):
            if getattr(self, role) in ("", ()):
                raise ValueError(f"{role} must name a field")
        pattern = self.timestamp_format
        if pattern is not None and pattern not in TIME_UNITS and "%" not in pattern:
            raise ValueError(
                f"timestamp_format is a pattern such as '%d/%m/%Y %H:%M', or one of {', '.join(TIME_UNITS)}"
            )


class FieldSettings(TopicFields):
    order: Annotated[
        str | None, Meta(description='The numbers that order a file\'s events of equal time. `""` for none.')
    ] = None
    encoding: Annotated[
        str | None, Meta(description="The encoding of a text file that is not Unicode, such as `cp1252`.")
    ] = None
    sheet: Annotated[str | None, Meta(description="The worksheet to read. Unset, it is the only one with events.")] = (
        None
    )
    schema_registry: Annotated[
        str | None, Meta(description="The URL of a Schema Registry, which turns on Avro, Protobuf and JSON Schema.")
    ] = None
    schema_registry_properties: Annotated[
        dict[str, str],
        Meta(description="Further properties of the registry's client, such as `basic.auth.user.info`."),
    ] = {}  # noqa: RUF012
    topics: Annotated[
        dict[str, TopicFields],
        Meta(description="By a topic's name, with `*` for any text: the settings above `order` that differ for it."),
    ] = {}  # noqa: RUF012

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise ValueError(f"encoding {self.encoding!r} is not known; an example is 'cp1252'") from None

    def of_topic(self, topic: str | None) -> "FieldSettings":
        """A topic's own table wins over a pattern's. Exclusions add up, so that no table can let a field through."""
        fields = self
        for pattern in sorted(self.topics, key=lambda pattern: pattern == topic):
            if topic is not None and fnmatchcase(topic, pattern):
                given = {
                    name: value for name, value in structs.asdict(self.topics[pattern]).items() if value is not None
                }
                for name in ("exclude", "headers"):
                    given[name] = getattr(fields, name) + given[name]
                for name in ("keep", "drop", "decimals"):
                    given[name] = getattr(fields, name) | given[name]
                fields = structs.replace(fields, **given)
        return fields
