"""A problem's `expect`, as a function of its inputs that computes in wide types."""

import math
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...runtime.errors import InputError, TemplateError, suggest
from ...runtime.plan import BUFFER_ROLES, Directive, Scope
from ...runtime.values import canonical
from ..blas import one_blas_thread
from ..mapped import release
from . import python
from .chunks import in_chunks
from .dialects import Dialects
from .fields import Arrays, given_leaves, joined, leaves, leaves_of, retyped
from .functions import function_lines, result_spec
from .graph import Constant, Input, Node, Scalar
from .inputs import Inputs, InputSet, Spec, as_array
from .numbers import is_inexact, wide_type
from .rounding import Rounding, TorchRun
from .tensors import each, to_numpy
from .traced import Tracing, WrappingNumPy, traced

Widening = Callable[[np.dtype[Any]], np.dtype[Any]]


@dataclass(frozen=True)
class CheckSettings:
    """What a user may supply for a problem besides its sizes and options."""

    inputs: Inputs | None = None
    expect: Callable[..., Any] | None = None
    seed: int = 0
    rtol: float | None = None
    atol: float | None = None
    #: Functions by name, besides the template's own. False leaves out all.
    baselines: Mapping[str, Callable[..., Any]] | Literal[False] | None = field(
        default=None, compare=False
    )
    #: Whether the user's inputs were tensors.
    from_torch: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether the template alone gives the inputs and what is expected."""
        return self.inputs is None and self.expect is None

    @property
    def arrays(self) -> Mapping[str, Any]:
        """The inputs that the user gave as they are, and not through a function."""
        return self.inputs if isinstance(self.inputs, Mapping) else {}

    @property
    def key(self) -> str:
        return canonical([self.seed, self.rtol, self.atol])


class Misshapen(InputError):
    """An expected value has another shape than its buffer."""


def widened(array: NDArray[Any], widening: Widening = wide_type) -> NDArray[Any]:
    wide = np.empty(array.shape, widening(array.dtype))
    source, target = array.reshape(-1), wide.reshape(-1)

    def widen(piece: slice) -> None:
        np.copyto(target[piece], source[piece], casting="unsafe")
        release(source[piece])

    in_chunks(array.size, widen)
    return wide


def _fitted(name: str, value: Any, spec: Spec, saturates: bool) -> NDArray[Any]:
    """An expected value in the output's shape and wide type. Only integers are left to wrap."""
    array: Any = value if isinstance(value, Node) else as_array(f"The expected {name}", value)
    if not (is_inexact(array.dtype) or array.dtype.kind in "biu"):
        raise InputError(
            f"The expected {name} is a {type(value).__name__}, not an array of numbers."
        )
    if array.ndim == 0:
        array = np.broadcast_to(array, spec.shape)
    # A flat buffer may be expected as a matrix and the reverse; two different matrices may not.
    flat = 1 in (array.squeeze().ndim, len(spec.shape)) and array.size == math.prod(spec.shape)
    if not flat and array.squeeze().shape != tuple(extent for extent in spec.shape if extent != 1):
        raise Misshapen(
            f"The expected {name} has shape {array.shape}, but its buffer has {spec.shape}."
        )
    if array.dtype.kind == "c" and spec.dtype.kind != "c":
        raise InputError(f"The expected {name} is complex, but its buffer holds {spec.dtype}.")
    if (
        saturates
        and is_inexact(array.dtype)
        and spec.dtype.kind in "iu"
        and spec.dtype.itemsize < 8
    ):
        array = np.clip(
            array.astype(np.float64), np.iinfo(spec.dtype).min, np.iinfo(spec.dtype).max
        )
    with np.errstate(invalid="ignore"):
        is_ready = isinstance(array, Node) and array.dtype == wide_type(spec.dtype)
        wide = array if is_ready else array.astype(wide_type(spec.dtype), order="C")
    fitted: NDArray[Any] = wide.reshape(spec.shape)
    return fitted


def _fitted_leaves(name: str, value: Any, spec: Spec, inputs: Arrays, saturates: bool) -> Arrays:
    """The same for each field. One of an `inout` struct that is left out must stay as it was."""
    stated = inputs | dict(given_leaves(name, value, spec.dtype))
    if missing := [path for path in spec.leaves(name) if path not in stated]:
        raise InputError(f"Nothing is expected of {', '.join(missing)}. Give every field.")
    return {
        path: _fitted(path, stated[path], leaf, saturates)
        for path, leaf in spec.leaves(name).items()
    }


def lines_for(scope: Scope, names: Collection[str], known: Collection[str] = ()) -> list[Directive]:
    """The `expect` lines for these, and the earlier ones that they need, in the order written."""
    wanted, found = {*names} - {*known}, []
    for directive in reversed(scope.plan.of("expect")):
        if directive.name in wanted and scope.holds(directive):
            found.append(directive)
            wanted.remove(directive.name)
            wanted |= python.names_read(directive) - {*known, *scope.plan.names("inout")}
            wanted |= {*directive.left_reads} - {*known, *scope.plan.names(*BUFFER_ROLES)}
    return found[::-1]


