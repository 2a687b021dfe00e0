"""The page as one HTML text. The live page fetches its view, and a report carries it."""

import base64
import hashlib
import html
from functools import cache
from importlib.resources import files
from string import Template

_SCRIPTS = (
    *("words.js", "status.js", "incidents.js", "overview.js", "routes.js", "map.js"),
    *("timeline.js", "case.js", "answers.js", "list.js", "address.js", "main.js"),
)


def page(title: str, view: bytes | None = None) -> str:
    """`view` is a `View` as JSON."""
    return Template(_assets("page.html")).substitute(
        title=html.escape(title),
        policy=content_policy(live=view is None),
        style=_assets("page.css"),
        script=_assets(*_SCRIPTS),
        view=(view or b"null").decode().replace("<", "\\u003c"),  # so that no text can end its <script>
    )


@cache
def content_policy(live: bool) -> str:
    """Nothing may run, style or load but what `page` puts there."""
    script, style = (
        base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        for text in (_assets(*_SCRIPTS), _assets("page.css"))
    )
    policy = f"default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; img-src data:"
    return f"{policy}; base-uri 'none'; form-action 'none'" + "; connect-src 'self'" * live


@cache
def _assets(*names: str) -> str:
    return "\n".join((files(__package__) / "assets" / name).read_text("utf-8") for name in names)
