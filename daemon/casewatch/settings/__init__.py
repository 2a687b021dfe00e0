"""The typed settings, and how they are read."""

from casewatch.settings.loading import load_settings
from casewatch.settings.schema import Settings

__all__ = ["Settings", "load_settings"]
