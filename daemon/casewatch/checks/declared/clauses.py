"""What rules mean. Every key of a rule, and every template of Declare, becomes clauses of a few kinds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from casewatch.events.values import ValueReader
from casewatch.process.names import comparable
from casewatch.settings import Settings
from casewatch.settings.conditions import (
    ALWAYS,
    Attribute,
    Comparison,
    Condition,
    Constant,
    Junction,
    all_of,
    attributes,
    between_events,
    conjuncts,
    swapped,
)
from casewatch.settings.declare import UNARY, Constraint, parse_constraint
from casewatch.settings.rules import EVERY_ACTIVITY, Allowed, Bounds, Rule, listed, spans_of, weekdays_of

# What every event has without saying so. No attribute's name starts with a space.
WEEKDAY, MINUTE, ELAPSED = " weekday", " minute", " elapsed"  # ELAPSED: microseconds since the case began


class Form(IntEnum):
    EVENT = 0  # each activation must meet `match`
    PAIR = 1  # each activation needs a target that meets `match`, or must not have one
    AT_MOST = 2
    AT_LEAST = 3  # activations and targets both count
    FIRST = 4
    LAST = 5
    UNIQUE = 6


class Scope(IntEnum):
    """Where the target of a PAIR may be."""

    ANYWHERE = 0
    ALTERNATE = 1  # with no other activation in between
    CHAIN = 2  # next to the activation


@dataclass(frozen=True, slots=True)
class Role:
    activities: tuple[str, ...] = ()
    condition: Condition = ALWAYS

    def __post_init__(self) -> None:
        object.__setattr__(self, "activities", tuple(map(comparable, self.activities)))

    def takes(self, activity: str) -> bool:
        return comparable(activity) in self.activities or EVERY_ACTIVITY in self.activities


@dataclass(frozen=True, slots=True)
class Clause:
    form: Form
    activation: Role
    target: Role = Role()
    match: Condition = ALWAYS
    earlier: bool = False  # where a PAIR looks for its target
    later: bool = False
    forbids: bool = False
    scope: Scope = Scope.ANYWHERE
    window: tuple[int, int] | None = None  # microseconds between the two, or for AT_LEAST from the case's start
    count: int = 0
    fields: tuple[str, ...] = ()  # the one that an EVENT is about or that must differ in a PAIR, or those of UNIQUE
    values: tuple[Constant, ...] | None = None  # that an EVENT allows
    bounds: Bounds | None = None  # likewise
    rule: int = 0

    def conditions(self) -> tuple[Condition, ...]:
        return self.activation.condition, self.target.condition, self.match

    def awaits(self) -> tuple[str, ...]:
        return self.target.activities if self.form == Form.PAIR else self.activation.activities + self.target.activities

    def named_fields(self) -> list[str]:
        compared = [attribute.name for condition in self.conditions() for attribute in attributes(condition)]
        return list(dict.fromkeys((*compared, *self.fields)))

    def attributes(self) -> list[str]:
        return [name for name in self.named_fields() if name not in (WEEKDAY, MINUTE, ELAPSED)]


def clauses_of(rules: Sequence[Rule]) -> list[Clause]:
    """Those of one rule are together."""
    return [
        replace(clause, rule=number)
        for number, rule in enumerate(rules)
        for clause in (_of_constraint(parse_constraint(rule.declare)) if rule.declare else _of_keys(rule))
    ]


def constants(written: Allowed | tuple[Allowed, ...]) -> tuple[Constant, ...]:
    values = written if isinstance(written, tuple) else (written,)
    return tuple(str(value).lower() if isinstance(value, bool) else value for value in values)


def as_read(values: Sequence[Constant], settings: Settings) -> tuple[Constant, ...]:
    """As they come out of an event, where the text "112" is the number 112."""
    read = ValueReader(settings, whole_log=False).read("", list(values))
    return tuple(dict.fromkeys(old if new is None else new for old, new in zip(values, read, strict=True)))


def _of_keys(rule: Rule) -> Iterator[Clause]:
    own = Role((rule.activity,), all_of(*(_is(name, wanted) for name, wanted in rule.when.items())))
    yield from _of_one_event(rule, own)
    window = None if (within := rule.within_us()) is None else (0, within)
    same = all_of(*(between_events(name, "=") for name in rule.same))
    for others, later in ((rule.after, False), (rule.followed_by, True)):
        if others:
            pair = Clause(Form.PAIR, own, Role(listed(others)), same, earlier=not later, later=later)
            yield replace(pair, window=window)
            # One such event that differs is not enough: a second request must not excuse approving one's own.
            for name in rule.different:
                yield replace(pair, match=all_of(between_events(name, "="), same), forbids=True, fields=(name,))
    if rule.not_after:
        match = all_of(same, *(between_events(name, "!=") for name in rule.different))
        yield Clause(Form.PAIR, own, Role(listed(rule.not_after)), match, earlier=True, forbids=True, window=window)
    if rule.at_most is not None:
        yield Clause(Form.AT_MOST, own, count=rule.at_most)
    if rule.unique:
        whole = all_of(own.condition, *(Comparison(Attribute(name), "present") for name in rule.unique))
        yield Clause(Form.UNIQUE, replace(own, condition=whole), window=window, fields=listed(rule.unique))


def _of_one_event(rule: Rule, own: Role) -> Iterator[Clause]:
    def if_present(name: str, wanted: Allowed | tuple[Allowed, ...] | Bounds) -> Clause:
        match = Junction("or", (_is(name, wanted), Junction("not", (Comparison(Attribute(name), "present"),))))
        clause = Clause(Form.EVENT, own, match=match, fields=(name,))
        return (
            replace(clause, bounds=wanted) if isinstance(wanted, Bounds) else replace(clause, values=constants(wanted))
        )

    minutes = tuple(minute for span in spans_of(rule.hours) for minute in range(*span))
    for name in rule.require:
        yield Clause(Form.EVENT, own, match=Comparison(Attribute(name), "present"), fields=(name,))
    yield from (if_present(name, values) for name, values in rule.allow.items())
    yield from (if_present(name, bounds) for name, bounds in rule.range.items())
    yield from (if_present(name, kept) for name, kept in ((WEEKDAY, weekdays_of(rule.days)), (MINUTE, minutes)) if kept)


def _is(name: str, wanted: Allowed | tuple[Allowed, ...] | Bounds) -> Condition:
    if not isinstance(wanted, Bounds):
        return Comparison(Attribute(name), "in", constants(wanted))
    low = ALWAYS if wanted.min is None else Comparison(Attribute(name), ">=", (wanted.min,))
    high = ALWAYS if wanted.max is None else Comparison(Attribute(name), "<=", (wanted.max,))
    return all_of(low, high)


def _of_constraint(constraint: Constraint) -> Iterator[Clause]:
    template, window = constraint.template, constraint.window
    if template in UNARY or template.endswith("Choice"):
        yield from _of_counting(constraint)
        return
    scope = Scope.CHAIN if "Chain" in template else Scope.ALTERNATE if "Alternate" in template else Scope.ANYWHERE
    a, b = (Role((name,)) for name in constraint.activities)
    family = template.rpartition(" ")[2]
    if family == "Precedence":  # its second activity is the activation
        a, b = b, a
    either_way = family.endswith("Existence")
    forward = Clause(
        Form.PAIR,
        replace(a, condition=constraint.first),
        b,
        constraint.second,
        earlier=either_way or family == "Precedence",
        later=family != "Precedence",
        forbids=template.startswith("Not"),
        scope=scope,
        window=window,
    )
    if family not in ("Succession", "Co-Existence"):
        yield forward
        return
    # Both are activations, so what the second condition says of one event alone chooses the second activity's events.
    parts = conjuncts(constraint.second)
    joint = [part for part in parts if len({attribute.of_target for attribute in attributes(part)}) > 1]
    own = all_of(*(part for part in parts if part not in joint))
    forward = replace(forward, target=replace(b, condition=own), match=all_of(*joint))
    yield forward
    back = replace(forward, activation=forward.target, target=forward.activation, match=swapped(forward.match))
    yield replace(back, earlier=True, later=either_way)


def _of_counting(constraint: Constraint) -> Iterator[Clause]:
    """A time condition counts from the case's first event."""
    template, window, count = constraint.template, constraint.window, constraint.count
    in_time = _is(ELAPSED, Bounds(min=window[0], max=window[1])) if window else ALWAYS
    own = Role(constraint.activities[:1], all_of(constraint.first, in_time))
    if template in ("Init", "End"):
        yield Clause(Form.FIRST if template == "Init" else Form.LAST, own)
    if template in ("Existence", "Exactly"):
        yield Clause(Form.AT_LEAST, own, window=window, count=count)
    if template in ("Absence", "Exactly"):  # Absence2 forbids a second one
        yield Clause(Form.AT_MOST, own, count=count - (template == "Absence"))
    if template.endswith("Choice"):
        second = constraint.first if constraint.second == ALWAYS else constraint.second
        other = Role(constraint.activities[1:], all_of(second, in_time))
        yield Clause(Form.AT_LEAST, own, other, window=window, count=1)
        if template == "Exclusive Choice":
            yield Clause(Form.PAIR, own, other, earlier=True, later=True, forbids=True)
