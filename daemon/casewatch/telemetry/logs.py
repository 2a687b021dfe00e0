"""Log lines on standard error, in which users' text stays text."""

import logging
import time


def printable(text: str) -> str:
    """The text with line breaks, terminal escapes and direction overrides spelled out."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class _Formatter(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ"))
    logger = logging.getLogger("casewatch")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
