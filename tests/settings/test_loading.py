import pytest

from casewatch.errors import InputError
from casewatch.settings import load_settings


def test_the_later_source_wins(tmp_path):
    config = tmp_path / "casewatch.toml"
    config.write_text("name = 'file'\n[cases]\nidle_timeout = 1\nreorder_grace = 1\n[model]\nwarmup_cases = 1")
    environment = {"CASEWATCH_CASES__IDLE_TIMEOUT": "2", "CASEWATCH_MODEL__WARMUP_CASES": "2"}
    settings = load_settings(config, environment, [("model.warmup_cases", "3")])
    assert (settings.cases.reorder_grace, settings.cases.idle_timeout, settings.model.warmup_cases) == (1, 2, 3)
    assert settings.name == "file"


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    config = tmp_path / "casewatch.toml"
    config.write_bytes(b"\xef\xbb\xbf[cases]\r\nidle_timeout = '2h'\r\n")
    assert load_settings(config).cases.idle_timeout == 7200


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("500ms", 0.5), ("1.5 h", 5400), ("2d", 172_800)])
def test_durations_take_units(text, seconds):
    assert load_settings(assignments=[("cases.idle_timeout", text)]).cases.idle_timeout == seconds


@pytest.mark.parametrize("text", ["pay, ship", '["pay", "ship"]'])
def test_a_list_is_typed_with_commas_or_as_toml(text):
    assert load_settings(assignments=[("cases.end_activities", text)]).cases.end_activities == ("pay", "ship")


def test_text_that_looks_like_a_number_stays_text():
    assert load_settings(assignments=[("name", "007")]).name == "007"


def test_client_properties_keep_their_dots():
    environment = {"CASEWATCH_KAFKA__PROPERTIES__CLIENT_RACK": "a"}
    settings = load_settings(None, environment, [("kafka.properties.fetch.min.bytes", "1")])
    assert settings.kafka.properties == {"client.rack": "a", "fetch.min.bytes": "1"}


def test_variables_that_are_not_settings_are_left_alone():
    environment = {
        "CASEWATCH_DATA": "x",
        "CASEWATCH_PORT": "tcp://x",
        "CASEWATCH_METRICS_PORT": "1",
        "CASEWATCH_NAME": "n",
    }
    assert load_settings(None, environment).name == "n"


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("cases.idle_timout", "1", "did you mean cases.idle_timeout"),
        ("idle_timeout", "1", "did you mean cases.idle_timeout"),
        ("case.idle_timeout", "1", "did you mean cases.idle_timeout"),
        ("cases.idle_timeout", "-1", "cases.idle_timeout: expected a duration"),
        ("cases.idle_timeout", "soon", "cases.idle_timeout: expected a duration"),
        ("model.warmup_cases", "0", "model.warmup_cases"),
        ("model.refresh", "perhaps", "model.refresh"),
        ("detection.detector", "svm", "half-space-trees"),
        ("timezone", "Mars/Olympus", "IANA"),
        ("name", "a b", "name"),
        ("suppress", "[{until = 2027-01-01}]", "needs a kind"),
        ("suppress", "[{knd = 'skip'}]", "did you mean suppress.kind"),
    ],
)
def test_a_bad_setting_is_named(key, value, message):
    with pytest.raises(InputError, match=message):
        load_settings(assignments=[(key, value)])


def test_a_name_typed_with_decomposed_accents_matches_the_events():
    assert load_settings(assignments=[("cases.end_activities", "pru\u0308fen")]).cases.end_activities == ("pr\xfcfen",)
