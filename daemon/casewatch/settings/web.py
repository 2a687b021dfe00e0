"""The status page."""

from typing import Annotated

from msgspec import Meta

from casewatch.settings.base import Section


class WebSettings(Section):
    enabled: Annotated[bool, Meta(description="Serve the status page from `run` and `demo`.")] = True
    host: Annotated[
        str,
        Meta(
            pattern=r"^[A-Za-z0-9_.:%-]{1,253}\Z",
            description="Its address. It shows case data to all. Off loopback it is read-only without a token.",
        ),
    ] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535, description="Its port. If that is 0 or taken, any free one.")] = 8464
    allowed_hosts: Annotated[
        tuple[str, ...], Meta(description="Host names that it answers to, besides `localhost` and IP addresses.")
    ] = ()
    url: Annotated[
        Annotated[str, Meta(pattern=r"^https?://[A-Za-z0-9_.:\[\]-]+(/[A-Za-z0-9_.~%/-]*)?\Z")] | None,
        Meta(description="Where people reach it, for the links in forwarded alerts. It answers to that host name too."),
    ] = None
    token: Annotated[
        Annotated[str, Meta(pattern=r"^[!-~]+\Z")] | None,
        Meta(description="With it, the page takes answers from those who give it, on any address."),
    ] = None

    @property
    def address(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return self.url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}/"
