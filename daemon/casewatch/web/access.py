"""Who may read the page, and who may act through it."""

import hmac
import ipaddress
from contextlib import suppress
from email.message import Message
from urllib.parse import urlsplit

from casewatch.settings.web import WebSettings
from casewatch.web.view import Access

_PROXIED = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP", "Via")


def is_our_name(headers: Message, settings: WebSettings) -> bool:
    """Any site can point a name of its own at this machine (DNS rebinding), and so read the page as its own."""
    with suppress(ValueError):
        name, public = _host_name(headers), urlsplit(settings.url or "").hostname
        if name not in map(str.lower, ("localhost", public or "localhost", settings.host, *settings.allowed_hosts)):
            ipaddress.ip_address(name)
        return True
    return False


def access_for(headers: Message, settings: WebSettings) -> Access:
    """What comes through a proxy is from off loopback, though the page listens there."""
    if settings.token:
        return "token"
    direct = _is_loopback(_host_name(headers)) and not any(name in headers for name in _PROXIED)
    return "open" if direct and _is_loopback(settings.host) else "read-only"


def refusal_to_act(headers: Message, settings: WebSettings) -> tuple[int, str] | None:
    """A browser lets another site send JSON only after asking with OPTIONS, which is never granted."""
    if site := headers.get("Sec-Fetch-Site"):
        foreign = site != "same-origin"
    else:  # browsers send that only over HTTPS and to loopback
        own = {headers["Host"], urlsplit(settings.url or "").netloc} - {""}
        foreign = "Origin" in headers and headers["Origin"].partition("://")[2] not in own
    if foreign or headers.get_content_type() != "application/json":
        return 403, "Only the page itself can do that."
    if access_for(headers, settings) == "read-only":
        return 403, "Off loopback the page is read-only, unless the setting web.token is set."
    given = headers.get("Authorization", "").encode(errors="replace")
    if settings.token and not hmac.compare_digest(given, f"Bearer {settings.token}".encode()):
        return 401, "That needs the token of the setting web.token."
    return None


def _host_name(headers: Message) -> str:
    return urlsplit(f"//{headers.get('Host', '')}").hostname or ""


def _is_loopback(name: str) -> bool:
    with suppress(ValueError):
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    return False
