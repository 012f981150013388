"""From a saved file to text that is the same whichever editor or system saved it."""

import re
from pathlib import Path

from ..runtime.errors import InputError

MAX_SOURCE_BYTES = 8 << 20


def read_text(path: Path) -> str:
    """A file's text. Bytes that aren't UTF-8 can only stand in comments or titles, so they pass."""
    try:
        if path.stat().st_size > MAX_SOURCE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_SOURCE_BYTES >> 20} MB.")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text: it has NUL bytes. Save it as UTF-8.")
    return text


def trimmed(text: str) -> str:
    """`text` without what editors add and remove unseen, and with one line end after it.

    Compilers take a `\\` with spaces after it as a continuation, and so does what reads this.
    Joining or pasting files leaves byte-order marks and zero-width spaces at a line's start.
    """
    lines = [line.rstrip() for line in re.sub("(?m)^[\ufeff\u200b]+", "", text).split("\n")]
    return "\n".join(lines).rstrip() + "\n"
