"""How a row or message maps to an event."""

from casewatch.settings.base import Section


class FieldSettings(Section):
    pass
