"""casewatch as a library: score a data frame, or drive the engine from your own loop."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import orjson

from casewatch.cases.whole_log import traces_of
from casewatch.checks.contract import Deviation
from casewatch.collector import without_collector
from casewatch.engine.output import Output
from casewatch.errors import CasewatchError, InputError
from casewatch.events.batch import EventBatch
from casewatch.events.files.frames import events_from_frame
from casewatch.events.wire.decoding import Decoder
from casewatch.model.file import write_model
from casewatch.model.reference import Model
from casewatch.offline import monitor
from casewatch.offline.scoring import score_log
from casewatch.process.formats.reading import with_pool
from casewatch.settings import Settings, load_settings
from casewatch.training.learning import starting_model, train, with_declared
from casewatch.verdicts.records import Alert, Verdict
from casewatch.verdicts.records import encode_record as to_json

__all__ = [
    "Alert",
    "CasewatchError",
    "Deviation",
    "InputError",
    "Model",
    "Output",
    "Settings",
    "Verdict",
    "read_model",
    "to_json",
    "write_model",
]

DataFrame = Any  # of pandas or Polars, neither of which is worth importing just to be named


def configure(values: Mapping[str, object] | None = None, file: str | os.PathLike[str] | None = None) -> Settings:
    """Settings from a TOML file and from dotted keys, such as `{"cases.idle_timeout": "2h"}`. The keys win."""
    return load_settings(Path(file) if file else None, None, (values or {}).items())


def read_model(path: str | os.PathLike[str]) -> Model:
    """Whatever `--model` takes: a stored model, a drawing or a file of rules."""
    model = starting_model(configure({"model.path": os.fspath(path)}))
    assert model
    return model


@without_collector()
def discover(events: DataFrame, settings: Settings | None = None) -> Model:
    """Learn a model from a data frame with one row an event."""
    settings = settings or Settings()
    traces = traces_of(_events_of(events, settings), settings)
    settings = with_pool(settings, traces.vocabulary.activities)
    return train(traces, settings, starting_model(settings))


@without_collector()
def score(events: DataFrame, settings: Settings | None = None, model: Model | None = None) -> DataFrame:
    """A pandas data frame with one verdict a case. Without a model, one is learned from the same events."""
    import pandas as pd

    settings = settings or Settings()
    batch = _events_of(events, settings)
    settings = with_pool(settings, batch.activities)
    scored = score_log(batch, settings, model and with_declared(model, settings, model))
    frame = pd.DataFrame(map(msgspec.structs.astuple, scored.verdicts), columns=Verdict.__struct_fields__)
    for column in ("started", "ended"):
        frame[column] = pd.to_datetime(frame[column], unit="ms", utc=True)
    frame["summary"] = [verdict.deviations[0].summary if verdict.deviations else "" for verdict in scored.verdicts]
    return frame


class Monitor:
    """The daemon's engine without Kafka. It rediscovers inside the call that makes that due."""

    def __init__(self, settings: Settings | None = None, model: Model | None = None) -> None:
        settings = settings or Settings()
        self._decoder = Decoder(settings)
        self._monitor = monitor.Monitor(settings, model and with_declared(model, settings, model))

    @property
    def model(self) -> Model | None:
        return self._monitor.model

    def process(self, events: Iterable[Mapping[str, Any] | bytes]) -> Output:
        """Events as dictionaries or as JSON, in order of arrival. A refusal's index points into them."""
        decoded = self._decoder.decode([event if isinstance(event, bytes) else _as_json(event) for event in events])
        output = self._monitor.process(decoded.events)
        refused = [replace(refusal, index=int(decoded.indexes[refusal.index])) for refusal in output.refusals]
        output.refusals = sorted((*decoded.refusals, *refused), key=lambda refusal: refusal.index)
        return output

    def tick(self, seconds: float) -> Output:
        """Say that this much time has passed with no event, so waiting events are scored and silent cases close."""
        return self._monitor.tick(seconds)

    def finish(self) -> Output:
        """Close every open case."""
        return self._monitor.finish()


def _as_json(event: Mapping[str, Any]) -> bytes:
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    return orjson.dumps(dict(event), _plain, options)


def _plain(value: object) -> str | None:
    return None if str(value) in ("NaT", "<NA>") else str(value)


def _events_of(frame: DataFrame, settings: Settings) -> EventBatch:
    log = events_from_frame(frame, settings)
    if log.refusals:
        first = log.refusals[0]
        warnings.warn(f"skipped {len(log.refusals)} bad rows, such as row {first.index}: {first.reason}", stacklevel=3)
    return log.events