def _from_function(result: Any, outputs: list[str], scratch: list[str]) -> Mapping[str, Any]:
    if isinstance(result, Mapping):
        for name in result.keys() - outputs - {*scratch}:
            raise InputError(
                f"The expect function returned '{name}', which is no output. "
                f"{suggest(name, outputs + scratch)}"
            )
        return result
    if len(outputs) == 1:
        return {outputs[0]: result}
    if isinstance(result, tuple) and len(result) == len(outputs):
        return dict(zip(outputs, result, strict=True))
    raise InputError(f"The expect function must return a dict or a tuple of {', '.join(outputs)}.")


def as_in_c(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Small integers become int, and no integer grows further."""
    if is_inexact(dtype):
        return wide_type(dtype)
    return np.dtype(np.int32) if dtype.itemsize < 4 else dtype


def _read_only(value: Any) -> Any:
    if isinstance(value, np.ndarray) and not isinstance(value, Node):
        value = value.view()
        value.flags.writeable = False
    return value


def _as_scalar(value: Any, *place: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(_as_scalar(item, *place, index) for index, item in enumerate(value))
    return Scalar(value, place) if isinstance(value, (float, complex)) else value


def _as_constant(made: Any) -> Any:
    if type(made) in (tuple, list):
        return type(made)(map(_as_constant, made))
    return Constant(made) if type(made) is np.ndarray else made


def _only_floats(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return wide_type(dtype) if is_inexact(dtype) else dtype


class Expect:
    """Gives each output that has an `expect`. A function's results replace the directives'.

    If `input_set` has a scratch buffer, it gives that alone. If it `saturates`, a float beyond an
    integer output's range becomes the nearest end of that. Otherwise the overflow stays in sight.
    """

    def __init__(
        self, scope: Scope, input_set: InputSet, checks: CheckSettings, saturates: bool
    ) -> None:
        self.input_set, self._saturates = input_set, saturates
        self.leaves = leaves_of(input_set.inputs)
        self._scope = scope
        self._function = checks.expect
        roles = {name: spec.role for name, spec in input_set.specs.items()}
        self._outputs = [name for name, role in roles.items() if role in ("out", "inout")]
        self._targets = [name for name, role in roles.items() if role == "scratch"] or self._outputs
        is_scratch = self._targets is not self._outputs
        self.functions = function_lines(scope) if input_set.summarised and not is_scratch else {}
        #: Those of the buffers, and of each function's value once that is known.
        self.specs = dict(input_set.specs)
        #: The functions of which one number is expected, which holds for each of their elements.
        self.uniform: set[str] = set()
        #: Those that were taken from `functions`, since nothing is expected of them here.
        self.empty: list[str] = []
        #: The earlier lines' values that those functions read.
        self.named: dict[str, Any] = {}
        #: Whether it has anything to give.
        is_given = self._function is not None
        self.is_stated = bool(is_given or self.functions or lines_for(scope, self._targets))
        #: The ways to round that have been seen to matter, if it is written in torch.
        self.roundings: set[Rounding] = set()
        self._dialects = Dialects(input_set.masks, checks.from_torch)
        #: The inputs that are outputs too.
        self.rewritten = {p for n in self._outputs for p in input_set.specs[n].leaves(n)}
        #: The buffers for which the user's function has given a value.
        self.returned: set[str] = set()
        specs = [s for name in self._targets for s in input_set.specs[name].leaves(name).values()]
        #: Whether some output holds 64-bit integers, and so may need all their bits.
        self.has_long_output = any(s.dtype.kind in "iu" and s.dtype.itemsize == 8 for s in specs)
        #: The type in which `expect` sees an input.
        self.widening: Widening = self.widest if self.has_long_output else self._usual
        # BLAS threads spin long after their work, on the cores that the builders need. That pays
        # only for a reference with much arithmetic, which takes large inputs and large outputs.
        read = sum(array.size for array in self.leaves.values())
        self._is_heavy = sum(math.prod(spec.shape) for spec in specs) * math.sqrt(read) > 1e8

    def _types_behind(self, line: Directive) -> list[np.dtype[Any]]:
        inputs = {name: array.dtype for name, array in self.input_set.inputs.items()}
        types = ({**self.input_set.summarised, **inputs}).items()
        read = (np.empty(0, dtype) for name, dtype in types if name in line.left_reads)
        return [leaf.dtype for array in read for leaf in leaves("", array).values()]

    def _usual(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        """Bytes have room enough in an int, and uint32 is often meant to wrap."""
        return as_in_c(dtype) if dtype.itemsize == 1 or dtype == np.uint32 else wide_type(dtype)

    def widest(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        """NumPy would mix uint64 with a signed type as floats, so it serves only where none is."""
        integers = (a.dtype for a in self.leaves.values() if a.dtype.kind in "iu")
        is_alone = all(other.kind == "u" and other.itemsize >= 4 for other in integers)
        return np.dtype(np.uint64) if dtype == np.uint32 and is_alone else wide_type(dtype)

    def inputs(self, widening: Widening | None = None) -> Arrays:
        """New copies of the inputs, by default in the types that `expect` sees."""
        widening = widening or self.widening
        return {path: widened(leaf, widening) for path, leaf in self.leaves.items()}

    def first(self) -> tuple[Arrays, Arrays]:
        """The wide inputs, and the right results for them."""
        types = {leaf.dtype for leaf in self.leaves.values()}
        # An `expect` that reads an integer's bytes, as with `.view`, needs it at its own width.
        errors: dict[object, InputError] = {}
        for self.widening in (self.widening, as_in_c, _only_floats):  # noqa: B020
            if (widths := tuple(map(self.widening, types))) not in errors:
                try:
                    return (inputs := self.inputs()), self(inputs)
                except InputError as error:
                    errors[widths] = error
        raise next(iter(errors.values()))

    def __call__(
        self,
        inputs: Arrays,
        scalars: Mapping[str, Any] | None = None,
        tracing: Tracing | None = None,
        widening: Widening | None = None,
        rounding: Rounding = Rounding.MEANT,
    ) -> Arrays:
        """`widening` is the one that made `inputs`, if it is not the usual one."""
        wrap, numpy = traced(tracing) if tracing else (lambda array: array, np)
        types = {name: spec.dtype for name, spec in self.input_set.specs.items()}

        def results(run: TorchRun) -> Arrays:
            return self._results(inputs, scalars, widening or self.widening, wrap, numpy, run)

        found = results(run := TorchRun(types, tuple(self.input_set.inputs), rounding, tracing))
        self.roundings |= run.open
        # The last rounding is the kernel's to make. Before it, a result still shows its slopes.
        rounded = [n for n in found if n in self.specs and self.specs[n].dtype.name in run.rounded]
        if rounded and rounding is Rounding.MEANT:
            exact = results(replace(run, rounding=Rounding.NONE))
            for name in rounded:
                agrees = exact[name].astype(self.specs[name].dtype) == found[name]
                np.copyto(found[name], exact[name], where=agrees)
        return found

    def recorded(self) -> dict[str, Any]:
        """Its results as `Node`s, but for those that it makes without any."""
        inputs: dict[str, Any] = {
            name: Input(name, array, self.widening(array.dtype))
            for name, array in self.leaves.items()
        }
        scalars = {name: _as_scalar(value, name) for name, value in self.input_set.scalars.items()}
        numpy = WrappingNumPy(_as_constant)
        return self._results(inputs, scalars, self.widening, lambda node: node, numpy, None)

    def _results(
        self,
        inputs: Arrays,
        scalars: Mapping[str, Any] | None,
        retype: Widening,
        wrap: Callable[[Any], Any],
        numpy: Any,
        run: TorchRun | None,
    ) -> Arrays:
        specs, dialects = self.specs, replace(self._dialects, torch_run=run)

        def view(name: str, found: Arrays) -> Any:
            dtype = retyped(specs[name].dtype, retype)
            array = joined(name, specs[name].shape, dtype, found)
            return wrap(_read_only(array if array.dtype == dtype else array.astype(dtype)))

        given = {**(self.input_set.scalars if scalars is None else scalars)}
        given |= {name: view(name, inputs) for name in self.input_set.inputs}
        results: Arrays = {}

        def take(name: str, value: Any) -> None:
            if name in self.functions:
                value = each(to_numpy, value)
            if name in self.functions and name not in specs:
                spec = result_spec(value, self._types_behind(self.functions[name]))
                if 0 in spec.shape:  # as the interior of a very small array is
                    self.empty.append(self.functions.pop(name).name)
                    return
                specs[name] = spec
                self.uniform |= {name} if np.ndim(value) == 0 else set()
            if name not in specs:
                given[name] = wrap(_read_only(value))
                if any(name in line.left_reads for line in self.functions.values()):
                    self.named.setdefault(name, value)
                return
            found = _fitted_leaves(name, value, specs[name], inputs, self._saturates)
            results.update(found if name in (*self._targets, *self.functions) else {})
            if name not in self.input_set.inputs:  # a later `expect` may read an `out`
                given[name] = view(name, found)

        with nullcontext() if self._is_heavy else one_blas_thread():
            values: Mapping[str, Any] = {}
            if self._function is not None:
                returned = python.call("expect", self._function, self._scope, given, dialects)
                values = _from_function(returned, self._outputs, self._scope.plan.names("scratch"))
                self.returned.update(values)
                for name, value in values.items():
                    take(name, value)
            open_ = [
                n for n, line in self.functions.items() if values.keys().isdisjoint(line.left_reads)
            ]
            for directive in lines_for(self._scope, [*self._targets, *open_], values):
                value = python.evaluate(directive, self._scope, given, numpy, dialects)
                try:
                    take(directive.name, value)
                except InputError as error:
                    raise TemplateError(str(error), directive.where) from error
        return results
