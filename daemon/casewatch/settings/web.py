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
            description="Its address. The page shows case data and asks for no password.",
        ),
    ] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535, description="Its port. If that is 0 or taken, any free one.")] = 8464
    allowed_hosts: Annotated[
        tuple[str, ...], Meta(description="Host names that it answers to, besides `localhost` and IP addresses.")
    ] = ()
