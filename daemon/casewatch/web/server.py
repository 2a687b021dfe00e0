"""The status page's HTTP server. Until someone opens the page it is one sleeping thread."""

import errno
import ipaddress
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import urlsplit

from casewatch.settings import Settings
from casewatch.settings.web import WebSettings
from casewatch.web.live import LiveView
from casewatch.web.page import content_policy, page

log = logging.getLogger(__name__)

_TEXT = "text/plain; charset=utf-8"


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
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.web.host, settings.web.host)
    address = f"http://{f'[{host}]' if ':' in host else host}:{server.server_address[1]}/"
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
        self.settings, self.view = settings, LiveView(settings)
        super().__init__((settings.web.host, port), _Handler)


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
        status, content_type, body = self._answer()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", f"{content_policy(live=True)}; frame-ancestors 'none'")
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Referrer-Policy", "no-referrer")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def _answer(self) -> tuple[int, str, bytes]:
        if not _is_ours(self.headers.get("Host", ""), self.server.settings.web):
            return 403, _TEXT, b"To open the page by this host name, add it to the setting web.allowed_hosts.\n"
        path, _, query = self.path.partition("?")
        if path == "/":
            return 200, "text/html; charset=utf-8", page(self.server.settings.name).encode()
        if path == "/view.json":
            return 200, "application/json", self.server.view.after(query.removeprefix("after="))
        return 404, _TEXT, b"The page is at /.\n"

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_: Any) -> None:
        """An open page asks every few seconds."""


def _is_ours(host_header: str, settings: WebSettings) -> bool:
    """Any site can point a name of its own at this machine (DNS rebinding), and so read the page as its own."""
    with suppress(ValueError):
        name = urlsplit(f"//{host_header}").hostname or ""
        if name not in map(str.lower, ("localhost", settings.host, *settings.allowed_hosts)):
            ipaddress.ip_address(name)
        return True
    return False
