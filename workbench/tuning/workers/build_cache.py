"""Finished builds on disk, shared by every process of a user and capped in size."""

import base64
import hashlib
import json
import os
import tempfile
import zlib
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ...runtime.backends.protocols import Compiled, Parameter, Variable
from ...runtime.devices import Device
from ...runtime.languages.protocols import Build, Compiler
from ..folders import ORPHAN_SECONDS, cache_folder, remove_older

_FORMAT = 3
DEFAULT_CAP_MB = 512


def build_key(compiler: Compiler, device: Device, build: Build) -> str:
    identity = [_FORMAT, compiler.identity(device), device.name, device.architecture, *build]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()


class BuildCache:
    """A cache that can't be read or written only costs a build, so its errors are not raised."""

    def __init__(self, folder: Path | None = None, cap_bytes: int | None = None) -> None:
        self._folder = folder or cache_folder("builds")
        megabytes = os.environ.get("WORKBENCH_CACHE_MB", "")
        default = (int(megabytes) if megabytes.isdecimal() else DEFAULT_CAP_MB) << 20
        self._cap = default if cap_bytes is None else cap_bytes
        self._room = 0

    def get(self, key: str) -> Compiled | None:
        path = self._folder / key
        try:
            data = json.loads(zlib.decompress(path.read_bytes()))  # zlib's checksum catches damage
        except (OSError, ValueError, zlib.error):
            return None
        with suppress(OSError):  # a folder that is only readable still serves
            os.utime(path)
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
        )

    def put(self, key: str, compiled: Compiled) -> None:
        text = json.dumps(
            asdict(compiled), default=lambda binary: base64.b64encode(binary).decode()
        )
        packed = zlib.compress(text.encode(), 1)
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            descriptor, draft = tempfile.mkstemp(dir=self._folder, prefix="tmp")
            try:
                with open(descriptor, "wb") as file:
                    file.write(packed)
                os.replace(draft, self._folder / key)
            except BaseException:
                os.unlink(draft)  # or it would hold the last room on a full disk
                raise
            self._room -= len(packed)
            if self._room < 0:
                self._trim()

    def _trim(self) -> None:
        """Drop the least recently used entries until a tenth of the cap is free."""
        remove_older(self._folder, "tmp*", ORPHAN_SECONDS)
        entries = sorted(
            (e.stat().st_mtime, e.stat().st_size, e.path) for e in os.scandir(self._folder)
        )
        total = sum(size for _, size, _ in entries)
        for _, size, path in entries:
            if total <= 0.9 * self._cap:
                break
            Path(path).unlink(missing_ok=True)
            total -= size
        self._room = self._cap // 10
