"""The arrays that a problem's kernels are run on."""

import math
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...runtime.arguments import Executable
from ...runtime.errors import InputError, suggest
from ...runtime.plan import Scope
from ...runtime.room import check_room
from .. import mapped
from . import python
from .chunks import in_chunks
from .fields import Arrays, given_leaves, joined, leaves
from .mentions import mentions_of
from .numbers import is_inexact, parts
from .tensors import each, tensors_in, to_numpy
from .variations import Variation, reshaped_values

Inputs = Mapping[str, Any] | Callable[..., Mapping[str, Any]]


class Spec(NamedTuple):
    role: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def leaves(self, name: str) -> dict[str, "Spec"]:
        """Each plain field as a buffer of its own."""
        return {
            path: Spec(self.role, self.shape + leaf.shape[1:], leaf.dtype)
            for path, leaf in leaves(name, np.empty(0, self.dtype)).items()
        }


@dataclass(frozen=True)
class InputSet:
    #: Every `in`, `out` and `inout` buffer.
    specs: dict[str, Spec]
    inputs: Arrays
    #: The buffers that kernels take as tables of pointers.
    tables: frozenset[str] = frozenset()
    #: The inputs, or fields of inputs, whose values the user left open.
    free: tuple[str, ...] = ()
    #: The scalar arguments that `expect` reads, as the kernel gets them.
    scalars: Mapping[str, Any] = field(default_factory=dict)
    #: The outputs and scratch buffers of which a function is expected, with their types.
    summarised: Mapping[str, np.dtype[Any]] = field(default_factory=dict)
    #: The knobs that those functions read.
    knobs: tuple[str, ...] = ()
    #: The inputs that were given as truth values.
    masks: frozenset[str] = frozenset()

    @property
    def written_bytes(self) -> int:
        whole = (spec for name, spec in self.specs.items() if name not in self.summarised)
        return sum(spec.nbytes for spec in whole if spec.role == "out")


def specs_of(candidate: Executable) -> dict[str, Spec]:
    return {
        name: Spec(buffer.role, buffer.shape, candidate.types[name])
        for name, buffer in candidate.bound.buffers.items()
        if buffer.role != "scratch"
    }


def _random(spec: Spec, seed: list[int]) -> NDArray[Any]:
    """Floats of either sign and a magnitude from 1/8 to 1; integers from 0 to 99.

    Keeping clear of zero makes every term of a sum large enough to be missed.
    """
    array = mapped.empty(spec.shape, spec.dtype)
    flat = parts(array).reshape(-1)

    def fill(piece: slice) -> None:
        rng = np.random.default_rng([*seed, piece.start])
        count = piece.stop - piece.start
        if is_inexact(spec.dtype):
            values: Any = rng.random(count, np.float64 if flat.itemsize == 8 else np.float32)
            values -= 0.5
            values *= 1.75
            values += np.copysign(0.125, values)
        else:
            values = rng.integers(0, 100, count)
        flat[piece] = values
        mapped.release(flat[piece])

    in_chunks(flat.size, fill)
    return array


def _own_seed(seed: int, name: str) -> list[int]:
    return [seed, zlib.crc32(name.encode())]


def as_array(subject: str, value: Any) -> NDArray[Any]:
    try:
        return np.asarray(each(to_numpy, value) if tensors_in(value) else to_numpy(value))
    except (TypeError, ValueError, NotImplementedError) as error:
        raise InputError(f"{subject} is not an array: {error}") from None


def are_from_torch(inputs: Inputs) -> bool:
    if isinstance(inputs, Mapping):
        return bool(tensors_in([*inputs.values()]))
    return mentions_of(inputs).torch


def _converted(name: str, value: Any, spec: Spec) -> NDArray[Any]:
    """A private copy in the buffer's type. Floats may be rounded; nothing else may be lost."""
    array = as_array(f"The input {name}", value)
    if array.shape != spec.shape:
        raise InputError(
            f"The input {name} has shape {array.shape}, but the template says {spec.shape}."
        )
    example = ""
    numeric = is_inexact(array.dtype) or array.dtype.kind in "biu"
    if numeric and (array.dtype.kind != "c" or spec.dtype.kind == "c"):
        copy = mapped.empty(spec.shape, spec.dtype)
        source, target = array.reshape(-1), copy.reshape(-1)

        def convert(at: slice) -> Any:
            """Returns the first value that is lost, if any."""
            given = source[at]
            target[at] = own = given.astype(spec.dtype)
            mapped.release(target[at])
            is_float = is_inexact(spec.dtype)
            return given[np.isfinite(given) & ~np.isfinite(own) if is_float else own != given][:1]

        if not (lost := [value for found in in_chunks(array.size, convert) for value in found]):
            return copy
        example = f", such as {lost[0]}"
    raise InputError(
        f"The input {name} holds {array.dtype} values that don't fit the kernel's "
        f"{spec.dtype}{example}."
    )


