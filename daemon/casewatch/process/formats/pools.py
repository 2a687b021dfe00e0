"""Which of a BPMN file's processes to watch."""

from collections.abc import Iterable
from dataclasses import dataclass

from casewatch.errors import InputError
from casewatch.events.labels import split_lifecycle
from casewatch.process.formats.bpmn_reading import has_nodes, reference, step_names
from casewatch.process.formats.xml import Element, children, one_line
from casewatch.process.names import comparable


@dataclass(frozen=True, slots=True)
class _Pool:
    process: Element
    names: list[str]  # all that it goes by, the best first
    called: bool  # by a call activity, so it is a part of another process

    @property
    def executable(self) -> bool:
        return self.process.get("isExecutable") in ("true", "1")


def chosen_pool(root: Element, name: str | None) -> Element:
    """The process of that name, or else the only one that can be meant."""
    if not (pools := _pools(root)):
        raise InputError("it has no process with any step in it")
    listed = ", ".join(f"'{pool.names[0]}'" for pool in pools[:10])
    if name is not None:
        found = [pool for pool in pools if pool.process.get("id") == name]
        found = found or [pool for pool in pools if _folded(name) in map(_folded, pool.names)]
        if len(found) != 1:
            problem = (
                f"several pools are called '{name}'; give its process's id" if found else f"it has no pool '{name}'"
            )
            raise InputError(f"{problem}. model.pool can be one of {listed}")
        return found[0].process
    pools = [pool for pool in pools if step_names(pool.process)] or pools
    pools = [pool for pool in pools if pool.executable] or pools
    pools = [pool for pool in pools if not pool.called] or pools
    if len(pools) > 1:
        raise InputError(f"it has several pools, {listed}; set model.pool to the one to watch")
    return pools[0].process


def pool_with(root: Element, activities: Iterable[str]) -> str | None:
    """The id of the one process that has the most of these activities, if there is a choice."""
    if len(pools := _pools(root)) < 2:
        return None
    seen = {comparable(split_lifecycle(activity)[0]) for activity in set(activities)}
    shared = [len(seen.intersection(map(comparable, step_names(pool.process)))) for pool in pools]
    ranks = [(pool.executable and count > 0, count) for pool, count in zip(pools, shared, strict=True)]
    if ranks.count(max(ranks)) > 1:
        return None
    identifier: str | None = pools[ranks.index(max(ranks))].process.get("id")
    return identifier


def _pools(root: Element) -> list[_Pool]:
    called = {reference(call, "calledElement") for call in root.iter("{*}callActivity")}
    pools = []
    for process in filter(has_nodes, children(root, "process")):
        own = [*(p for p in root.iter("{*}participant") if reference(p, "processRef") == process.get("id")), process]
        names = [one_line(element.get(key)) for key in ("name", "id") for element in own]
        pools.append(_Pool(process, [*filter(None, names), ""], process.get("id") in called))
    return pools


def _folded(name: str) -> str:
    return comparable(name).casefold()
