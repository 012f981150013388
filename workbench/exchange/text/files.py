"""The files of a text export: their names, and how lines and checks are spelled."""

import base64
import bz2
import json
import re
from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from ...runtime.devices import Device
from ...runtime.errors import InputError
from ...runtime.layout import FORMAT_VERSION
from ...runtime.sources import read_source
from ...runtime.values import canonical
from ...store.entries import label
from ...store.portions import Fields, Portion
from ..imports.files import decoded, read_bytes

CHECKS = "checks"
#: With it, GitHub and GitLab fold the checks away in a review.
ATTRIBUTES = f"{CHECKS}/.gitattributes", b"*.b64 linguist-generated gitlab-generated\n"
_SUFFIXES = {"": ".cl", "opencl": ".cl", "cuda": ".cu", "triton": ".py"}
_LONGEST_NAME = 100
#: A few kilobytes of bzip2 can unpack to more than the machine's memory.
_MOST_BYTES = 1 << 27
_CONFLICT = re.compile(r"(?m)^(<{7}|>{7})( |$)")
_SPACE = re.compile(r"\s*")


class Line(NamedTuple):
    said: Fields
    #: The file and the line's number, for messages.
    where: str


def file_name(text: str) -> str:
    """One that every system allows, and that no other text gets."""
    safe = re.sub(r"[^A-Za-z0-9_=,+.-]+|^[.-]|\.$", "-", text)[:_LONGEST_NAME].strip("-")
    digest = sha256(text.encode(errors="replace")).hexdigest()[:6]
    return safe if safe == text and text else f"{safe}-{digest}".lstrip("-")


def source_name(name: str, source: Mapping[str, Any]) -> str:
    language = read_source(source).plan.backend
    return file_name(name) + _SUFFIXES.get(language, f".{file_name(language)}")


def subject(portion: Portion) -> Fields:
    """The `name`, `backend`, `device`, `options` and, but for a rule, `sizes` that it is about."""
    row = next(portion[t][0] for t in ("slots", "studies", "rules", "variants") if t in portion)
    device = Device.stored(portion["devices"][row.get("device_id", 0)])
    own = row.get("device_name") or (device.name if device.backend else label(device))
    found = {"name": row["name"], "backend": device.backend, "device": own}
    return found | {part: json.loads(row[part]) for part in ("options", "sizes") if part in row}


def stem(said: Fields) -> str:
    """Where a problem's or a rule's files are, without their ending."""
    values = sorted(said["options"].items()) + sorted(said.get("sizes", {}).items())
    parts = ["rule"] * ("sizes" not in said) + [f"{name}={value}" for name, value in values]
    device = file_name(f"{said['backend'] or 'imported'} {said['device']}")
    return f"{device}/{file_name(','.join(parts) or 'any')}"


def line_of(portion: Portion) -> Fields | None:
    """What it shows to people. None if it has no winner and no rule in force."""
    if "rules" in portion and (row := portion["rules"][0])["threshold"] is not None:
        shown = {name: row[name] for name in ("expression", "threshold")}
        shown |= {side: json.loads(row[side]) for side in ("below", "above")}
    elif "slots" in portion and (slot := portion["slots"][0])["winner_id"] is not None:
        row = portion["winners"][slot["winner_id"]]
        time_ms = row["time_ms"] and float(f"{row['time_ms']:.4g}")
        shown = {"config": json.loads(row["config"]), "time_ms": time_ms, "cache": row["cache"]}
        shown["pinned"] = bool(slot["pinned"])
    else:
        return None
    about = subject(portion)
    where = {name: about.pop(name) for name in ("backend", "device")}
    return about | shown | where | {"source": row["source_id"].partition("-")[0]}


def spelled(lines: list[Fields]) -> bytes:
    text = "".join(f"{json.dumps(line, ensure_ascii=False)}\n" for line in lines)
    return text.encode(errors="backslashreplace")


def packed(name: str, content: object) -> bytes:
    """bzip2 has a checksum, and gives the same bytes everywhere, which zlib doesn't."""
    text = canonical({"format": FORMAT_VERSION, "name": name, "content": content})
    return base64.b64encode(bz2.compress(text.encode(), 1)) + b"\n"


def read_text(path: Path) -> str:
    try:
        text = decoded(read_bytes(path)[0])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if marker := _CONFLICT.search(text):
        raise InputError(
            f"{_place(path, text, marker.start())}: This is a conflict marker of git. Take one "
            "side with `git checkout --ours` or `--theirs`, for this file and for those in "
            f"{CHECKS}/ that conflict with it. Then import, tune what was lost, and export again."
        )
    return text


def _place(path: Path, text: str, offset: int) -> str:
    number = text.count("\n", 0, offset) + 1
    return f"{path}:{number}"


def unpacked(path: Path) -> tuple[str, Any]:
    """The kernel's name and the content."""
    text, unpacker = read_text(path), bz2.BZ2Decompressor()
    try:
        data = json.loads(unpacker.decompress(base64.b64decode(text), _MOST_BYTES))
        if not unpacker.eof or unpacker.unused_data or not isinstance(data["name"], str):
            raise ValueError
        if data["format"] > FORMAT_VERSION:
            raise InputError(f"{path} is from a newer release. Upgrade kernel-workbench.")
        return data["name"], data["content"]
    except InputError:
        raise
    except (OSError, ValueError, TypeError, KeyError):
        raise damaged(path) from None


def damaged(path: Path) -> InputError:
    return InputError(
        f"{path}:1: It is not as it was exported. Restore it with git, "
        "or write it anew with `workbench export --force`."
    )


def read_lines(path: Path) -> Iterator[Line]:
    """A line that a formatter has spread over several is the same line."""
    text, decoder, end = read_text(path), json.JSONDecoder(), 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        where = _place(path, text, start)
        try:
            said, end = decoder.raw_decode(text, start)
        except ValueError as error:
            why = getattr(error, "msg", "A number is too long")
            where = f"{path}:{error.lineno}" if isinstance(error, json.JSONDecodeError) else where
            raise InputError(f"{where}: This is not JSON. {why.removesuffix(' at')}.") from None
        if not isinstance(said, dict):
            raise InputError(f"{where}: A line must be a JSON object, as in the other files.")
        yield Line(said, where)
