"""The model's one stored format: JSON with a version and a checksum, in files and in Kafka alike."""

from os import PathLike
from pathlib import Path

import msgspec

from casewatch.errors import InputError
from casewatch.model.reference import Model
from casewatch.storage import FormatError, check_version, decode_array, encode_array

_FORMAT = "casewatch-model"
_VERSION = 1


class _Document(msgspec.Struct):
    format: str
    version: int
    model: msgspec.Raw


def model_to_bytes(model: Model) -> bytes:
    body = msgspec.json.encode(model, enc_hook=encode_array)
    return msgspec.json.encode(_Document(_FORMAT, _VERSION, msgspec.Raw(body))) + b"\n"


def model_from_bytes(data: bytes) -> Model:
    """The id is the checksum. It covers the content and not its spelling, so a reformatted file still opens."""
    try:
        document = msgspec.json.decode(data, type=_Document)
        if document.format != _FORMAT:
            raise FormatError("this is not a casewatch model")
        check_version("model", document.version, _VERSION)
        model = msgspec.json.decode(document.model, type=Model, dec_hook=decode_array)
    except msgspec.DecodeError as error:
        raise FormatError(f"this is not a casewatch model, or it is damaged: {error}") from error
    if model.named().id != model.id:
        raise FormatError(f"model {model.id} is damaged: its checksum does not match")
    return model


def write_model(model: Model, path: str | PathLike[str]) -> None:
    Path(path).write_bytes(model_to_bytes(model))


def read_model(path: str | PathLike[str]) -> Model:
    try:
        return model_from_bytes(Path(path).read_bytes())
    except FormatError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from None
