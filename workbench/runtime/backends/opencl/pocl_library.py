"""What PoCL's library tells and does beyond OpenCL, through functions that it exports.

They are no promised interface, so they are called only in the releases whose signatures are known.
"""

import ctypes
import os
import re
import threading
from ctypes import POINTER, byref, c_char_p, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

import pyopencl as cl

from ...errors import DeviceError
from .pocl import is_pocl

_RELEASES = range(3, 8)
#: The variants that PoCL compiles when it is asked for a binary, with commas between them.
_WISHES = "POCL_BINARY_SPECIALIZE_WG"
_WISH_BYTES = 64
_PATH_BYTES = 8192
#: That setting belongs to the process, in which each bundle has its own copy of this module.
_lock: threading.Lock = vars(cl).setdefault("_workbench_pocl_lock", threading.Lock())


def _library_of(device: Any) -> ctypes.CDLL:
    """A process may hold several PoCLs. A device starts with the table of its own's functions."""
    table = c_void_p.from_address(device.int_ptr)
    function = ctypes.cast(table, POINTER(c_void_p))[1]
    described = (c_char_p * 4)()  # a Dl_info, which starts with the file's name
    if not ctypes.CDLL(None).dladdr(c_void_p(function), described):
        raise OSError("PoCL's library was not found")
    return ctypes.CDLL(os.fsdecode(described[0] or b""))


class Library:
    def __init__(self, device: Any, release: int) -> None:
        library = _library_of(device)
        self._setting = library.pocl_get_string_option
        self._setting.restype = c_void_p
        self._bitcode_path = library.pocl_cache_program_bc_path
        self._choose_group = library.pocl_default_local_size_optimizer
        self._program_info = ctypes.CDLL(cl._cl.__file__).clGetProgramInfo
        self._subject: list[Any] = [c_void_p(device.int_ptr)]
        self._subject += [c_void_p(), c_uint()] * (release >= 4)  # a kernel, which it doesn't read
        self._subject += [c_size_t(device.max_work_group_size)] * (release >= 7)
        with _lock:
            if len(self.setting(_WISHES)) < _WISH_BYTES:
                os.putenv(_WISHES, os.environ.get(_WISHES, "").ljust(_WISH_BYTES, ","))

    def setting(self, name: str, default: str = "") -> str:
        """As PoCL has it. Before release 7 it reads each variable of the environment only once."""
        address = self._setting(name.encode(), None)
        return os.fsdecode(ctypes.string_at(address)) if address else default

    def folder(self, program: Any) -> Path:
        """That of a program made from a binary, in PoCL's own cache."""
        path = ctypes.create_string_buffer(_PATH_BYTES)
        self._bitcode_path(path, c_void_p(program.int_ptr), c_uint(0))
        return Path(os.fsdecode(path.value)).parent

    def local_size(self, total: tuple[int, ...]) -> tuple[int, ...]:
        """The work-group that it picks for a launch of three dimensions that states none."""
        local = [c_size_t() for _ in total]
        self._choose_group(*self._subject, *map(c_size_t, total), *map(byref, local))
        return tuple(size.value for size in local)

    def binary(self, program: Any) -> bytes:
        with _lock:
            self._generate(program)
            return bytes(program.get_info(cl.program_info.BINARIES)[0])

    def compile_variant(self, program: Any, variant: str) -> None:
        """For each kernel that lacks it in the program's folder.

        The wish is written over the setting's value, since PoCL may not look for a new one.
        """
        with _lock:
            address = self._setting(_WISHES.encode(), None)
            before = ctypes.string_at(address) if address else b""
            if len(before) < len(variant):
                raise DeviceError(f"PoCL can't compile ahead of a launch while ${_WISHES} is set.")
            ctypes.memmove(address, variant.encode().ljust(len(before), b","), len(before))
            try:
                self._generate(program)
            finally:
                ctypes.memmove(address, before, len(before))

    def _generate(self, program: Any) -> None:
        """Machine code is made when a binary's size is asked. pyopencl would hold the GIL."""
        sizes = (c_size_t * program.get_info(cl.program_info.NUM_DEVICES))()
        query, room = c_uint(cl.program_info.BINARY_SIZES), c_size_t(ctypes.sizeof(sizes))
        self._program_info(c_void_p(program.int_ptr), query, room, sizes, None)


def library_for(device: Any) -> Library | None:
    """None unless it is a processor under a known PoCL."""
    platform = device.platform
    named = re.search(r"(?i)pocl (\d+)\.", platform.version)
    is_known = named and int(named[1]) in _RELEASES and "cl_khr_icd" in platform.extensions
    if not (named and is_known and is_pocl(device) and device.type & cl.device_type.CPU):
        return None
    try:
        return Library(device, int(named[1]))
    except (OSError, AttributeError, TypeError):  # a build that exports less, or Windows
        return None
