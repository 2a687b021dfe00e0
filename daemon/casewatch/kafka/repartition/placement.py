"""Which shard owns a case, and whether the input is already laid out that way."""

import logging
from collections.abc import Callable, Collection, Sequence
from itertools import repeat

import numpy as np
from confluent_kafka import consistent, murmur2

from casewatch.arrays import Ints
from casewatch.events.hashing import by_first_use
from casewatch.events.packed import Texts
from casewatch.kafka.registry.registry import LiveRegistry
from casewatch.kafka.shard import Shard
from casewatch.settings import Settings

log = logging.getLogger(__name__)

_MOST_STRAYS = 0.1
_REMEMBERED_CASES = 100
PARTITIONERS: dict[str, Callable[[bytes, int], int]] = {"murmur2": murmur2, "crc32": consistent}


class Placement:
    """Shard s reads the input partitions s, s + shards, s + 2 * shards and so on, whoever owns their cases."""

    def __init__(self, settings: Settings, registry: LiveRegistry, shards: int) -> None:
        self.shards = shards
        self._registry = registry
        self._cases = self._misplaced = 0.0  # lately
        if settings.kafka.partitioner != "auto":
            registry.agree(partitioner=settings.kafka.partitioner)
            if (fixed := registry.facts["partitioner"]) != settings.kafka.partitioner:
                log.warning("kafka.partitioner is ignored: this pipeline's cases are placed by %s", fixed)

    @property
    def forwards(self) -> bool:
        """Some events go through the repartition topic. Once true, this and `merges` stay true."""
        return "forwards" in self._registry.facts

    @property
    def merges(self) -> bool:
        """All of them do, because too many are misplaced to be taken as latecomers."""
        return "merges" in self._registry.facts

    def merge(self, why: str) -> None:
        if not self.merges:
            log.info("%s, so events now go through the repartition topic", why)
            self._registry.agree(merges=why, forwards=why)

    def owners(self, case_ids: Sequence[str], reader: Shard) -> Ints | None:
        """The owner of each event that `reader` has read, or None if it owns them all."""
        name, shard = self._registry.facts.get("partitioner"), reader.number
        if self.shards == 1 or name == "trusted":
            return None
        # A case that the shard holds was placed there, so only the others need a look.
        texts = Texts.of(case_ids)
        distinct = set(texts.take(reader.engine.strangers(texts)))
        if name is None:
            # The choice can wait for as long as every partitioner agrees with the input.
            fits = {name: self._places(name, distinct).count(shard) for name in PARTITIONERS}
            if min(fits.values()) == len(distinct):
                return None
            self._registry.agree(partitioner=max(fits, key=fits.__getitem__))
            name = self._registry.facts["partitioner"]
        places = [shard] * len(distinct) if name == "trusted" else self._places(name, distinct)
        misplaced = len(places) - places.count(shard)
        fading = min(_REMEMBERED_CASES / (self._cases + 1), 1)
        cases = len(by_first_use(texts.hashes)[1])
        self._cases, self._misplaced = fading * self._cases + cases, fading * self._misplaced + misplaced
        if not misplaced:
            return None
        if self._misplaced > _MOST_STRAYS * self._cases:
            self.merge("the input is not keyed by case id")
        self._registry.agree(forwards="some events are not keyed by their case id")
        place_of = dict(zip(distinct, places, strict=True))
        return np.fromiter(map(place_of.get, case_ids, repeat(shard)), np.int64, len(case_ids))

    def _places(self, partitioner: str, case_ids: Collection[str]) -> list[int]:
        return list(map(PARTITIONERS[partitioner], map(str.encode, case_ids), repeat(self.shards)))
