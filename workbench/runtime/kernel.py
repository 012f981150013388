"""Running stored winners on a caller's arrays."""

import json
import math
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .arguments import Executable, link
from .backend import Compiled, DeviceArray, open_backend
from .binding import Binding, Build, bind, obstacle, scope_of
from .catalogue import Catalogue
from .errors import DeviceError, InputError, TemplateError, suggest
from .plan import Plan, Point, Scope
from .room import check_room
from .selection import Selection
from .staging import Staging, described
from .structs import same_fields
from .values import Values, describe, plain

_CACHE_SIZE = 1024


class _Prepared(NamedTuple):
    """All that calls with the same shapes, types and scalars have in common."""

    selection: Selection
    executable: Executable
    program: Any
    outputs: list[str]


class Kernel:
    """A template's winners as one function.

    Call it with keywords: an array for each `in` and `inout` buffer, and optionally `out` arrays,
    scalar arguments, options, and sizes that no shape tells. It returns the `out` and `inout`
    arrays in the order declared, or the only one. `inout` arrays are updated in place.

    With NumPy arrays the call returns finished results. With device arrays it only queues the
    launches, and new outputs are device arrays too. On CUDA they go on the arrays' current stream.
    A buffer that the kernel takes as a table of pointers may be a list of arrays.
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
        #: The selection behind the latest call.
        self.selection: Selection | None = None
        self._catalogue, self._lookup = catalogue, lookup
        self._backend = open_backend(queue, catalogue.backends(name, queue))
        self._fixed = dict(fixed)
        self._lock = threading.Lock()
        self._programs: dict[Build, tuple[Compiled, Any]] = {}
        self._prepared: dict[object, _Prepared] = {}
        self._load()

    def _load(self) -> None:
        """Take the signature from the database as it is now. Built programs are kept."""
        catalogue, backend = self._catalogue, self._backend.device.backend
        with self._lock, catalogue.lock:
            plan = catalogue.latest(self.name, backend)[0]
            plan.point(self._fixed)
            self._variants = [
                (json.loads(row["options"]), json.loads(row["buffer_types"]))
                for row in catalogue.variants(self.name, backend)
            ]
            self._plan, self._buffers = plan, plan.names("in", "inout", "out")
            self._prepared = {}
            self._reader = catalogue.reader

    def __repr__(self) -> str:
        return f"<Kernel {self.name}({', '.join(self._buffers)}) on {self._backend.device}>"

    def __call__(self, /, *positional: object, **keywords: Any) -> Any:
        if positional:
            raise InputError(f"Pass arrays by name, as in {self.name}({self._buffers[0]}=…).")
        if self._reader is not self._catalogue.reader:
            self._load()
        backend = self._backend
        arrays, views, memory = {}, {}, {}
        key: list[object] = []
        on_device: list[object] = []
        for name in self._buffers:
            if name in keywords:
                array = arrays[name] = keywords.pop(name)
                view = views[name] = backend.borrow(name, array) or described(backend, name, array)
                key.append((name, view[1:], view.memory is None))
                if view.memory is not None:
                    memory[name] = view.memory
                    on_device.append(array[0] if type(view.memory) is tuple else array)
        key += [(name, _hashable(name, value)) for name, value in keywords.items()]
        if (prepared := self._prepared.get(tuple(key))) is None:
            prepared = self._prepare(tuple(key), views, keywords)
        self.selection, executable, program, outputs = prepared

        backend = backend.following(on_device)
        staging = None
        if (
            len(memory) < len(executable.types)
            or executable.tables
            or tuple in map(type, memory.values())
        ):
            staging = Staging(backend, executable, arrays, memory, on_device)
        for call in executable.calls:
            backend.launch(program, call, memory)
        if staging is not None:
            staging.read_back()
        results = [arrays[name] for name in outputs]
        backend.written(results)
        return results[0] if len(results) == 1 else tuple(results)

    def _prepare(
        self, key: object, views: Mapping[str, DeviceArray], keywords: dict[str, Any]
    ) -> _Prepared:
        with self._lock:
            prepared = self._resolve(views, self._fixed | keywords)
            if len(self._prepared) >= _CACHE_SIZE:
                self._prepared.clear()
            self._prepared[key] = prepared
        return prepared

    def _options_for(self, views: Mapping[str, DeviceArray], at: Mapping[str, object]) -> Values:
        """Options that the arrays' types settle: float64 arrays mean the float64 variant.

        An option leaves its default only where the stored variants show that the default would
        take other types, and that this one option makes the difference. Where no variant fits, the
        closest is taken, so that the refusal names the odd array.
        """
        names = self._plan.names("option")
        wanted = self._plan.point({name: at[name] for name in names if name in at}).options
        dtypes = {name: view.dtype.name for name, view in views.items() if view.dtype is not None}
        base = self._catalogue.base(self.name, self._backend.device.backend)
        variants = (base and base.typed(wanted)) or self._variants
        misfits = [(options, _misfits(dtypes, types)) for options, types in variants]
        fewest = min((count for _, count in misfits), default=0)
        fitting = [options for options, count in misfits if count == fewest]
        if wanted in fitting or all(options != wanted for options, _ in variants):
            return wanted
        near = [
            options
            for options in fitting
            if len(changed := dict(options.items() - wanted.items())) == 1
            and not changed.keys() & at
        ]
        return near[0] if len(near) == 1 else wanted

    def _resolve(self, views: Mapping[str, DeviceArray], keywords: dict[str, Any]) -> _Prepared:
        plan, device = self._plan, self._backend.device
        problem, scalars = plan.names("size", "option"), plan.names("arg")
        for name in keywords:
            if name not in problem and name not in scalars:
                hint = suggest(name, [*self._buffers, *problem, *scalars])
                raise InputError(f"{self.name} takes no argument '{name}'. {hint}")
        at = {name: plain(value) for name, value in keywords.items() if name in problem}
        overrides = {name: _number(name, v) for name, v in keywords.items() if name not in problem}
        _check_ranks(views, plan)
        at |= self._options_for(views, at)
        shapes = {name: view.shape for name, view in views.items() if view.shape is not None}
        at |= plan.sizes_from(shapes, at)
        point = plan.point(at)
        if len(shapes) == len(views):
            _check_told(plan, point, at, views)
        if self._catalogue.base(self.name, device.backend):
            _check_all_told(plan, at)

        selection = self._lookup(self.name, device, **point.options, **point.sizes)
        scope = scope_of(selection._plan, device.limits, *point, selection.config, overrides)
        if reason := obstacle(scope):
            raise InputError(f"{self.name} can't run with {describe(overrides)}: {reason}")
        binding = bind(scope, overrides)
        if binding.build not in self._programs:
            compiled = self._backend.compile(binding.build, selection._typedefs)
            self._programs[binding.build] = compiled, self._backend.load(compiled)
        compiled, program = self._programs[binding.build]
        executable = link(binding, compiled)
        _check_arrays(views, binding, executable.types, str(point))
        ours = {  # the caller's device arrays exist already
            name: math.prod(buffer.shape) * executable.types[name].itemsize
            for name, buffer in binding.buffers.items()
            if buffer.role != "scratch" and (name not in views or views[name].memory is None)
        }
        check_room(ours | executable.scratch, device.limits)
        if executable.local_bytes > (limit := device.limits["local_mem_size"]):
            raise DeviceError(  # PoCL would end the caller's process instead
                f"At {point} the winner needs {executable.local_bytes:,} bytes of local memory, "
                f"and {device} has {limit:,}. Tune {self.name} at these sizes."
            )
        outputs = [name for name, b in binding.buffers.items() if b.role in ("out", "inout")]
        return _Prepared(selection, executable, program, outputs)


def _misfits(given: Mapping[str, str], known: Mapping[str, str]) -> int:
    return sum(known.get(name, dtype) != dtype for name, dtype in given.items())


def _number(name: str, value: Any) -> Any:
    """A keyword's value in Python's own types, which are those that directives compute with."""
    if isinstance(value, Mapping):
        return {field: _number(name, item) for field, item in value.items()}
    if isinstance(value, (tuple, list)):
        return tuple(_number(name, item) for item in value)
    with suppress(TypeError, ValueError):
        if (array := np.asarray(value)).dtype != object:
            return (
                _number(name, array.tolist()) if array.ndim or array.dtype.names else array.item()
            )
    raise InputError(
        f"{name} must be a number, or a list of them for a vector, or a dict for a struct."
    )


def _hashable(name: str, value: Any) -> Any:
    """A cache key that tells 0.0 from -0.0 and takes a vector argument given as a list."""
    if type(value) in (int, str):
        return value
    return repr(value if type(value) is float else _number(name, value))


def _check_ranks(views: Mapping[str, DeviceArray], plan: Plan) -> None:
    """Refuse arrays that can't tell their sizes, before a lookup is made with other sizes."""
    for name in plan.names("in", "inout", "out"):
        declared = [d for d in plan.of("in", "inout", "out") if d.name == name]
        wanted = f"[{', '.join(declared[-1].values)}]"
        if name not in views:
            if all(d.kind != "out" and not d.condition for d in declared):
                raise InputError(f"The array '{name}' of shape {wanted} is missing.")
        elif (shape := views[name].shape) is not None:
            if all(len(d.values) != len(shape) for d in declared):
                raise InputError(f"'{name}' has shape {shape}, but must be {wanted}.")
            if 0 in shape:
                raise InputError(f"'{name}' is empty: its shape is {shape}.")


