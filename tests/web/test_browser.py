"""The live page and the report, in headless Chromium."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

from casewatch.offline.scoring import score_log
from casewatch.settings import Settings, load_settings
from casewatch.simulation.simulator import simulate
from casewatch.verdicts.records import encode_record
from casewatch.web import report
from casewatch.web.server import status_page
from tests.support.alerts import case_alert, cleared, deviation, drift_alert, publish, verdict
from tests.support.programs import program
from tests.support.topics import create_topic, send

MARKUP = "</script><img src=x onerror=document.title='run'><b id=\"made\">&amp;$title"
CASE, STEP = f"case {MARKUP}", f"step {MARKUP}"

expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """The test fails if the page throws, breaks its own policy, or turns users' text into elements."""
    page = browser.new_page(viewport={"width": 1500, "height": 940})
    page.set_default_timeout(120_000)
    page.requested, problems = set(), []
    page.on("request", lambda request: page.requested.add(request.url.partition("?")[0]))
    page.on("pageerror", problems.append)
    page.on("console", lambda line: "Failed to load resource" in line.text or problems.append(line.text))
    yield page
    assert problems == []
    assert page.locator("img, #made").count() == 0
    page.close()


def test_the_live_page_explains_alerts_from_every_partition_as_they_come(page, bootstrap, name):
    create_topic(bootstrap, f"{name}.alerts", 3)
    create_topic(bootstrap, f"{name}.cases", 3)
    trace = ["open", STEP, "close"]
    send(bootstrap, f"{name}.cases", [(str(n), encode_record(verdict(str(n), trace, score=0.1))) for n in range(40)])
    odd_user = deviation("attribute", 1, STEP, field=MARKUP, observed=f"seen {MARKUP}", expected=[f"usual {MARKUP}"])
    no_check = deviation("skip", 1, "close", expected=["check"])
    waiting = deviation("timing", 2, "close", field="duration", observed=259_200, expected=[60, 7200])
    stall = case_alert("slow", "stalled", [waiting])
    odd = [case_alert(CASE, state, [odd_user], trace=trace) for state in ("deviating", "anomalous")]
    publish(bootstrap, name, [*odd, case_alert("hasty", deviations=[no_check], trace=["open", "close"]), stall])
    keys = {"name": name, "kafka.bootstrap": bootstrap, "web.port": 0, "timezone": "Europe/Paris"}
    rows, case = page.locator(".row"), page.locator("#case")

    with status_page(load_settings(assignments=keys.items())) as address:
        page.goto(f"{address}#case=hasty")
        expect(rows).to_have_count(3)
        page.get_by_role("button", name="hasty").click()
        expect(case.locator(".step bdi")).to_have_text(["open", "check", "close"])
        expect(case.locator(".missing")).to_contain_text("Skipped step")
        expect(page.locator(".detour.wrong")).to_have_count(1)
        expect(case.locator("time").first).to_have_text("Mon 5 Jan, 13:00")

        expect(page.locator(".box")).to_have_text(["close40", "open40", f"{STEP}40"])
        page.locator(".box", has_text="step").click()
        expect(rows.locator(".id")).to_have_text([CASE])
        expect(case.locator("h2")).to_have_text(f"Case {CASE}")
        expect(case.locator(".wrong .step bdi")).to_have_text(STEP)
        expect(case.locator(".chip")).to_have_text([f"seen {MARKUP}", f"usual {MARKUP}"])
        expect(case.locator(".history .state")).to_have_text(["Deviating", "Anomalous"])
        expect(page.locator(".box.blamed bdi")).to_have_text(STEP)
        expect(page.locator(".badge")).to_have_text(["2", "1"])

        page.get_by_role("button", name="Clear filters").click()
        page.get_by_label("State", exact=True).select_option("stalled")
        expect(case.locator(".chip")).to_have_text(["3 d", "1 min to 2 h"])
        publish(bootstrap, name, [cleared(stall), drift_alert(MARKUP)])
        expect(case.locator(".relief")).to_have_text("The case is moving again")
        expect(rows).to_have_count(0)
        page.get_by_label("State", exact=True).select_option("drift")
        expect(case.locator("li")).to_have_text([MARKUP])
    expect(page.get_by_role("alert")).to_contain_text("the daemon does not answer")
    assert page.requested == {address, f"{address}view.json"}


@pytest.fixture(scope="module")
def scored():
    events, _ = simulate(600, anomaly_rate=0.1, seed=3, prefix=CASE)
    first = events.activities[0]
    return score_log(
        replace(events, activities=[STEP if name == first else name for name in events.activities]), Settings()
    )


def test_the_report_is_one_file_whose_figures_are_the_verdicts(page, scored, tmp_path):
    report.write_report(path := tmp_path / "report.html", scored, MARKUP)
    anomalous = sorted((each for each in scored.verdicts if each.anomalous), key=lambda each: -each.score)
    page.goto(path.as_uri())
    expect(page).to_have_title(f"{MARKUP} · casewatch")
    expect(page.locator("#figures b").first).to_have_text("600")
    expect(page.locator(".row .id")).to_have_text([each.case_id for each in anomalous[:100]])
    expect(page.locator(".box bdi", has_text=STEP)).to_have_count(1)
    bars = page.locator("#scores rect title").all_text_contents()
    assert sum(int(bar.split()[0]) for bar in bars) == 600
    assert sum(int(bar.split()[0]) for bar in bars if "anomalous" in bar) == len(anomalous) > 10

    kind = anomalous[-1].deviations[0].kind
    page.get_by_label("Kind of deviation").select_option(kind)
    expect(page.locator(".row")).to_have_count(sum(each.deviations[0].kind == kind for each in anomalous))
    page.get_by_role("searchbox").fill(anomalous[-1].case_id.upper())
    page.locator(".row").last.click()
    page.reload()
    expect(page.locator("#case h2")).to_have_text(f"Case {anomalous[-1].case_id}")
    expect(page.locator("#case .callout")).to_have_count(len(anomalous[-1].deviations))
    assert page.requested == {path.as_uri()}


def test_a_report_too_large_lists_the_worst_cases_and_still_counts_all(page, scored, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_MOST_BYTES", 5000)
    report.write_report(path := tmp_path / "report.html", scored, "claims.csv")
    anomalous = sum(each.anomalous for each in scored.verdicts)
    page.goto(path.as_uri())
    expect(page.locator("#count")).to_contain_text(f" of {anomalous}")
    assert page.locator(".row").count() < 10
    assert sum(map(int, page.locator("#kinds .bar > span").all_text_contents())) == anomalous
