import http.client
import json
import socket
from email.message import Message
from urllib.parse import urlsplit

import pytest

from casewatch.settings import load_settings
from casewatch.web.access import refusal_to_act
from casewatch.web.server import status_page
from tests.support.alerts import case_alert, publish
from tests.support.broker import free_port
from tests.support.programs import get_json
from tests.support.topics import send, wait_until


def settings(**keys):
    keys = {"web__port": 0, **keys}
    return load_settings(assignments=[(key.replace("__", "."), value) for key, value in keys.items()])


def ask(address, path="/", method="GET", body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)
    connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
    with connection.getresponse() as response:
        return response.status, response.headers, response.read()


@pytest.fixture(scope="module")
def address():
    absent = {"kafka__bootstrap": f"127.0.0.1:{free_port()}", "kafka__connect_timeout": 0}
    with status_page(settings(web__allowed_hosts="Ops.example", **absent)) as address:
        yield address


def test_it_is_on_loopback_and_lets_nothing_else_load_or_frame_it(address):
    status, headers, _ = ask(address)
    assert (status, urlsplit(address).hostname) == (200, "127.0.0.1")
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize("host", ["localhost:8464", "127.0.0.1", "[::1]:80", "ops.example:443"])
def test_it_answers_to_its_own_names(address, host):
    assert ask(address, Host=host)[0] == 200


@pytest.mark.parametrize("host", ["other.example", "127.0.0.1.other.example", "localhost.other.example", "[", ""])
def test_it_refuses_a_name_that_another_site_could_point_at_it(address, host):
    assert ask(address, "/view.json", Host=host)[0] == 403


def test_it_serves_no_files_and_acts_only_on_a_post(address):
    assert ask(address, "/assets/page.css")[0] == ask(address, "/answer")[0] == 404
    assert ask(address, "/answer", "OPTIONS")[0] == 501


def act(address, **headers):
    """400 shows that the request was let through, since its body is no answer."""
    return ask(address, "/answer", "POST", "{}", **{"Content_Type": "application/json"} | headers)[0]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
        {"Content_Type": "text/plain"},
        {"Host": "other.example"},
        {"Host": "ops.example"},
        {"X_Forwarded_For": "192.0.2.1"},
    ],
)
def test_neither_another_site_nor_a_visitor_through_a_proxy_can_make_it_act(address, headers):
    assert act(address, Origin=address.rstrip("/")) == 400
    assert act(address, **headers) == 403


def test_off_loopback_it_is_read_only_and_a_token_is_needed_wherever_it_is_set():
    headers = Message()
    headers["Host"], headers["Content-Type"] = "127.0.0.1", "application/json"
    assert refusal_to_act(headers, settings(web__host="0.0.0.0").web)[0] == 403
    with status_page(settings(web__token="s3cret", web__url="https://ops.example/watch/")) as address:
        assert act(address) == act(address, Authorization="Bearer wrong") == 401
        assert act(address, Authorization="Bearer s3cret", Host="ops.example", Origin="https://ops.example") == 400
        assert b"s3cret" not in ask(address)[2] + ask(address, "/view.json")[2]


def test_without_kafka_the_view_says_why(address):
    problem = wait_until(lambda: json.loads(ask(address, "/view.json?after=1-x")[2])["problem"], "the view")
    assert "cannot reach Kafka" in problem


def test_a_busy_port_gives_way_to_a_free_one():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with status_page(settings(web__port=port)) as address:
            assert urlsplit(address).port != port
            assert ask(address)[0] == 200


def test_it_can_be_turned_off():
    with status_page(settings(web__enabled=False)) as address:
        assert address is None


def test_it_reads_only_the_tail_and_then_only_what_is_new(pipeline, bootstrap, name):
    publish(bootstrap, name, [case_alert(f"case-{number}") for number in range(9000)])
    send(bootstrap, f"{name}.alerts", [("x", b"not an alert")])
    view, seen = {"cursor": ""}, []

    def has(case):
        nonlocal view
        view = get_json(f"{pipeline.address}view.json", after=view["cursor"])
        seen.extend(alert["subject"] for alert in view["alerts"])
        return case in seen

    wait_until(lambda: has("case-8999"), "the newest alert")
    assert "case-0" not in seen
    publish(bootstrap, name, [case_alert("latest")])
    wait_until(lambda: has("latest"), "the next alert")
    assert len(set(seen)) == len(seen) <= 4001
    assert view["kept"] == 2000
