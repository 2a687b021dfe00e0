"""Roles that names alone do not show, but a file's values do: a time of day, a step's other end, and a lifecycle."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from casewatch.events import looks
from casewatch.events.mapping import MappingError, choose_mapping, configured
from casewatch.events.names import folded
from casewatch.settings.fields import FieldSettings

Sample = dict[str, Sequence[Any]]
_TIMES = ("timestamp", "start_timestamp")


def settled(sample: Sample, fields: FieldSettings) -> FieldSettings:
    """The settings, with those roles filled in. What they already name is left as it is."""
    clocks = [name for name, values in sample.items() if looks.names_clock(name) and looks.are_clocks(name, values)]
    try:
        mapping = choose_mapping([name for name in sample if name not in clocks], fields)
    except MappingError:
        return fields
    free = [name for name in mapping.attributes if not name.startswith("case:")]
    times = {role: mapping.roles[role] for role in _TIMES if role in mapping.roles}
    if not any(configured(fields, role) is not None for role in _TIMES):
        times = _with_other_end(times, [name for name in free if looks.are_times(sample[name])])
    found: dict[str, Any] = {}
    for role, names in times.items():
        if configured(fields, role) is None:
            whole = names + _clock_of(names[0], role, len(times), clocks, sample)
            found |= {role: whole} if whole != mapping.roles.get(role) else {}
    lifecycles = [name for name in free if looks.is_lifecycle(name, sample[name])]
    if fields.lifecycle is None and "lifecycle" not in mapping.roles and len(lifecycles) == 1:
        found["lifecycle"] = lifecycles[0]
    return replace(fields, **found)


def _with_other_end(times: dict[str, tuple[str, ...]], unused: list[str]) -> dict[str, tuple[str, ...]]:
    own = times["timestamp"]
    starts, ends = (tuple(filter(names, unused)) for names in (looks.names_start, looks.names_end))
    if len(times) == 1 and looks.names_start(own[0]) and len(ends) == 1:
        return {"timestamp": ends, "start_timestamp": own}
    if len(times) == 1 and looks.names_end(own[0]) and len(starts) == 1:
        return {"timestamp": own, "start_timestamp": starts}
    return times


def _clock_of(date: str, role: str, roles: int, clocks: list[str], sample: Sample) -> tuple[str, ...]:
    if roles > 1 or len(clocks) > 1:
        is_start = role == "start_timestamp" or looks.names_start(date)
        clocks = [name for name in clocks if looks.names_start(name) == is_start]
    if len(clocks) != 1 or not looks.are_days(sample[date]):
        return ()
    parts = clocks
    if looks.are_minutes(sample[clocks[0]]):  # whole hours
        for unit in (("minute", "min"), ("second", "sec")):
            more = [name for name in sample if folded(name) in unit and looks.are_minutes(sample[name])]
            if len(more) != 1:
                break
            parts = parts + more
    return tuple(parts)
