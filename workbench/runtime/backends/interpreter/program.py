"""Kernels loaded into Triton's interpreter, which runs their programs one by one."""

import json
import sys
import traceback
import warnings
from collections.abc import Mapping
from itertools import product
from typing import Any

from .mending import builder, numpy_type, scalar, tl  # isort: skip

import numpy as np

from ...errors import DeviceError
from ...languages.protocols import CODE_NAME
from ...languages.triton.instances import Instance
from ...languages.triton.loading import constant, load
from ...tensor_maps import TensorMap
from ..protocols import Call, Compiled, Memory
from . import reductions, syntax
from .accesses import Accesses, Stray

#: The builder's methods that touch memory, with the places of their pointers, mask and values.
_ACCESSES = {
    "create_masked_load": ("read", 0, 1, None),
    "create_masked_store": ("write", 0, 2, 1),
    "create_atomic_rmw": ("atomic", 1, 3, None),
    "create_atomic_cas": ("atomic", 0, None, None),
}


def _watch(accesses: Accesses) -> None:
    def watched(name: str, how: str, at: int, mask: int | None, values: int | None) -> Any:
        def access(*given: Any, **keywords: Any) -> Any:
            pointers = given[at]
            shape = pointers.data.shape
            chosen = np.broadcast_to(True if mask is None else given[mask].data, shape).astype(bool)
            if (addresses := pointers.data[chosen]).size:
                width = numpy_type(pointers.get_element_ty()).itemsize
                own = None if values is None else np.broadcast_to(given[values].data, shape)[chosen]
                accesses.note(how, addresses, width, own)
            return getattr(type(builder), name)(builder, *given, **keywords)

        return access

    for name, places in _ACCESSES.items():
        setattr(builder, name, watched(name, *places))


def _argument(kind: str, given: Any, memory: Mapping[str, Memory]) -> Any:
    if isinstance(given, TensorMap):
        base = _argument(f"*{kind.partition('<')[2].partition('[')[0]}", given.buffer, memory)
        shape = [scalar(extent, tl.int32) for extent in given.shape]
        strides = [*(scalar(stride, tl.int64) for stride in given.strides[:-1]), tl.constexpr(1)]
        return tl.make_tensor_descriptor(base, shape, strides, [*map(tl.constexpr, given.box)])
    own = tl.str_to_ty(kind, None)
    if isinstance(given, str):
        return scalar(memory[given].ctypes.data, own)
    return scalar(np.frombuffer(given, numpy_type(own))[0], own)


def _failure(error: BaseException, program: tuple[int, ...]) -> DeviceError:
    line = 1
    while True:
        for frame, number in traceback.walk_tb(error.__traceback__):
            line = number if frame.f_code.co_filename == CODE_NAME else line
        if error.__cause__ is None:
            break
        error = error.__cause__
    if isinstance(error, Stray):
        reason = str(error)
    elif isinstance(error, AssertionError):
        reason = f"An assertion failed. {error}"
    else:
        reason = f"The interpreter can't run this, though a GPU may: {error!r}"
    return DeviceError(f"{CODE_NAME}:{line}:1: In program {program}: {reason}")


class Program:
    def __init__(self, compiled: Compiled, watcher: type[Accesses]) -> None:
        self._watcher, data = watcher, json.loads(compiled.binary or b"")
        if data["has_assembly"]:
            raise DeviceError("Triton's interpreter can't run inline assembly. It takes a GPU.")
        self._instances = {fields[0]: Instance(*fields) for fields in data["instances"]}
        self._names = load(data["source"])
        functions = {instance.function for instance in self._instances.values()}
        self._may_wait = {name: syntax.may_wait(data["source"], name) for name in functions}
        syntax.adopt(self._names)
        reductions.install()

    def run(self, call: Call, memory: Mapping[str, Memory]) -> None:
        instance = self._instances[call.kernel]
        for name, nbytes in call.zeroed:
            memory[name][:nbytes] = 0
        kinds = {name: kind for name, kind in instance.types.items() if kind != "constexpr"}
        function = self._names[instance.function].rewrite()
        grid, index = (*call.global_size, 1, 1)[:3], (0, 0, 0)
        _watch(accesses := self._watcher(memory, self._may_wait[instance.function]))
        builder.set_grid_dim(*grid)
        try:
            pairs = zip(kinds.items(), call.arguments, strict=True)
            arguments = {name: _argument(kind, given, memory) for (name, kind), given in pairs}
            arguments |= {n: constant(v) for n, v in instance.constants.items() if n not in kinds}
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                for number, (z, y, x) in enumerate(product(*map(range, grid[::-1]))):
                    builder.set_grid_idx(*(index := (x, y, z)))
                    accesses.begin(number)
                    function(**arguments)
        except MemoryError:
            raise
        except Exception as error:
            raise _failure(error, index[: len(call.global_size)]) from None
        finally:
            accesses.end(call.kernel)
            sys.stdout.flush()
