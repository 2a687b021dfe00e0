"""The model's one stored format: JSON with a version and a checksum, in files and in Kafka alike."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import xxhash

from casewatch.checks.registry import CHECKS
from casewatch.errors import InputError
from casewatch.model.migrations import from_version_1
from casewatch.model.reference import Model
from casewatch.storage import FormatError, decode_array, encode_array

_FORMAT = "casewatch-model"
_VERSION = 2


class _Document(msgspec.Struct):
    format: str
    version: int
    model: dict[str, Any]
    checksum: str = ""


class _StoredSection(msgspec.Struct):
    version: int
    content: dict[str, Any]


def model_to_bytes(model: Model) -> bytes:
    versions = {check.name: check.version for check in CHECKS}
    sections = {name: _StoredSection(versions[name], section) for name, section in model.sections.items()}
    content = msgspec.json.decode(msgspec.json.encode(replace(model, sections=sections), enc_hook=encode_array))
    return msgspec.json.encode(_Document(_FORMAT, _VERSION, content, _checksum(content))) + b"\n"


def model_from_bytes(data: bytes) -> Model:
    """A model keeps its id through migrations, since stored state and pins name it."""
    try:
        document = msgspec.json.decode(data, type=_Document)
        if document.format != _FORMAT:
            raise FormatError("this is not a casewatch model")
        _require_known("the model", document.version, _VERSION)
        if document.version == 1:
            content = from_version_1(document.model)
        elif _checksum(content := document.model) != document.checksum:
            raise FormatError(f"model {content.get('id')} is damaged: its checksum does not match")
        model: Model = _decoded(content, Model)
        return replace(model, sections={name: _section(name, stored) for name, stored in model.sections.items()})
    except msgspec.DecodeError as error:
        raise FormatError(f"this is not a casewatch model, or it is damaged: {error}") from error


def _checksum(content: dict[str, Any]) -> str:
    """Of what is stored, not of what this release makes of it. Spacing, key order and 1 for 1.0 change nothing."""
    plain = msgspec.json.Decoder(float_hook=_number).decode(msgspec.json.encode(content))
    return xxhash.xxh3_64_hexdigest(msgspec.json.encode(plain, order="sorted"))


def _number(text: str) -> int | float:
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _section(name: str, stored: object) -> object:
    check = next((check for check in CHECKS if check.name == name), None)
    if check is None:
        raise FormatError(f"the model uses the check '{name}', which this release lacks; upgrade casewatch")
    section = msgspec.convert(stored, _StoredSection)
    _require_known(f"the model's section '{name}'", section.version, check.version)
    content = section.content if section.version == check.version else check.migrate(section.version, section.content)
    return _decoded(content, check.section_type)


def _decoded(content: dict[str, Any], as_type: type[Any]) -> Any:
    return msgspec.json.decode(msgspec.json.encode(content), type=as_type, dec_hook=decode_array)


def _require_known(what: str, found: int, newest: int) -> None:
    if not 1 <= found <= newest:
        raise FormatError(f"{what} has format version {found}, and this release reads {newest}; upgrade casewatch")


def write_model(model: Model, path: str | PathLike[str]) -> None:
    Path(path).write_bytes(model_to_bytes(model))


def read_model(path: str | PathLike[str]) -> Model:
    try:
        return model_from_bytes(Path(path).read_bytes())
    except FormatError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from None
