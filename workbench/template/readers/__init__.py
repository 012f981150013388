"""From a template's text to its code and its directive lines.

A reader is a function of a `File` and the folders to search. It returns a `Source`, or None for a
text in another language. Other packages' readers are asked first, since C's takes any text.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from ...runtime import registry
from ...runtime.errors import InputError
from ..text import MAX_SOURCE_BYTES
from . import c
from .source import File, Source


def read_source(file: File, search: Sequence[Path] = ()) -> Source:
    """Expand `file`. Includes are sought beside it, then in `search`, then among our own."""
    if len(file.text) > MAX_SOURCE_BYTES:
        raise InputError(f"A source may have at most {MAX_SOURCE_BYTES >> 20} MB.")
    file.text = re.sub(r"\r\n?", "\n", file.text.removeprefix("\ufeff"))
    found = (entry.load()(file, search) for entry in registry.additions("readers").values())
    return next(filter(None, found), None) or c.read(file, search)
