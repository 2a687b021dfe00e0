"""The name of a drawn step, as an event would have it."""

import re

from casewatch.events.labels import lifecycle_suffixes, split_lifecycle

_LIFECYCLE = re.compile(r"(.*?\S)\s*(?:\+|\\n)\s*(\w+)")  # older versions of ProM write a backslash and an n


def as_in_events(label: str) -> str:
    """ProM's "order+complete" is the activity "order", and its "order+START" is "order+start"."""
    if len(label) < 1000 and (match := _LIFECYCLE.fullmatch(label)):
        name = match[1] + lifecycle_suffixes([match[2]])[0]
        if split_lifecycle(name)[0] == match[1]:
            return name
    return label


def comparable(name: str) -> str:
    """Equal for two spellings of one step."""
    return as_in_events(" ".join(name.split()))
