"""Winners in other formats, one module to a format. Equal winners always give equal bytes."""

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from ..runtime.errors import InputError, NotFoundError, suggest
from ..store.store import Store
from ..store.winners import Winner, list_winners
from . import csv_table, json_list

#: By name: the file's ending, and what writes it.
FORMATS: dict[str, tuple[str, Callable[[Sequence[Winner]], bytes]]] = {
    "json": (".json", json_list.write),
    "csv": (".csv", csv_table.write),
}

#: By name, the module whose `render` takes a `Request` and gives an `Output`.
MODULES = {"header": "header", "clblast": "clblast"}


def render(store: Store, name: str | None, form: str) -> tuple[str, bytes]:
    """A file name and the content for one kernel's winners, or for all if `name` is None."""
    if form not in FORMATS:
        raise InputError(f"Unknown format '{form}'. {suggest(form, FORMATS)}")
    if not (winners := list_winners(store, name)):
        if name is None:
            raise NotFoundError(f"{store.path.name} has no winners.")
        hint = suggest(name, (winner.name for winner in list_winners(store)))
        raise NotFoundError(f"{store.path.name} has no winner for '{name}'. {hint}")
    ending, write = FORMATS[form]
    return re.sub(r"[^\w-]", "_", name or "winners") + ending, write(winners)


def export(store: Store, name: str | None, form: str, path: Path) -> None:
    """Write the file whole or not at all."""
    _, content = render(store, name, form)
    if path.exists() and path.samefile(store.path):
        raise InputError(f"{path} is the database itself. Export to another file.")
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            path.write_bytes(content)
            return
        target = Path(os.path.realpath(path))
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            (draft := Path(folder) / "export").write_bytes(content)
            os.replace(draft, target)
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}.") from None
