"""`unique` across partitions. Each key has one owner, which hears every claim to it and tells of the duplicates."""

import msgspec
import numpy as np

from casewatch.arrays import distinct
from casewatch.checks.declared.ledger import Claims, Duplicate, Ledger
from casewatch.checks.declared.records import NEVER
from casewatch.settings import Settings
from casewatch.storage import seal, unseal

_KIND, _VERSION = "controls", 1
_MESSAGE_BYTES, _CLAIM_BYTES = 400_000, 50
_HELD_BYTES = 170  # of a claim, while a snapshot lists it too
_WORTH_EXPIRING = 1 << 16  # claims
_MOST_CLAIMS = 5_000_000  # over all partitions


class _Message(msgspec.Struct):
    sender: int
    clock: int | None = None
    claims: Claims | None = None
    duplicates: list[Duplicate] = []


class StoredLedger(msgspec.Struct):
    claims: list[Claims] = []
    clocks: dict[int, int] = {}
    dropped: int = 0


class Exchange:
    def __init__(self, settings: Settings, partitions: int) -> None:
        self.partition, self.partitions = 0, partitions
        self._outbox: list[tuple[int, bytes]] = []
        self.dropped = 0  # claims that had to go before their time
        self._ledger, self._unsaved = Ledger(), list[Claims]()
        self._clocks: dict[int, int] = {}  # how far each partition has come
        self._told_clock = -NEVER
        self._most, self._expire_at = _MOST_CLAIMS // partitions, _WORTH_EXPIRING
        self._a_message = max(_MESSAGE_BYTES // (_CLAIM_BYTES + 8 * settings.limits.text_length), 1)

    @property
    def memory_bytes(self) -> int:
        return _HELD_BYTES * len(self._ledger)

    def fit(self, memory_bytes: int) -> None:
        self._most = min(_MOST_CLAIMS // self.partitions, memory_bytes // _HELD_BYTES)

    def take_outbox(self) -> list[tuple[int, bytes]]:
        outbox, self._outbox = self._outbox, []
        return outbox

    def claim(self, claims: Claims, clock: int) -> list[tuple[int, Duplicate]]:
        """A lone partition learns of duplicates at once, each with the claim that shows it. Others get a message."""
        if self.partitions == 1:
            self._clocks[0] = clock
            return self._enter(claims)
        owners = claims.keys % self.partitions
        for owner in distinct(owners).tolist():
            self._send_claims(owner, claims.take(np.flatnonzero(owners == owner)))
        return []

    def tell_clock(self, clock: int, within: int) -> None:
        """Call once the claims up to this time have been made. An owner keeps a key until all have passed it."""
        if self.partitions > 1 and within and abs(clock - self._told_clock) > within // 2:
            self._told_clock = clock
            sealed = seal(_KIND, _VERSION, _Message(self.partition, clock))
            self._outbox += [(owner, sealed) for owner in range(self.partitions)]

    def receive(self, sealed: bytes) -> list[Duplicate]:
        """Gives the duplicates among this partition's cases."""
        message = unseal(_KIND, _VERSION, sealed, _Message)
        if message.clock is not None:
            self._clocks[message.sender] = message.clock
        found = [duplicate for _, duplicate in self._enter(message.claims)] if message.claims else []
        for partition in sorted({duplicate.partition for duplicate in found}):
            own = [duplicate for duplicate in found if duplicate.partition == partition]
            for start in range(0, len(own), self._a_message):
                answer = _Message(self.partition, duplicates=own[start : start + self._a_message])
                self._outbox.append((partition, seal(_KIND, _VERSION, answer)))
        return message.duplicates

    def state(self) -> StoredLedger:
        return StoredLedger(self._ledger.claims(), self._clocks, self.dropped)

    def changes(self) -> StoredLedger | None:
        unsaved, self._unsaved = self._unsaved, []
        return StoredLedger(unsaved, self._clocks, self.dropped) if unsaved else None

    def apply(self, stored: StoredLedger) -> None:
        self._clocks = stored.clocks
        for claims in stored.claims:
            self._enter(claims)
        self._unsaved, self.dropped = [], stored.dropped

    def _send_claims(self, owner: int, claims: Claims) -> None:
        sealed = seal(_KIND, _VERSION, _Message(self.partition, claims=claims))
        if len(sealed) <= _MESSAGE_BYTES or len(claims.keys) == 1:
            self._outbox.append((owner, sealed))
        else:
            for half in np.array_split(np.arange(len(claims.keys)), 2):
                self._send_claims(owner, claims.take(half))

    def _enter(self, claims: Claims) -> list[tuple[int, Duplicate]]:
        self._unsaved.append(claims)
        found = self._ledger.add(claims)
        if len(self._ledger) > self._expire_at:
            slowest = min(self._clocks.get(partition, -NEVER) for partition in range(self.partitions))
            self.dropped += self._ledger.expire(slowest, self._most)
            self._expire_at = len(self._ledger) + max(len(self._ledger) // 4, _WORTH_EXPIRING)
        return found
