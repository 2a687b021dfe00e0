"""Which shard owns a case, and whether the input is already laid out that way."""

import logging
from collections.abc import Callable, Collection
from itertools import repeat

import numpy as np
from confluent_kafka import consistent, murmur2

from casewatch.arrays import Ints
from casewatch.kafka.catalogue import LiveCatalogue
from casewatch.settings import Settings

log = logging.getLogger(__name__)

_PARTITIONERS: dict[str, Callable[[bytes, int], int]] = {"murmur2": murmur2, "crc32": consistent}


class Placement:
    """Shard s reads the input partitions s, s + shards, s + 2 * shards and so on, whoever owns their cases."""

    def __init__(self, settings: Settings, catalogue: LiveCatalogue, shards: int) -> None:
        self.shards = shards
        self._catalogue = catalogue
        if settings.kafka.partitioner != "auto":
            catalogue.agree(partitioner=settings.kafka.partitioner)
            if (fixed := catalogue.facts["partitioner"]) != settings.kafka.partitioner:
                log.warning("kafka.partitioner is ignored: this pipeline's cases are placed by %s", fixed)

    @property
    def mixed(self) -> bool:
        """A shard's events may come from any input partition. Once true, it stays true."""
        return "mixed" in self._catalogue.facts

    def mix(self, why: str) -> None:
        if not self.mixed:
            log.info("%s; events now go through the repartition topic where they need to", why)
            self._catalogue.agree(mixed=why)

    def owners(self, case_ids: list[str], shard: int) -> Ints | None:
        """The owner of each event that `shard` has read, or None if that is `shard` for them all."""
        name = self._catalogue.facts.get("partitioner")
        if self.shards == 1 or name == "trusted":
            return None
        if name is None:
            # The choice can wait for as long as every partitioner agrees with the input.
            fits = {name: self._places(name, set(case_ids)).count(shard) for name in _PARTITIONERS}
            if min(fits.values()) == len(set(case_ids)):
                return None
            self._catalogue.agree(partitioner=max(fits, key=fits.__getitem__))
            name = self._catalogue.facts["partitioner"]
        distinct = set(case_ids)
        if name == "trusted" or (places := self._places(name, distinct)).count(shard) == len(places):
            return None
        self.mix("the input is not keyed by case id")
        place_of = dict(zip(distinct, places, strict=True))
        return np.fromiter(map(place_of.__getitem__, case_ids), np.int64, len(case_ids))

    def _places(self, partitioner: str, case_ids: Collection[str]) -> list[int]:
        return list(map(_PARTITIONERS[partitioner], map(str.encode, case_ids), repeat(self.shards)))
