"""An operator's real work: the tensors of a call, run through `db.kernel` where they lie."""

import math
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch

from .. import forks
from ..backends.streams.arrays import ALIGNMENT, numpy_type_of
from ..errors import NotFoundError
from ..kernel import Kernel
from ..prepared import PreparedInput
from ..relayout import Relayout
from ..shapes import shapes_at
from ..signature import Signature
from .interface import Interface, device_of, views_of
from .schema import Call
from .tensors import Returning, fitted, laid_out, on_host, stacked

_CACHE_SIZE = 1024


class _Planned(NamedTuple):
    """All that calls with the same shapes, types, device and scalars have in common."""

    signature: Signature
    kernel: Kernel
    device: Any
    is_on_host: bool
    written: frozenset[str]
    #: The shape and type of each output to make.
    new: dict[str, tuple[tuple[int, ...], Any]]
    #: The tables of pointers that go as lists: given so, or misaligned within one tensor.
    split: frozenset[str]
    layouts: Mapping[str, Relayout]


def is_host(device: Any) -> bool:
    return bool(device.type == "cpu")


def _key(call: Call) -> object:
    key: list[object] = [repr(call.keywords), call.device]
    for name, given in call.tensors.items():
        if type(given) is list:
            key += name, *((t.shape, t.dtype, t.device, t.layout) for t in given)
        else:
            key += name, given.shape, given.dtype, given.device, given.layout
    return tuple(key)


class Launcher:
    """`open_kernel` takes a queue or a device, and `queue` is the one for CPU tensors."""

    def __init__(
        self, interface: Interface, open_kernel: Callable[[object], Kernel], queue: object
    ) -> None:
        self._interface, self._open_kernel, self._queue = interface, open_kernel, queue
        self._lock = threading.Lock()
        self._kernels: dict[Any, tuple[Kernel, Signature]] = {}
        self._planned: dict[object, _Planned] = {}
        #: The one behind the latest call.
        self.latest: Kernel | None = None

    def __call__(self, call: Call) -> list[Any]:
        planned = self._planned.get(key := _key(call))
        if planned is None or planned.signature is not self._interface.signature:
            if len(self._planned) >= _CACHE_SIZE:
                self._planned.clear()
            planned = self._planned[key] = self._plan(call)
        _, kernel, device, is_on_host, written, new, split, layouts = planned
        made = {n: torch.empty(shape, dtype=t, device=device) for n, (shape, t) in new.items()}
        arrays: dict[str, Any] = {}
        held = []
        copies: Returning = []
        for name, given in (call.tensors | made).items():
            returning = copies if name in written else None
            if type(given) is list and name not in split:
                given = stacked(given, returning)
            if is_on_host:
                arrays[name] = on_host(name, fitted(name, given, returning))
            elif name in split:
                arrays[name] = [fitted(name, piece, returning) for piece in given]
            elif name in layouts:
                held.append(laid_out(name, given, layouts[name]))
                arrays[name] = _prepared(kernel, name, given, held[-1], layouts[name])
            else:
                arrays[name] = fitted(name, given, returning)
        kernel(**arrays, **call.keywords)
        self.latest = kernel
        for tensor, copy in copies:
            tensor.copy_(copy)
        return self._interface.schema.results(made, written, device)

    def kernel(self, device: Any) -> Kernel:
        """The one that serves tensors on this device."""
        name, signature = self._interface.name, self._interface.signature
        forks.use_driver()  # before the lock, which a thread of the parent may have held
        with self._lock:
            kernel, known = self._kernels.get(device) or (self._open(device), signature)
            if known is not signature:
                kernel._load()
            if not self._interface.fits(kernel._plan):
                raise NotFoundError(
                    f"'{name}' has another source for {kernel._queue.device}, which takes or "
                    "returns other things than the operator does. Give each a name of its own."
                )
            self._kernels[device] = kernel, signature
        return kernel

    def _open(self, device: Any) -> Kernel:
        if is_host(device):
            return self._open_kernel(self._queue)
        try:
            return self._open_kernel(device)
        except NotFoundError as error:
            raise NotFoundError(
                f"{error} Tensors on {device} need that one. Move them to the CPU, or let the "
                "source build for both with <workbench/portable.h>."
            ) from None

    def _plan(self, call: Call) -> _Planned:
        interface = self._interface
        with interface.catalogue.snapshot(interface.name):  # which notices an edit
            signature = interface.signature
        device, views = device_of(call), views_of(call.tensors)
        point, _, arrays = interface.checked(views, call.keywords)
        kernel, is_on_host = self.kernel(device), is_host(device)
        shapes = {name: array.shape for name, array in arrays.items()}
        split: frozenset[str] = frozenset()
        layouts: Mapping[str, Relayout] = {}
        is_open = any(None in shape for shape in shapes.values())
        if any(0 in shape for shape in shapes.values()):  # nothing will be launched
            shapes = shapes_at(signature.plan, point) if is_open else shapes
        elif is_open or not is_on_host:  # only a build tells
            executable = kernel._executable(views, interface.fixed | call.keywords)
            shapes = {name: executable.bound.buffers[name].shape for name in arrays}
            layouts, tables = executable.bound.layouts, () if is_on_host else executable.tables
            split = frozenset(
                name
                for name in tables
                if type(call.tensors.get(name)) is list
                or math.prod(shapes[name][1:]) * arrays[name].dtype.itemsize % ALIGNMENT
            )
        written = frozenset(name for name, array in arrays.items() if array.role != "in")
        new = {n: (shapes[n], array.dtype) for n, array in arrays.items() if n not in views}
        return _Planned(signature, kernel, device, is_on_host, written, new, split, layouts)


def _prepared(kernel: Kernel, name: str, plain: Any, ready: Any, layout: Relayout) -> PreparedInput:
    """It doesn't keep `ready` alive."""
    view = kernel._queue.borrow(name, ready)
    assert view is not None
    dtype = numpy_type_of(name, plain.dtype)
    return PreparedInput(tuple(plain.shape), dtype, kernel._queue, layout, view.memory)
