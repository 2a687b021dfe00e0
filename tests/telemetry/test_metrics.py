import urllib.error
import urllib.request
from types import SimpleNamespace

import numpy as np
import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from casewatch.cases.whole_log import traces_of
from casewatch.checks.contract import Deviation
from casewatch.errors import CasewatchError
from casewatch.settings.kafka import MetricsSettings
from casewatch.telemetry.endpoint import endpoint
from casewatch.telemetry.metrics import Metrics
from casewatch.telemetry.summary import Summaries
from casewatch.telemetry.tally import Tally
from casewatch.verdicts.verdicts import Verdicts
from tests.support.cases import batch_of, settings_with
from tests.telemetry.reference import PAGE, page


def verdict(score, activity=None):
    """Of a case that took 90 seconds."""
    one = np.ones(1)
    judged = SimpleNamespace(model_id="m", scores=one * (score or 0), anomalous=one * bool(activity) > 0)
    judged.measures, judged.detectors = SimpleNamespace(bcd=one, acd=one, icd=one), [None]
    traces = traces_of(batch_of([("c", "a", 0), ("c", "b", 90)]), settings_with())
    verdicts = Verdicts(traces, 0, "end", None if score is None else judged)
    if activity:
        verdicts.keep(np.arange(1))
        found = Deviation(kind="skip", position=0, activity=activity, observed=None, expected=[], score=1, summary="")
        verdicts[0].deviations = [found]
    return verdicts


def tally(verdicts, events=0):
    counted = Tally()
    counted.counts["events",] += events
    for each in verdicts:
        counted.verdicts(each)
    return counted


def exposed(metrics, name, label):
    families = text_string_to_metric_families(generate_latest(metrics).decode())
    return {each.labels[label]: each.value for family in families for each in family.samples if each.name == name}


def test_buckets_include_their_upper_bound_and_leave_out_cases_without_a_score():
    metrics = Metrics(settings_with(name="p"))
    metrics.committed(tally([verdict(score) for score in (0.1, 0.11, 1.0, None)]))
    buckets = exposed(metrics, "casewatch_case_score_bucket", "le")
    assert [buckets[bound] for bound in ("0.1", "0.2", "0.99", "1.0", "+Inf")] == [1, 2, 2, 3, 3]
    assert exposed(metrics, "casewatch_cases_scored_total", "pipeline") == {"p": 3}
    assert exposed(metrics, "casewatch_case_duration_seconds_sum", "pipeline") == {"p": 360}


def test_activity_labels_are_capped_and_stay_text():
    metrics, odd = Metrics(settings_with(metrics__activities=2)), 'say "hi"\n\\'
    metrics.committed(tally([verdict(1, activity) for activity in (odd, "b", "c", "d", odd)]))
    assert exposed(metrics, "casewatch_deviations_total", "activity") == {odd: 2, "b": 1, "(other)": 2}


def test_a_summary_covers_only_the_time_since_the_last():
    metrics = Metrics(settings_with())
    summaries = Summaries(metrics, "p", "r")
    metrics.committed(tally([verdict(0.2)], events=5))
    first = summaries.next("m")
    metrics.committed(tally([verdict(0.6), verdict(1.0, "a")], events=2))
    second, third = summaries.next("m"), summaries.next("m")
    assert (second.since, second.events, second.cases_anomalous, second.means["score"]) == (first.time, 2, 1, 0.8)
    assert (third.events, third.means["score"]) == (0, None)


def test_health_follows_the_main_loop_and_readiness_the_restore(monkeypatch):
    def status(path):
        try:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return opener.open(f"http://127.0.0.1:{port}{path}").status
        except urllib.error.HTTPError as error:
            return error.code

    metrics = Metrics(settings_with())
    with endpoint(metrics, MetricsSettings(host="127.0.0.1", port=0)) as port:
        assert list(map(status, ("/healthz", "/readyz", "/metrics?x", "/"))) == [200, 503, 200, 404]
        metrics.ready = True
        assert status("/readyz") == 200
        monkeypatch.setattr(metrics, "_last_beat", metrics._last_beat - 121)
        assert (status("/healthz"), status("/readyz")) == (503, 503)
        metrics.beat()
        assert status("/healthz") == 200
        busy = endpoint(metrics, MetricsSettings(host="127.0.0.1", port=port))
        with pytest.raises(CasewatchError, match="choose another --metrics-port"), busy:
            pass


def test_the_docs_list_exactly_these_metrics():
    assert PAGE.read_text() == page(), "run: python -m tests.telemetry.reference"
