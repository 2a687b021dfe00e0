"""The live page, in headless Chromium."""

from confluent_kafka import Producer
from playwright.sync_api import expect

from casewatch.verdicts.envelope import envelope
from casewatch.verdicts.records import ProcessAlertData, encode_record
from tests.support.alerts import NOON, case_alert, cleared, deviation, drift_alert, publish, verdict
from tests.support.topics import send

MARKUP = "</script><img src=x onerror=document.title='run'><b id=\"made\">&amp;$title"
CASE, STEP = f"case {MARKUP}", f"step {MARKUP}"
TRACE = ["open", STEP, "close"]
RUNNING = {("model_info", "m0del", "csa"): 1, ("model_version",): 3, ("model_training_cases",): 900, ("open_cases",): 7}


def publish_a_day(bootstrap, name):
    """Four alerting cases, among 40 normal ones."""
    send(bootstrap, f"{name}.cases", [(str(n), encode_record(verdict(str(n), TRACE, score=0.1))) for n in range(40)])
    odd_user = deviation("attribute", 1, STEP, field=MARKUP, observed=f"seen {MARKUP}", expected=[f"usual {MARKUP}"])
    tiny = deviation("attribute", 2, "close", field="rate", observed=0.00004, expected=[1, 2], summary="a low rate")
    no_check = deviation("skip", 1, "close", expected=["vetting"], attributes={"user": "mallory"})
    waiting = deviation("timing", 2, "close", field="duration", observed=259_200, expected=[60, 7200])
    alerts = [case_alert("896", deviations=[no_check], trace=["open", "close"])]
    alerts += [case_alert(CASE, state, [odd_user], trace=TRACE) for state in ("deviating", "anomalous")]
    alerts += [case_alert("28967", deviations=[odd_user, tiny], trace=TRACE), case_alert("slow", "stalled", [waiting])]
    publish(bootstrap, name, alerts)
    return alerts


def numbers(locator):
    return [int(text) for text in locator.all_text_contents()]


def test_it_explains_alerts_and_its_counts_and_address_follow_what_is_shown(page, pipeline, bootstrap, name):
    pipeline.metrics.gauges = RUNNING
    stall = publish_a_day(bootstrap, name)[-1]
    rows, case, search = page.locator(".row .id"), page.locator("#case"), page.get_by_role("searchbox")

    def assert_counts_agree(cases):
        expect(rows).to_have_count(cases)
        expect(page.locator("#legend")).to_contain_text(f"Numbers are of {cases} listed case")
        assert sum(numbers(page.locator("#kinds .bar > span"))) == cases
        assert sum(numbers(page.locator("#places .bar > span"))) == cases
        assert max(numbers(page.locator(".box small"))) == cases >= sum(numbers(page.locator(".badge")))

    page.goto(f"{pipeline.address}#case=896")
    expect(case.locator("h2")).to_have_text("Case 896")
    expect(case.locator(".step bdi")).to_have_text(["open", "vetting", "close"])
    expect(case.locator(".day")).to_have_text("Mon, 5 Jan 2026")
    expect(case.locator("time").first).to_have_text("13:00:00")
    expect(page.locator(".detour.wrong")).to_have_count(1)
    assert_counts_agree(4)

    page.locator(".box", has_text="step").click()
    expect(rows).to_have_text(["28967", CASE])
    expect(case.locator("h2")).to_have_text("Case 28967")
    expect(case.locator(".chip.bad")).to_have_text([f"seen {MARKUP}", "0.00004"])
    assert "case=" not in page.url
    rows.last.click()
    expect(case.locator("h2")).to_have_text(f"Case {CASE}")
    expect(case.locator(".history .state")).to_have_text(["Deviating", "Anomalous"])
    for _ in range(2):
        page.go_back()
    expect(case.locator("h2")).to_have_text("Case 896")
    expect(rows).to_have_count(4)

    for text, found in (("896", ["896", "28967"]), ("VETTING", ["896"]), ("low rate", ["28967"]), ("mallory", ["896"])):
        search.fill(text)
        expect(rows).to_have_text(found)
        assert_counts_agree(len(found))
    search.fill("")
    page.get_by_label("Step", exact=True).select_option("vetting")
    expect(rows).to_have_text(["896"])

    page.get_by_role("button", name="Clear filters").click()
    page.get_by_label("State", exact=True).select_option("stalled")
    assert_counts_agree(1)
    expect(case.locator(".chip")).to_have_text(["3 d", "1 min to 2 h"])
    rows.first.click()
    expect(page.locator("#paused")).to_be_visible()
    place = rows.first.bounding_box()
    pipeline.metrics.counts["dead_letters", "not-json"] = 1
    publish(bootstrap, name, [cleared(stall)])
    expect(page.get_by_role("alert").get_by_text("1 message refused")).to_be_in_viewport()
    expect(case.locator(".relief")).to_have_text("The case is moving again")
    expect(rows).to_have_count(1)
    assert rows.first.bounding_box() == place
    page.mouse.move(0, 0)
    expect(rows).to_have_count(0)
    publish(bootstrap, name, [drift_alert(MARKUP)])
    page.get_by_label("State", exact=True).select_option("drift")
    expect(case.locator("li")).to_have_text([MARKUP])
    assert page.requested == {pipeline.address + path for path in ("", "view.json", "case.json")}


