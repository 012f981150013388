"""The right results of a problem: from `expect` in double precision, else from the default."""

import math
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.errors import InputError, TemplateError, suggest
from ...runtime.plan import Scope
from ..blas import one_blas_thread
from . import python
from .chunks import in_chunks
from .comparison import Bounds
from .fields import given_leaves, joined, leaves, retyped
from .inputs import Fixture, Inputs, Spec, as_array
from .numbers import is_inexact, wide_type
from .tolerance import Arrays, Conditioning, bounds_for, probe


@dataclass(frozen=True)
class Data:
    """What a user may supply for a problem besides its sizes and options."""

    inputs: Inputs | None = None
    expect: Callable[..., Any] | None = None
    seed: int = 0
    rtol: float | None = None
    atol: float | None = None


def _widened(array: NDArray[Any]) -> NDArray[Any]:
    wide = np.empty(array.shape, wide_type(array.dtype))
    source, target = array.reshape(-1), wide.reshape(-1)
    in_chunks(array.size, lambda piece: np.copyto(target[piece], source[piece], casting="unsafe"))
    return wide


def _fitted(name: str, value: Any, spec: Spec) -> NDArray[Any]:
    """An expected value in the output's shape and wide type."""
    array = as_array(f"The expected {name}", value)
    if not (is_inexact(array.dtype) or array.dtype.kind in "biu"):
        raise InputError(
            f"The expected {name} is a {type(value).__name__}, not an array of numbers."
        )
    if array.ndim == 0:
        array = np.broadcast_to(array, spec.shape)
    # A flat buffer may be expected as a matrix and the reverse; two different matrices may not.
    flat = 1 in (array.squeeze().ndim, len(spec.shape)) and array.size == math.prod(spec.shape)
    if not flat and array.squeeze().shape != tuple(extent for extent in spec.shape if extent != 1):
        raise InputError(
            f"The expected {name} has shape {array.shape}, but its buffer has {spec.shape}."
        )
    if array.dtype.kind == "c" and spec.dtype.kind != "c":
        raise InputError(f"The expected {name} is complex, but its buffer holds {spec.dtype}.")
    return array.astype(wide_type(spec.dtype), order="C").reshape(spec.shape)


def _leaves_of(arrays: Arrays) -> Arrays:
    return {path: leaf for n, array in arrays.items() for path, leaf in leaves(n, array).items()}


def _fitted_leaves(name: str, value: Any, spec: Spec, inputs: Arrays) -> Arrays:
    """The same for each field. One of an `inout` struct that is left out must stay as it was."""
    stated = inputs | dict(given_leaves(name, value, spec.dtype))
    if missing := [path for path in spec.leaves(name) if path not in stated]:
        raise InputError(f"Nothing is expected of {', '.join(missing)}. Give every field.")
    return {path: _fitted(path, stated[path], leaf) for path, leaf in spec.leaves(name).items()}


def _from_function(result: Any, outputs: list[str]) -> Mapping[str, Any]:
    if isinstance(result, Mapping):
        for name in result.keys() - outputs:
            raise InputError(
                f"The expect function returned '{name}', which is no output. "
                f"{suggest(name, outputs)}"
            )
        return result
    if len(outputs) == 1:
        return {outputs[0]: result}
    if isinstance(result, tuple) and len(result) == len(outputs):
        return dict(zip(outputs, result, strict=True))
    raise InputError(f"The expect function must return a dict or a tuple of {', '.join(outputs)}.")


def checked_tolerance(key: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"The tolerance {key} must be a number from 0 up, not {value!r}.")
    return float(value)


def _chosen(name: str, scope: Scope, data: Data) -> dict[str, float]:
    """The user's tolerances: the problem's, else the output's directive, else the general one."""
    chosen = {key: value for key in ("rtol", "atol") if (value := getattr(data, key)) is not None}
    directives = scope.named("tolerance")
    if not chosen and (directive := directives.get(name) or directives.get("")):
        chosen = {key: scope.value(directive, text) for key, text in directive.settings.items()}
    return {key: checked_tolerance(key, value) for key, value in chosen.items()}