def _check_told(
    plan: Plan, point: Point, told: Mapping[str, object], views: Mapping[str, DeviceArray]
) -> None:
    """Refuse to make an output at a default length where, under other options, an input tells it.

    Such a size belongs to the caller's data. One that no input ever has may well be a setting.
    """
    of_data = {extent for d in plan.of("in", "inout") for extent in d.values} & point.sizes.keys()
    scope = Scope(plan, point.options, point.sizes)
    for output in plan.of("out"):
        for size in of_data.intersection(output.values) - told.keys():
            with suppress(TemplateError):  # its condition needs a knob or the device
                if output.name not in views and scope.holds(output):
                    raise InputError(
                        f"No array tells the size {size} here. Pass {size}=… or '{output.name}'."
                    )


def _check_all_told(plan: Plan, told: Mapping[str, object]) -> None:
    """A built-in's default sizes are examples. A band 65 wide need not have kl = ku = 32."""
    if untold := [size for size in plan.names("size") if size not in told]:
        raise InputError(
            f"No array tells the size{'s' * (len(untold) > 1)} {', '.join(untold)} here. "
            f"Pass {', '.join(f'{size}=…' for size in untold)}."
        )


def _check_arrays(
    views: Mapping[str, DeviceArray], binding: Binding, types: Mapping[str, np.dtype[Any]], at: str
) -> None:
    for name in views.keys() - binding.buffers.keys():
        raise InputError(f"The selected winner takes no array '{name}' at {at}.")
    for name, buffer in binding.buffers.items():
        if name not in views:
            if buffer.role in ("in", "inout"):
                raise InputError(
                    f"The array '{name}' of shape {buffer.shape} is missing. "
                    "With these arguments the kernel needs its contents."
                )
            continue
        view, needed = views[name], math.prod(buffer.shape) * types[name].itemsize
        if view.shape is None:
            if view.nbytes < needed:
                raise InputError(f"'{name}' has {view.nbytes} bytes, but needs {needed} at {at}.")
        elif view.dtype != types[name] and not (
            view.memory is None and same_fields(view.dtype, types[name])
        ):
            raise InputError(
                f"'{name}' is {view.dtype}, but the kernel takes {types[name]} at {at}. "
                "Convert it, or name the option that selects its type, if there is one."
            )
        elif view.shape != buffer.shape:
            raise InputError(
                f"'{name}' has shape {view.shape}, but must be {buffer.shape} at {at}. "
                "Sizes that no shape tells can be passed by keyword."
            )
