"""Reading a file as people save it: compressed or not, in any of Unicode's encodings."""

import codecs
import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from ...runtime.errors import InputError

SQLITE = b"SQLite format 3\0"
#: A few kilobytes of gzip can unpack to more than the machine's memory.
_MOST_BYTES = 1 << 30
_TOO_LARGE = "It holds more than 1 GiB. Split it, or unpack it if it is a database."
_PIECE_BYTES = 1 << 18
#: No data packs better with gzip.
_BEST_RATIO = 1032
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def is_database(path: Path) -> bool:
    """A database that lies unpacked is read by SQLite, which waits for a writer to finish."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(len(SQLITE)) == SQLITE
    except OSError:
        return False


def _pieces(stream: io.BufferedIOBase) -> Iterator[bytes]:
    """One read of the limit's length would reserve that much, however short the file."""
    total = 0
    while piece := stream.read1(_PIECE_BYTES):
        if (total := total + len(piece)) > _MOST_BYTES:
            raise InputError(_TOO_LARGE)
        yield piece


def _unpack(data: bytes, take: Callable[[bytes], object]) -> bool:
    """Whether it is whole."""
    stated = int.from_bytes(data[-4:], "little")
    try:
        with gzip.GzipFile(fileobj=(source := io.BytesIO(data))) as packed:
            for piece in _pieces(packed):
                take(piece)
                # The length at its end is noise if it was cut off, so its start must bear it out.
                likely = packed.tell() * len(data) / source.tell()
                if packed.tell() > _MOST_BYTES // 16 and min(stated, likely) > _MOST_BYTES:
                    raise InputError(_TOO_LARGE)
    except EOFError:
        return False
    except (OSError, zlib.error) as error:
        raise InputError(f"Its compression is damaged ({error}). Fetch it again.") from None
    return True


def read_bytes(path: Path) -> tuple[bytes, bool]:
    """The content, and whether it is whole. Of gzip that was cut off, all that can be unpacked."""
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > _MOST_BYTES:
                raise InputError(_TOO_LARGE)
            data = b"".join(_pieces(file))
    except OSError as error:
        raise InputError(f"{error.strerror}.") from None
    if not data.startswith(b"\x1f\x8b"):
        return data, True
    if len(data) * _BEST_RATIO > _MOST_BYTES:
        _unpack(data, len)  # so that one which is too large is refused before any of it is kept
    whole = _unpack(data, (unpacked := io.BytesIO()).write)
    return unpacked.getvalue(), whole


def decoded(data: bytes) -> str:
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), "utf-8-sig")
    try:
        # Not `final`, so that a file may be cut off in the middle of a character.
        text = codecs.getincrementaldecoder(encoding)().decode(data)
    except UnicodeError:
        text = data.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")
