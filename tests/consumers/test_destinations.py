"""One contract for every destination, and then what is particular to those that reach people."""

import json
import re
import threading
import time
from contextlib import ExitStack, closing
from urllib.parse import parse_qs

import pytest

from casewatch.consumers.destinations import DESTINATIONS, Options
from casewatch.consumers.receiver import Rejected, Stopped
from casewatch.errors import CasewatchError, InputError
from casewatch.verdicts.records import encode_record
from tests.support import services
from tests.support.alerts import case_alert, cleared, deviation, drift_alert
from tests.support.incident_alerts import incident_alert
from tests.support.services import DRIP_BODY, DRIP_HEADERS, KEY, THROTTLED, service

PAGE = "https://casewatch.example/"
RULES = {"slack": (services.slack, 1), "teams": (services.teams, 0.5), "pagerduty": (services.pagerduty, 0.5)}
EVERY, FOR_PEOPLE = [*DESTINATIONS, "template"], ["slack", "teams", "pagerduty", "template"]


@pytest.fixture
def connected():
    """A destination and its service. The rate limit takes seconds, so it holds only on request."""
    with ExitStack() as stack:

        def connect(name, paced=False, check=json.loads, **options):
            check, gap = RULES.get(name, (check, 0))
            server = stack.enter_context(service(check, gap * paced))
            if name == "template":
                name, options = "webhook", {"template": '{"content": "$text", "more": "${details}"}'} | options
            target = KEY if name == "pagerduty" else server.url
            options = Options([target], threading.Event(), PAGE, pagerduty_url=server.url, **options)
            destination = stack.enter_context(closing(DESTINATIONS[name](options)))
            destination.receivers[0]._gap *= paced
            return destination, server

        yield connect


def send(destination, *alerts):
    return [destination.deliver(alert, encode_record(alert)) for alert in alerts]


@pytest.mark.parametrize("name", EVERY)
def test_an_alert_arrives_with_its_reason_through_failures_and_within_the_rate_limit(connected, name, caplog):
    destination, server = connected(name, paced=True)
    server.script += [503 if name != "teams" else THROTTLED]
    assert send(destination, case_alert("first"), drift_alert()) == [True, True]
    assert not server.script and not server.refused
    first, second = server.texts()
    assert "first" in first and "insert at 'check'" in first and "the process has changed" in second
    assert "cannot deliver" in caplog.text and "s3cret" not in caplog.text


@pytest.mark.parametrize("name", EVERY)
def test_the_largest_and_oddest_alert_fits(connected, name):
    destination, server = connected(name)
    odd = '😀"\\\x01<&' * 85
    many = [deviation(position=at, activity=odd, summary=f"{at}{odd * 6}") for at in range(10)]
    send(destination, case_alert("😀" * 512, deviations=many, trace=[odd] * 300))
    assert len(server.taken) == 1


@pytest.mark.parametrize("name", EVERY)
def test_a_refusal_is_raised_and_does_not_count_as_delivered(connected, name):
    destination, server = connected(name)
    send(destination, case_alert("a"))
    server.script += [400, 403]
    with pytest.raises(Rejected):
        send(destination, case_alert("b", "deviating"))
    with pytest.raises(CasewatchError, match="403"):
        send(destination, case_alert("c"))
    assert send(destination, case_alert("b")) == [True]


@pytest.mark.parametrize("name", EVERY)
def test_recalling_sends_nothing(connected, name):
    destination, server = connected(name)
    destination.recall(case_alert("a"), time.time())
    assert not server.taken


@pytest.mark.parametrize("name", EVERY)
def test_a_dripping_answer_ends_at_the_time_limit_and_at_a_signal(connected, name, monkeypatch):
    monkeypatch.setattr("casewatch.consumers.receiver._GRACE", 0.1)
    destination, server = connected(name)
    destination.receivers[0]._timeout = 0.3
    server.script += [DRIP_HEADERS, DRIP_BODY]
    send(destination, case_alert("a"))
    assert server.dripped and not server.script
    assert len(server.taken) == 1  # it said 200 before it began to drip its body

    destination.receivers[0]._timeout = 3600
    server.script += [DRIP_HEADERS]
    threading.Timer(0.3, destination.options.stop.set).start()
    with pytest.raises(Stopped):
        send(destination, case_alert("b"))
    assert not server.script


