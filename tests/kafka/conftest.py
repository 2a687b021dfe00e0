import pytest

from tests.support.streams import write_model


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model") / "claims.json")
