"""What a wire format provides. tests/events/test_wire_contract.py holds each to it."""

from typing import Protocol

from casewatch.events.reader import Block
from casewatch.events.wire.payloads import Messages


class WireError(ValueError):
    """The message itself is at fault."""

    def __init__(self, cause: str, reason: str) -> None:
        super().__init__(reason)
        self.problem = cause, reason


class WireFormat(Protocol):
    def record(self, payload: bytes) -> object:
        """What one message holds, as JSON would hold it. Raises only WireError."""

    def columns(self, messages: Messages) -> Block | None:
        """A short cut: the flattened records of as many of the messages as it likes, with no object made for each."""
