"""Reading a file as people save it: compressed or not, in any of Unicode's encodings."""

import codecs
import gzip
import io
import zlib
from pathlib import Path

from ...runtime.errors import InputError

SQLITE = b"SQLite format 3\0"
#: A few kilobytes of gzip can unpack to more than the machine's memory.
_MOST_BYTES = 1 << 30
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


def read_bytes(path: Path) -> tuple[bytes, bool]:
    """The content, and whether it is whole. Of gzip that was cut off, all that can be unpacked."""
    try:
        with path.open("rb") as file:
            data, whole = file.read(_MOST_BYTES + 1), True
    except OSError as error:
        raise InputError(f"{error.strerror}.") from None
    if data.startswith(b"\x1f\x8b"):
        unpacked = bytearray()
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(data)) as packed:
                while len(unpacked) <= _MOST_BYTES and (piece := packed.read1(1 << 20)):
                    unpacked += piece
        except EOFError:
            whole = False
        except (OSError, zlib.error) as error:
            raise InputError(f"Its compression is damaged ({error}). Fetch it again.") from None
        data = bytes(unpacked)
    if len(data) > _MOST_BYTES:
        raise InputError("It holds more than 1 GiB. Split it, or unpack it if it is a database.")
    return data, whole


def decoded(data: bytes) -> str:
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), "utf-8-sig")
    try:
        # Not `final`, so that a file may be cut off in the middle of a character.
        text = codecs.getincrementaldecoder(encoding)().decode(data)
    except UnicodeError:
        text = data.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")