def check_names(given: Mapping[str, Any], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"'{name}' is not an in or inout buffer. {suggest(name, known)}")


def make_input_set(
    scope: Scope, specs: dict[str, Spec], inputs: Inputs | None, seed: int
) -> InputSet:
    """Each input comes from the user's arrays or function, else its `init`, else at random."""
    check_room({name: spec.nbytes for name, spec in specs.items()}, scope)
    given = inputs or {}
    if callable(given):
        rng = np.random.default_rng(seed)
        given = python.call("inputs", given, scope, {"rng": rng}, seed=[seed])
        names = [name for name in scope.plan.names("in", "inout") if name in specs]
        if isinstance(given, tuple) and len(given) == len(names):
            given = dict(zip(names, given, strict=True))
        if not isinstance(given, Mapping):
            raise InputError("The inputs function must return a dict of arrays by buffer name.")
    check_names(given, scope.plan.names("in", "inout"))
    read = {name: spec for name, spec in specs.items() if spec.role != "out" or name in given}
    initialisers = {d.name: d for d in scope.plan.of("init") if d.name in read and scope.holds(d)}
    arrays, free, masks = {}, [], set()
    for name, spec in read.items():
        stated: dict[str, Any] = {}
        if name in given:
            stated.update(given_leaves(name, given[name], spec.dtype))
        elif name in initialisers:
            rng = np.random.default_rng(own := _own_seed(seed, name))
            value = python.evaluate(initialisers[name], scope, {"rng": rng}, seed=own)
            if isinstance(value, (int, float)):
                stated = dict.fromkeys(spec.leaves(name), value)
            else:
                stated.update(given_leaves(name, value, spec.dtype))
        made = {}
        for path, leaf in spec.leaves(name).items():
            if path not in stated:
                made[path] = _random(leaf, _own_seed(seed, path))
                free.append(path)
                continue
            array = as_array(f"The input {path}", stated[path])
            if array.ndim == 0 and path not in given:
                array = np.broadcast_to(array, leaf.shape)
            made[path] = _converted(path, array, leaf)
            if array.dtype == bool:
                masks.add(path)
        arrays[name] = joined(name, spec.shape, spec.dtype, made)
    return InputSet(specs, arrays, free=tuple(free), masks=frozenset(masks))


def resized_inputs(inputs: Inputs | None, shapes: Mapping[str, tuple[int, ...]]) -> Inputs | None:
    """The user's arrays have one shape only. In another, random samples of them stand in."""
    if not isinstance(inputs, Mapping):
        return inputs
    rng = np.random.default_rng(0)
    return {
        name: array if array.shape == shapes[name] else rng.choice(array.reshape(-1), shapes[name])
        for name, array in inputs.items()
        if name in shapes
    }


def refilled(input_set: InputSet, variation: Variation, seed: int) -> InputSet:
    """The same, with some of its random inputs turned into another kind."""
    inputs = {}
    for name, array in input_set.inputs.items():
        made = leaves(name, array)
        for path in made.keys() & variation.names:
            rng = np.random.default_rng(_own_seed(seed, path))
            made[path] = reshaped_values(variation.kind_for(path), made[path], rng)
        inputs[name] = joined(name, array.shape, array.dtype, made)
    return replace(input_set, inputs=inputs)


def with_nan_in_gaps(input_set: InputSet, widths: Mapping[str, int]) -> InputSet:
    inputs = dict(input_set.inputs)
    for name in widths.keys() & inputs.keys():
        if is_inexact(inputs[name].dtype):
            inputs[name] = inputs[name].copy()
            inputs[name][:, widths[name] :] = np.nan
    return replace(input_set, inputs=inputs)
