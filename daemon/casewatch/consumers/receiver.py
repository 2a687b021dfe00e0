"""POSTs that are repeated until they succeed. A URL's path and user may be secret, so neither is shown."""

import asyncio
import logging
import os
import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import httpx2

from casewatch.errors import CasewatchError, InputError

log = logging.getLogger(__name__)

TIMEOUT = 15.0  # for a whole exchange. A limit on each read would never end one that drips
_GRACE = 2.0  # for the exchange in hand after a signal, and for a body after its status
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_ASKED = 0.25, 30.0, 3600.0
_ABOUT_THE_CONTENT = (400, 413, 422)
_PASSING = (408, 409, 423, 425, 429)
# Teams' connectors answer 200, and tell of a failure behind them in the body.
_HIDDEN_STATUS = re.compile(rb"Teams endpoint returned HTTP error ([45]\d\d)")


class Rejected(CasewatchError):
    """The receiver will not take this alert, though it may take others."""


class Stopped(Exception):
    """Asked to stop before the request succeeded."""


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]


class Receiver:
    """`gap` is the least time between two requests, for a service with a rate limit."""

    def __init__(
        self, url: str, headers: Mapping[str, str], stop: threading.Event, gap: float = 0, timeout: float | None = None
    ) -> None:
        try:
            parts = httpx2.URL(url)
        except (httpx2.InvalidURL, ValueError):
            parts = httpx2.URL()
        if parts.scheme not in ("http", "https") or not parts.raw_host or not 0 <= (parts.port or 0) < 2**16:
            raise InputError("the receiver's address must be a URL that starts with http:// or https://")
        self.url, self.host = url, parts.netloc.decode()
        self.ready_at = 0.0  # monotonic: no request goes before then
        self._stop, self._gap, self._timeout, self._pause = stop, gap, timeout or TIMEOUT, 0.0
        self._loop = asyncio.Runner()
        # It follows no redirect, which would turn a POST into a GET that succeeds and delivers nothing.
        self._client = httpx2.AsyncClient(timeout=None)
        self._client.headers.update({"user-agent": "casewatch", "content-type": "application/json"} | dict(headers))

    def post(self, body: bytes) -> None:
        while not self.attempt(body):
            pass

    def attempt(self, body: bytes) -> Reply | None:
        """Waits its turn and tries once. None if it is worth trying again."""
        if self._stop.wait(max(self.ready_at - time.monotonic(), 0)):
            raise Stopped
        asked = 0.0
        try:
            reply = self._loop.run(self._bounded(body))
        except (httpx2.HTTPError, OSError) as error:
            problem = self._in_words(error)
        else:
            self.ready_at = time.monotonic() + self._gap
            if self._succeeded(reply.status):
                if self._pause:
                    log.info("%s is taking alerts again", self.host)
                self._pause = 0
                return reply
            problem = f"it answered {reply.status}"
            if re.fullmatch(r"[0-9]{1,9}", delay := reply.headers.get("retry-after", "")):
                asked = min(float(delay), _LONGEST_ASKED)
        self._pause = min(2 * self._pause or _FIRST_PAUSE, _LONGEST_PAUSE)
        self.ready_at = time.monotonic() + (pause := max(self._pause, asked, self._gap))
        log.warning("cannot deliver to %s: %s; trying again in %g s", self.host, problem, pause)
        return None

    def close(self) -> None:
        with self._loop as loop:
            loop.run(self._client.aclose())

    async def _bounded(self, body: bytes) -> Reply:
        exchange = asyncio.ensure_future(self._exchange(body))
        while not exchange.done() and not self._stop.is_set():
            await asyncio.wait([exchange], timeout=0.1)
        try:
            return await asyncio.wait_for(exchange, _GRACE)
        except TimeoutError:
            if self._stop.is_set():
                raise Stopped from None
            raise

    async def _exchange(self, body: bytes) -> Reply:
        """The status is the answer: a receiver that has said 200 has the alert, whatever becomes of its body."""
        async with asyncio.timeout(self._timeout):
            response = await self._client.send(self._client.build_request("POST", self.url, content=body), stream=True)
        start = b""
        try:
            with suppress(TimeoutError, httpx2.HTTPError):
                async with asyncio.timeout(_GRACE / 2):
                    async for chunk in response.aiter_raw():
                        if len(start := start + chunk) > 4096:
                            break
        finally:
            await response.aclose()
        hidden = _HIDDEN_STATUS.search(start)
        return Reply(int(hidden[1]) if hidden else response.status_code, response.headers)

    def _succeeded(self, status: int) -> bool:
        """False if it is worth trying again."""
        answer = f"{self.host} answered {status} {httpx2.codes.get_reason_phrase(status)}".rstrip()
        if status in _ABOUT_THE_CONTENT:
            raise Rejected(answer)
        if 300 <= status < 500 and status not in _PASSING:
            advice = "give the URL that it redirects to" if status < 400 else "check the URL and --header"
            raise CasewatchError(f"{answer}; {advice}. No alert is lost")
        return status < 300

    def _in_words(self, error: BaseException) -> str:
        """The library's own message may repeat the URL."""
        if isinstance(error, TimeoutError):
            return f"no answer in {self._timeout:g} s"
        while cause := error.__cause__ or error.__context__:
            error = cause
        if isinstance(error, ConnectionError) and error.errno:
            return os.strerror(error.errno)
        return error.strerror if isinstance(error, OSError) and error.strerror else "the connection broke"
