"""Reading a file as people save it: compressed or not, with any line ends."""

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
    """Other encodings are refused, since a wrong guess would garble a device's name."""
    if b"\0" in data[:4]:
        raise InputError("It is not UTF-8 text: it has NUL bytes, as UTF-16 has. Save it as UTF-8.")
    try:
        # Not `final`, so that a file may be cut off in the middle of a character.
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(data)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"Its line {line} is not UTF-8 text. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
