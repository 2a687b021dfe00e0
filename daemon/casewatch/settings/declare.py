"""One constraint of Declare, as the .decl files of RuM and Declare4Py write it: `Response[a, b] |A.n > 1 | |0,2,h`."""

import difflib
import re
from dataclasses import dataclass

from casewatch.settings.base import Seconds
from casewatch.settings.conditions import ALWAYS, Condition, attributes, parse_condition, unquoted

COUNTED = ("Existence", "Absence", "Exactly")
UNARY = (*COUNTED, "Init", "End")
TEMPLATES = (
    *UNARY,
    "Choice",
    "Exclusive Choice",
    *(negation + name for negation in ("", "Not ") for name in ("Responded Existence", "Co-Existence")),
    *(
        prefix + name
        for prefix in ("", "Alternate ", "Chain ", "Not ", "Not Chain ")
        for name in ("Response", "Precedence", "Succession")
    ),
)
CONSTRAINT = re.compile(r"\s*([A-Za-z][-A-Za-z_ ]*+)(\d{0,6})\s*\[([^|]*)\]\s*(?:\|(.*))?", re.DOTALL)
_PAIR = re.compile(r"""\s*("[^"]*"|'[^']*'|[^,]+?)\s*,\s*("[^"]*"|'[^']*'|[^,]+?)\s*""")


@dataclass(frozen=True, slots=True)
class Constraint:
    template: str  # one of TEMPLATES
    count: int
    activities: tuple[str, ...]
    first: Condition
    second: Condition
    window: tuple[int, int] | None  # microseconds, both ends included


def parse_constraint(text: str) -> Constraint:
    if not (match := CONSTRAINT.fullmatch(text)):
        raise ValueError(f"{text.strip()[:200]!r} is not a constraint such as Response[order, pay] | | |0,30,d")
    template = _template(match[1])
    if match[2] and (template not in COUNTED or not int(match[2])):
        raise ValueError("only Existence, Absence and Exactly take a number, which is 1 or more; remove it")
    first, second, time, rest = f"{match[4] or ''}|||".split("|", 3)
    if template in UNARY and not time.strip():
        second, time = "", second
    if rest.strip("| \t") or (template in UNARY and second.strip()):
        parts = "|condition |time" if template in UNARY else "|activation |correlation |time"
        raise ValueError(f"{template} takes {parts}; remove the rest")
    activation = parse_condition(first)
    if any(attribute.of_target for attribute in attributes(activation)):
        raise ValueError("the first condition sees only the activation, A; move what it says of T to the second")
    correlation = parse_condition(second) if second else ALWAYS
    activities = _activities(template, match[3])
    return Constraint(template, int(match[2] or 1), activities, activation, correlation, _window(time))


def _template(written: str) -> str:
    spellings = {re.sub(r"[-_ ]", "", name.lower()): name for name in TEMPLATES}
    key = re.sub(r"[-_ ]", "", written.lower())
    if key not in spellings:
        nearest = difflib.get_close_matches(key, spellings, n=1, cutoff=0)[0]
        raise ValueError(f"there is no template {written.strip()!r}; did you mean {spellings[nearest]}?")
    return spellings[key]


def _activities(template: str, written: str) -> tuple[str, ...]:
    pair = _PAIR.fullmatch(written[:2000])
    names = tuple(map(unquoted, [written] if template in UNARY else pair.groups() if pair else [""]))
    if not all(names):
        wanted = "an activity" if template in UNARY else "two activities, in quotes if they have commas,"
        raise ValueError(f"{template} needs {wanted} between its brackets")
    return names


def _window(written: str) -> tuple[int, int] | None:
    if not written.strip():
        return None
    if match := re.fullmatch(r"\s*(\d+\.?\d*)\s*,\s*(\d+\.?\d*)\s*,\s*([smhd])\s*", written.lower()):
        least, most = (Seconds.parse(match[end] + match[3]).microseconds for end in (1, 2))
        if least <= most:
            return least, most
    raise ValueError(f"a time condition is least,most,unit with s, m, h or d, as in 0,30,d, not {written.strip()!r}")