@pytest.mark.parametrize("name", FOR_PEOPLE)
def test_people_hear_once_of_a_case_with_a_link_also_after_a_restart(connected, name):
    destination, server = connected(name)
    destination.recall(case_alert("old", "deviating"), time.time())
    send(
        destination, case_alert("a b", "deviating"), case_alert("old"), case_alert("a b", "stalled"), case_alert("a b")
    )
    (text,) = server.texts()
    assert f"{PAGE}#case=a+b" in text


@pytest.mark.parametrize("name", FOR_PEOPLE)
def test_users_text_becomes_no_mention_or_link(connected, name):
    destination, server = connected(name)
    text = "<!channel> <@U1> @here <at>x</at> [a](b) <https://evil.example|x> www.evil.example {{DATE(x)}}"
    send(destination, case_alert(text, deviations=[deviation(summary=text), deviation(summary=f"{text}!")]))
    body = re.sub(rf"<?{PAGE}[^\"\\]*", "", server.texts()[0]).replace("adaptivecards.io", "").replace("http://", "")
    assert text in body.replace("\u200b", "")
    assert not re.search(r"<[!@a/h]|@\w|\]\(|://|evil\.example|\{\{D", body)


def test_a_page_is_resolved_when_its_last_alert_clears_and_a_chat_hears_no_more(connected):
    early, stall = case_alert("a", "deviating"), case_alert("a", "stalled")
    story = early, stall, cleared(stall), cleared(early), case_alert("a")
    pager, server = connected("pagerduty")
    assert send(pager, *story) == [True, False, False, True, True]
    events = list(map(json.loads, server.texts()))
    assert [event["event_action"] for event in events] == ["trigger", "resolve", "trigger"]
    assert len({event["dedup_key"] for event in events}) == 1
    assert send(connected("slack")[0], *story) == [True, False, False, False, False]


@pytest.mark.parametrize("name", FOR_PEOPLE)
def test_an_incident_is_one_message_for_all_its_cases_but_a_broken_rule_is_its_own(connected, name):
    destination, server = connected(name)
    member, breach = case_alert("a"), case_alert("b", "deviating")
    member.data.incident = breach.data.incident = "i-1"
    breach.data.rule, breach.data.severity = "four eyes", "critical"
    story = incident_alert(), member, incident_alert("updated"), case_alert("b", "stalled"), breach
    assert send(destination, *story, incident_alert("resolved")) == [
        True,
        False,
        False,
        True,
        True,
        name == "pagerduty",
    ]
    opened, _, graver, *resolved = server.texts()
    assert "97% have app 'beta'" in opened and f"{PAGE}#incident=i-1" in opened and "four eyes" in graver
    for text in resolved:
        assert json.loads(text)["dedup_key"] == json.loads(opened)["dedup_key"]
        assert json.loads(graver)["payload"]["severity"] == "critical"


def test_a_template_escapes_for_its_content_type(connected):
    form = {"content-type": "application/x-www-form-urlencoded"}
    destination, server = connected("template", check=bytes, template="case=$case_id&cost=$$1", headers=form)
    send(destination, case_alert("a&b=c"))
    assert parse_qs(server.texts()[0]) == {"case": ["a&b=c"], "cost": ["$1"]}


@pytest.mark.parametrize(
    ("template", "words"), [('"$txet"', r"names \$txet"), ("{\n$text}", "not JSON at line 2"), ('"$ 5"', "lone")]
)
def test_a_bad_template_is_refused_at_the_start(connected, template, words):
    with pytest.raises(InputError, match=words):
        connected("template", template=template)
