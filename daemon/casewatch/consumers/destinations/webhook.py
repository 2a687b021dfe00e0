"""Any other webhook: every alert as a CloudEvent, or a user's template filled in for people."""

import html
import json
from collections.abc import Callable
from string import Template
from urllib.parse import quote_plus

from casewatch.consumers.destinations.contract import Options, ToPeople
from casewatch.consumers.notices import News, inert, notice_of
from casewatch.consumers.receiver import Receiver
from casewatch.errors import InputError
from casewatch.verdicts.records import Alert

_CLOUD_EVENT = "application/cloudevents+json; charset=utf-8"
_NAMES = ("text", "title", "summary", "details", "link", "severity", "pipeline", "key", "id", "type", "time", "case_id")
# By a word in the content type.
_ESCAPES: dict[str, Callable[[str], str]] = {
    "json": lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    "urlencoded": quote_plus,
    "xml": html.escape,
    "html": html.escape,
}


class Webhook(ToPeople):
    help = "POST each alert as a CloudEvent, or with --template each case or incident once"

    def __init__(self, options: Options) -> None:
        plain = options.template is None
        headers = {"content-type": _CLOUD_EVENT if plain else "application/json", **options.headers}
        kind = next((word for word in _ESCAPES if word in headers["content-type"].lower()), "")
        self._escape = _ESCAPES.get(kind, str)
        self._template = Template("") if options.template is None else _checked(options.template, kind == "json")
        super().__init__(options, Receiver(options.targets[0], headers, options.stop))
        self.remembers, self.route = not plain, () if plain else ("template",)

    def deliver(self, alert: Alert, content: bytes) -> bool:
        if self.remembers:
            return super().deliver(alert, content)
        self.receivers[0].post(content)
        return True

    def message(self, alert: Alert, news: News) -> bytes | None:
        if not self.is_for_a_chat(news):
            return None
        notice = notice_of(alert, self.options.page)
        title, summary = inert(notice.title, 150), inert(notice.summary, 900)
        details = "\n".join(inert(line, 400) for line in notice.details)
        words = f"{title}: {summary}\n{notice.link}", title, summary, details, notice.link
        facts = notice.severity, notice.pipeline, notice.key, alert.id, alert.type, alert.time
        values = map(self._escape, (*words, *facts, inert(alert.subject or "", 1024)))
        return self._template.substitute(dict(zip(_NAMES, values, strict=True))).encode()


def _checked(text: str, is_json: bool) -> Template:
    """A mistake shows now, and not at the first alert."""
    template = Template(text)
    try:
        filled = template.substitute(dict.fromkeys(_NAMES, "x"))
        if is_json:
            json.loads(filled)
    except KeyError as error:
        raise InputError(f"the template names ${error.args[0]}; use $$ for $, or one of {', '.join(_NAMES)}") from None
    except json.JSONDecodeError as error:
        advice = "put each $name inside quotes, or give another type with --header 'Content-Type: ...'"
        raise InputError(f"the template is not JSON at line {error.lineno} ({error.msg}); {advice}") from None
    except ValueError as error:
        raise InputError(f"the template has a lone $; write $$ ({error})") from None
    if not text.strip():
        raise InputError("the template is empty")
    return template
