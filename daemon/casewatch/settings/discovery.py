"""How the process graph is mined."""

from casewatch.settings.base import Section


class DiscoverySettings(Section):
    pass
