"""HTTP requests that are repeated until they succeed. A URL's path and user may be secret, so neither is shown."""

import logging
import re
import threading
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import requests

from casewatch.errors import CasewatchError, InputError

log = logging.getLogger(__name__)

_TIMEOUT = 15.0
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_ASKED = 0.25, 30.0, 3600.0
_ABOUT_THE_CONTENT = (400, 413, 422)
_PASSING = (408, 409, 423, 425, 429)


class Rejected(CasewatchError):
    """The receiver will not take this alert, though it may take others."""


class Stopped(Exception):
    """Asked to stop before the request succeeded."""


class Receiver:
    def __init__(self, url: str, headers: Mapping[str, str], stop: threading.Event) -> None:
        try:
            parts = urlsplit(url)
            requests.Request("POST", url).prepare()
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise InputError("the receiver's address must be a URL that starts with http:// or https://")
        self.url, self.host = url, parts.netloc.rpartition("@")[2]
        self._stop = stop
        self._session = requests.Session()
        self._session.headers.update({"User-Agent": "casewatch", **headers})

    def request(self, method: str, url: str, **options: Any) -> requests.Response:
        pause, failures = _FIRST_PAUSE, 0
        while True:
            asked = 0.0
            try:
                # Following a redirect would turn a POST into a GET, which succeeds and delivers nothing.
                response = self._session.request(method, url, timeout=_TIMEOUT, allow_redirects=False, **options)
            except requests.RequestException as error:
                problem = _in_words(error)
            else:
                if self._succeeded(response):
                    if failures:
                        log.info("%s is taking alerts again", self.host)
                    return response
                problem = f"it answered {response.status_code}"
                if re.fullmatch(r"[0-9]{1,9}", delay := response.headers.get("Retry-After", "")):
                    asked = min(float(delay), _LONGEST_ASKED)
            log.warning("cannot deliver to %s: %s; trying again in %g s", self.host, problem, max(pause, asked))
            if self._stop.wait(max(pause, asked)):
                raise Stopped
            pause, failures = min(2 * pause, _LONGEST_PAUSE), failures + 1

    def _succeeded(self, response: requests.Response) -> bool:
        """False if it is worth trying again."""
        status = response.status_code
        if status in _ABOUT_THE_CONTENT:
            raise Rejected(f"{self.host} answered {status} {response.reason}")
        if 300 <= status < 500 and status not in _PASSING:
            advice = "give the URL that it redirects to" if status < 400 else "check the URL and --header"
            raise CasewatchError(f"{self.host} answered {status} {response.reason}; {advice}. No alert is lost")
        return status < 300


def _in_words(error: BaseException) -> str:
    """The library's own message repeats the URL."""
    if isinstance(error, requests.Timeout):
        return f"no answer in {_TIMEOUT:g} s"
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error.strerror if isinstance(error, OSError) and error.strerror else "the connection broke"
