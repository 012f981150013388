"""What a call needs besides the caller's device arrays: copies, new outputs, scratch and tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import registry
from .arguments import Executable
from .backends.protocols import DeviceArray, Memory, Queue, made_by
from .errors import InputError, PluginError
from .prepared import PreparedInput
from .slices import not_dense

_ALIGNMENT = 16


def described(queue: Queue, name: str, array: object) -> DeviceArray:
    """A NumPy array, whose memory is None; or a list of arrays, whose memory is a tuple."""
    if isinstance(array, np.ndarray):
        return DeviceArray(None, array.shape, array.dtype, 0)
    if isinstance(array, PreparedInput):
        return array.view
    if isinstance(array, (list, tuple)) and array:
        views = [queue.borrow(f"{name}[{index}]", item) for index, item in enumerate(array)]
        if (first := views[0]) is not None and first.shape is not None:
            for index, view in enumerate(views):
                if view and view.pitch:
                    raise not_dense(f"{name}[{index}]")
                if view is None or view[1:4] != first[1:4]:
                    raise InputError(
                        f"{name}[{index}] must be a device array of the same shape and type as "
                        f"{name}[0]: {first.shape}, {first.dtype}."
                    )
            memories = tuple(view.memory for view in views if view)
            addresses = tuple(view.address for view in views if view)
            return DeviceArray(memories, (len(array), *first.shape), first.dtype, 0, addresses)
    kind, hint = type(array), ""
    for backend in registry.driver_names():
        try:
            traits = registry.driver(backend).traits
        except PluginError:
            continue
        if backend != queue.device.backend and made_by(array, traits.libraries):
            hint = f" Its arrays need the {traits.title} driver: tune with --device {backend}."
    if getattr(array, "is_cpu", False):
        hint = " Pass .numpy() of a tensor on the CPU, or use db.torch_op."
    raise InputError(
        f"'{name}' is a {kind.__name__}, but must be a NumPy array or a device array "
        f"of the {queue.device.backend} driver.{hint}"
    )


class Staging:
    """Completes `arrays` with new outputs, and `memory` with all that the launches name.

    The launches get copies of the device arrays that are named in `copied`, with their bytes.
    """

    def __init__(
        self,
        queue: Queue,
        executable: Executable,
        arrays: dict[str, Any],
        memory: dict[str, Memory],
        on_device: Sequence[object],
        copied: Mapping[str, int] = {},
    ) -> None:
        self._queue = queue
        self._returning: list[tuple[NDArray[Any], Memory, Any]] = []
        self._held: list[Memory] = []
        self._blank: list[tuple[Memory, int]] = []
        for name, (role, shape, _, _) in executable.bound.buffers.items():
            if role == "scratch":
                continue
            is_table, dtype = name in executable.tables, executable.types[name]
            if name not in arrays:
                arrays[name] = self._new(shape, dtype, is_table, on_device)
                view = queue.borrow(name, arrays[name]) or described(queue, name, arrays[name])
                memory[name] = view.memory
            if memory.get(name) is None:
                if role != "in" and not arrays[name].flags.writeable:
                    raise InputError(f"'{name}' is an output, but its array is read-only.")
                layout = executable.bound.layouts.get(name)
                whole = layout.apply(arrays[name]) if layout else arrays[name]
                pieces = [self._copy(a, role, dtype) for a in (whole if is_table else [whole])]
                memory[name] = tuple(pieces) if is_table else pieces[0]
            if name in copied:
                memory[name] = self._duplicate(memory[name], copied[name])
            if is_table:
                slices = self._slices(name, memory[name], shape[0], executable.nbytes(name))
                memory[name] = queue.table(slices)
            elif type(memory[name]) is tuple:
                raise InputError(f"'{name}' is a list, but the kernel takes one array. Stack it.")
        for name, nbytes in executable.scratch.items():
            memory[name] = queue.temporary(nbytes)

    def _new(
        self, shape: tuple[int, ...], dtype: Any, is_table: bool, on_device: Sequence[object]
    ) -> Any:
        if not on_device:
            return np.empty(shape, dtype)
        if is_table:
            return [self._queue.empty(shape[1:], dtype, on_device[0]) for _ in range(shape[0])]
        return self._queue.empty(shape, dtype, on_device[0])

    def _copy(self, array: NDArray[Any], role: str, dtype: Any) -> Memory:
        """Only in the padding of structs may `dtype` differ from the array's."""
        self._held.append(memory := self._queue.temporary(array.size * dtype.itemsize))
        if role != "out":
            self._queue.write(memory, np.ascontiguousarray(array, dtype))
        else:
            self._blank.append((memory, array.size * dtype.itemsize))
        if role != "in":
            self._returning.append((array, memory, dtype))
        return memory

    def _duplicate(self, memory: Memory, nbytes: int) -> Memory:
        if type(memory) is tuple:
            return tuple(self._duplicate(piece, nbytes // len(memory)) for piece in memory)
        self._held.append(copy := self._queue.temporary(nbytes))
        self._queue.copy(copy, memory, nbytes)
        return copy

    def _slices(self, name: str, memory: Memory, count: int, nbytes: int) -> Sequence[Memory]:
        if type(memory) is tuple:
            return memory
        stride = nbytes // count
        if stride % _ALIGNMENT and count > 1:
            raise InputError(
                f"The slices of '{name}' are {stride} bytes apart, which is no multiple of "
                f"{_ALIGNMENT}. Pass a list of separate arrays."
            )
        return [self._queue.view(memory, index * stride, stride) for index in range(count)]

    def fill_outputs(self, byte: int) -> None:
        """Set every byte of the copies that only receive results."""
        for memory, nbytes in self._blank:
            self._queue.fill(memory, byte, nbytes)

    def read_back(self) -> None:
        """Bring results to the host arrays that await them."""
        for array, memory, dtype in self._returning:
            direct = array.flags.c_contiguous and array.dtype == dtype
            packed = array if direct else np.empty(array.shape, dtype)
            self._queue.read(packed, memory)
            if packed is not array:
                array[...] = packed
