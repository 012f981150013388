"""Which files the routes may open: those that Jupyter itself would serve, and its own database."""

import os
from pathlib import Path

from jupyter_core.paths import is_hidden

from ...runtime.errors import InputError, NotFoundError


class OutsideRoot(InputError):
    pass


class Files:
    """A name is relative to the root, or absolute. Links are followed, then checked."""

    def __init__(self, root: Path, allow_hidden: bool) -> None:
        self._root = root.resolve()
        self._allow_hidden = allow_hidden

    def _followed(self, name: str | Path) -> Path:
        try:
            if (path := (self._root / name).resolve()).is_relative_to(self._root):
                path.exists()  # raises for a name that no file can have
        except (OSError, ValueError, RuntimeError):
            raise InputError(f"{str(name)!r} is not a usable path.") from None
        return path

    def _as_written(self, name: str | Path) -> Path:
        return Path(os.path.normpath(self._root / name))

    def name_of(self, name: str | Path) -> str:
        """One spelling for each file. It doesn't tell where a link out of the root leads."""
        for path in (self._followed(name), self._as_written(name)):
            if path.is_relative_to(self._root):
                return path.relative_to(self._root).as_posix()
        return str(path)

    def hides(self, path: Path) -> bool:
        return (
            not self._allow_hidden
            and path.is_relative_to(self._root)
            and is_hidden(path, self._root)
        )

    def served(self, name: str | Path) -> Path:
        """Neither the name nor what it leads to may be hidden. Jupyter calls such a file absent."""
        if not (path := self._followed(name)).is_relative_to(self._root):
            raise OutsideRoot(
                f"{self.name_of(name)} lies outside the server's folder, {self._root}. "
                "Start JupyterLab in a folder that holds it."
            )
        if self.hides(self._as_written(name)) or self.hides(path):
            raise NotFoundError(
                f"{name} is hidden, and this server serves no hidden files. Rename it, or "
                "start JupyterLab with --ContentsManager.allow_hidden=True."
            )
        return path

    def meant(self, folder: str | Path, db: str = "") -> Path:
        """The file that `db` stands for in a notebook in `folder`. Nothing is opened."""
        name = db or os.environ.get("WORKBENCH_DB") or "db.sqlite"
        return self._root / folder / os.path.expanduser(name)

    def database(self, db: str) -> Path:
        """`db` is a file or its folder. The server's own $WORKBENCH_DB may lie anywhere."""
        name: str | Path = db
        if os.path.isdir(self._followed(db)):
            name = self._near(self.served(db))
        path = self._followed(name)
        is_own = os.environ.get("WORKBENCH_DB") and path == self._followed(self.meant(""))
        return path if is_own else self.served(name)

    def _near(self, folder: Path) -> Path:
        """What a notebook there would use; failing that, the nearest database in a folder above."""
        upward = (self.meant(f) for f in (folder, *folder.parents) if f.is_relative_to(self._root))
        return next(filter(os.path.isfile, upward), self.meant(folder))
