"""Exporting winners. The command line and the sidebar come through here too."""

import os
import re
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..runtime.errors import InputError, NotFoundError
from ..runtime.layout import database_path, missing
from ..runtime.shipped import shipped_names
from ..runtime.values import c_text, plain

if TYPE_CHECKING:
    from ..exchange.request import Output
    from ..store.store import Store
    from ..template.definition import Definition
    from .template import Template

PathLike = str | os.PathLike[str]
_BY_SUFFIX = {".csv": "csv", ".sqlite": "sqlite", ".db": "sqlite", ".h": "header", ".hpp": "header"}


class Exported(NamedTuple):
    path: Path
    format: str
    #: A folder's or a zip's files.
    files: list[str]
    notes: tuple[str, ...]


def export(
    name: "str | Template | None",
    format: str,
    path: PathLike,
    *,
    db: PathLike | None = None,
    device: str | int | None = None,
    at: Mapping[str, object] | None = None,
    shipped: bool | None = None,
    template: PathLike | None = None,
    values: Mapping[str, object] | None = None,
    combinations: bool = False,
    force: bool = False,
) -> Path:
    """Write stored winners as a package, as source code or as data, and return the path.

    Warnings tell you what was left out, and what was not checked.

    Args:
        name: A kernel's name or its `Template`, or None for all kernels.
        format: "bundle", "header", "xmacro", "instances", "clblast", "vllm", "sqlite", "text",
            "json", "csv" or "t4".
        path: The file to write, or the folder if the format has several files. If it ends in
            ".zip", a zip is written.
        db: The database. The default is `$WORKBENCH_DB`, or else `./db.sqlite`.
        device: Keep only the winners of these devices: an index, part of a name, a driver, or a
            description such as "vendor=AMD,type=GPU".
        at: Keep only the problems with these sizes and options.
        shipped: Whether the winners that ship with a built-in join your own. The default depends on
            the format.
        template: For "instances", a file with `@VAR@` placeholders.
        values: The format's own parameters, such as a bundle's `package`. For "instances" they fill
            placeholders, and a list gives a file for each item.
        combinations: For "instances", whether to write every combination instead of only those that
            won.
        force: Whether to replace a file that is not an earlier export in this format.

    Example:
        >>> wb.export("twice", "bundle", "bundle", values={"package": "my_kernels"}).name
        'bundle'
    """
    from .template import Template, definition_of

    if isinstance(name, Template):
        _check_current(definition_of(name), database_path(db))
    done = write_export(
        getattr(name, "name", name),
        format,
        path,
        db=db,
        device=device,
        at=at,
        shipped=shipped,
        template=template,
        values=values,
        combinations=combinations,
        force=force,
    )
    for note in done.notes:
        warnings.warn(note, stacklevel=2)
    return done.path


def _check_current(definition: "Definition", path: Path) -> None:
    """An export holds the stored source, which must be the template's."""
    from ..store.names import is_current

    with _opened(path, definition.name, may_lack=True) as store:
        if not is_current(store, definition):
            raise InputError(
                f"This text of '{definition.name}' is not the one that {path} serves. Tune it "
                f"first, or give the name '{definition.name}' to export what is stored."
            )


def write_export(
    name: Any, form: str | None, path: PathLike, force: bool = False, **settings: Any
) -> Exported:
    from ..exchange.writing import write

    target = Path(path).expanduser()
    form = form or _BY_SUFFIX.get(target.suffix.lower(), "json")
    inputs = {"database": database_path(settings.get("db")), "template": settings.get("template")}
    for what, source in inputs.items():
        if source and os.path.realpath(target) == os.path.realpath(os.path.expanduser(source)):
            raise InputError(f"{path} is the {what} itself. Export to another file.")
    if target.suffix == ".whl":
        raise InputError("Export a bundle as a folder. `pip wheel --no-deps FOLDER` makes a wheel.")
    output = render_export(name, form, folder=target, force=force, **settings)
    files = [] if isinstance(output.content, bytes) else sorted(output.content)
    return Exported(target, form, files, (*output.notes, *write(output, target, force)))


def render_export(
    name: str | None, form: str, *, db: PathLike | None = None, may_lack_db: bool = False, **of: Any
) -> "Output":
    """`of` has the rest of what `export` takes, under the names of a `Request`'s fields."""
    from ..exchange import render
    from ..exchange.request import Request

    if not isinstance(name, str | None):
        raise InputError(f"{name!r} is not a kernel's name. Give None for all kernels.")
    may_lack_db = may_lack_db or not (db or os.environ.get("WORKBENCH_DB"))
    with _opened(database_path(db), name, may_lack_db) as store:
        of["at"] = {key: plain(value) for key, value in (of.get("at") or {}).items()}
        of["values"] = {key: _texts(key, value) for key, value in (of.get("values") or {}).items()}
        if of.get("device") is not None:
            of["device"] = str(of["device"])
        if of.get("template") is not None:
            of["template"] = _read(Path(of["template"]).expanduser())
        return render(Request(store, name, **of), form)


def parse_settings(lines: Iterable[str]) -> dict[str, list[str]]:
    """One `NAME=VALUE` a line. The value is taken as it stands, commas and all."""
    found: dict[str, list[str]] = {}
    for line in filter(str.strip, lines):
        if not (match := re.fullmatch(r"\s*([^\s=]+)\s*=\s*(.*?)\s*", line, re.DOTALL)):
            raise InputError(f"'{line}' is not NAME=VALUE.")
        found.setdefault(match[1], []).append(match[2])
    return found


def _texts(name: str, value: object) -> tuple[str, ...]:
    several = isinstance(value, Iterable) and not isinstance(value, str)
    items = list(value) if several else [value]  # type: ignore[call-overload]
    if not items or any(item is None for item in items):
        raise InputError(f"'{name}' has no value.")
    return tuple(dict.fromkeys(map(c_text, items)))


def _read(path: Path) -> tuple[str, str]:
    """Bytes that aren't UTF-8 pass through, as they do in CMake."""
    try:
        return path.name, path.read_bytes().decode(errors="surrogateescape")
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None


@contextmanager
def _opened(path: Path, name: str | None, may_lack: bool) -> Iterator["Store"]:
    """A built-in needs no database, since its winners ship. None is made for it."""
    from ..store.store import Store

    if path.exists():
        yield Store(path, create=False)
    elif may_lack and name in shipped_names():
        with tempfile.TemporaryDirectory() as folder:
            yield Store(Path(folder, path.name))
    else:
        raise NotFoundError(missing(path))
