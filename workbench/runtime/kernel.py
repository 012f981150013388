"""Running stored winners on a caller's arrays."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from . import forks
from .arguments import Executable
from .backends.protocols import DeviceArray, Queue, Typedefs
from .binding import BoundPlan, Buffer, buffers, obstacle, scope_of
from .catalogue import Catalogue
from .choice import choose
from .discovery import open_queue
from .errors import BuildError, DeviceError, InputError, NotFoundError, WorkbenchError
from .keywords import hashable
from .overlaps import Pair, overwritten_inputs, pairs_to_watch
from .plan import BUFFER_ROLES, Point, Scope
from .prepared import PreparedInput, prepared
from .programs import Programs
from .proving import Prover
from .relayout import Relayout
from .room import check_room
from .selection import Selection
from .shapes import Views, check_arrays, empty_outputs
from .signature import Signature
from .slices import not_dense, spacing, widened
from .staging import Staging, described
from .structs import numpy_type
from .values import canonical, describe
from .warming import OnDoubt, Readiness, Warmer

_CACHE_SIZE = 1024
_NO_BUILD = (
    "none of its stored builds is for this architecture and for the constants and types that "
    "these sizes and scalars give"
)


class _Resolved(NamedTuple):
    """All that calls with the same shapes, types and scalars have in common."""

    selection: Selection
    executable: Executable
    program: Any
    outputs: list[str]
    #: Whether it needs copies, new outputs, scratch or tables.
    is_staged: bool
    #: The arrays that may overlap. None where no quick test will do.
    pairs: list[Pair] | None
    #: For each input that has a `prepare`, even if this winner takes it as it is.
    layouts: dict[str, Relayout]
    #: The caller's device arrays whose addresses the build relies on, each with its alignment.
    aligned: list[tuple[str, int]]


class Kernel:
    """A template's winners as one function, as `Database.kernel` returns it.

    Call it with keywords. It needs an array for each `in` and `inout` buffer. It also takes `out`
    arrays, scalar arguments, options, and sizes that no shape tells. It returns the `out` and
    `inout` arrays in the order declared, or the only one. `inout` arrays are updated in place.

    With NumPy arrays the call returns finished results. With device arrays it only queues the
    launches, and new outputs are device arrays too. The launches go on the arrays' current stream,
    if their library has one. A buffer that the kernel takes as a table of pointers may be a list of
    arrays. An input that shares memory with an output is copied first.

    Attributes:
        name: The kernel's name.
        selection: The `Selection` behind the latest call, or None.

    Example:
        >>> y = np.empty_like(x)
        >>> twice(x=x, y=y) is y
        True
        >>> twice.selection.size_match
        'nearest'
    """

    def __init__(
        self,
        catalogue: Catalogue,
        lookup: Callable[..., Selection],
        name: str,
        queue: object,
        fixed: Mapping[str, object],
    ) -> None:
        self.name = name
        self.selection: Selection | None = None
        self._catalogue, self._lookup = catalogue, lookup
        self._queue = open_queue(queue, catalogue.backends(name, queue))
        self._fixed = dict(fixed)
        self._lock = threading.Lock()
        self._programs = Programs(self._queue)
        self._resolved: dict[object, _Resolved] = {}
        self._sources: object = None
        self._prover = Prover(catalogue, self._queue, self._programs, self._built)
        self._warmer = Warmer(catalogue, name, self._queue.device, self._fixed, self._programs)
        self._load()
        forks.followers.add(self)

    def forked(self) -> None:
        self._sources = None  # so that the next call loads, and is refused there

    def _load(self) -> None:
        """Take the signature from the database as it is now. Built programs are kept."""
        forks.use_driver()
        catalogue, backend = self._catalogue, self._queue.device.backend
        with self._lock, catalogue.snapshot(self.name):
            signature = Signature(catalogue, self.name, backend)
            (plan := signature.plan).point(self._fixed)
            self._signature = signature
            self._plan, self._buffers = plan, plan.names("in", "inout", "out")
            self._resolved = {}
            self._sources = catalogue.sources

    def __repr__(self) -> str:
        return f"<Kernel {self.name}({', '.join(self._buffers)}) on {self._queue.device}>"

    def __call__(self, /, *positional: object, **keywords: Any) -> Any:
        if positional:
            raise InputError(f"Pass arrays by name, as in {self.name}({self._buffers[0]}=…).")
        if self._sources is not self._catalogue.sources:
            self._load()
        queue = self._queue
        arrays, views, memory = {}, {}, {}
        key: list[object] = []
        on_device: list[object] = []
        for name in self._buffers:
            if name in keywords:
                array = arrays[name] = keywords.pop(name)
                view = views[name] = queue.borrow(name, array) or described(queue, name, array)
                kind = type(array if view.memory is None else view.memory)
                key.append((name, view[1:4], view.pitch, kind))
                if view.memory is not None:
                    memory[name] = view.memory
                    on_device.append(array[0] if type(view.memory) is tuple else array)
        if keywords:
            key += [(name, hashable(name, value)) for name, value in keywords.items()]
        if (resolved := self._resolved.get(tuple(key))) is None:
            try:
                with self._lock:
                    point, scalars = self._signature.request(views, self._fixed | keywords)
                    if any(view.shape and 0 in view.shape for view in views.values()):
                        return self._empty_results(point, views, arrays)
                    resolved = self._resolve(views, arrays, point, scalars)
                    if len(self._resolved) >= _CACHE_SIZE:
                        self._resolved.clear()
                    self._resolved[tuple(key)] = resolved
            except WorkbenchError:
                if self._sources is self._catalogue.sources:
                    raise
            if resolved is None or self._sources is not self._catalogue.sources:
                return self(**arrays, **keywords)  # the source has changed meanwhile
        self.selection, executable, program, outputs, is_staged, pairs, layouts, aligned = resolved
        for name, alignment in aligned:
            if views[name].address % alignment:
                raise InputError(
                    f"{self.name} was built for arrays that start at a multiple of {alignment} "
                    f"bytes, and '{name}' doesn't. Pass a copy of it."
                )
        for name in layouts:
            if type(arrays[name]) is PreparedInput:
                memory[name] = arrays[name].memory(queue, layouts[name])

        queue = queue.following(on_device)
        needs_care = pairs is None
        for one, other, least, most in pairs or ():
            if least < views[other].address - views[one].address < most:
                needs_care = True
        if is_staged or needs_care:
            copied = overwritten_inputs(executable, views, arrays) if needs_care else {}
            staging = Staging(queue, executable, arrays, memory, on_device, copied)
            executable.enqueue(queue, program, memory)
            staging.read_back()
        else:
            executable.enqueue(queue, program, memory)
        results = [arrays[name] for name in outputs]
        queue.written(results)
        return results[0] if len(results) == 1 else tuple(results)

    def warm(self) -> Readiness:
        """Build now what the first calls would build, and return a `Readiness`.

        It builds the winner of each stored problem and the defaults, within the options and sizes
        that this kernel was opened with. A configuration that fails is named in the result and in a
        warning, and the rest are still built.

        Example:
            >>> twice.warm().failures
            ()
        """
        if self._sources is not self._catalogue.sources:
            self._load()
        return self._warmer.warm(self._first_trusted)

    def prepare(self, **keywords: Any) -> dict[str, Any]:
        """Put inputs into the layout that the winner wants, once and ahead of the calls.

        Args:
            **keywords: The keywords of a call. The inputs for which the template has a `prepare`
                line are enough. Sizes that they don't tell take their defaults.

        Returns:
            The same keywords as a dict, in which those inputs are replaced by their prepared
            copies.

        Example:
            >>> prepared = twice.prepare(x=x)
            >>> y = twice(**prepared)
        """
        if self._sources is not self._catalogue.sources:
            self._load()
        queue, result = self._queue, dict(keywords)
        arrays = {name: keywords.pop(name) for name in self._buffers if name in keywords}
        views = {n: queue.borrow(n, a) or described(queue, n, a) for n, a in arrays.items()}
        with self._lock:
            point, scalars = self._signature.request(views, self._fixed | keywords, is_whole=False)
            selection, bound = self._trusted(point, scalars)
            types = self._built(bound, selection._typedefs)[0].types
            given = {name: buffer for name, buffer in bound.buffers.items() if name in views}
            check_arrays(views, bound._replace(buffers=given), types, str(point))
        for name, layout in self._layouts(bound).items():
            if name in arrays:
                if views[name].pitch:
                    raise not_dense(name)
                plain = _on_host(queue, arrays[name], views[name], bound.buffers[name], types[name])
                result[name] = prepared(plain, queue, layout)
        return result

    def _executable(self, views: Views, keywords: Mapping[str, Any]) -> Executable:
        """What a call would launch, for an operator that has to make its tensors fit."""
        with self._lock:
            selection, bound = self._trusted(*self._signature.request(views, {**keywords}))
            return self._built(bound, selection._typedefs)[0]

    def _layouts(self, bound: BoundPlan) -> dict[str, Relayout]:
        names = (name for name in self._plan.names("prepare") if name in bound.buffers)
        return {n: bound.layouts.get(n) or Relayout((), bound.buffers[n].shape) for n in names}

    def _empty_results(self, point: Point, views: Views, arrays: dict[str, Any]) -> Any:
        shapes = empty_outputs(self._plan, point, views)
        types = self._signature.checked_types(point, views)
        others = (np.ndarray, list, PreparedInput)
        like = next((a for a in arrays.values() if not isinstance(a, others)), None)
        results = []
        for name, shape in shapes.items():
            if name not in arrays:
                if types[name].startswith("void"):
                    raise InputError(
                        f"For an empty call, pass '{name}' too, since it holds structs."
                    )
                dtype = numpy_type(types[name])
                on_host = like is None
                arrays[name] = (
                    np.empty(shape, dtype) if on_host else self._queue.empty(shape, dtype, like)
                )
            results.append(arrays[name])
        self.selection = None
        return results[0] if len(results) == 1 else tuple(results)

    def _built(self, bound: BoundPlan, typedefs: Typedefs) -> tuple[Executable, Any]:
        compiler = self._plan.language.compilers[self._queue.device.backend]
        executable, program = self._programs.linked(compiler, bound, typedefs)
        with suppress(DeviceError):  # then the launch compiles, and only the keeping is lost
            self._programs.finish(executable)
        return executable, program

    def _trusted(self, point: Point, scalars: dict[str, Any]) -> tuple[Selection, BoundPlan]:
        first = self._lookup(self.name, self._queue.device, **point.options, **point.sizes)
        return self._first_trusted(point, scalars, first, lambda selection, reason: None)

    def _first_trusted(
        self, point: Point, scalars: dict[str, Any], selection: Selection, on_doubt: OnDoubt
    ) -> tuple[Selection, BoundPlan]:
        """The first in the fallback chain whose checks cover this call and this device."""
        device = self._queue.device
        refusals: dict[str, str] = {}
        first_error: Exception | None = None

        def key(found: Selection) -> str:
            return canonical([dict(found.config), found._coverage, found._checkers])

        while True:
            error: Exception | None = None
            scope = scope_of(selection._plan, device.limits, *point, selection.config, scalars)
            if reason := obstacle(scope):
                error = InputError(f"{self.name} can't run with {describe(scalars)}: {reason}")
            elif reason := selection.unchecked:
                self._check_room(scope, point)  # or the advice to tune there would be idle
            else:
                try:
                    if (bound := self._prover.bound(selection, scope, scalars)) is None:
                        reason = _NO_BUILD
                    elif not (reason := self._prover.doubt(selection, point.sizes, bound.build)):
                        return selection, bound
                except (BuildError, DeviceError) as failure:
                    error, reason = failure, str(failure)
                on_doubt(selection, reason)
            first_error = first_error if refusals else error
            refusals[key(selection)] = reason
            try:
                with self._catalogue.snapshot(self.name):
                    selection = choose(
                        self._catalogue,
                        self.name,
                        device,
                        point,
                        True,
                        lambda s: refusals.get(key(s)),
                    )
            except NotFoundError as nothing:
                raise first_error or nothing from None

    def _check_room(self, scope: Scope, point: Point) -> None:
        types = {
            n: kind
            for n, kind in self._signature.types(point).items()
            if not kind.startswith("void")
        }
        known = ((n, buffer) for n, buffer in buffers(scope, *BUFFER_ROLES).items() if n in types)
        nbytes = {name: buffer.nbytes(numpy_type(types[name])) for name, buffer in known}
        check_room(nbytes, self._queue.device.limits)

    def _resolve(
        self, views: Views, arrays: Mapping[str, Any], point: Point, scalars: dict[str, Any]
    ) -> _Resolved:
        device = self._queue.device
        selection, bound = self._trusted(
            point, scalars | spacing(self._plan, point, views, scalars)
        )
        executable, program = self._built(bound, selection._typedefs)
        check_arrays(
            {name: widened(view) for name, view in views.items()},
            bound,
            executable.types,
            str(point),
        )
        layouts = self._layouts(bound)
        ready = {name for name, array in arrays.items() if isinstance(array, PreparedInput)}
        for name in ready - layouts.keys():
            raise InputError(f"{self.name} has no prepare for '{name}'. Pass the array itself.")
        for name in (name for name in bound.layouts if views[name].memory is not None):
            raise InputError(
                f"The kernel wants '{name}' in a layout of its own. Make that once, with "
                f"{name} = kernel.prepare({name}=…)['{name}'], and pass the result."
            )
        ours = {  # the caller's device arrays exist already
            name: executable.nbytes(name)
            for name, buffer in bound.buffers.items()
            if buffer.role != "scratch" and (name not in views or views[name].memory is None)
        }
        check_room(ours | executable.scratch, device.limits)
        if executable.local_bytes > (limit := device.limits["local_mem_size"]):
            raise DeviceError(  # PoCL would end the caller's process instead
                f"At {point} the winner needs {executable.local_bytes:,} bytes of local memory, "
                f"and {device} has {limit:,}. Tune {self.name} at these sizes."
            )
        outputs = [name for name, b in bound.buffers.items() if b.role in ("out", "inout")]
        on_device = [name for name, view in views.items() if view.memory is not None]
        has_lists = any(type(view.memory) is tuple for view in views.values())
        is_staged = (
            len(on_device) + len(ready) < len(executable.types)
            or bool(executable.tables)
            or has_lists
        )
        is_quick = not has_lists and len((views.keys() - on_device) & {*outputs}) < 2
        pairs = pairs_to_watch(executable, on_device) if is_quick else None
        alignments = {entry.alignment for entry in executable.compiled.entries.values()}
        aligned = [(name, alignment) for name in on_device for alignment in alignments]
        if aligned and has_lists:
            raise InputError(f"{self.name} takes no list of arrays. Stack it.")
        return _Resolved(
            selection, executable, program, outputs, is_staged, pairs, layouts, aligned
        )


def _on_host(queue: Queue, array: Any, view: DeviceArray, buffer: Buffer, dtype: Any) -> Any:
    if view.memory is None:
        return (
            array.plain() if isinstance(array, PreparedInput) else array.astype(dtype, copy=False)
        )
    if type(view.memory) is tuple:
        raise InputError("A list of arrays can't be prepared. Stack it.")
    queue.following([array]).read(plain := np.empty(buffer.shape, dtype), view.memory)
    return plain
