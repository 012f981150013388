"""Finding the Python modules that a template imports."""

import ast
import os
from collections.abc import Sequence
from pathlib import Path

from ..runtime.errors import InputError, Location, TemplateError, suggest
from .readers.source import Span
from .text import read_text, trimmed


def module_text(line: Span, name: str, search: Sequence[Path]) -> str:
    """It is sought as an include is. Nothing of it runs here."""
    folders = (line.file.folder, *search)
    path = next((p for folder in folders if os.path.isfile(p := folder / f"{name}.py")), None)
    if path is None:
        hint = suggest(name, [found.stem for folder in folders for found in folder.glob("*.py")])
        if not hint.startswith("Did"):
            hint = "To use an installed package, import it in a module of your own."
        raise line.error(f"There is no {name}.py in {line.file.folder}. {hint}")
    try:
        ast.parse(text := trimmed(read_text(path)))
    except InputError as error:
        raise line.error(str(error)) from None
    except SyntaxError as error:
        where = Location(path.name, error.lineno or 1, error.offset or 1)
        raise TemplateError(f"This is not Python: {error.msg}.", where) from None
    return text
