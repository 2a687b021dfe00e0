"""What an event's fields can be wrapped in, by `fields.preset`."""

from casewatch.events.wire.envelopes.cloud_events import CloudEvents
from casewatch.events.wire.envelopes.debezium import Debezium
from casewatch.events.wire.envelopes.plain import Envelope
from casewatch.settings.fields import FieldSettings


def envelope_of(fields: FieldSettings) -> Envelope:
    return {None: Envelope, "cloudevents": CloudEvents, "debezium": Debezium}[fields.preset](fields)
