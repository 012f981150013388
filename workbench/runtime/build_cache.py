"""Finished builds on disk, shared by a user's tuners and services, and capped in size.

An entry is code that will run. So it counts only if no other user could have written it, and if it
starts with the digest of its own key and content.
"""

import base64
import hashlib
import json
import os
import stat
import tempfile
import zlib
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from . import registry
from .backends.protocols import Compiled, Entry, Parameter, Variable
from .devices import Device
from .folders import ORPHAN_SECONDS, cache_folder, remove_older
from .languages.protocols import Build, Compiler

_FORMAT = 6
DEFAULT_CAP_MB = 512
_DIGEST_BYTES = 32
_OTHERS_WRITE = stat.S_IWGRP | stat.S_IWOTH


def _key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@cache
def _own_code(backend: str) -> str:
    """Our code and headers for a driver. Bundles of several releases may share a cache."""
    folder = Path(__file__).with_name("backends") / backend
    files = sorted(path for path in folder.rglob("*") if path.suffix in (".py", ".h"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def build_key(compiler: Compiler, device: Device, build: Build) -> str:
    """Guessed typedefs are no part of it: the compiler verifies them, and gives the same."""
    backend, more = device.backend, []
    if backend in registry.OWN_DRIVERS:
        more.append(_own_code(backend))
    if backend and (influences := getattr(registry.driver(backend), "influences", None)):
        more += influences(device)
    named = backend, device.name, device.vendor, device.architecture, device.driver
    return _key(_FORMAT, compiler.identity(device), named, more, build)


def encoded(compiled: Compiled) -> bytes:
    text = json.dumps(asdict(compiled), default=lambda binary: base64.b64encode(binary).decode())
    return text.encode()


def decoded(text: bytes) -> Compiled:
    data = json.loads(text)
    source, *lists = data["build"]
    return Compiled(
        Build(source, *map(tuple, lists)),
        None if data["binary"] is None else base64.b64decode(data["binary"]),
        {name: tuple(Parameter(*p) for p in found) for name, found in data["kernels"].items()},
        data["typedefs"],
        data["log"],
        data["resources"],
        data["assembly"],
        data["symbols"],
        tuple(Variable(s, Parameter(*p), tuple(k)) for s, p, k in data["variables"]),
        {name: Entry(**fields) for name, fields in data["entries"].items()},
        data["intermediate"],
        tuple(data["cooperative"]),
    )


def _seal(key: str, packed: bytes) -> bytes:
    return hashlib.sha256(key.encode() + packed).digest()


def _is_ours(status: os.stat_result) -> bool:
    """Root may have filled the cache, as when an image is built."""
    return os.name != "posix" or status.st_uid in (os.geteuid(), 0)


def _is_private(status: os.stat_result) -> bool:
    return _is_ours(status) and not (os.name == "posix" and status.st_mode & _OTHERS_WRITE)


def _without_waiting(path: str, flags: int) -> int:
    """For a pipe or a link in an entry's place."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0))


class BuildCache:
    """A cache that can't be read or written only costs a build, so its errors are not raised."""

    def __init__(self, folder: Path | None = None, cap_bytes: int | None = None) -> None:
        self._folder = folder or cache_folder("builds")
        megabytes = os.environ.get("WORKBENCH_CACHE_MB", "")
        default = (int(megabytes) if megabytes.isdecimal() else DEFAULT_CAP_MB) << 20
        self._cap = default if cap_bytes is None else cap_bytes
        self._room = 0

    def get(self, key: str) -> Compiled | None:
        return None if (text := self.read(key)) is None else decoded(text)

    def put(self, key: str, compiled: Compiled) -> None:
        self.write(key, encoded(compiled))

    def read(self, key: str) -> bytes | None:
        path = self._folder / key
        try:
            if not (_is_ours(self._folder.lstat()) and _is_private(self._folder.stat())):
                return None
            with open(path, "rb", opener=_without_waiting) as file:
                status = os.fstat(file.fileno())
                if not (stat.S_ISREG(status.st_mode) and _is_private(status)):
                    return None
                seal, packed = file.read(_DIGEST_BYTES), file.read()
        except OSError:
            return None
        if seal != _seal(key, packed):
            return None
        with suppress(OSError):  # a folder that is only readable still serves
            os.utime(path)
        return zlib.decompress(packed)

    def write(self, key: str, data: bytes) -> None:
        packed = zlib.compress(data, 1)
        with suppress(OSError):
            if not self._claim_folder():
                return
            descriptor, draft = tempfile.mkstemp(dir=self._folder, prefix="tmp")
            try:
                with open(descriptor, "wb") as file:
                    file.write(_seal(key, packed) + packed)
                os.replace(draft, self._folder / key)
            except BaseException:
                os.unlink(draft)  # or it would hold the last room on a full disk
                raise
            self._room -= _DIGEST_BYTES + len(packed)
            if self._room < 0:
                self._trim()

    def _claim_folder(self) -> bool:
        """Make it, or close it to other writers. False if it is another user's."""
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        status = self._folder.stat()
        if not (_is_ours(self._folder.lstat()) and _is_ours(status)):
            return False
        if not _is_private(status):
            self._folder.chmod(stat.S_IMODE(status.st_mode) & ~_OTHERS_WRITE)
        return True

    def _trim(self) -> None:
        """Drop the least recently used entries until a tenth of the cap is free."""
        remove_older(self._folder, "tmp*", ORPHAN_SECONDS)
        entries = []
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):  # another process has renamed or dropped it
                if stat.S_ISREG((status := path.lstat()).st_mode):
                    entries.append((status.st_mtime, status.st_size, path))
        total = sum(size for _, size, _ in entries)
        for _, size, path in sorted(entries):
            if total <= 0.9 * self._cap:
                break
            path.unlink(missing_ok=True)
            total -= size
        self._room = self._cap // 10


class BuildShelf(NamedTuple):
    """The `Shelf` of the build with this key."""

    cache: BuildCache
    key: str

    def read(self, *name: str) -> bytes | None:
        return self.cache.read(_key(self.key, name))

    def write(self, data: bytes, *name: str) -> None:
        self.cache.write(_key(self.key, name), data)
