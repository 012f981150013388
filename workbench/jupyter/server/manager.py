"""What the sidebar can do, on the files that Jupyter itself would serve and no others."""

import base64
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...runtime.devices import LIMITS
from ...runtime.errors import NotFoundError, WorkbenchError
from ...runtime.expressions import FUNCTIONS
from ...runtime.values import parse_assignments, parse_value
from ...template.definition import BUILT_INS, built_in_names
from ...template.directives import TYPE_NAMES
from ...template.vocabulary import DIRECTIVES
from .files import Files
from .includes import included
from .wording import for_sidebar

if TYPE_CHECKING:
    from ...store.store import Store

#: The most winners in one answer. The filter narrows them down.
PAGE = 500


class Manager:
    """The store is imported on first use, since SQLAlchemy would slow the server's start."""

    def __init__(self, root: Path, allow_hidden: bool = False) -> None:
        self._files = Files(root, allow_hidden)

    def _store(self, db: str) -> "Store":
        from ...store.store import Store

        if not (path := self._files.database(db)).is_file():
            raise NotFoundError(f"There is no database at {self._files.name_of(path)}.")
        return Store(path, create=False)

    def databases(self, folder: str, named: Sequence[str]) -> dict[str, list[str]]:
        """The distinct files that a notebook in `folder` means. An empty name means its default."""
        names = (self._files.name_of(self._files.meant(folder, db)) for db in named)
        return {"databases": list(dict.fromkeys(names))}

    def stamp(self, db: str) -> dict[str, str]:
        """Changes whenever the database does. It is cheap enough to ask for again and again."""
        with suppress(WorkbenchError, OSError):
            about = self._files.database(db).stat()
            return {"stamp": f"{about.st_ino}:{about.st_size}:{about.st_mtime_ns}"}
        return {"stamp": ""}

    def winners(self, db: str, words: str = "") -> dict[str, Any]:
        """The current winners whose kernel, device, sizes or knobs contain all of `words`."""
        from ...exchange import FORMATS
        from ...store.pages import Page, first_page

        path = self._files.database(db)
        page = first_page(self._store(db), words, PAGE) if path.is_file() else Page([], 0, set())
        return {
            "path": self._files.name_of(path),
            "exists": path.is_file(),
            "total": page.total,
            "winners": [asdict(winner) for winner in page.winners],
            "formats": [
                {"name": name, "summary": form.summary, "takes": form.takes}
                for name, form in FORMATS.items()
            ],
            "builtIns": [
                name
                for name in built_in_names()
                if name not in page.kernels and all(word in name for word in words.lower().split())
            ],
        }

    def history(self, db: str, winner: int) -> dict[str, Any]:
        from ...store.winners import history

        return {"events": [event.to_dict() for event in history(self._store(db), winner)]}

    def change(self, db: str, winner: int, action: str) -> dict[str, Any]:
        from ...store.winners import pin, roll_back

        store = self._store(db)
        if action == "rollback":
            return asdict(roll_back(store, winner))
        return asdict(pin(store, winner, pinned=action == "pin"))

    def export(
        self,
        db: str,
        name: str | None,
        form: str,
        template: str = "",
        values: str = "",
        device: str = "",
        at: str = "",
        combinations: bool = False,
    ) -> dict[str, Any]:
        """`template` is a file relative to the root, and `values` has a NAME=VALUE on each line."""
        from ...api.exports import parse_settings, render_export
        from ...exchange.writing import as_file

        output = render_export(
            name,
            form,
            db=self._files.database(db),
            may_lack_db=True,
            template=self._template(template) if template else None,
            values=parse_settings(values.split("\n")),
            device=device or None,
            at={key: parse_value(text) for key, text in parse_assignments(at).items()},
            combinations=combinations,
        )
        filename, content = as_file(output)
        encoded = base64.b64encode(content).decode()
        notes = [for_sidebar(note) for note in output.notes]
        return {"filename": filename, "base64": encoded, "notes": notes}

    def _template(self, name: str) -> Path:
        if not (path := self._files.served(name)).is_file():
            raise NotFoundError(f"There is no file {name}.")
        return path

    def templates(self, folder: str) -> dict[str, list[str]]:
        """The files in a folder that are named as CMake's templates are."""
        found = self._files.served(folder).glob("*.in")
        return {"templates": sorted(path.name for path in found if not self._files.hides(path))}

    def includes(
        self, folder: str, names: Sequence[str], search: Sequence[str]
    ) -> dict[str, list[str]]:
        """The text of the files that a template in `folder` includes, and of their includes."""
        home = self._files.served(folder)
        folders = [home / os.path.expanduser(other) for other in search]
        return {"texts": included(self._files, names, home, folders)}

    def language(self) -> dict[str, Any]:
        """What the editor completes, and the cells that it can insert."""
        return {
            "directives": [entry._asdict() for entry in DIRECTIVES],
            "functions": list(FUNCTIONS),
            "limits": list(LIMITS),
            "types": list(TYPE_NAMES),
            "setup": "%load_ext workbench",
            "starter": _cell("saxpy", Path(__file__).with_name("starter.cl")),
            "builtIns": {name: _cell(name, BUILT_INS / f"{name}.cl") for name in built_in_names()},
        }


def _cell(name: str, template: Path) -> str:
    return f"%%gpukernel {name}\n{template.read_text().rstrip()}"
