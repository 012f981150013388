"""The job that runs one routine of the installed CLBlast under an override.

The data are small whole numbers, so that a right result is exact at every precision.
"""

import ctypes
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyopencl as cl

from ...runtime.backends.opencl.discovery import handle_of
from ...runtime.devices import Device
from ...tuning.workers.jobs import WorkerState
from ...tuning.workers.locks import lock_name, shared
from .families import SWITCH
from .settings import Setting

_TYPES = {16: ("H", "f2"), 32: ("S", "f4"), 64: ("D", "f8"), 3232: ("C", "c8"), 6464: ("Z", "c16")}
_COLUMN_MAJOR, _PLAIN, _TRANSPOSED = map(ctypes.c_int, (102, 111, 112))
#: NaNs follow each array, this many more than it has elements. Otherwise a kernel that reads too
#: far would be right whenever that memory happened to hold zeros.
_GUARD = 4096
#: An output and what it should hold.
Outcome = tuple[Any, Any]


class Refused(Exception):
    pass


class Library:
    def __init__(self, path: str, device: Device, precision: int) -> None:
        self._library, self._precision = ctypes.CDLL(path), precision
        self._device = handle_of(device)
        self._context = cl.Context([self._device])  # on some drivers a queue does not keep it alive
        self._queue = cl.CommandQueue(self._context)
        self._prefix, self._dtype = _TYPES[precision][0], np.dtype(_TYPES[precision][1])
        self._suffix = "u" * (self._dtype.kind == "c")
        self._random = np.random.default_rng(0)

    def override(self, kernel: str, parameters: Mapping[str, Any]) -> None:
        count = len(parameters)
        names = (ctypes.c_char_p * count)(*(name.encode() for name in parameters))
        values = (ctypes.c_size_t * count)(*parameters.values())
        where = ctypes.c_void_p(self._device.int_ptr), kernel.encode(), self._precision
        if status := self._library.CLBlastOverrideParameters(
            *where, ctypes.c_size_t(count), names, values
        ):
            raise Refused(f"OverrideParameters returned {status}")

    def _data(self, *shape: int) -> Any:
        real, imaginary = self._random.integers(-2, 3, (2, *shape))
        return real + 1j * imaginary if self._suffix else real.astype(float)

    def _scalar(self, value: float) -> Any:
        if self._precision == 16:
            return ctypes.c_uint16(int(np.float16(value).view(np.uint16)))
        part = ctypes.c_double if self._precision in (64, 6464) else ctypes.c_float
        if not self._suffix:
            return part(value)
        pair = type("Pair", (ctypes.Structure,), {"_fields_": [("re", part), ("im", part)]})
        return pair(value, 0)

    def _call(self, routine: str, output: Any, *arguments: Any) -> Any:
        """An int is a size and a float a scalar. An array brings its offset, and its stride."""
        passed, buffers = [], {}
        for one in arguments:
            if isinstance(one, np.ndarray):
                flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
                guard = np.full(one.size + _GUARD, np.nan)
                host = np.concatenate([one.ravel("F"), guard]).astype(self._dtype)
                buffers[id(one)] = cl.Buffer(self._queue.context, flags, hostbuf=host)
                stride = [len(one) if one.ndim == 2 else 1] if one.ndim else []
                passed += [
                    ctypes.c_void_p(buffers[id(one)].int_ptr),
                    *map(ctypes.c_size_t, [0, *stride]),
                ]
            elif isinstance(one, float):
                passed.append(self._scalar(one))
            else:
                passed.append(ctypes.c_size_t(one) if isinstance(one, int) else one)
        queue, name = ctypes.c_void_p(self._queue.int_ptr), f"CLBlast{self._prefix}{routine}"
        if status := getattr(self._library, name)(*passed, ctypes.byref(queue), None):
            raise Refused(f"{name} returned {status}")
        result = np.empty(output.size, self._dtype)
        cl.enqueue_copy(self._queue, result, buffers[id(output)])
        return result.reshape(output.shape, order="F")

    def axpy(self, n: int) -> Outcome:
        x, y = self._data(n), self._data(n)
        return self._call("axpy", y, n, 2.0, x, y), 2 * x + y

    def dot(self, n: int) -> Outcome:
        x, y, total = self._data(n), self._data(n), np.array(0.0)
        return self._call(f"dot{self._suffix}", total, n, total, x, y), x @ y

    def ger(self, m: int, n: int) -> Outcome:
        x, y, a = self._data(m), self._data(n), self._data(m, n)
        found = self._call(f"ger{self._suffix}", a, _COLUMN_MAJOR, m, n, 2.0, x, y, a)
        return found, 2 * np.outer(x, y) + a

    def gemv(self, m: int, n: int, turned: bool) -> Outcome:
        a = self._data(m, n)
        op, flag = (a.T, _TRANSPOSED) if turned else (a, _PLAIN)
        x, y = self._data(op.shape[1]), self._data(op.shape[0])
        return self._call("gemv", y, _COLUMN_MAJOR, flag, m, n, 2.0, a, x, 1.0, y), 2 * op @ x + y

    def gemm(self, n: int, turned: bool) -> Outcome:
        a, b, c = (self._data(n, n) for _ in range(3))
        flag = _TRANSPOSED if turned else _PLAIN
        found = self._call("gemm", c, _COLUMN_MAJOR, flag, flag, n, n, n, 2.0, a, b, 1.0, c)
        return found, 2 * (a.T @ b.T if turned else a @ b) + c


def _outcomes(library: Library, kernel: str, given: Mapping[str, Any]) -> Iterator[Outcome]:
    """Shapes are chosen so that CLBlast runs this very kernel, and not a neighbour."""
    if kernel == "Xaxpy":
        whole = 2 * given["WGS"] * given["WPT"] * given["VW"]
        yield from map(library.axpy, (whole, whole + given["WPT"] * given["VW"], whole + 1))
    elif kernel == "Xdot":
        yield library.dot(2 * given["WGS1"] * given["WGS2"] + 3)
    elif kernel == "Xger":
        yield library.ger(
            2 * given["WGS1"] * given["WPT"] + 1, 2 * given["WGS2"] * given["WPT"] + 3
        )
    elif kernel == "Xgemv":  # an even shape might go to XgemvFast
        odd = 2 * given["WGS1"] * given["WPT1"] + 1
        yield from (library.gemv(odd, odd + 2, turned) for turned in (False, True))
    elif kernel in ("XgemvFast", "XgemvFastRot"):
        stage = 2 + (turned := kernel == "XgemvFastRot")
        whole = 2 * given[f"WGS{stage}"] * given[f"WPT{stage}"]
        yield library.gemv(whole, whole, turned)
    else:  # the copies and transposes are steps of indirect GEMM
        library.override("GemmRoutine", {SWITCH: 4096 if kernel == "XgemmDirect" else 0})
        yield from (library.gemm(n, turned) for n in (256, 259) for turned in (False, True))


def verdict(
    worker: WorkerState, path: str, setting: Setting, device: Device, override: bool
) -> str:
    kernel, parameters = setting.family.name, setting.parameters
    with shared(lock_name(device)):  # it must not disturb a study's timing
        worker.announce("run")
        library = Library(path, device, setting.precision)
        try:
            if override:
                library.override(kernel, parameters)
            for found, expected in _outcomes(library, kernel, parameters):
                if wrong := np.count_nonzero(found != expected):
                    return f"{wrong} of {found.size} results were wrong"
        except (Refused, cl.Error) as error:
            return str(error)
    return ""
