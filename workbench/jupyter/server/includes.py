"""The text of what a template includes, for the editor to complete names from.

A template that is being typed rarely reads as a whole, so a file that is absent is passed over.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...runtime.comments import without_comments
from ...runtime.errors import WorkbenchError
from ...template.readers.c_source import OWN_HEADERS
from ...template.text import read_text
from .files import Files

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)
#: The editor parses all of it at a key press.
MOST_CHARACTERS = 1 << 19


def _found(files: Files, name: str, folders: Sequence[Path]) -> Path | None:
    for folder in (*folders, OWN_HEADERS):
        with suppress(WorkbenchError, OSError, ValueError):
            path = (folder / name).resolve()
            is_own = path.is_relative_to(OWN_HEADERS)
            if (is_own or files.served(folder / name)) and path.is_file():
                return path
    return None


def included(files: Files, names: Sequence[str], folder: Path, search: Sequence[Path]) -> list[str]:
    """As for a build, a file is sought beside its includer, in `search`, then among our own."""
    texts: dict[Path, str] = {}
    wanted, room = [(name, folder) for name in names], MOST_CHARACTERS
    for name, beside in wanted:  # which grows
        path = _found(files, name.replace("\\", "/"), [beside, *search])
        with suppress(WorkbenchError):
            if path and path not in texts and len(text := read_text(path)) <= room:
                texts[path], room = text, room - len(text)
                wanted += [(more, path.parent) for more in _INCLUDE.findall(without_comments(text))]
    return list(texts.values())
