"""Consistency scores and timing."""

from casewatch.settings.base import Section


class ScoringSettings(Section):
    pass


class TimingSettings(Section):
    pass
