"""From a template's text to its code and its directive lines.

A reader is a function of a `File` and the folders to search. It returns a `Source`, or None for a
text in another language. Other packages' readers are asked first, since C's takes any text.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from ...runtime import registry
from ...runtime.errors import InputError, PluginError, TemplateError, WorkbenchError
from ..text import MAX_SOURCE_BYTES
from . import c, triton
from .source import File, Source

#: Those of the files that our own readers take.
SUFFIXES = (*c.SUFFIXES, triton.SUFFIX)


def read_with(reader: str, file: File, search: Sequence[Path] = ()) -> Source | None:
    """Ask another package's reader."""
    with registry.blame("reader", reader, WorkbenchError):
        found = registry.added("reader", reader)(file, search)
    if found is None or isinstance(found, Source):
        return found
    raise registry.fault("reader", reader, f"it gave {found!r:.60}, not a Source or None")


def read_source(file: File, search: Sequence[Path] = ()) -> Source:
    """Expand `file`. Includes are sought beside it, then in `search`, then among our own."""
    if len(file.text) > MAX_SOURCE_BYTES:
        raise InputError(f"A source may have at most {MAX_SOURCE_BYTES >> 20} MB.")
    file.text = re.sub(r"\r\n?", "\n", file.text.removeprefix("\ufeff"))
    faults = ""
    for reader in registry.additions("reader"):
        try:
            if found := read_with(reader, file, search):
                return found
        except PluginError as error:
            faults += f" {error}"
    if not file.name.endswith(c.SUFFIXES) and triton.is_triton(file):
        return triton.read(file, search)
    if not faults or file.name.endswith(c.SUFFIXES):
        return c.read(file, search)
    # The text may be a broken reader's, and C's errors alone would then mislead.
    try:
        source = c.read(file, search)
    except TemplateError as error:
        raise TemplateError(error.reason + faults, error.where) from None
    if not c.has_kernel(source):
        raise PluginError(f"{file.name} has no kernel in C, so it may need another reader.{faults}")
    return source
