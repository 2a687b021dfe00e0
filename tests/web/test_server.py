import http.client
import json
import socket
from urllib.parse import urlsplit

import pytest

from casewatch.settings import load_settings
from casewatch.web.server import status_page
from tests.support.alerts import case_alert, publish
from tests.support.broker import free_port
from tests.support.programs import get_json
from tests.support.topics import create_topic, send, wait_until


def settings(**keys):
    keys = {"web__port": 0, **keys}
    return load_settings(assignments=[(key.replace("__", "."), value) for key, value in keys.items()])


def ask(address, path="/", method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)
    connection.request(method, path, headers=headers)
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


def test_it_is_read_only_and_serves_no_files(address):
    assert ask(address, method="POST")[0] == 501
    assert ask(address, "/assets/page.css")[0] == 404


def test_without_kafka_the_view_says_why(address):
    assert "cannot reach Kafka" in json.loads(ask(address, "/view.json?after=1-x")[2])["problem"]


def test_a_busy_port_gives_way_to_a_free_one():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with status_page(settings(web__port=port)) as address:
            assert urlsplit(address).port != port
            assert ask(address)[0] == 200


def test_it_can_be_turned_off():
    with status_page(settings(web__enabled=False)) as address:
        assert address is None


def test_it_reads_only_the_tail_and_then_only_what_is_new(bootstrap, name):
    with status_page(settings(name=name, kafka__bootstrap=bootstrap, kafka__connect_timeout=60)) as address:
        view = get_json(f"{address}view.json")
        assert (view["alerts"], view["problem"]) == ([], None)  # the topics do not exist yet
        create_topic(bootstrap, f"{name}.alerts", 3)
        publish(bootstrap, name, [case_alert(f"case-{number}") for number in range(9000)])
        send(bootstrap, f"{name}.alerts", [("x", b"not an alert")])
        seen = []

        def has(case):
            nonlocal view
            view = get_json(f"{address}view.json", after=view["cursor"])
            seen.extend(alert["subject"] for alert in view["alerts"])
            return case in seen

        wait_until(lambda: has("case-8999"), "the newest alert")
        assert "case-0" not in seen
        publish(bootstrap, name, [case_alert("latest")])
        wait_until(lambda: has("latest"), "the next alert")
        assert len(set(seen)) == len(seen) <= 4001
        assert view["kept"] == 2000
