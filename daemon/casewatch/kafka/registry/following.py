"""Keeps a replica's shards on the model that NAME.models says is in use."""

import logging
import time
from collections.abc import Collection

from casewatch.kafka.registry.registry import LiveRegistry, choice
from casewatch.kafka.shard import Shard
from casewatch.model.file import read_model
from casewatch.model.reference import Model
from casewatch.settings import Settings
from casewatch.telemetry.metrics import Metrics
from casewatch.telemetry.tally import Key
from casewatch.training.learning import with_declared

log = logging.getLogger(__name__)

_SECONDS_A_TURN = 0.02  # many shards change model over several transactions, so that none is late


def offer_starting_model(given: Model | None, registry: LiveRegistry, settings: Settings) -> None:
    """A file that was given before has had its turn: a restart must not undo what has been learned since."""
    path, current = settings.model.path, registry.choices.get("current")
    stored = registry.model(current) if current and current in registry.versions else None
    model, records = with_declared(stored, settings, given) if stored and (stored.cases or not given) else given, []
    if path and given and given.cases:
        file = read_model(path)  # its id is the same under any rules
        model = model if settings.model.refresh and _was_given(file, registry, settings) else given
        records = [choice("file", file.id)] * (registry.choices.get("file") != file.id)
    if model and model.id != current:
        records = [*registry.publication(model, "given", settings.kafka.kept_models), *records]
    if records:
        registry.write(records)
    if path and given and given.cases and registry.in_use != given.id:
        why = "is pinned" if registry.pinned else "has been discovered since it was first given"
        log.warning("%s is not in use: model %s %s (see casewatch model)", path, registry.in_use, why)


def _was_given(file: Model, registry: LiveRegistry, settings: Settings) -> bool:
    if "file" in registry.choices:
        return registry.choices["file"] == file.id
    # Version 1 noted the id that the file had under the rules of the day, which cannot be worked out again.
    noted = registry.choices.get("given", "")
    if noted in registry.versions and settings.rules:
        return registry.versions[noted].cases == file.cases
    return noted == file.id or bool(noted and settings.rules)


class Models:
    """Each comes under this replica's own rules and drawing, whatever it was stored with."""

    def __init__(self, settings: Settings, given: Model | None, registry: LiveRegistry, metrics: Metrics) -> None:
        self.model: Model | None = None
        self._given, self._stored_id = given, ""
        self._settings, self._registry, self._metrics = settings, registry, metrics

    @property
    def warm(self) -> bool:
        return self.model is not None and self.model.knows_the_process

    def refresh(self) -> None:
        self._registry.poll()
        wanted = self._registry.in_use
        if wanted and wanted != self._stored_id:
            if self.model is not None:
                self._metrics.count("model_changes")
            self.model, self._stored_id = self._load(wanted), wanted
            number, pinned = self._registry.versions[wanted].number, ", pinned" * bool(self._registry.pinned)
            log.info("using model %s (version %d, from %d cases%s)", wanted, number, self.model.cases, pinned)
            if self.model.id != wanted:
                log.info("under the rules that are declared now, it is model %s", self.model.id)

    def equip(self, shard: Shard) -> None:
        """A restored engine first gets the model that it had, so that it goes on exactly where it stopped."""
        had = shard.engine.model_id
        if had and had not in self._registry.versions:
            self._registry.catch_up()
        self.refresh()
        if self.model and had != self.model.id and had in self._registry.versions:
            shard.adopt(self._load(had))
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
        version = self._registry.versions.get(self._stored_id)
        if version is None or self.model is None:
            return {}
        pinned = self._registry.pinned is not None
        return {
            ("model_info", self.model.id, version.miner): 1,
            ("model_version",): version.number,
            ("model_age_seconds",): max(time.time() - version.published, 0),
            ("model_fitness",): version.fitness,
            ("model_precision",): version.precision,
            **({} if version.fitting is None else {("model_fitting_cases_ratio",): version.fitting}),
            ("model_size",): version.size,
            ("model_training_cases",): version.cases,
            ("model_pinned",): pinned,
            ("model_refreshing",): self._settings.model.refresh and not pinned,
        }

    def _load(self, model_id: str) -> Model:
        return with_declared(self._registry.model(model_id), self._settings, self._given)
