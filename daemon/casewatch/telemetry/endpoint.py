"""The HTTP server of /metrics, /healthz and /readyz. It touches no Kafka client, so it answers whatever they do."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Protocol

from prometheus_client import Metric, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from casewatch.errors import CasewatchError
from casewatch.settings.kafka import MetricsSettings


class Watched(Protocol):
    @property
    def healthy(self) -> bool: ...

    @property
    def ready(self) -> bool: ...

    def collect(self) -> list[Metric]: ...


@contextmanager
def endpoint(watched: Watched, settings: MetricsSettings) -> Iterator[int]:
    """Serves until the block ends, and gives the port."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self) -> None:
            status, body = _answer(watched, self.path.partition("?")[0])
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            """A line for every probe would drown the log."""

    class Server(ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        allow_reuse_address = daemon_threads = True

    try:
        server = Server((settings.host, settings.port), Handler)
    except OSError as error:
        raise CasewatchError(
            f"cannot serve metrics on {settings.host}:{settings.port}: {error.strerror}; choose another --metrics-port"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def _answer(watched: Watched, path: str) -> tuple[int, bytes]:
    match path:
        case "/metrics":
            return 200, generate_latest(watched)
        case "/healthz":
            return (200, b"ok\n") if watched.healthy else (503, b"the main loop is stuck\n")
        case "/readyz":
            return (200, b"ready\n") if watched.ready and watched.healthy else (503, b"joining or restoring\n")
    return 404, b"try /metrics, /healthz or /readyz\n"
