"""What every section of the settings is made of."""

import math
import re
import unicodedata
from typing import Annotated

import msgspec
from msgspec import Meta

_UNIT_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_LONGEST = 100 * 365 * 86400  # keeps sums of microseconds well inside 64 bits
_INVISIBLE = str.maketrans("\xa0\u2007\u202f", "   ", "\u200b\u2060\ufeff")  # no-break spaces, and no-width ones

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1, le=2**62)]


# Out of mypy's sight, since it does not know that subclasses inherit this.
_FROZEN = {"frozen": True}


class Section(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, **_FROZEN):
    """A table of casewatch.toml. A field's `Meta(description=...)` is its entry in docs/settings.md."""


def clean_text(text: str) -> str:
    """One form for names in events and in settings, however their accents and spaces were typed."""
    return unicodedata.normalize("NFC", text.translate(_INVISIBLE).strip())


class Seconds(float):
    """A duration, written as seconds or with a unit: 90, "500ms", "15m", "2d"."""

    @classmethod
    def parse(cls, written: object) -> "Seconds":
        match = re.fullmatch(r"\s*(\d+\.?\d*(?:e[+-]?\d+)?)\s*(ms|s|m|h|d|w|)\s*", str(written).lower())
        seconds = float(match[1]) * _UNIT_SECONDS[match[2]] if match else math.nan
        if not 0 <= seconds <= _LONGEST:
            raise ValueError(f"expected a duration of up to 100 years, such as 90, '15m' or '2d', not {written!r}")
        return cls(seconds)

    @property
    def microseconds(self) -> int:
        return round(self * 1_000_000)
