"""Avro in Confluent's wire format."""

from casewatch.errors import CasewatchError
from casewatch.settings.fields import FieldSettings


class RegistryUnavailable(CasewatchError):
    """The Schema Registry gave no answer about a schema. Decode the same messages again later."""


class AvroError(ValueError):
    """The message itself is at fault. Its text is the reason."""


class AvroReader:
    def __init__(self, fields: FieldSettings) -> None:
        raise NotImplementedError

    def read(self, message: bytes) -> object:
        raise NotImplementedError
