import json

import pytest

from casewatch.errors import InputError
from casewatch.model.file import model_from_bytes, model_to_bytes, read_model
from casewatch.storage import FormatError
from tests.support.engines import orders_model


def test_a_model_is_named_by_its_content_and_survives_its_file():
    stored = model_to_bytes(orders_model())
    assert model_to_bytes(model_from_bytes(stored)) == stored
    assert orders_model.__wrapped__().id == orders_model().id


def test_a_reformatted_file_still_opens():
    pretty = json.dumps(json.loads(model_to_bytes(orders_model())), indent=2, sort_keys=True).replace("\n", "\r\n")
    assert model_from_bytes(pretty.encode()).id == orders_model().id


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda stored: stored.replace(b'"approve"', b'"reject"', 1), "checksum does not match"),
        (lambda stored: stored.replace(b'"version":2', b'"version":3', 1), "format version 3.*upgrade"),
        (lambda stored: stored.replace(b'"<i8"', b'"O"', 1), "damaged"),
        (lambda stored: stored.replace(b'"<i8"', b'"nonsense"', 1), "damaged"),
        (lambda stored: stored[:-100], "damaged"),
        (lambda stored: b"\xff" + stored, "not a casewatch model"),
        (lambda stored: b'{"case_id": "1"}', "not a casewatch model"),
    ],
)
def test_a_damaged_or_newer_model_is_refused_by_name(change, message):
    with pytest.raises(FormatError, match=message):
        model_from_bytes(change(model_to_bytes(orders_model())))


def test_a_missing_file_is_the_users_error(tmp_path):
    with pytest.raises(InputError, match="cannot read the model"):
        read_model(tmp_path / "none.json")
