"""A file or standard input as a stream of bytes, unpacked if it is gzipped."""

import gzip
import io
import json
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from casewatch.errors import InputError
from casewatch.settings import Settings

STANDARD_STREAM = Path("-")
Progress = Callable[[int], object]  # told how many more bytes of the file have been read
# The public XES logs pack up to 53 to 1. Repeated bytes pack at least 200 to 1.
MOST_EXPANSION, FREE_EXPANSION = 150, 16_000_000
_BUFFER = 1 << 16


def refuse_bomb(unpacked: int, packed: int) -> None:
    if unpacked > FREE_EXPANSION + MOST_EXPANSION * packed:
        raise InputError(
            f"it unpacks to over {MOST_EXPANSION} times its size, like a compression bomb; "
            "if it is a real log, give it uncompressed"
        )


class _Counted(io.RawIOBase):
    """Fills every read, even from a pipe, so that a peek sees the whole of a file's signature."""

    def __init__(self, source: Any, report: Progress) -> None:
        self._source, self._report = source, report
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._source.readinto(buffer)
        self.count += count
        self._report(count)
        return count


@contextmanager
def opened(path: Path, progress: Progress) -> Iterator[io.BufferedReader]:
    with open(sys.stdin.fileno() if path == STANDARD_STREAM else path, "rb", closefd=path != STANDARD_STREAM) as file:
        packed = _Counted(file, progress)
        stream = io.BufferedReader(packed, _BUFFER)
        if stream.peek().startswith(b"\x1f\x8b"):
            unpacked: _Counted = _Counted(gzip.open(stream), lambda _: refuse_bomb(unpacked.count, packed.count))  # noqa: SIM115
            stream = io.BufferedReader(unpacked, _BUFFER)
        try:
            yield stream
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
