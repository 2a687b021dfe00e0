"""Which shard owns a case, and whether the input is already laid out that way."""

import logging
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import repeat, takewhile

import numpy as np
import xxhash
from confluent_kafka import consistent, murmur2

from casewatch.arrays import Ints
from casewatch.events.hashing import by_first_use
from casewatch.events.packed import Texts
from casewatch.kafka.registry.registry import LiveRegistry
from casewatch.kafka.shard import Shard
from casewatch.settings import Settings

log = logging.getLogger(__name__)

PARTITIONERS: dict[str, Callable[[bytes, int], int]] = {"murmur2": murmur2, "crc32": consistent}

_MOST_STRAYS = 0.1  # of the cases. Merging ends again below a fifth of that
_FEW_EVENTS = 5  # are strays, even if they are all that has come
_REMEMBERED_CASES = 200
_DECIDING_CASES = 16  # that the partitioners would place differently


@dataclass(slots=True)
class _Lately:
    cases: float = 0
    misplaced: float = 0
    misplaced_events: float = 0

    def add(self, cases: int, misplaced: int, misplaced_events: int) -> None:
        fading = math.exp(-cases / _REMEMBERED_CASES)
        self.cases, self.misplaced = fading * self.cases + cases, fading * self.misplaced + misplaced
        self.misplaced_events = fading * self.misplaced_events + misplaced_events


class Placement:
    """A case never moves. Until enough have come to show the partitioner, each stays where it was first seen."""

    def __init__(self, settings: Settings, registry: LiveRegistry, shards: int) -> None:
        self._shards, self._registry = shards, registry
        self._lately: dict[int, _Lately] = {}  # by source
        if settings.kafka.partitioner != "auto":
            registry.agree(partitioner=settings.kafka.partitioner)
            if (fixed := registry.facts["partitioner"]) != settings.kafka.partitioner:
                log.warning("kafka.partitioner is ignored: this pipeline's cases are placed by %s", fixed)

    @property
    def merges(self) -> bool:
        """Every event goes through the repartition topic, since too many are misplaced to be taken as latecomers."""
        return self._spell() in self._registry.facts

    def merge(self, why: str) -> None:
        if not self.merges:
            log.info("%s, so events now go through the repartition topic", why)
            self._registry.agree(**{self._spell(): why})

    def stop_merging(self) -> None:
        log.info("the input is keyed by case id, so events no longer go through the repartition topic")
        self._registry.agree(**{f"{self._spell()}.ended": "the input is keyed by case id"})

    def is_keyed(self, source: int) -> bool:
        lately = self._lately.get(source, _Lately())
        return lately.cases >= _REMEMBERED_CASES / 2 and lately.misplaced < _MOST_STRAYS / 5 * lately.cases

    def owners(self, case_ids: Sequence[str], source: int, reader: Shard) -> Ints | None:
        """The owner of each event that `reader` has read, or None if it owns them all."""
        shard, texts = reader.number, Texts.of(case_ids)
        if self._shards == 1 or self._registry.facts.get("partitioner") == "trusted":
            return None
        # A case that the shard holds was placed there, so only the others need a look.
        strangers = list(set(texts.take(reader.engine.strangers(texts))))
        places = self._places(strangers, shard)
        misplaced, owners = len(places) - places.count(shard), None
        if misplaced:
            place_of = dict(zip(strangers, places, strict=True))
            owners = np.fromiter(map(place_of.get, case_ids, repeat(shard)), np.int64, len(case_ids))
        lately = self._lately.setdefault(source, _Lately())
        lately.add(len(by_first_use(texts.hashes)[1]), misplaced, 0 if owners is None else int((owners != shard).sum()))
        if misplaced and lately.misplaced > _MOST_STRAYS * lately.cases and lately.misplaced_events > _FEW_EVENTS:
            self.merge("the input is not keyed by case id")
        return owners

    def _spell(self) -> str:
        """The name of the fact that began the present spell of merging, or will begin the next."""
        name, number = "merges", 0
        while f"{name}.ended" in self._registry.facts:
            name = f"merges.{(number := number + 1)}"
        return name

    def _places(self, case_ids: list[str], seen_at: int) -> list[int]:
        if "partitioner" not in self._registry.facts:
            self._gather_evidence(case_ids, seen_at)
        name = self._registry.facts.get("partitioner", "murmur2")
        places = [seen_at] * len(case_ids) if name == "trusted" else self._by(name, case_ids)
        return list(map(self._early_cases().get, case_ids, places))

    def _gather_evidence(self, case_ids: list[str], seen_at: int) -> None:
        early, both = (
            self._early_cases(),
            zip(case_ids, *(self._by(name, case_ids) for name in PARTITIONERS), strict=True),
        )
        new = {case: seen_at for case, one, other in both if one != other and case not in early}
        if len(seen := early | new) < _DECIDING_CASES:
            self._registry.agree(
                **{f"case.{xxhash.xxh3_128_hexdigest(case.encode())}": f"{seen_at} {case}" for case in new}
            )
        else:
            fits = sum(np.equal(self._by("crc32", seen), list(seen.values())))
            self._registry.agree(partitioner="crc32" if fits > 0.8 * len(seen) else "murmur2")

    def _early_cases(self) -> dict[str, int]:
        """Facts are in the topic's order, and a proposal that came after the partitioner's is void."""
        facts = takewhile(lambda fact: fact[0] != "partitioner", self._registry.facts.items())
        places = (value.partition(" ") for name, value in facts if name.startswith("case."))
        return {case: int(shard) for shard, _, case in places}

    def _by(self, partitioner: str, case_ids: Collection[str]) -> list[int]:
        return list(map(PARTITIONERS[partitioner], map(str.encode, case_ids), repeat(self._shards)))
