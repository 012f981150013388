"""What a notebook's kernel tells the sidebar, which can't see a `%cd`, a `%env` or a `db=`."""

from pathlib import Path

from IPython.display import JSON

from ..runtime.layout import database_path
from ..store.recent import recent_databases


def report() -> object:
    used = [str(path) for path in recent_databases()]
    return JSON(  # type: ignore[no-untyped-call]
        {"folder": str(Path.cwd()), "default": str(database_path(None)), "used": used}
    )
