"""Putting an export on disk, whole or not at all, and without harm to anyone else's files.

A file replaces only one of its own kind that the workbench wrote.

A folder holds a list of the files that were written into it, in the format of `sha256sum`. A later
export replaces or removes only files that are on that list and are still as they were written. A
text export has no list, which git couldn't merge, and knows its own files.
"""

import ctypes
import errno
import io
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from ..runtime.errors import MAKE_ROOM, InputError
from .kinds import kind_of
from .request import Output

Files = Mapping[str, bytes]
_FORCE = "or replace it with --force or force=True"
_KINDS = {"report": "a report", "viewer": "a page of the layout viewer", "plot": "a plot"}
_KINDS |= {"junit": "a JUnit report", "markdown": "a summary", "profile": "a profile"}
#: A larger folder is not written anew for a few changed files.
_SWAPPED_FILES = 500


def _list_name(output: Output) -> str:
    """Named after the export, so that several can share a folder."""
    return f".{output.name}.sha256"


def _with_list(output: Output, files: Files) -> Files:
    ordered = dict(sorted(files.items()))
    lines = "".join(f"{sha256(data).hexdigest()}  {name}\n" for name, data in ordered.items())
    return ordered | {_list_name(output): lines.encode()}


def as_file(output: Output) -> tuple[str, bytes]:
    """Its name and content as one file: a folder becomes a zip."""
    if isinstance(output.content, bytes):
        return output.name, output.content
    files = _with_list(output, output.content)
    return f"{output.name}.zip", _zip({f"{output.name}/{n}": data for n, data in files.items()})


def _zip(files: Files) -> bytes:
    """Without dates, and stored, since deflated bytes differ between builds of zlib."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            archive.writestr(entry, data)
    return buffer.getvalue()


def write(output: Output, path: Path, force: bool = False) -> tuple[str, ...]:
    """Write a file, a folder or, if `path` ends so, a zip. Returns notes for the user.

    With `force`, whatever file is in the way is replaced.
    """
    content, zipped = output.content, path.suffix.lower() == ".zip"
    with _explaining(path):
        if isinstance(content, bytes):
            data = _zip({output.name: content}) if zipped else content
        elif zipped:
            data = as_file(output)[1]
        elif output.owned is not None:
            return _write_folder(path, content, output.owned, force)
        else:
            listed = _listed(Path(os.path.realpath(path)), _list_name(output))
            return _write_folder(path, _with_list(output, content), listed, force)
        _write_file(path, data, output.kind, force)
    return ()


def write_text(text: str, path: Path, kind: str, force: bool) -> None:
    """A report or a picture, with the same care."""
    write(Output(path.name, text.encode(), kind=kind), path.expanduser(), force)


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = f" {MAKE_ROOM}. Nothing was replaced." * full
        raise InputError(f"Can't write {path}: {error.strerror}.{advice}") from None


@contextmanager
def _drafts(beside: Path) -> Iterator[Path]:
    """A folder on the same file system, from which a rename is atomic."""
    with tempfile.TemporaryDirectory(prefix=".workbench-", dir=beside) as folder:
        yield Path(folder)


def _put(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def is_stream(path: Path) -> bool:
    """A pipe, a device or an open file must be written through, and never replaced."""
    opened = path.as_posix().startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/"))
    return opened or (path.exists() and not path.is_file() and not path.is_dir())


def _named(kind: str) -> str:
    return _KINDS.get(kind, f"an export in {kind} format")


def check_replaceable(path: Path, kind: str, force: bool) -> None:
    """Raise unless a file of this kind may be written there. An empty one has nothing to lose."""
    with _explaining(path):
        if path.is_dir():
            raise InputError(f"Can't write {path}: it is a folder, and this export is one file.")
        if is_stream(path) or not (target := Path(os.path.realpath(path))).exists():
            return
        if any(os.path.exists(f"{target}-{log}") for log in ("journal", "wal")):
            # SQLite would play that log into the new file.
            raise InputError(
                f"{path} is a database that is in use or was left in mid-commit, so nothing was "
                "written. Choose another file."
            )
        if not force and target.stat().st_size and (found := kind_of(target)) != kind:
            if found is None:
                what = f"not {_KINDS.get(kind, 'a file')} that the workbench wrote"
            elif found == "database":
                what = "a database that no export wrote"
            else:
                what = f"{_named(found)}, not {_named(kind)}"
            raise InputError(
                f"{path} is {what}, so it was not replaced. Choose another file, {_FORCE}."
            )


def _write_file(path: Path, data: bytes, kind: str, force: bool) -> None:
    if is_stream(path):
        with path.open("ab") as stream:
            stream.write(data)
        return
    target = Path(os.path.realpath(path))
    if _holds(target, data):  # its date stays, so that nothing is rebuilt
        return
    check_replaceable(path, kind, force)
    with _drafts(target.parent) as drafts:
        _put(draft := drafts / "file", data)
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)


def _listed(folder: Path, list_name: str) -> dict[str, bool]:
    """The earlier export's files that are still there, and whether each is as it was written."""
    if not (folder / list_name).is_file():
        return {}
    lines = (folder / list_name).read_text("utf-8", "replace").splitlines()
    if not all(re.match("[0-9a-f]{64}  ", line) for line in lines):
        return {}
    found = {list_name: True}
    for line in lines:
        digest, _, name = line.partition("  ")
        path = folder / name
        inside = "\0" not in name and path.is_relative_to(folder) and path.resolve() == path
        if inside and path.is_file():
            found[name] = sha256(path.read_bytes()).hexdigest() == digest
    return found


