"""What the user declares about activities."""

from casewatch.settings.base import Section


class Rule(Section):
    pass
