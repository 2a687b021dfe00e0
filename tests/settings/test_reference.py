import re

from casewatch.settings import load_settings
from tests.settings.reference import PAGE, page


def test_the_settings_page_is_current():
    assert PAGE.read_text() == page(), "run `make generate`"


def test_the_example_file_loads(tmp_path):
    config = tmp_path / "casewatch.toml"
    config.write_text(re.search(r"```toml\n(.*?)```", page(), re.DOTALL)[1])
    assert load_settings(config).suppress[0].kind == "skip"
