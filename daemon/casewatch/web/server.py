"""The status page's HTTP server. Until someone opens the page its threads sleep."""

import errno
import logging
import re
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from confluent_kafka import KafkaException
from msgspec import structs

from casewatch.errors import CasewatchError, InputError
from casewatch.kafka.finding import UnknownCase
from casewatch.settings import Settings
from casewatch.web import actions
from casewatch.web.access import access_for, is_our_name, refusal_to_act
from casewatch.web.live import LiveView
from casewatch.web.page import content_policy, page

log = logging.getLogger(__name__)

_TEXT, _JSON = "text/plain; charset=utf-8", "application/json"
_ACTIONS = {"/answer": actions.answer, "/accept": actions.accept}


@contextmanager
def status_page(settings: Settings) -> Iterator[str | None]:
    """Serves until the block ends, and gives the page's address. The daemon goes on without one that cannot listen."""
    try:
        server = _listen(settings, settings.web.port) if settings.web.enabled else None
    except OSError as error:
        log.warning("there is no status page: cannot listen on %s: %s", settings.web.host, error)
        server = None
    if server is None:
        yield None
        return
    address = structs.replace(settings.web, port=server.server_address[1], url=None).address
    log.info("status page: %s", address)
    with server, closing(server.view):
        threading.Thread(target=server.serve_forever, name="status page", daemon=True).start()
        try:
            yield address
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, settings: Settings, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in settings.web.host else socket.AF_INET
        super().__init__((settings.web.host, port), _Handler)
        self.settings, self.view = settings, LiveView(settings)


def _listen(settings: Settings, port: int) -> _Server:
    try:
        return _Server(settings, port)
    except OSError as error:
        if error.errno != errno.EADDRINUSE or not port:
            raise
    log.warning("port %d (web.port) is taken, so the status page takes another", port)
    return _Server(settings, 0)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def do_GET(self) -> None:
        try:
            status, content_type, body = self._answer()
        except (CasewatchError, KafkaException, msgspec.MsgspecError, UnicodeError, RecursionError) as error:
            ours = isinstance(error, CasewatchError | KafkaException) and not isinstance(error, InputError)
            status = 404 if isinstance(error, UnknownCase) else 503 if ours else 400
            content_type, body = _TEXT, str(error).encode(errors="replace")
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", f"{content_policy(live=True)}; frame-ancestors 'none'")
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Referrer-Policy", "no-referrer")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_POST = do_GET

    def _answer(self) -> tuple[int, str, bytes]:
        settings, (path, _, query) = self.server.settings, self.path.partition("?")
        if not is_our_name(self.headers, settings.web):
            return 403, _TEXT, b"To open the page by this host name, add it to the setting web.allowed_hosts.\n"
        given = dict(parse_qsl(query))
        match self.command == "POST", path:
            case False, "/":
                return 200, "text/html; charset=utf-8", page(settings.name).encode()
            case False, "/view.json":
                return (
                    200,
                    _JSON,
                    self.server.view.after(given.get("after", ""), access_for(self.headers, settings.web)),
                )
            case False, "/case.json" if self.headers.get("Sec-Fetch-Site") in (None, "none", "same-origin"):
                return 200, _JSON, msgspec.json.encode(actions.case(settings, given.get("id", "")))
            case True, _ if path in _ACTIONS:
                return self._act(_ACTIONS[path])
        return 404, _TEXT, b"The page is at /.\n"

    def _act(self, action: Callable[[Settings, bytes], object]) -> tuple[int, str, bytes]:
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch(r"[0-9]{1,5}", length):
            return 413, _TEXT, b"A request needs a Content-Length under 100,000.\n"
        body = self.rfile.read(int(length))  # also of one that is refused, or the sender would not hear why
        if refusal := refusal_to_act(self.headers, self.server.settings.web):
            return refusal[0], _TEXT, refusal[1].encode()
        return 200, _JSON, msgspec.json.encode(action(self.server.settings, body))

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_: Any) -> None:
        """An open page asks every few seconds."""