def _bounds(
    name: str,
    expected: Arrays,
    conditioning: Mapping[str, Conditioning],
    scope: Scope,
    fixture: Fixture,
    data: Data,
) -> Bounds:
    """One output's, from what is known of its leaves."""
    input_types = [leaf.dtype for leaf in _leaves_of(fixture.inputs).values()]
    spec, chosen, found = fixture.specs[name], _chosen(name, scope, data), {}
    for path, leaf in spec.leaves(name).items():
        # A tolerance for a struct is meant for its floats, and not for the indices beside them.
        own = chosen if path == name or is_inexact(leaf.dtype) else {}
        found[path] = bounds_for(
            expected[path], leaf.dtype, input_types, conditioning.get(path), own
        )
    if not any(np.isfinite(bounds.expected).any() for bounds in found.values()):
        raise InputError(
            f"Every expected element of {name} is NaN or infinite, "
            "so the check would prove nothing. "
            "Give inputs that suit the kernel, with '#pragma wb init' or inputs=."
        )
    parts = ({path: bounds[part] for path, bounds in found.items()} for part in range(3))
    return Bounds(*(joined(name, spec.shape, spec.dtype, part) for part in parts))


def from_expect(scope: Scope, fixture: Fixture, data: Data) -> dict[str, Bounds]:
    """Bounds for each output that has an `expect`. A function's results replace the directives'."""
    directives = scope.named("expect")
    if not directives and data.expect is None:
        return {}
    outputs = [name for name, spec in fixture.specs.items() if spec.role != "in"]
    wide = {path: _widened(leaf) for path, leaf in _leaves_of(fixture.inputs).items()}

    def view(name: str, found: Arrays) -> NDArray[Any]:
        _, shape, dtype = fixture.specs[name]
        array = joined(name, shape, retyped(dtype, wide_type), found).view()
        array.flags.writeable = False
        return array

    def reference() -> Arrays:
        views = {name: view(name, wide) for name in fixture.inputs}
        results: Arrays = {}
        values: Mapping[str, Any] = {}

        def take(name: str, value: Any) -> None:
            results.update(_fitted_leaves(name, value, fixture.specs[name], wide))
            if name not in views:  # a later `expect` may read an `out`
                views[name] = view(name, results)

        if data.expect is not None:
            values = _from_function(python.call("expect", data.expect, scope, views), outputs)
            for name, value in values.items():
                take(name, value)
        for name, directive in sorted(
            directives.items(), key=lambda d: scope.plan.directives.index(d[1])
        ):
            if name in outputs and name not in values:
                value = python.evaluate(directive, scope, views)
                try:
                    take(name, value)
                except InputError as error:
                    raise TemplateError(str(error), directive.where) from None
        return results

    # BLAS threads spin long after their work, on the cores that the builders need. That pays only
    # for a reference with much arithmetic, which takes large inputs and large outputs.
    read = sum(array.size for array in wide.values())
    written = sum(math.prod(fixture.specs[name].shape) for name in outputs)
    with nullcontext() if written * math.sqrt(read) > 1e8 else one_blas_thread():
        expected = reference()
        with np.errstate(all="ignore"):
            conditioning = probe(reference, wide, expected)
    stated = dict.fromkeys(path.partition(".")[0] for path in expected)
    return {name: _bounds(name, expected, conditioning, scope, fixture, data) for name in stated}


def from_default(
    name: str, result: NDArray[Any], scope: Scope, fixture: Fixture, data: Data
) -> Bounds:
    """Bounds around the default's own output. Its sums may be as long as any input's extent."""
    lengths = [n for a in fixture.inputs.values() for n in (*a.shape, a.size / result.size)]
    expected = {path: _widened(leaf) for path, leaf in leaves(name, result).items()}
    conditioning = dict.fromkeys(expected, Conditioning(max(lengths, default=1)))
    return _bounds(name, expected, conditioning, scope, fixture, data)
