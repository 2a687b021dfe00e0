"""Options that several commands share."""

import argparse
import os
from pathlib import Path

from casewatch.errors import InputError
from casewatch.settings import Settings, load_settings

_SETTING = "setting:"


def add_settings_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of settings")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="one setting, such as cases.idle_timeout=2h"
    )


def add_setting_flag(parser: argparse.ArgumentParser, flag: str, key: str, metavar: str, summary: str) -> None:
    """A flag that is short for `--set KEY=...`, and wins over it."""
    parser.add_argument(flag, dest=_SETTING + key, metavar=metavar, help=f"{summary} ({key})")


def settings_from(arguments: argparse.Namespace) -> Settings:
    assignments: list[tuple[str, object]] = []
    for assignment in arguments.set:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError("--set takes KEY=VALUE, such as --set cases.idle_timeout=2h")
        assignments.append((key.strip(), value))
    for name, value in vars(arguments).items():
        if name.startswith(_SETTING) and value is not None:
            assignments.append((name.removeprefix(_SETTING), value))
    return load_settings(arguments.config, os.environ, assignments)


def refuse_to_overwrite(log: Path, *outputs: Path | None) -> None:
    """Checked before any work, so that a slip costs neither the user's log nor a long run."""
    paths = [path for path in outputs if path and path != Path("-")]
    for path in paths:
        if path.exists() and log.exists() and path.samefile(log):
            raise InputError(f"{path} is the log being read; write to another file")
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("each output needs a file of its own")
