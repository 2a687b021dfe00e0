"""From an incident to a decision, in headless Chromium."""

import msgspec
from playwright.sync_api import expect

from casewatch.incidents.board import Incident, Place, Symptom
from casewatch.kafka.clients import connect
from casewatch.kafka.incidents.ledger import ACCEPTANCE, INCIDENT, Acceptance
from casewatch.kafka.registry.registry import LiveRegistry, shared_record
from casewatch.verdicts.records import Cause
from tests.support.alerts import NOON, publish
from tests.support.engines import STEPS, case, in_order
from tests.support.topics import Follower
from tests.web.test_live_page import MARKUP


def test_the_way_from_an_incident_to_its_cause_to_a_case_to_accepting_it(page, pipeline, bootstrap, name):
    unpaid = [step for step in STEPS if step != "pay"]
    alerts = pipeline.engine.process(in_order(case("order-1", unpaid, end=False), case("quiet", start=1))).alerts
    for alert in alerts:
        alert.data.incident = "alias-1"
    publish(bootstrap, name, alerts)
    incident = Incident(
        id="pay-1",
        symptoms=[Symptom("deviation", Place("approve", "next", "ship"))],
        since=NOON * 1000,
        latest=NOON * 1000,
        cases=628,
        summary="628 cases skipped 'pay'",
        examples=["order-1"],
        causes=[Cause("app", MARKUP, 0.97, 0.08, f"97% have app {MARKUP}")],
        aliases=["alias-1"],
    )
    leader, pane = LiveRegistry(pipeline.settings, connect(pipeline.settings)), page.locator("#case")

    def click(label):
        page.get_by_role("button", name=label, exact=True).click()

    leader.write([shared_record(INCIDENT + incident.id, msgspec.msgpack.encode(incident))])
    page.goto(pipeline.address)
    expect(page.locator(".incident")).to_contain_text(f"Likely cause: 97% have app {MARKUP}")
    page.locator(".incident").click()
    expect(pane.locator(".cause")).to_contain_text("These cases97%The rest8.0%")
    click("order-1")
    expect(pane.locator(".step bdi")).to_have_text(list(STEPS))
    expect(pane.locator(".values").first).to_have_text("user clerk")
    expect(pane).to_contain_text("Closes, if nothing comes")

    click("Reject")
    expect(page.locator("#outcome")).to_contain_text("Give your name")
    page.get_by_label("Your name").fill("Zoë")
    page.get_by_label("Note").fill(MARKUP)
    click("Reject")
    expect(pane.locator(".answered")).to_contain_text(MARKUP)
    expect(page.locator(".row .rejected")).to_be_visible()
    click("Undo")
    expect(pane.locator(".answered")).to_have_count(0)
    with Follower(bootstrap, f"{name}.answers") as stored:
        answers = [(each["alert"], each["decision"], each["by"]) for each in stored.drain().records()]
    assert answers == [(alerts[-1].id, decision, "Zoë") for decision in ("rejected", "undone")]

    click("Part of incident alias-1")
    page.get_by_label("Note").fill("planned")
    click("Accept as normal")
    expect(page.locator("#outcome")).to_have_text("Saved.")
    leader.catch_up()
    said = msgspec.msgpack.decode(leader.shared[ACCEPTANCE + incident.id], type=Acceptance)
    assert (said.by, said.note) == ("Zoë", "planned")
    incident.accepted_by, incident.note = said.by, said.note
    leader.write([shared_record(INCIDENT + incident.id, msgspec.msgpack.encode(incident))])
    leader.close()
    expect(pane.locator(".relief")).to_have_text("Accepted by Zoë: planned")
    expect(page.locator("#incidents-title")).to_contain_text("none is open")

    # A case without alerts, and one that there is not.
    for case_id, words in (("quiet", "Case quietNormal"), ("nobody", "knows no case 'nobody'")):
        page.get_by_role("searchbox").fill(case_id)
        page.keyboard.press("Enter")
        expect(pane).to_contain_text(words)