def test_it_says_what_the_daemon_is_doing(page, pipeline, bootstrap, name):
    state, problems, metrics = page.get_by_role("status"), page.get_by_role("alert"), pipeline.metrics
    metrics.counts["dead_letters", "missing-field"] = 300
    producer, reason = Producer({"bootstrap.servers": bootstrap}), f"there is no case_id {MARKUP}"
    headers = {"casewatch.cause": "missing-field", "casewatch.reason": reason}
    producer.produce(f"{name}.dead-letters", b"{}", headers=headers)
    producer.flush()
    page.goto(pipeline.address)
    expect(state).to_contain_text("Refusing every message0 events read")
    expect(problems).to_have_text(f"300 messages refused (missing-field): {reason}")

    metrics.counts.update({("events",): 1200, ("cases_closed", "end"): 42})
    expect(state).to_contain_text(
        "Learning1,200 events read · 0 open cases · first learned model: 42 of 100 cases closed"
    )

    # The model is the replicas', whatever older alerts name.
    silent = envelope("claims", "casewatch.input.silent", NOON * 1000, ProcessAlertData(summary="quiet", model="old"))
    publish(bootstrap, name, [silent])
    rule = {
        ("rule_cases", MARKUP, "critical", outcome): n for n, outcome in enumerate(("kept", "broken", "pending"), 1)
    }
    metrics.gauges = RUNNING | rule | {("input_silent",): 1, ("unmatched_names", "rule", "typo"): 1}
    expect(state).to_contain_text("Input silent1,200 events read · 7 open cases · model 3 (m0del)")
    expect(page.locator(".row .state")).to_have_text("Input silent")
    expect(page.locator("#controls td")).to_have_text(["6", "1", "2", "3"])
    expect(page.locator("#controls .banner")).to_contain_text("The rule 'typo'")
    metrics.gauges = RUNNING
    expect(state.locator(".state")).to_have_text("Live")
    expect(page.locator(".row .state")).to_have_text("Input resumed")

    pipeline.hung = True
    expect(state.locator(".state")).to_have_text("Not answering")
    pipeline.page.close()
    expect(problems).to_contain_text("the daemon does not answer")


def test_on_a_phone_a_linked_case_is_in_sight_and_a_tap_freezes_nothing(new_page, pipeline, bootstrap, name):
    publish_a_day(bootstrap, name)
    page = new_page(phone=True)
    page.goto(f"{pipeline.address}#case=896")
    expect(page.locator("#case h2")).to_have_text("Case 896")
    expect(page.locator("#case h2")).to_be_in_viewport()
    page.locator(".row").first.tap()
    expect(page.locator("#case h2")).to_have_text("Case slow")
    expect(page.locator("#case h2")).to_be_in_viewport()
    publish(bootstrap, name, [case_alert("newest")])
    expect(page.locator(".row .id").first).to_have_text("newest")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
