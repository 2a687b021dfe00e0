from dataclasses import replace

import pytest

from casewatch.kafka.registry import registry as module
from casewatch.kafka.registry.following import offer_starting_model
from casewatch.kafka.registry.registry import ModelRegistry, choice
from casewatch.model.file import read_model
from casewatch.storage import FormatError
from casewatch.training.learning import starting_model
from tests.support.cases import settings_with


class Written(ModelRegistry):
    def __init__(self):
        super().__init__()
        self.compacted = {}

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


def test_a_starting_model_has_one_turn_unless_it_is_to_be_kept(models):
    registry, settings = Written(), settings_with(model__path="m.json")
    offer_starting_model(models[0], registry, settings)
    assert registry.in_use == models[0].id
    registry.write(registry.publication(models[1], "discovered", 9))
    offer_starting_model(models[0], registry, settings)
    assert registry.in_use == models[1].id
    offer_starting_model(models[0], registry, settings_with(model__path="m.json", model__refresh=False))
    assert registry.in_use == models[0].id
    offer_starting_model(models[2], registry, settings)
    assert registry.in_use == models[2].id
    registry.write([choice("pinned", models[1].id)])
    offer_starting_model(models[3], registry, settings)
    assert registry.in_use == models[1].id


def test_new_rules_keep_what_has_been_learned(models):
    registry, settings = Written(), settings_with(rules=[{"activity": "payment", "allow": {"user": ["manager"]}}])
    registry.write(registry.publication(models[4], "discovered", 9))
    offer_starting_model(starting_model(settings), registry, settings)
    model = registry.model(registry.in_use)
    assert model.cases == 5 and len(model.declared.rules) == 1
