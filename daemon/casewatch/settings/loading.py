"""Settings from a file, the environment and the command line; the later wins."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_type_hints

import msgspec
from msgspec import inspect

from casewatch.errors import InputError
from casewatch.settings.base import Seconds
from casewatch.settings.rules import Rule
from casewatch.settings.schema import Settings

_PREFIX = "CASEWATCH_"


def load_settings(
    config: Path | None = None,
    environment: Mapping[str, str] | None = None,
    assignments: Iterable[tuple[str, object]] = (),
) -> Settings:
    """`assignments` pair a dotted key with a value, or with the text that a user typed for it."""
    text, tree = _read_toml(config) if config else ("", {})
    written_rules = tree.get("rules")
    schema = inspect.type_info(Settings)
    for key, value in (*_from_environment(environment or {}, schema), *assignments):
        _assign(tree, schema, key, value)
    if isinstance(rules := tree.get("rules"), list):
        _check_rules(rules, config, text if rules is written_rules else "")
    _check_keys(tree, schema, "")
    try:
        return msgspec.convert(tree, Settings, strict=False, dec_hook=lambda _, written: Seconds.parse(written))
    except msgspec.ValidationError as error:
        key, problem = _explained(error, schema)
        raise InputError(f"bad setting {key}: {problem}" if key else f"bad setting: {problem}") from None


def _explained(error: msgspec.ValidationError, schema: inspect.Type) -> tuple[str, str]:
    problem, _, key = str(error).partition(" - at `$.")
    key = key.rstrip("`")
    if choices := _choices(_all_fields(schema).get(re.sub(r"\[\d+\]", "", key), schema)):
        problem += f"; choose from {', '.join(choices)}"
    return key, problem


def _check_rules(rules: list[Any], config: Path | None, text: str) -> None:
    """A file may hold many rules, so a bad one is told by its name and its line."""
    schema, names = inspect.type_info(Rule), set()
    headers = list(re.finditer(r"""^[ \t]*\[\[[ \t]*["']?rules["']?[ \t]*\]\]""", text, re.MULTILINE))
    for number, written in enumerate(rules):
        try:
            rule = msgspec.convert(written, Rule, strict=False)
            if rule.name not in names:
                names |= {rule.name} - {""}
                continue
            key, problem = "name", "an earlier rule has the same; choose another"
        except msgspec.ValidationError as error:
            key, problem = _explained(error, schema)
            if not key and (unknown := re.search(r"unknown field `(.*)`", problem)):
                key = unknown[1]
                problem = f"no such key; did you mean {difflib.get_close_matches(key, _fields(schema), 1, 0)[0]}?"
            elif key and "choose from" not in problem:
                problem += ". " + _meaning(re.split(r"[.\[]", key)[0])
        name = isinstance(written, dict) and (written.get("name") or written.get("activity"))
        place = f"rule {number + 1}" + (f", {name!r}," if name else "")
        header = headers[number] if len(headers) == len(rules) else re.search(r"^[ \t]*rules\b", text, re.MULTILINE)
        if header:
            place += f" on line {text.count(chr(10), 0, header.start()) + 1} of {config}"
        raise InputError(f"bad {place.rstrip(',')}: {key + ': ' if key else ''}{problem}")


def _meaning(key: str) -> str:
    """That of a rule's key, which shows how it is written."""
    return str(get_type_hints(Rule, include_extras=True)[key].__metadata__[0].description)


def _read_toml(path: Path) -> tuple[str, dict[str, Any]]:
    try:
        return (text := path.read_text(encoding="utf-8-sig")), tomllib.loads(text)
    except OSError as error:
        raise InputError(f"cannot read the settings file {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from None


def _from_environment(environment: Mapping[str, str], schema: inspect.Type) -> Iterable[tuple[str, str]]:
    top = _fields(schema)
    for variable, text in sorted(environment.items()):
        key = variable.removeprefix(_PREFIX).lower().replace("__", ".")
        # Kubernetes sets CASEWATCH_PORT and the like for a service of that name; those are not settings.
        is_scalar = key in top and not isinstance(top[key], inspect.StructType)
        if variable.startswith(_PREFIX) and ("." in key or is_scalar):
            yield re.sub(r"(?<=^kafka\.properties\.).*", lambda name: name[0].replace("_", "."), key), text


def _bare(kind: inspect.Type) -> inspect.Type:
    return _bare(kind.type) if isinstance(kind, inspect.Metadata) else kind


def _fields(kind: inspect.Type) -> dict[str, inspect.Type]:
    return (
        {field.encode_name: _bare(field.type) for field in kind.fields} if isinstance(kind, inspect.StructType) else {}
    )


def _assign(tree: dict[str, Any], kind: inspect.Type, key: str, value: object) -> None:
    name, _, rest = key.partition(".")
    inner = _fields(kind).get(name, inspect.AnyType())
    if isinstance(kind, inspect.DictType):
        # The keys of a free table have dots inside, so one ends only where a field of its values begins.
        inner = _bare(kind.value_type)
        dots = (dot.start() for dot in re.finditer(r"\.(?=([^.]*))", key) if dot[1] in _fields(inner))
        name, rest = key[: (end := next(dots, len(key)))], key[end + 1 :]
    if not rest:
        tree[name] = _typed(value, inner) if isinstance(value, str) else value
        return
    if not isinstance(tree.get(name), dict):
        tree[name] = {}
    _assign(tree[name], inner, rest, value)


def _typed(text: str, kind: inspect.Type) -> object:
    """A list may be typed as TOML or with commas. msgspec converts every other text by its field's type."""
    options = [_bare(option) for option in kind.types] if isinstance(kind, inspect.UnionType) else [kind]
    if not any(isinstance(option, inspect.CollectionType) for option in options):
        return text
    try:
        if text.lstrip().startswith("["):
            return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        raise InputError(f'bad setting: {text} is not a list such as ["a", "b"]') from None
    if any(isinstance(option, inspect.StrType) for option in options):
        return text
    return [item.strip() for item in text.split(",") if item.strip()]


def _check_keys(tree: object, kind: inspect.Type, prefix: str) -> None:
    if isinstance(tree, list) and isinstance(kind, inspect.CollectionType):
        for item in tree:
            _check_keys(item, _bare(kind.item_type), prefix)
    if isinstance(tree, dict) and isinstance(kind, inspect.DictType):
        for name, item in tree.items():
            _check_keys(item, _bare(kind.value_type), f"{prefix}{name}.")
    if not isinstance(tree, dict) or not isinstance(kind, inspect.StructType):
        return
    known = _fields(kind)
    for name, value in tree.items():
        if name not in known:
            key = prefix + name + (f".{next(iter(value))}" if isinstance(value, dict) and value else "")
            raise InputError(_unknown(key, [prefix + sibling for sibling in known]))
        _check_keys(value, known[name], f"{prefix}{name}.")


def _all_fields(kind: inspect.Type, prefix: str = "") -> dict[str, inspect.Type]:
    leaves: dict[str, inspect.Type] = {}
    for name, inner in _fields(_bare(kind.item_type) if isinstance(kind, inspect.CollectionType) else kind).items():
        leaves |= _all_fields(inner, f"{prefix}{name}.") or {prefix + name: inner}
    return leaves


def _choices(kind: inspect.Type) -> list[str]:
    if isinstance(kind, inspect.UnionType):
        return [choice for option in kind.types for choice in _choices(_bare(option))]
    return list(map(str, kind.values)) if isinstance(kind, inspect.LiteralType) else []


def _unknown(key: str, siblings: list[str]) -> str:
    keys = list(_all_fields(inspect.type_info(Settings)))
    if not any(known.startswith(siblings[0]) for known in keys):  # inside a free table
        keys = siblings
    same_name = [known for known in keys if known.rpartition(".")[2] == key.rpartition(".")[2]]
    nearest = difflib.get_close_matches(key.lower(), same_name or keys, n=1, cutoff=0)
    return f"unknown setting {key}; did you mean {nearest[0]}?"


def read_secret(setting: str, path: str) -> str:
    try:
        return Path(path).read_text("utf-8-sig").rstrip("\r\n")
    except (OSError, ValueError) as error:
        problem = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise InputError(f"cannot read the file that {setting} names: {problem}") from None
