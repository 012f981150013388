"""The databases that this process has used. The sidebar asks a notebook's kernel for them."""

from collections import deque
from pathlib import Path

from ..runtime.layout import database_path

#: Each file with the default database of that moment, the latest first.
_uses: deque[tuple[Path, Path]] = deque(maxlen=64)


def note_use(path: Path) -> None:
    use = (path, database_path(None))
    if not _uses or _uses[0] != use:
        _uses.appendleft(use)


def recent_databases() -> list[Path]:
    """The latest first. A default that has changed since, as after `%cd`, counts as later still."""
    default, uses = database_path(None), _uses.copy()
    moved = [default] if uses and uses[0][1] != default else []
    # An export works in a temporary folder, which is gone by now.
    return list(dict.fromkeys(moved + [path for path, _ in uses if path.parent.is_dir()]))
