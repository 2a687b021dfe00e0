"""Local stand-ins for receivers. Each enforces what its service documents of format, size and rate."""

import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "0123456789abcdef0123456789abcdef"
DRIP_HEADERS, DRIP_BODY, THROTTLED = "drip headers", "drip body", "throttled"


def slack(body):
    message = json.loads(body)
    assert 0 < len(message["text"]) <= 4000 and len(message["blocks"]) <= 50
    for block in message["blocks"]:
        assert len(block.get("elements", [])) <= 10
        for text in block.get("elements") or [block["text"]]:
            assert text["type"] == "plain_text" or (text["type"] == "mrkdwn" and block["type"] != "header")
            assert 0 < len(text["text"]) <= {"header": 150, "section": 3000, "context": 3000}[block["type"]]


def teams(body):
    assert len(body) <= 28_000
    message = json.loads(body)
    (attachment,) = message["attachments"]
    assert (message["type"], attachment["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    card = attachment["content"]
    assert card["type"] == "AdaptiveCard" and "1.2" <= card["version"] <= "1.5" and card["body"]
    assert all(action["url"].startswith("http") for action in card["actions"])


def pagerduty(body):
    assert len(body) <= 512_000
    event = json.loads(body)
    assert event["routing_key"] == KEY and 0 < len(event["dedup_key"]) <= 255
    assert event["event_action"] in ("trigger", "acknowledge", "resolve")
    if event["event_action"] == "trigger":
        payload = event["payload"]
        assert 0 < len(payload["summary"]) <= 1024 and payload["source"]
        assert payload["severity"] in ("critical", "error", "warning", "info")
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", payload["timestamp"])


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        scripted = server.script.pop(0) if server.script else 200
        with suppress(ConnectionError):
            if scripted == THROTTLED:
                return self.answer(200, b"Microsoft Teams endpoint returned HTTP error 429")
            if scripted == DRIP_HEADERS:
                return self.drip(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            if scripted not in (200, DRIP_BODY):
                return scripted and self.answer(scripted)
            if time.monotonic() < server.free_at:
                server.refused.append(429)
                return self.answer(429)
            try:
                assert "json" in self.headers["Content-Type"] or server.check is bytes
                server.check(body)
            except (AssertionError, KeyError, ValueError):
                server.refused.append(400)
                return self.answer(400)
            server.free_at = time.monotonic() + server.gap
            if body != b"[]":  # Alertmanager was only asked the time
                server.taken.append((dict(self.headers), body))
            self.drip(b"HTTP/1.1 200 OK\r\n\r\n") if scripted == DRIP_BODY else self.answer(200, b"ok")

    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(body)

    def drip(self, start):
        self.wfile.write(start)
        while not self.server.closed.wait(0.05):
            self.wfile.write(b"x")
            self.server.dripped += 1

    def log_message(self, *_):
        pass


@contextmanager
def service(check=json.loads, gap=0):
    """It answers as `script` says, where None hangs up, and after that as the service would."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.check, server.gap, server.free_at, server.dripped = check, gap, 0, 0
        server.script, server.taken, server.refused, server.closed = [], [], [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/hooks/s3cret"
        server.texts = lambda: [body.decode() for _, body in server.taken]
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.closed.set()
            server.shutdown()
