"""Telling from its content whether the workbench wrote a file, and as what.

A kind is an export's format, or "report", "viewer", "plot", "profile", "junit" or "markdown". Any
other SQLite file is a "database". What any release wrote must stay recognised, to be written again.
"""

import csv
import json
import re
import shutil
import sqlite3
import tempfile
import zipfile
from contextlib import closing
from hashlib import sha256
from pathlib import Path

from ..runtime.devices import Device
from ..runtime.layout import APPLICATION_ID
from ..store.excerpt import EXPORTED
from .json_list import WINNER_FIELDS
from .records import device_fields

#: Enough to pass a page's styles.
_START_BYTES = 1 << 17
_PAGE = r'<!doctype html>.*?<link rel="icon" href="data:," />.*?<body class="wb">\s*<section>'
#: How the text of each kind starts. The first that fits counts.
_STARTS = {
    "header": r"/\* Tuned kernels, exported by kernel-workbench\.",
    "xmacro": r"/\* Tuned shapes, written by `workbench export --format xmacro`",
    "t4": r'\{\s*"schema_version": "1\.0\.0",\s*"metadata": \{\s*"timeunit": "milliseconds",'
    r'\s*"problems": \[\s*\{[^{}]*"name": .*?"source_hash": ',
    "viewer": rf'{_PAGE}</section>\s*<main class="wb-layout-page">',
    "report": _PAGE,
    "profile": "NVR\0",
    "junit": r'<\?xml [^>]*>\s*<testsuites name="workbench verify"',
    "markdown": r"<!-- workbench verify -->",
    "plot": r'<svg xmlns="[^"]*" width="\d+" height="\d+" font-family="sans-serif" font-size="11">'
    r"<polyline .*, log scale</text></svg>",
}
#: A file at the top of each kind of folder.
_LANDMARKS = {"bundle": "pyproject.toml", "clblast": "_clblast.h", "instances": ".cmake"}
#: A database in which exports were merged has the rows of an export of imported winners. Only its
#: layout differs: an export ends with VACUUM, which puts all tables before the indexes.
_EXCERPT = """
    SELECT (SELECT * FROM pragma_application_id) = ?
    AND (EXISTS (SELECT 1 FROM winners) OR EXISTS (SELECT 1 FROM rules))
    AND NOT EXISTS (SELECT 1 FROM trials WHERE NOT ? OR status NOT IN ('wrong', 'crashed'))
    AND NOT EXISTS (SELECT 1 FROM events WHERE reason != ?)
    AND (
        NOT EXISTS (SELECT 1 FROM winners WHERE imported IS NOT NULL)
        AND NOT EXISTS (SELECT 1 FROM rules WHERE imported IS NOT NULL)
        OR ? AND (SELECT max(rootpage) FROM sqlite_master WHERE type = 'table')
               < (SELECT min(rootpage) FROM sqlite_master WHERE type = 'index' AND sql NOT NULL)
    )
"""


def kind_of(path: Path) -> str | None:
    """None for anyone else's file. A zip has the kind of what it holds."""
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    if start.startswith(b"SQLite format 3\0"):
        return "sqlite" if _is_excerpt(path, start) else "database"
    if start.startswith(b"PK\3\4"):
        return _zipped_kind(path)
    text = start.decode(errors="replace")
    if re.match(r'\{\s*"winners":', text):
        return "json" if _is_listing(path) else None
    if text.startswith("name,backend,"):
        return "csv" if _is_heading(text.splitlines()[0]) else None
    return next((kind for kind, how in _STARTS.items() if re.match(how, text, re.DOTALL)), None)


def _is_listing(path: Path) -> bool:
    try:
        data = json.loads(path.read_bytes())
        entries = [*data.pop("winners"), *data.pop("rules")]
    except (ValueError, TypeError, KeyError, RecursionError):
        return False
    ours = (isinstance(entry, dict) and "source_hash" in entry for entry in entries)
    return bool(entries) and not data and all(ours)


def _is_heading(line: str) -> bool:
    """A table that has gained a column is its user's."""
    names = {name.partition(".")[0] for name in next(csv.reader([line]))}
    return "source_hash" in names and names <= {"name", *device_fields(Device()), *WINNER_FIELDS}


def _is_excerpt(path: Path, start: bytes) -> bool:
    """Whether it is a database of ours that has gained nothing since it was exported."""
    has_three_commits = int.from_bytes(start[24:28]) == 3  # its schema, its rows and VACUUM
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as connection:
            values = (APPLICATION_ID, has_three_commits, EXPORTED, has_three_commits)
            return bool(connection.execute(_EXCERPT, values).fetchone()[0])
    except sqlite3.Error:
        return False


def _zipped_kind(path: Path) -> str | None:
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
            # Ours are stored, and have no dates.
            if not entries or any(e.compress_type or e.date_time[0] != 1980 for e in entries):
                return None
            if len(entries) > 1:
                return _folder_kind(archive)
            with tempfile.NamedTemporaryFile() as copy, archive.open(entries[0]) as only:
                shutil.copyfileobj(only, copy)
                copy.flush()
                return kind_of(Path(copy.name))
    except (zipfile.BadZipFile, RuntimeError, EOFError, ValueError):
        return None


def _folder_kind(archive: zipfile.ZipFile) -> str | None:
    """Its last entry lists all the others, as they were written."""
    *files, listing = archive.namelist()
    names = [file.partition("/")[2] for file in files]
    digests = (sha256(archive.read(file)).hexdigest() for file in files)
    if archive.read(listing).decode() != "".join(map("{}  {}\n".format, digests, names)):
        return None
    if any("/checks/sources/" in name for name in names):
        return "text"
    if names and all(re.fullmatch(r"E=\d+,N=\d+,device_name=.*\.json", name) for name in names):
        return "vllm"
    top = [name for name in names if "/" not in name]
    return next((k for k, end in _LANDMARKS.items() if any(n.endswith(end) for n in top)), None)
