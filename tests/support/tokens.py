"""An OAuth token server on loopback."""

import base64
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

CLIENT, SECRET, ASSERTION = "watcher", "staple-of-the-client", "a.signed.assertion"
LIFETIME = 5  # seconds; so short that every test sees tokens renewed


def _text(content):
    return base64.urlsafe_b64encode(content).decode().rstrip("=")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        modulus = _text(self.server.key.public_key().public_numbers().n.to_bytes(256))
        self._answer(200, {"keys": [{"kty": "RSA", "kid": "only", "alg": "RS256", "n": modulus, "e": "AQAB"}]})

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        basic = f"Basic {base64.b64encode(f'{CLIENT}:{SECRET}'.encode()).decode()}"
        if self.headers["Authorization"] != basic and form.get("assertion") != [ASSERTION]:
            return self._answer(401, {"error": "invalid_client"})
        now = int(time.time())
        claims = {"sub": CLIENT, "aud": "kafka", "iss": "tests", "iat": now, "exp": now + LIFETIME}
        signed = ".".join(_text(json.dumps(part).encode()) for part in ({"alg": "RS256", "kid": "only"}, claims))
        token = f"{signed}.{_text(self.server.key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}"
        return self._answer(200, {"access_token": token, "id_token": token})

    def _answer(self, status, content):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@contextmanager
def token_server():
    """It serves its keys and its tokens at `url`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.key = rsa.generate_private_key(65537, 2048)
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
