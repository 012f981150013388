"""The events of a trace file, one at a time, so that its size doesn't become memory."""

import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, cast

from ....runtime.errors import InputError
from ....template.text import MAX_SOURCE_BYTES

MOST_BYTES = 1 << 30
_PIECE = 1 << 20
#: Text of this length that is still no whole event is damaged.
_LONGEST_EVENT = 16 * _PIECE
_EVENTS = re.compile(r'\A\s*\[|"traceEvents"\s*:\s*\[')
_GAP = re.compile(r"[\s,]*")
_UNREADABLE = (OSError, EOFError, zlib.error)


def _opened(path: Path) -> BinaryIO:
    with path.expanduser().open("rb") as file:
        is_packed = file.read(2) == b"\x1f\x8b"
    return cast(BinaryIO, (gzip.open if is_packed else open)(path.expanduser(), "rb"))


def is_trace(shapes: object) -> bool:
    """By its content, since a list of problems may be JSON too."""
    if not isinstance(shapes, (str, os.PathLike)) or not os.path.isfile(os.path.expanduser(shapes)):
        return False
    try:
        with _opened(Path(shapes)) as file:
            head = file.read(4096).lstrip(b"\xef\xbb\xbf \t\r\n")
            if head.startswith(b"["):  # Chrome's format allows the events alone
                return all(key in head for key in (b'"ph"', b'"name"', b'"pid"'))
            if not head.startswith(b"{"):
                return False
            head += file.read(MAX_SOURCE_BYTES)
            return b'"traceEvents"' in head or len(head) > MAX_SOURCE_BYTES
    except _UNREADABLE:
        return Path(shapes).suffix.lower() == ".gz"  # and reading it says what is wrong


def _check_size(path: Path) -> None:
    """Unpacking is far quicker than parsing, so a packed file is measured before it is read."""
    with _opened(path) as file:
        size = path.expanduser().stat().st_size
        if isinstance(file, gzip.GzipFile):
            size = 0
            while size <= MOST_BYTES and (piece := file.read(_PIECE)):
                size += len(piece)
    if size > MOST_BYTES:
        raise InputError(
            f"{path} holds more than {MOST_BYTES / 2**30:g} GiB, the limit for a trace. "
            "Profile fewer steps, or without with_stack=True."
        )


def _items(path: Path, file: io.TextIOBase) -> Iterator[Any]:
    text = file.read(_PIECE)
    while not (start := _EVENTS.search(text)):
        if not (more := file.read(_PIECE)):
            raise InputError(f"{path} has no traceEvents, so it is no trace of torch's profiler.")
        text = f"…{text[-64:]}{more}"
    # Names may hold control characters.
    decode, gap, place = json.JSONDecoder(strict=False).raw_decode, _GAP.match, start.end()
    while True:
        place = cast(re.Match[str], gap(text, place)).end()
        try:
            item, place = decode(text, place)
        except (ValueError, RecursionError):
            if text.startswith("]", place):
                return
            if len(text) - place > _LONGEST_EVENT or not (more := file.read(_PIECE)):
                near = " ".join(text[place : place + 200].split())[:80]
                where = f"in the event that starts {near}" if near else "after its last event"
                raise InputError(
                    f"{path} is damaged or cut off {where}. Export it again."
                ) from None
            text, place = text[place:] + more, 0
        else:
            yield item


def events_in(path: Path) -> Iterator[Any]:
    try:
        _check_size(path)
        with io.TextIOWrapper(_opened(path), "utf-8-sig", "replace", newline="") as file:
            yield from _items(path, file)
    except _UNREADABLE as error:
        reason = getattr(error, "strerror", None) or "Its compression is damaged or cut off"
        raise InputError(f"Can't read {path}: {reason}.") from None
