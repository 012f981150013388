"""Reading other tuners' files. A file is only ever parsed, and all of it before any is stored."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ...runtime.errors import InputError
from ...store.snapshot import Snapshot, read_snapshot
from ...tuning.host_memory import explaining_shortage
from . import clblast_header, clblast_tuner, kernel_tuner, t4
from .fields import Reading, is_time
from .files import SQLITE, decoded, is_database, read_bytes

if TYPE_CHECKING:
    from ..text.reading import KernelFolder

_KNOWN = (
    "The formats are: a CLBlast database header, CLBlast's tuner JSON, a Kernel Tuner cache, T4 "
    "results, db.sqlite and the folder of a text export."
)


def _json(text: str) -> tuple[Any, tuple[str, ...]]:
    try:
        return json.loads(text), ()
    except json.JSONDecodeError as error:
        if (salvaged := kernel_tuner.salvage(text)) is None:
            raise InputError(
                f"Its JSON is damaged or cut off at line {error.lineno}, column {error.colno}: "
                f"{error.msg.removesuffix(' at').removesuffix(' starting')}."
            ) from None
    except ValueError:
        raise InputError("It holds a number with thousands of digits.") from None
    data, lost = salvaged
    return data, (f"The cache was cut off{', and its last result is incomplete' * lost}.",)


def _from_json(data: Any) -> tuple[str, Reading]:
    keys = data.keys() if isinstance(data, dict) else set()
    if "cache" in keys and keys & {"tune_params_keys", "tune_params"}:
        return "kernel-tuner", kernel_tuner.read(data)
    if "results" in keys and "kernel_family" in keys:
        return "clblast-tuner", clblast_tuner.read(data)
    if "results" in keys:
        return "t4", t4.read(data)
    if "ConfigurationSpace" in keys:
        raise InputError("It is a T1 file, which describes a search. Import its T4 results.")
    if "winners" in keys:
        raise InputError("It is a listing of winners. Export with --format text or sqlite.")
    if {"name", "config", "source"} <= keys:
        raise InputError("It is one line of a text export. Import the whole folder.")
    raise InputError(f"It is JSON of an unknown kind. {_KNOWN}")


def _without_false_times(found: Snapshot) -> Snapshot:
    """A time of zero would outclass every true one, here and as a prior."""

    def is_false(row: dict[str, Any]) -> bool:
        return row["time_ms"] is not None and not is_time(row["time_ms"])

    current = {slot["winner_id"] for slot in found["slots"].values()}
    for number, winner in found["winners"].items():
        if is_false(winner):
            if number in current:
                raise InputError(
                    f"Its winner {number} has the time {winner['time_ms']} ms, which can't be "
                    "true. Roll it back or retire it there, with `workbench winners --db`."
                )
            winner["time_ms"] = None
    return found | {"trials": {n: row for n, row in found["trials"].items() if not is_false(row)}}


class Folder(NamedTuple):
    """What a text export holds."""

    snapshot: Snapshot
    kernels: list["KernelFolder"]


Content = Reading | Snapshot | Folder


def _folder(path: Path) -> Folder:
    from ..text.reading import read_folder, snapshot_of  # which uses this package's checks

    kernels = read_folder(path)
    for kernel in kernels:
        kernel.check_sources()
    return Folder(_without_false_times(snapshot_of(kernels)), kernels)


def _parse(path: Path) -> tuple[str, Content]:
    if path.is_dir():
        return "text", _folder(path)
    if is_database(path):
        return "workbench", _without_false_times(read_snapshot(path))
    content, whole = read_bytes(path)
    found: tuple[str, Reading | Snapshot]
    if content.startswith(SQLITE):
        found = "workbench", _without_false_times(read_snapshot(path, content))
    elif content.startswith(b"PK\3\4"):
        raise InputError("It is a zip. Unpack it, and import what it holds.")
    elif content.startswith(bytes(4)):  # in no encoding does text start so
        raise InputError(f"Its format is unknown. {_KNOWN}")
    elif not (text := decoded(content)).strip():
        raise InputError("It is empty.")
    elif re.match(r"\s*[{\[]", text):
        data, notes = _json(text)
        form, reading = _from_json(data)
        found = form, reading._replace(notes=notes + reading.notes)
    elif "DatabaseEntry" in text:
        found = "clblast-header", clblast_header.read(text)
    elif re.search(r'#include "database/kernels/', text):
        raise InputError("It only includes CLBlast's tables. Import those, such as xgemv_32.hpp.")
    else:
        raise InputError(f"Its format is unknown. {_KNOWN}")
    if not whole and found[0] != "kernel-tuner":
        raise InputError("Its compression is cut off. Fetch it again.")
    if isinstance(found[1], Reading) and not found[1].sections:
        raise InputError("It holds no results.")
    return found


def read(path: Path) -> tuple[str, Content]:
    """The name of the file's format, which its content tells, and what it holds."""
    try:
        with explaining_shortage():
            return _parse(path)
    except RecursionError:
        reason = "It is nested too deeply."
    except InputError as error:
        reason = str(error)
    raise InputError(f"Can't import {path}: {reason} Nothing was changed.")