def _write_folder(
    path: Path, files: Files, listed: Mapping[str, bool], force: bool
) -> tuple[str, ...]:
    folder = Path(os.path.realpath(path))
    if folder.exists() and not folder.is_dir():
        raise InputError(
            f"Can't write {path}: it is a file, and this export is a folder. "
            "Name a folder, or a file that ends in .zip."
        )
    ours = {name for name, intact in listed.items() if intact}
    changed = {name: data for name, data in files.items() if not _holds(folder / name, data)}
    for name in changed:
        if (folder / name).is_dir():
            raise InputError(f"{path / name} is a folder, so nothing was written. Move it.")
        if not force and name not in ours and os.path.lexists(folder / name):
            why = "was edited after it was exported" if name in listed else "is not this export's"
            raise InputError(
                f"{path / name} {why}, so nothing was written. Move it, export elsewhere, {_FORCE}."
            )
    stale = sorted(ours - files.keys())
    is_small = len(files) <= max(_SWAPPED_FILES, 2 * len(changed))
    if (changed or stale) and not (is_small and _swap_in(folder, files, changed, ours)):
        _update(folder, changed, stale)
    return tuple(
        f"{path / name} is no longer part of the export. It was edited, so it was left."
        for name in sorted(listed.keys() - ours - files.keys())
    )


def _only_holds(folder: Path, names: set[str]) -> bool:
    known = {folder / part for name in names for part in (Path(name), *Path(name).parents)}
    return all(path in known for path in folder.rglob("*"))


def _swap_in(folder: Path, files: Files, changed: Files, ours: set[str]) -> bool:
    """Put a whole new folder in place in one step. False where that can't or mustn't be done."""
    if folder.exists() and (
        Path.cwd().is_relative_to(folder)
        or os.path.ismount(folder)
        or not os.access(folder.parent, os.W_OK)
        or not os.access(folder, os.W_OK)
        or not _only_holds(folder, ours)
    ):
        return False
    with _drafts(folder.parent) as drafts:
        for name, data in files.items():
            _put(draft := drafts / "new" / name, data)
            if name not in changed:  # its date stays, so that nothing is rebuilt
                shutil.copystat(folder / name, draft)
        if folder.exists():
            shutil.copymode(folder, drafts / "new")
            # Checked again, since drafting took time, and the old folder is about to be deleted.
            return _only_holds(folder, ours) and _exchange(drafts / "new", folder)
        os.rename(drafts / "new", folder)
    return True


def _exchange(a: Path, b: Path) -> bool:
    """Linux's `renameat2`, which Python doesn't offer, and which not every file system has."""
    here, exchange = -100, 2  # AT_FDCWD and RENAME_EXCHANGE
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    return rename is not None and rename(here, bytes(a), here, bytes(b), exchange) == 0


def _update(folder: Path, changed: Files, stale: list[str]) -> None:
    """In a folder that must stay: draft every file, then rename each. A failure undoes them all."""
    with _drafts(folder) as drafts, ExitStack() as undo:
        for name, data in changed.items():
            _put(drafts / "new" / name, data)
        for number, name in enumerate([*stale, *changed]):
            target, backup = folder / name, drafts / str(number)
            for parent in reversed(target.parents):
                if not parent.exists():
                    parent.mkdir()
                    undo.callback(parent.rmdir)
            if existed := os.path.lexists(target):
                shutil.copy2(target, backup, follow_symlinks=False)
            if name in changed:
                os.replace(drafts / "new" / name, target)
            else:
                target.unlink()
            if existed:
                undo.callback(os.replace, backup, target)
            else:
                undo.callback(target.unlink)
        undo.pop_all()
    for name in stale:
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # it isn't empty
                (folder / parent).rmdir()
