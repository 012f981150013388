"""What the sidebar can do, on the files that Jupyter itself would serve and no others."""

import base64
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jupyter_core.paths import is_hidden

from ...runtime.devices import LIMITS
from ...runtime.errors import InputError, NotFoundError
from ...runtime.expressions import FUNCTIONS
from ...template.definition import BUILT_INS, built_in_names
from ...template.directives import TYPE_NAMES
from ...template.vocabulary import DIRECTIVES

if TYPE_CHECKING:
    from ...store.store import Store

#: The most winners in one answer. The filter narrows them down.
PAGE = 500


class OutsideRoot(InputError):
    pass


class Manager:
    """The store is imported on first use, since SQLAlchemy would slow the server's start."""

    def __init__(self, root: Path, allow_hidden: bool = False) -> None:
        self._root = root.resolve()
        self._allow_hidden = allow_hidden

    def _inside(self, name: str | Path, what: str = "") -> Path:
        """`name` is relative to the root. Links are followed, then checked."""
        try:
            if (path := (self._root / name).resolve()).is_relative_to(self._root):
                path.exists()  # raises for a name that no file can have
                return path
        except (OSError, ValueError, RuntimeError):
            raise InputError(f"{what or name!r} is not a usable path.") from None
        raise OutsideRoot(
            f"{what or name} lies outside the server's folder. "
            "Start JupyterLab in a folder that holds it."
        )

    def _hides(self, path: Path) -> bool:
        return (
            not self._allow_hidden
            and path.is_relative_to(self._root)
            and is_hidden(path, self._root)
        )

    def _served(self, name: str | Path, what: str = "") -> Path:
        """Neither the name nor what it leads to may be hidden. Jupyter calls such a file absent."""
        path = self._inside(name, what)
        if self._hides(Path(os.path.normpath(self._root / name))) or self._hides(path):
            raise NotFoundError(
                f"{what or name} is hidden, and this server serves no hidden files. Rename it, or "
                "start JupyterLab with --ContentsManager.allow_hidden=True."
            )
        return path

    def _path(self, db: str) -> Path:
        """`db` is a file or its folder. The server's own $WORKBENCH_DB may be hidden."""
        chosen = os.environ.get("WORKBENCH_DB")
        own = chosen and Path(os.path.realpath(self._root / Path(chosen).expanduser()))
        name: str | Path = db
        if self._inside(db).is_dir():
            name, db = self._in_folder(self._served(db)), db or "The database"
        path = self._inside(name, db)
        return path if path == own else self._served(name, db)

    def _in_folder(self, folder: Path) -> Path:
        """What a notebook there would use; failing that, the nearest database in a folder above."""
        if chosen := os.environ.get("WORKBENCH_DB"):
            return folder / Path(chosen).expanduser()
        upward = (
            f / "db.sqlite" for f in (folder, *folder.parents) if f.is_relative_to(self._root)
        )
        return next((path for path in upward if os.path.isfile(path)), folder / "db.sqlite")

    def _store(self, db: str) -> "Store":
        from ...store.store import Store

        if not (path := self._path(db)).is_file():
            raise NotFoundError(f"There is no database at {path.relative_to(self._root)}.")
        return Store(path, create=False)

    def winners(self, db: str, words: str = "") -> dict[str, Any]:
        """The current winners whose kernel, device, sizes or knobs contain all of `words`."""
        from ...exchange import FORMATS
        from ...store.pages import Page, first_page

        path = self._path(db)
        page = first_page(self._store(db), words, PAGE) if path.is_file() else Page([], 0, set())
        return {
            "path": path.relative_to(self._root).as_posix(),
            "exists": path.is_file(),
            "total": page.total,
            "winners": [asdict(winner) for winner in page.winners],
            "formats": [
                {"name": name, "summary": form.summary, "templated": "template" in form.takes}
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
        self, db: str, name: str | None, form: str, template: str, values: str, combinations: bool
    ) -> dict[str, Any]:
        """`template` is a file relative to the root, and `values` has a NAME=VALUE on each line."""
        from ...api.exports import parse_settings, render_export
        from ...exchange.writing import as_file

        output = render_export(
            name,
            form,
            db=self._path(db),
            may_lack_db=True,
            template=self._template(template) if template else None,
            values=parse_settings(values.split("\n")),
            combinations=combinations,
        )
        filename, content = as_file(output)
        encoded = base64.b64encode(content).decode()
        return {"filename": filename, "base64": encoded, "notes": output.notes}

    def _template(self, name: str) -> Path:
        if not (path := self._served(name)).is_file():
            raise NotFoundError(f"There is no file {name}.")
        return path

    def templates(self, folder: str) -> dict[str, list[str]]:
        """The files in a folder that are named as CMake's templates are."""
        found = self._served(folder).glob("*.in")
        return {"templates": sorted(path.name for path in found if not self._hides(path))}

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
