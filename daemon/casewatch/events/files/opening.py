"""A file or standard input as a stream of bytes, unpacked if it is gzipped."""

import gzip
import io
import json
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from casewatch.errors import InputError
from casewatch.settings import Settings

STANDARD_STREAM = Path("-")
Progress = Callable[[int], object]  # told how many more bytes of the file have been read
# The public XES logs pack up to 53 to 1. Repeated bytes pack at least 200 to 1.
MOST_EXPANSION, FREE_EXPANSION = 150, 16_000_000
_BUFFER = 1 << 16
_GZIP = b"\x1f\x8b"


def refuse_bomb(unpacked: int, packed: int) -> None:
    if unpacked > FREE_EXPANSION + MOST_EXPANSION * packed:
        raise InputError(
            f"it unpacks to over {MOST_EXPANSION} times its size, like a compression bomb; "
            "if it is a real log, give it uncompressed"
        )


class _Reporting(io.RawIOBase):
    """`head`, then the source. It fills every read, even from a pipe, so that a peek sees enough to tell the format."""

    def __init__(self, head: bytes, source: Any, report: Progress) -> None:
        self._head, self._source, self._report = head, source, report

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        head, self._head = self._head, b""
        buffer[: len(head)] = head
        count: int = len(head) + self._source.readinto(memoryview(buffer)[len(head) :])
        self._report(count)
        return count


@contextmanager
def opened(path: Path, progress: Progress) -> Iterator[io.BufferedReader]:
    with nullcontext(sys.stdin.buffer) if path == STANDARD_STREAM else path.open("rb") as file:
        head = file.read(len(_GZIP))
        if head != _GZIP:
            yield io.BufferedReader(_Reporting(head, file, progress), _BUFFER)
            return
        packed = head + file.read()
    _check_gzip(packed)
    with gzip.open(_Reporting(b"", io.BytesIO(packed), progress)) as unpacked:
        yield io.BufferedReader(_Reporting(b"", unpacked, int), _BUFFER)


def _check_gzip(packed: bytes) -> None:
    """A pass that keeps nothing is quick, and finds a fault before any memory is spent."""
    source = io.BytesIO(packed)
    try:
        with gzip.open(source) as unpacked:
            while unpacked.read(1 << 20):
                refuse_bomb(unpacked.tell(), source.tell())
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"the gzip file is truncated or damaged ({error})") from None


def encoding_of(head: bytes, settings: Settings) -> str:
    return settings.fields.encoding or json.detect_encoding(head)


def text_lines(stream: IO[bytes], encoding: str, longest: int) -> Iterator[str]:
    """Lines with their ends as `\\n`. One of more than `longest` characters is cut to a little more than that."""
    text = io.TextIOWrapper(stream, encoding)
    try:
        while line := text.readline(longest + 2):
            yield line
            while len(line) == longest + 2 and line[-1] != "\n":
                line = text.readline(longest + 2)
    except UnicodeError:
        name = encoding.removesuffix("-sig").upper()
        raise InputError(f"it is not {name} text; save it as UTF-8, or set fields.encoding, such as cp1252") from None
    finally:
        if not text.closed:
            text.detach()
