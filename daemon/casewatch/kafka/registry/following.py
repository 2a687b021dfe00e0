"""Keeps a replica's shards on the model that NAME.models says is in use."""

import logging
import time
from collections.abc import Collection

from casewatch.kafka.registry.registry import LiveRegistry, choice
from casewatch.kafka.shard import Shard
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.telemetry.metrics import Metrics
from casewatch.telemetry.tally import Key
from casewatch.training.learning import with_declared

log = logging.getLogger(__name__)

_SECONDS_A_TURN = 0.02  # many shards change model over several transactions, so that none is late


def offer_starting_model(given: Model, registry: LiveRegistry, settings: Settings) -> None:
    """A model that was given before has had its turn: a restart must not undo what has been learned since."""
    current = registry.choices.get("current")
    frozen = not settings.model.refresh and given.cases > 0
    if (
        registry.choices.get("given") != given.id
        or current not in registry.versions
        or (frozen and current != given.id)
    ):
        model = given
        if not settings.model.path and current in registry.versions:  # only the rules are new
            model = with_declared(registry.model(current), settings)
        records = registry.publication(model, "given", settings.kafka.kept_models) if model.id != current else []
        registry.write([*records, choice("given", given.id)])
    if settings.model.path and registry.in_use != given.id:
        why = "is pinned" if registry.pinned else "has been discovered since it was first given"
        log.warning("%s is not in use: model %s %s (see casewatch model)", settings.model.path, registry.in_use, why)


class Models:
    def __init__(self, settings: Settings, registry: LiveRegistry, metrics: Metrics) -> None:
        self.model: Model | None = None
        self._settings, self._registry, self._metrics = settings, registry, metrics

    @property
    def warm(self) -> bool:
        return self.model is not None and self.model.knows_the_process

    def refresh(self) -> None:
        self._registry.poll()
        wanted = self._registry.in_use
        if wanted and (self.model is None or self.model.id != wanted):
            if self.model is not None:
                self._metrics.count("model_changes")
            self.model = self._registry.model(wanted)
            number, pinned = self._registry.versions[wanted].number, ", pinned" * bool(self._registry.pinned)
            log.info("using model %s (version %d, from %d cases%s)", wanted, number, self.model.cases, pinned)

    def equip(self, shard: Shard) -> None:
        """A restored engine first gets the model that it had, so that it goes on exactly where it stopped."""
        had = shard.engine.model_id
        if had and had not in self._registry.versions:
            self._registry.catch_up()
        self.refresh()
        if self.model and had != self.model.id and had in self._registry.versions:
            shard.adopt(self._registry.model(had))
        if self.model:
            shard.adopt(self.model)

    def spread(self, shards: Collection[Shard]) -> None:
        deadline = time.monotonic() + _SECONDS_A_TURN
        for shard in shards:
            if self.model and shard.model_id != self.model.id:
                shard.adopt(self.model)
                if time.monotonic() > deadline:
                    return

    def gauges(self) -> dict[Key, float]:
        version = self._registry.versions.get(self.model.id) if self.model else None
        if version is None:
            return {}
        pinned = self._registry.pinned is not None
        return {
            ("model_info", version.id, version.miner): 1,
            ("model_version",): version.number,
            ("model_age_seconds",): max(time.time() - version.published, 0),
            ("model_fitness",): version.fitness,
            ("model_precision",): version.precision,
            ("model_size",): version.size,
            ("model_training_cases",): version.cases,
            ("model_pinned",): pinned,
            ("model_refreshing",): self._settings.model.refresh and not pinned,
        }
