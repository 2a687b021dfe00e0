"""The report, in headless Chromium."""

from collections import Counter
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from casewatch.offline.scoring import score_log
from casewatch.settings import Settings
from casewatch.simulation.simulator import simulate
from casewatch.web import report
from tests.support.cases import settings_with
from tests.support.engines import STEPS, case, in_order, orders_model, traffic
from tests.web.test_live_page import CASE, MARKUP, STEP, numbers

ALIKE = "Send the customer a letter about the decision on the claim, "


@pytest.fixture(scope="module")
def scored():
    events, _ = simulate(600, anomaly_rate=0.1, seed=3, prefix=CASE)
    common = [name for name, _ in Counter(events.activities).most_common(3)]
    names = dict(zip(common, (STEP, f"{ALIKE}by post", f"{ALIKE}by mail"), strict=True))
    return score_log(replace(events, activities=[names.get(name, name) for name in events.activities]), Settings())


@pytest.fixture
def shown(page, tmp_path):
    def show(scored, settings=None, title="log.csv"):
        report.write_report(path := tmp_path / "report.html", scored, title, settings or Settings())
        page.goto(path.as_uri())
        return path

    return show


def test_it_is_one_file_whose_figures_are_the_verdicts(page, shown, scored):
    path = shown(scored, title=MARKUP)
    anomalous = sorted((each for each in scored.verdicts if each.anomalous), key=lambda each: -each.score)
    expect(page).to_have_title(f"{MARKUP} · casewatch")
    expect(page.locator("#figures b").first).to_have_text("600")
    expect(page.locator(".row .id")).to_have_text([each.case_id for each in anomalous[:100]])
    bars = page.locator("#scores rect title").all_text_contents()
    assert sum(int(bar.split()[0]) for bar in bars) == 600
    assert sum(int(bar.split()[0]) for bar in bars if "anomalous" in bar) == len(anomalous) > 10

    kind = anomalous[-1].deviations[0].kind
    page.get_by_label("Kind of deviation").select_option(kind)
    expect(page.locator(".row")).to_have_count(sum(each.deviations[0].kind == kind for each in anomalous))
    page.get_by_role("searchbox").fill(anomalous[-1].case_id.upper())
    page.locator(".row").first.click()
    page.reload()
    expect(page.locator("#case h2")).to_have_text(f"Case {anomalous[-1].case_id}")
    expect(page.locator("#case .callout")).to_have_count(len(anomalous[-1].deviations))
    assert page.requested == {path.as_uri()}


def test_the_map_stays_legible_zooms_and_tells_long_names_apart(page, shown, scored):
    def smallest_text():
        return page.locator("#map > svg").evaluate("map => 12 * map.clientWidth / map.viewBox.baseVal.width")

    shown(scored)
    page.locator("#detail button").last.click()
    assert smallest_text() >= 11
    page.get_by_label("Zoom in").click()
    assert smallest_text() >= 13
    page.get_by_role("button", name="Fit").click()
    assert page.locator("#map").evaluate("room => room.scrollHeight <= room.clientHeight")
    alike = page.locator(".box bdi", has_text="Send the")
    assert sorted(text[-7:] for text in alike.all_text_contents()) == ["by mail", "by post"]
    assert alike.evaluate_all("names => names.every(name => name.scrollHeight <= name.clientHeight + 1)")


def test_one_too_large_says_so_lists_every_kind_and_still_counts_all(page, shown, scored, monkeypatch):
    skipped = [event for n in range(200) for event in case(f"s{n}", STEPS[:2] + STEPS[4:], start=900 * n)]
    repeated = case("rare", STEPS[:4] + STEPS[3:])
    monkeypatch.setattr(report, "_MOST_BYTES", 5000)
    shown(score_log(in_order(skipped, repeated), Settings(), orders_model()))
    expect(page.get_by_role("alert")).to_contain_text("of the 201 anomalous cases")
    expect(page.locator("#count")).to_contain_text("listed of 201")
    assert "rare" in page.locator(".row .id").all_text_contents()
    assert page.locator(".row").count() < 10
    assert numbers(page.locator("#kinds .bar > span")) == [200, 1]
    page.locator(".incident", has_text="200 cases").click()
    page.locator(".examples button").first.click()
    expect(page.locator("#case h2")).to_have_text("Case s0")


def test_suppressed_cases_are_not_called_anomalous(page, shown):
    settings = settings_with(suppress=[{"kind": "skip"}])
    events = in_order(traffic(20, every=900), case("a", STEPS[:2] + STEPS[3:]))
    shown(score_log(events, settings, orders_model()), settings)
    expect(page.locator("#figures .bad").first).to_have_text("0anomalous; 1 suppressed")
    expect(page.locator("#list")).to_have_text("No case is anomalous, but for 1 that the settings suppress.")


def test_it_leads_with_the_controls(page, shown):
    rules = [{"name": MARKUP, "activity": "ship", "after": "pay"}, {"activity": "Pay", "at_most": 1}]
    settings = settings_with(rules=rules)
    shown(score_log(in_order(traffic(20, every=900), case("a", STEPS[:3] + STEPS[4:])), settings), settings)
    expect(page.locator("#controls tr", has_text=MARKUP).locator("td")).to_have_text(["21", "20", "1", "0"])
    expect(page.locator("#controls .banner")).to_contain_text("'pay'")
    page.get_by_role("button", name=MARKUP).first.click()
    expect(page.locator(".row .id")).to_have_text(["a"])


def test_a_tiny_log_gets_no_plain_all_clear(page, shown):
    shown(score_log(in_order(traffic(8)), Settings()))
    expect(page.get_by_role("alert")).to_contain_text("learned from only 8 cases")
    expect(page.locator("#list")).not_to_contain_text("No case is anomalous")
