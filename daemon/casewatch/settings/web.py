"""The status page."""

from casewatch.settings.base import Section


class WebSettings(Section):
    pass
