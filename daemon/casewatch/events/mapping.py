"""Decides from names alone which field plays which role, and which fields are attributes."""

import difflib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from casewatch.errors import InputError
from casewatch.events import names as known
from casewatch.events.names import folded
from casewatch.settings.base import clean_text
from casewatch.settings.fields import FieldSettings

ROLES = {
    "case_id": "case id",
    "activity": "activity",
    "timestamp": "timestamp",
    "start_timestamp": "start time",
    "lifecycle": "lifecycle",
    "event_id": "event id",
    "end": "end flag",
}
REQUIRED = ("case_id", "activity", "timestamp")
_PAYLOAD_PATHS = ("data.", "payload.after.", "after.")
_MOST_LISTED = 40


class MappingError(InputError):
    """A role has no field, or two."""

    def __init__(self, problem: str, names: Sequence[str] | None, advice: str) -> None:
        self.reason = f"{problem}; {advice}"  # for a dead letter: a message's keys can be data
        if names is None:
            super().__init__(self.reason)
            return
        listed = ", ".join(repr(name[:60]) for name in names[:_MOST_LISTED]) + ", ..." * (len(names) > _MOST_LISTED)
        super().__init__(f"{self.reason}. The fields are: {listed or 'none'}")


@dataclass(frozen=True, slots=True)
class Mapping:
    roles: dict[str, tuple[str, ...]]  # the fields of each role that is present
    attributes: dict[str, str]  # field -> the attribute's name
    ignored: dict[str, str]  # field -> why
    deciding: tuple[str, ...]  # a message without one of these fields may map differently
    order: str | None = None  # the field that orders a file's ties

    def describe(self) -> str:
        roles = ", ".join(f"{ROLES[role]} = {' + '.join(fields)}" for role, fields in self.roles.items())
        return f"{roles}, order of ties = {self.order}" if self.order else roles


def configured(fields: FieldSettings, role: str) -> tuple[str, ...] | None:
    """The names that the settings give a role: None if it is left to us, and empty if it is turned off."""
    names: str | tuple[str, ...] | None = getattr(fields, role)
    return names if not isinstance(names, str) else (names,) if names else ()


def named_fields(fields: FieldSettings) -> list[str]:
    """Every name by which the settings give a field a role, or filter on it."""
    return [*(name for role in ROLES for name in configured(fields, role) or ()), *fields.keep, *fields.drop]


def choose_mapping(names: Sequence[str], fields: FieldSettings, omits_empty: bool = False) -> Mapping:
    """With `omits_empty`, the names are a record's, which may lack a part of its activity where a row has it empty."""
    roles: dict[str, tuple[str, ...]] = {}
    for role in ROLES:
        if (wanted := configured(fields, role)) is not None:
            parts = [_find(name, role, names, fields) for name in wanted]
            may_lack = role == "activity" and omits_empty and any(parts)
            roles[role] = tuple(filter(None, parts)) if may_lack or None not in parts else ()
            if role in REQUIRED and not roles[role]:
                lacking = wanted[parts.index(None)]
                advice = (
                    "a file has no Kafka key, header, topic or record time"
                    if lacking.startswith("$")
                    else "check its spelling"
                )
                raise MappingError(f"there is no field {lacking!r}, which fields.{role} names", names, advice)
    standard = {role: _among(names, {folded(name)}) for role, name in known.XES_NAMES.items()}
    if all(len(found) == 1 for found in standard.values()):
        roles = standard | roles
    for role in ROLES:
        if role not in roles:
            free = [name for name in names if not any(name in used for used in roles.values())]
            roles[role] = _recognise(role, free, roles, fields)
            if len(roles[role]) > 1 or (role in REQUIRED and not roles[role]):
                raise _undecided(role, roles[role], names, fields)
    roles = {role: roles[role] for role in ROLES if roles[role]}
    used = {name for found in roles.values() for name in found}
    variant_indexes = _among(names, known.VARIANT_INDEXES)
    # Disco's XES export has each row's resource under its own name too.
    resources = ("org:resource",) if variant_indexes and "org:resource" in names else ()
    companions = known.VARIANT_COMPANIONS.union(["resource"] if resources else []) if variant_indexes else ()
    reasons = {name: why_ignored(name, fields, companions) for name in names if name not in used}
    deciding = [name for role in (*REQUIRED, "start_timestamp") for name in roles.get(role, ())]
    for role in roles.keys() - REQUIRED:
        rivals = frozenset().union(*known.RANKS.get(role, ()), map(folded, roles[role]))
        if len(_among(names, rivals)) > len(roles[role]) or len(roles[role]) > 1:
            deciding += roles[role]
    attributes = {name: clean_text(name) for name, reason in reasons.items() if not reason}
    if len(set(attributes.values())) < len(attributes):  # which of two spellings wins must not depend on their order
        attributes = dict(sorted(attributes.items()))
    return Mapping(
        roles,
        attributes,
        {name: reason for name, reason in reasons.items() if reason},
        (*deciding, *variant_indexes, *resources),
    )


