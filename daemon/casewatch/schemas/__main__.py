"""`python -m casewatch.schemas` writes the verdict's and the alert's JSON Schemas from the records themselves."""

import json
from pathlib import Path
from typing import Any

import msgspec

from casewatch.verdicts.decoding import ALERTS, IncidentAlert, ProcessAlert
from casewatch.verdicts.records import Verdict

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_SHARE = {"minimum": 0, "maximum": 1}
_CONSTRAINTS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("score", "bcd", "acd", "icd", "share", "others"), _SHARE),
    **{name: {"minimum": 0} for name in ("revision", "position", "omitted_events")},
    "time": {"format": "date-time"},
    "source": {"format": "uri-reference"},
}


def schema_files() -> dict[Path, str]:
    schemas = {"verdict": _schema("verdict", Verdict), "alert": _schema("alert", *ALERTS)}
    folder = Path(__file__).parent
    return {folder / f"{name}.schema.json": json.dumps(schema, indent=2) + "\n" for name, schema in schemas.items()}


def _schema(name: str, *records: type) -> dict[str, Any]:
    choices, definitions = msgspec.json.schema_components(records)
    for title, definition in definitions.items():
        properties = definition["properties"]
        if title in (ProcessAlert.__name__, IncidentAlert.__name__):
            del properties["subject"]
        definition["required"] = list(properties)  # a field with a default is written all the same
        for field, described in properties.items():
            described.pop("default", None)
            described |= _CONSTRAINTS.get(field, {})
    root = choices[0] if len(choices) == 1 else {"oneOf": choices}
    return {"$schema": _DIALECT, "title": f"casewatch {name}", **root, "$defs": definitions}


if __name__ == "__main__":
    for path, text in schema_files().items():
        path.write_text(text)
