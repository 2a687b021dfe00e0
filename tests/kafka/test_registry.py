from dataclasses import replace

import pytest

from casewatch.kafka.registry import registry as module
from casewatch.kafka.registry.following import Models, offer_starting_model
from casewatch.kafka.registry.registry import ModelRegistry, choice
from casewatch.model.file import model_to_bytes, read_model
from casewatch.storage import FormatError
from casewatch.telemetry.metrics import Metrics
from casewatch.training.learning import starting_model, with_declared
from tests.support.cases import settings_with

RULES = [{"activity": "payment", "allow": {"user": ["manager"]}}]


class Written(ModelRegistry):
    def __init__(self):
        super().__init__()
        self.compacted = {}

    def poll(self):
        pass

    def write(self, records):
        for key, value in records:
            self.take(key.encode(), value)
            self.compacted[key] = value


@pytest.fixture
def models(model_file):
    model = read_model(model_file)
    return [replace(model, cases=cases).named() for cases in range(1, 7)]


def test_a_large_model_travels_in_pieces_and_a_missing_one_is_noticed(models, monkeypatch):
    monkeypatch.setattr(module, "RECORD_BYTES", 10_000)
    registry, wanted = Written(), models[0].id
    registry.write(registry.publication(models[0], "given", 3))
    assert registry.versions[wanted].pieces > 2 and registry.model(wanted).id == wanted
    registry.write([(f"model/{wanted}/1", None)])
    with pytest.raises(FormatError, match=f"cannot use model {wanted}"):
        registry.model(wanted)


def test_old_versions_go_but_a_pinned_one_stays_in_use(models):
    registry = Written()
    registry.write([*registry.publication(models[0], "given", 3), choice("pinned", models[0].id)])
    for model in models[1:]:
        registry.write(registry.publication(model, "discovered", 3))
    assert [version.number for version in registry.history()] == [1, 4, 5, 6]
    assert registry.in_use == models[0].id
    kept = {key.split("/")[1] for key, value in registry.compacted.items() if value and key.startswith("model/")}
    assert kept == registry.versions.keys()


def start(registry, **keys):
    """The model that a replica uses when it starts with these settings."""
    settings = settings_with(**keys)
    given = starting_model(settings)
    offer_starting_model(given, registry, settings)
    models = Models(settings, given, registry, Metrics(settings))
    models.refresh()
    return models.model


@pytest.fixture
def files(models, tmp_path):
    for number, model in enumerate(models):
        (tmp_path / f"{number}.json").write_bytes(model_to_bytes(model))
    return [str(tmp_path / f"{number}.json") for number in range(len(models))]


def test_a_starting_model_has_one_turn_unless_it_is_to_be_kept(models, files):
    registry = Written()
    assert start(registry, model__path=files[0]).id == models[0].id
    registry.write(registry.publication(models[1], "discovered", 9))
    assert start(registry, model__path=files[0]).id == models[1].id
    assert start(registry, model__path=files[0], rules=RULES).cases == models[1].cases
    assert start(registry, model__path=files[0], model__refresh=False).id == models[0].id
    assert start(registry, model__path=files[2]).id == models[2].id
    registry.write([choice("pinned", models[1].id)])
    assert start(registry, model__path=files[3]).id == models[1].id


@pytest.mark.parametrize("rules", [(), RULES])
def test_a_file_that_version_1_was_given_has_had_its_turn(models, files, rules):
    registry = Written()
    registry.write([choice("given", "its id under rules" if rules else models[0].id)])
    registry.write(registry.publication(models[1], "discovered", 9))
    assert start(registry, model__path=files[0], rules=rules).cases == models[1].cases


@pytest.mark.parametrize("pinned", [False, True])
def test_rules_come_and_go_and_what_has_been_learned_stays(models, pinned):
    registry = Written()
    registry.write(registry.publication(with_declared(models[4], settings_with(rules=RULES)), "discovered", 9))
    registry.write([choice("pinned", registry.in_use)] * pinned)
    model = start(registry)
    assert model.cases == 5 and model.declared is None
    model = start(registry, rules=[*RULES, {"activity": "payment", "allow": {"amount": [1]}}])
    assert model.cases == 5 and len(model.declared.rules) == 2
    assert pinned or registry.in_use == model.id
