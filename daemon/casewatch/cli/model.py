"""casewatch model: the versions in Kafka. A choice made here reaches every replica without a restart."""

import argparse
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from casewatch.cli.options import settings_from
from casewatch.cli.pipeline import add_pipeline_options, open_registry
from casewatch.errors import InputError
from casewatch.telemetry.logs import printable

if TYPE_CHECKING:
    from casewatch.kafka.registry.registry import LiveRegistry, ModelRegistry, Version

_VERSION = "a version's number, or the beginning of its id"
_ACTIONS = {
    "list": "show the versions, the oldest first",
    "diff": "say how two versions differ",
    "export": "write a version to a file",
    "pin": "make every replica use one version, whatever is discovered",
    "rollback": "pin the version before the one in use",
    "unpin": "let the next discovered model replace the pinned one",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choices = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    actions = {name: choices.add_parser(name, help=summary, description=summary) for name, summary in _ACTIONS.items()}
    actions["diff"].add_argument("old", nargs="?", help=f"{_VERSION} (default: the one before NEW)")
    actions["diff"].add_argument("new", nargs="?", help="likewise (default: the one in use)")
    for name in ("export", "pin"):
        actions[name].add_argument("which", nargs="?", metavar="VERSION", help=f"{_VERSION} (default: the one in use)")
    actions["export"].add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help=".json (ours), .pnml, .bpmn or .svg"
    )
    for action in actions.values():
        add_pipeline_options(action)


def run(arguments: argparse.Namespace) -> None:
    with open_registry(settings_from(arguments)) as (_, registry):
        match arguments.action:
            case "list":
                _list(registry)
            case "diff":
                new = _find(registry, arguments.new)
                _diff(registry, _find(registry, arguments.old) if arguments.old else _before(registry, new), new)
            case "export":
                _export(registry, _find(registry, arguments.which), arguments.output)
            case "pin":
                _pin(registry, _find(registry, arguments.which))
            case "rollback":
                _pin(registry, _before(registry, _find(registry, None)))
            case "unpin":
                _unpin(registry)


def _find(registry: "ModelRegistry", which: str | None) -> "Version":
    if registry.in_use is None:
        raise InputError("the pipeline has no model yet: it is still warming up")
    if which is None:
        return registry.versions[registry.in_use]
    history = registry.history()
    found = [version for version in history if str(version.number) == which]
    if not found and len(which) >= 4:  # or the number of a version that is gone could match an id
        found = [version for version in history if version.id.startswith(which.lower())]
    if len(found) != 1:
        problem = "more than one version matches" if found else "there is no version"
        raise InputError(f"{problem} {which}; see casewatch model list")
    return found[0]


def _before(registry: "ModelRegistry", version: "Version") -> "Version":
    history = registry.history()
    if history[0] == version:
        raise InputError(f"version {version.number} is the oldest that is kept")
    return history[history.index(version) - 1]


def _list(registry: "ModelRegistry") -> None:
    rows = [
        {
            "version": version.number,
            "id": version.id,
            "status": "pinned" if version.id == registry.pinned else "in use" if version.id == registry.in_use else "",
            "published": f"{datetime.fromtimestamp(version.published, UTC):%Y-%m-%dT%H:%M:%SZ}",
            "origin": version.origin,
            "miner": version.miner,
            "cases": version.cases,
            "fitting": None if version.fitting is None else round(version.fitting, 3),
            "fitness": round(version.fitness, 3),
            "precision": round(version.precision, 3),
            "size": version.size,
        }
        for version in registry.history()
    ]
    if not rows:
        print("No model yet: the pipeline is still warming up.", file=sys.stderr)
    elif sys.stdout.isatty():
        from rich.console import Console
        from rich.table import Table

        table = Table(*rows[0], box=None, pad_edge=False)
        for row in rows:
            table.add_row(*(printable("" if cell is None else str(cell)) for cell in row.values()))
        Console(markup=False, emoji=False, width=120).print(table)
    else:
        import orjson

        sys.stdout.buffer.writelines(orjson.dumps(row) + b"\n" for row in rows)


def _diff(registry: "ModelRegistry", old: "Version", new: "Version") -> None:
    from casewatch.process.comparison import differences

    before, after = registry.model(old.id), registry.model(new.id)
    lines = [
        f"From version {old.number} ({old.id}) to version {new.number} ({new.id}):",
        f"Learned from {old.cases} cases, and now {new.cases}.",
        *([f"Of those, {old.fitting:.1%} fitted, and now {new.fitting:.1%}."] if old.fitting and new.fitting else []),
        f"Fitness was {old.fitness:.3f} and is {new.fitness:.3f}; "
        f"precision was {old.precision:.3f} and is {new.precision:.3f}.",
        *(differences(before.graph, after.graph) or ["The process graphs allow the same behaviour."]),
    ]
    had, has = set(before.vocabulary.fields), set(after.vocabulary.fields)
    lines += [f"The attribute '{field}' is new." for field in sorted(has - had)]
    lines += [f"The attribute '{field}' is gone." for field in sorted(had - has)]
    if before.declared != after.declared:
        lines.append("The declared model or rules differ.")
    print(*map(printable, lines), sep="\n")


def _export(registry: "ModelRegistry", version: "Version", path: Path) -> None:
    from casewatch.model.file import write_model
    from casewatch.process.formats.export import GRAPH_SUFFIXES, export_graph

    model = registry.model(version.id)
    if path.suffix.lower() == ".json":
        write_model(model, path)
    elif path.suffix.lower() in GRAPH_SUFFIXES:
        export_graph(model.graph, path)
    else:
        raise InputError(f"name a file that ends in .json, {', '.join(GRAPH_SUFFIXES)}")
    print(printable(f"Wrote version {version.number} ({version.id}) to {path}."), file=sys.stderr)


def _pin(registry: "LiveRegistry", version: "Version") -> None:
    from casewatch.kafka.registry.registry import choice

    registry.model(version.id)  # one that cannot be read would stop every replica
    registry.write([choice("pinned", version.id)])
    print(f"Pinned version {version.number} ({version.id}). It stays until `casewatch model unpin`.", file=sys.stderr)


def _unpin(registry: "LiveRegistry") -> None:
    from casewatch.kafka.registry.registry import choice

    if pinned := registry.pinned:
        # It becomes the current one first, or the model that was rolled back would return.
        registry.write([choice("current", pinned), choice("pinned", None)])
    news = f"Unpinned {pinned}. It stays in use until a better model is discovered." if pinned else "Nothing is pinned."
    print(news, file=sys.stderr)