def roles_named(names: Sequence[str], fields: FieldSettings) -> int:
    """How many of the required roles these names could fill, which tells a header from a title."""
    present = set(map(folded, names))
    wanted = [configured(fields, role) for role in REQUIRED]
    return sum(
        not present.isdisjoint(map(folded, given) if given else frozenset().union(*known.RANKS[role], extra))
        for role, given, extra in zip(REQUIRED, wanted, ((), (), known.START_TIMES), strict=True)
    )


def _among(names: Sequence[str], wanted: Collection[str]) -> tuple[str, ...]:
    return tuple(name for name in names if folded(name) in wanted)


def spellings_of(wanted: str, fields: FieldSettings) -> list[str]:
    """What a name in the settings may be called once a message is out of its envelope, the likeliest first."""
    inside = [*(wanted.removeprefix(path) for path in _PAYLOAD_PATHS), "$" + wanted.removeprefix("payload.")]
    return [wanted, *inside] if fields.preset else [wanted]


def _find(wanted: str, role: str, names: Sequence[str], fields: FieldSettings) -> str | None:
    for spelling in spellings_of(wanted, fields):
        found = (spelling,) if spelling in names else _among(names, {folded(spelling)})
        if len(found) > 1:
            raise MappingError(f"fields.{role} matches {len(found)} fields", names, "spell it exactly")
        if found:
            return found[0]
    return None


def _recognise(
    role: str, free: Sequence[str], roles: dict[str, tuple[str, ...]], fields: FieldSettings
) -> tuple[str, ...]:
    if role == "start_timestamp":
        has_end = _among(roles["timestamp"], known.END_TIMES | known.VAGUE_END_TIMES | {"end"})
        return _among(free, known.START_TIMES) or (_among(free, known.VAGUE_START_TIMES) if has_end else ())
    ranks: list[Collection[str]] = [*known.RANKS[role]]
    if role == "timestamp":
        if roles.get("start_timestamp", _among(free, known.START_TIMES | known.VAGUE_START_TIMES)):
            ranks.insert(1, {"end"})
        ranks += [known.START_TIMES, known.VAGUE_START_TIMES]
    if role == "activity" and fields.preset == "debezium":
        ranks.append({"status", "state"})
    return next((found for rank in ranks if (found := _among(free, rank))), ())


def _undecided(role: str, candidates: tuple[str, ...], names: Sequence[str], fields: FieldSettings) -> MappingError:
    if candidates:
        advice = f"choose with fields.{role}"
        if set(map(folded, candidates)) == {"date", "time"}:
            advice += f", or join them with fields.{role}={sorted(candidates, key=folded)}"
        return MappingError(f"{' and '.join(map(repr, candidates))} could each be the {ROLES[role]}", names, advice)
    advice = f"name it with fields.{role}"
    if not fields.preset and "specversion" in names:
        advice = "this is a CloudEvent, so set fields.preset=cloudevents"
    elif not fields.preset and ("op" in names or "payload.op" in names):
        advice = "if this is a Debezium change, set fields.preset=debezium"
    return MappingError(f"no field is known as the {ROLES[role]}", names, advice)


def why_ignored(name: str, fields: FieldSettings, companions: Collection[str] = ()) -> str | None:
    if _listed(name, fields.exclude, fields):
        return "fields.exclude names it"
    if fields.include is not None:
        include = [pattern for pattern in fields.include if pattern[:1] == "$" or name[:1] != "$"]
        return None if _listed(name, include, fields) else "fields.include does not name it"
    plain = folded(name)
    if known.is_row_bookkeeping(name.strip()) or plain in known.VARIANT_INDEXES or plain in companions:
        return "it is the export's own bookkeeping"
    for role in REQUIRED:
        if plain in known.RANKS[role][0] and configured(fields, role) is None:
            return f"it repeats the {ROLES[role]}"
    return None


def _listed(name: str, patterns: Sequence[str], fields: FieldSettings) -> bool:
    """A pattern covers the field at any depth, everything under it, and the case attribute of that name."""
    if not patterns:
        return False
    paths = [name, name.removeprefix("case:").removeprefix("(case)")]
    if fields.preset:
        paths += [path + name for path in _PAYLOAD_PATHS]
    globs = ["*".join(map(folded, pattern.split("*"))) for pattern in patterns]
    return any(fnmatchcase(f".{folded(path)}.", f"*.{glob}.*") for path in paths for glob in globs)


def unmatched_settings(names: Sequence[str], fields: FieldSettings) -> list[str]:
    """A sentence for each optional name in the settings that the input lacks, since it may be misspelt."""
    lists = {"include": fields.include or (), "exclude": fields.exclude}
    missing = [
        (key, pattern)
        for key, patterns in lists.items()
        for pattern in patterns
        if not any(_listed(name, [pattern], fields) for name in names)
    ]
    missing += [
        (role, name)
        for role in ROLES
        for name in configured(fields, role) or ()
        if _find(name, role, names, fields) is None
    ]
    missing += [
        (key, name)
        for key, conditions in (("keep", fields.keep), ("decimals", fields.decimals))
        for name in conditions
        if not _among(names, set(map(folded, spellings_of(name, fields))))
    ]
    return [
        f"fields.{key} names {name!r}, which matches no field"
        + "".join(f"; did you mean {near!r}?" for near in difflib.get_close_matches(name, names, n=1))
        for key, name in missing
    ]
