"""PoCL's machine code, made without a launch and kept in our cache.

A build gives PoCL only bitcode. At a launch it compiles a variant of the kernel for that work-group
size, and for a small or a large grid, unless the program's folder in its own cache has one:

    AB/CDEF…/program.bc
    AB/CDEF…/scale/0-0-0/scale.so                    for any size, which every binary holds
    AB/CDEF…/scale/64-1-1-goffs0-smallgrid/scale.so

A binary is an archive of that folder. We keep it and each variant, and put back what is missing.

PoCL 3 removes a file before it writes it anew, and ends a process that finds it gone. That happens
when two processes build one source at once. So binaries are checked, and unpacked one at a time
into folders that no build from source writes in.
"""

import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyopencl as cl

from ...errors import BuildError, DeviceError
from ...folders import pocl_folder
from ...languages.protocols import Build
from ..protocols import Compiled, Finisher, Shelf
from .compiler import build_program
from .pocl_library import Library

_ANY_SIZE = "0-0-0"
#: A grid is small if it has fewer work-items than this along every axis.
_LARGE_GRID = 65535
#: The folder's name in a binary's header, with PoCL's cache on and off.
_FOLDER_NAME = re.compile(rb"[A-P]{2}/[A-P]{37}|_UNCACHED_\w{6}")
_HEADER_BYTES = 96
_BITCODE = b"BC\xc0\xde"
_PACKING_TRIES = 3


def _renamed(binary: bytes, ending: str = "") -> bytes:
    """The same, to be unpacked into a folder whose name has these last eight letters, or a new."""
    if not (name := _FOLDER_NAME.search(binary, 0, _HEADER_BYTES)):
        raise DeviceError("PoCL's binary has an unknown form.")
    return (
        binary[: name.end() - 8] + (ending or secrets.token_hex(4)).encode() + binary[name.end() :]
    )


@contextmanager
def _cache_locked() -> Iterator[None]:
    """Where the file system has no locks, it goes on without."""
    import fcntl  # which Windows lacks, where no PoCL comes this far

    with ExitStack() as cleanup:
        with suppress(OSError):
            cleanup.callback(os.close, descriptor := os.open(pocl_folder(), os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            cleanup.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # for a child of `fork` too
        yield


def _place(path: Path, code: bytes) -> None:
    """In one step, and with the draft outside the folders that another process may be packing."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parents[2], prefix="tmp")
    try:
        with open(descriptor, "wb") as file:
            file.write(code)
            file.flush()
            os.fsync(descriptor)  # PoCL would end the process over a file that is cut short
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise


class Variants:
    """PoCL's `LateCompiler`."""

    def __init__(self, library: Library, context: Any, device: Any) -> None:
        self._library, self._context, self._device = library, context, device
        self._specialises = self._is_on("POCL_WORK_GROUP_SPECIALIZATION")

    def _is_on(self, name: str) -> bool:
        return self._library.setting(name, "1").startswith("1")

    def _settings(self) -> list[str]:
        """Those that PoCL builds with, which the environment may no longer show."""
        return [*map(self._library.setting, ("POCL_EXTRA_BUILD_FLAGS", "POCL_WORK_GROUP_METHOD"))]

    def variant(self, total: tuple[int, ...], local: tuple[int, ...] | None) -> str:
        if not self._specialises:
            return _ANY_SIZE
        local = local or self._library.local_size((*total, 1, 1)[:3])
        return "{}-{}-{}-goffs0".format(*local, 1, 1) + "-smallgrid" * (max(total) < _LARGE_GRID)

    def load(self, compiled: Compiled, shelf: Shelf) -> tuple[dict[str, Any], Finisher]:
        if binary := shelf.read(*self._settings()):
            with suppress(BuildError, DeviceError):
                return self._load(compiled, binary, shelf)
        binary = self._packed(compiled.build)
        loaded = self._load(compiled, binary, shelf)
        shelf.write(binary, *self._settings())
        return loaded

    def _packed(self, build: Build) -> bytes:
        for _ in range(_PACKING_TRIES):
            try:
                binary = self._library.binary(build_program(self._context, self._device, build))
            except cl.Error as error:
                raise DeviceError(f"Asking for the binary: {error}") from None
            if _BITCODE in binary:
                return binary
        raise DeviceError("PoCL's binary lacks its program.")

    def _unpacked(self, build: Build, binary: bytes) -> Any:
        try:
            with _cache_locked():
                return build_program(self._context, self._device, build, binary)
        except cl.Error as error:
            raise DeviceError(f"Loading the program: {error}") from None

    def _load(
        self, compiled: Compiled, binary: bytes, shelf: Shelf
    ) -> tuple[dict[str, Any], Finisher]:
        # With its cache off, PoCL removes a program's folder afterwards, so none may be shared.
        own = _renamed(binary, "unpacked" if self._is_on("POCL_KERNEL_CACHE") else "")
        program = self._unpacked(compiled.build, own)
        try:
            kernels = {name: cl.Kernel(program, name) for name in compiled.kernels}
        except cl.Error as error:
            raise DeviceError(f"Loading the program: {error}") from None
        folder = self._library.folder(program)
        return kernels, partial(self._finish, compiled.build, binary, folder, shelf)

    def _finish(
        self, build: Build, binary: bytes, folder: Path, shelf: Shelf, kernel: str, variant: str
    ) -> None:
        name, file = (*self._settings(), kernel, variant), Path(kernel, variant, f"{kernel}.so")
        try:
            if (code := shelf.read(*name)) is None:
                is_there = (folder / file).exists()
                code = (folder / file).read_bytes() if is_there else self._made(build, binary, file)
                shelf.write(code, *name)
            if not (folder / file).exists():
                _place(folder / file, code)
        except OSError as error:
            raise DeviceError(f"PoCL can't compile {kernel} ahead of a launch: {error}") from None

    def _made(self, build: Build, binary: bytes, file: Path) -> bytes:
        """In a copy of the program, since PoCL makes only one variant of a size for each."""
        copy = self._unpacked(build, _renamed(binary))
        folder, (kernel, variant, _) = self._library.folder(copy), file.parts
        try:
            # It would compile every kernel at this size, so the others are given a stand-in.
            for general in folder.glob(f"*/{_ANY_SIZE}"):
                if general.parent.name != kernel:
                    shutil.copytree(general, general.with_name(variant), dirs_exist_ok=True)
            self._library.compile_variant(copy, variant)
            return (folder / file).read_bytes()
        finally:
            shutil.rmtree(folder, ignore_errors=True)
