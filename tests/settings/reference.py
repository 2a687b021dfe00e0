"""Writes docs/settings.md from the schema: `python -m tests.settings.reference`."""

import json
from pathlib import Path

from msgspec import NODEFAULT, inspect

from casewatch.settings import Settings

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"
OPENING = """# Settings

Only the broker and the topic need setting. Each source below overrides the one before it.

| Source | Example |
|---|---|
| `--config casewatch.toml` | `idle_timeout = "2h"` under `[cases]` |
| The environment | `CASEWATCH_CASES__IDLE_TIMEOUT=2h`, `CASEWATCH_TIMEZONE=Europe/Paris` |
| `--set`, then a command's own flags | `--set cases.idle_timeout=2h` |

A duration is seconds, or a number with `ms`, `s`, `m`, `h`, `d` or `w`. Outside the file, a list is written with
commas or as a TOML array. An unknown key is an error that names the nearest one.

```toml
timezone = "Europe/Paris"

[kafka]
bootstrap = "broker:9092"
input = "claims"

[cases]
end_activities = ["close claim"]

# Accept a known deviation: every key given must match. It is counted, and raises no alert.
[[suppress]]
kind = "skip"
activity = "verify loss"
until = 2027-03-31
```

A case still alerts for any deviation that no `[[suppress]]` accepts. One whose deviations are all accepted keeps
`anomalous: true` in its verdict, with `suppressed: true`. A stall is a `timing` deviation.

The tables are generated from the schema by `make generate`.
"""


def bare(kind):
    return bare(kind.type) if isinstance(kind, inspect.Metadata) else kind


def table(title, struct):
    rows, inner = [], []
    for field in struct.fields:
        kind = bare(field.type)
        if isinstance(kind, inspect.StructType):
            inner += table(f"`[{field.encode_name}]`", kind)
        elif isinstance(kind, inspect.CollectionType) and isinstance(kind.item_type, inspect.StructType):
            inner += table(f"`[[{field.encode_name}]]`", kind.item_type)
        else:
            rows.append(f"| `{field.encode_name}` | {default(field)} | {meaning(field)} |")
    return ["", f"## {title}", "", "| Key | Default | Meaning |", "|---|---|---|", *rows, *inner]


def default(field):
    if field.required:
        return "required"
    value = field.default_factory() if field.default is NODEFAULT else field.default
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value in (None, (), {}, "") else f"`{json.dumps(value)}`"


def meaning(field):
    kind = bare(field.type)
    options = kind.types if isinstance(kind, inspect.UnionType) else [kind]
    choices = [f"`{value}`" for option in options if isinstance(option, inspect.LiteralType) for value in option.values]
    description = field.type.extra_json_schema["description"].replace("|", "\\|")
    return f"{description} One of {', '.join(choices)}." if choices else description


def page():
    return OPENING + "\n".join(table("Top level", inspect.type_info(Settings))) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
