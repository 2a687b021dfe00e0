"""Slack's incoming webhooks and Teams' workflow webhooks. Users' text goes only where no markup is read."""

from html import escape

import msgspec

from casewatch.consumers.destinations.contract import Options, ToPeople
from casewatch.consumers.notices import News, inert, notice_of
from casewatch.consumers.receiver import Receiver
from casewatch.verdicts.records import Alert

_OPEN = "Open in casewatch"


class Slack(ToPeople):
    """It takes a message a second, 150 characters in a header, and 3,000 in a section or a URL."""

    help = "post each case or incident once to a Slack incoming webhook"

    def __init__(self, options: Options) -> None:
        super().__init__(options, Receiver(options.targets[0], options.headers, options.stop, gap=1))
        self.route = ("slack",)

    def message(self, alert: Alert, news: News) -> bytes | None:
        if not self.is_for_a_chat(news):
            return None
        notice = notice_of(alert, self.options.page)
        why = "\n".join([inert(notice.summary, 900), *(f"• {inert(line, 400)}" for line in notice.details)])
        link = notice.link if len(notice.link) < 2900 else self.options.page
        footer = [_plain(inert(f"{notice.pipeline} · {notice.severity} · alert {alert.id}", 400))]
        # Not a button: a click on one calls the app back, and an incoming webhook has nothing to answer with.
        footer.append({"type": "mrkdwn", "text": f"<{escape(link, quote=False)}|{_OPEN}>"})
        blocks = [
            {"type": "header", "text": _plain(inert(notice.title, 150))},
            {"type": "section", "text": _plain(why)},
            {"type": "context", "elements": footer},
        ]
        preview = escape(inert(f"{notice.title}: {notice.summary}", 700), quote=False)
        return msgspec.json.encode({"text": preview, "mrkdwn": False, "unfurl_links": False, "blocks": blocks})


def _plain(text: str) -> dict[str, object]:
    return {"type": "plain_text", "text": text or "–", "emoji": False}


class Teams(ToPeople):
    """It takes 28 kB in a message, and two messages a second over half a minute."""

    help = "post each case or incident once to a Teams workflow's webhook"

    def __init__(self, options: Options) -> None:
        super().__init__(options, Receiver(options.targets[0], options.headers, options.stop, gap=0.5))
        self.route = ("teams",)

    def message(self, alert: Alert, news: News) -> bytes | None:
        if not self.is_for_a_chat(news):
            return None
        notice = notice_of(alert, self.options.page)
        card = {
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "type": "AdaptiveCard",
            "version": "1.2",
            "body": [
                _run(inert(notice.title, 150), weight="Bolder", size="Medium"),
                _run(inert(notice.summary, 900)),
                *(_run(f"• {inert(line, 400)}") for line in notice.details),
                _run(inert(f"{notice.pipeline} · {notice.severity} · alert {alert.id}", 400), isSubtle=True),
            ],
            "actions": [{"type": "Action.OpenUrl", "title": _OPEN, "url": notice.link}],
        }
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
        return msgspec.json.encode({"type": "message", "attachments": [attachment]})


def _run(text: str, **style: object) -> dict[str, object]:
    """Unlike a TextBlock, it reads no Markdown."""
    return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, **style}]}
