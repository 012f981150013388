"""The arrays that a problem's kernels are run on."""

import math
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...runtime.errors import InputError, suggest
from ...runtime.plan import Scope
from . import python
from .chunks import in_chunks
from .numbers import is_inexact, parts

Inputs = Mapping[str, Any] | Callable[..., Mapping[str, Any]]


class Spec(NamedTuple):
    role: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


@dataclass(frozen=True)
class Fixture:
    #: Every `in`, `out` and `inout` buffer.
    specs: dict[str, Spec]
    inputs: dict[str, NDArray[Any]]
    #: The buffers that kernels take as tables of pointers.
    tables: frozenset[str] = frozenset()

    @property
    def written_bytes(self) -> int:
        return sum(spec.nbytes for spec in self.specs.values() if spec.role == "out")


def _random(spec: Spec, seed: list[int]) -> NDArray[Any]:
    """Floats of either sign and a magnitude from 1/8 to 1; integers from 0 to 99.

    Keeping clear of zero makes every term of a sum large enough to be missed.
    """
    array = np.empty(spec.shape, spec.dtype)
    flat = parts(array).reshape(-1)

    def fill(piece: slice) -> None:
        rng = np.random.default_rng([*seed, piece.start])
        if not is_inexact(spec.dtype):
            flat[piece] = rng.integers(0, 100, piece.stop - piece.start)
            return
        values: Any = rng.random(
            piece.stop - piece.start, np.float64 if flat.itemsize == 8 else np.float32
        )
        values -= 0.5
        values *= 1.75
        values += np.copysign(0.125, values)
        flat[piece] = values

    in_chunks(flat.size, fill)
    return array


def as_array(subject: str, value: Any) -> NDArray[Any]:
    try:
        return np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{subject} is not an array: {error}") from None


def _converted(name: str, value: Any, spec: Spec) -> NDArray[Any]:
    """A private copy in the buffer's type. Floats may be rounded; nothing else may be lost."""
    array = as_array(f"The input {name}", value)
    if array.shape != spec.shape:
        raise InputError(
            f"The input {name} has shape {array.shape}, but the template says {spec.shape}."
        )
    numeric = is_inexact(array.dtype) or array.dtype.kind in "biu"
    if numeric and (array.dtype.kind != "c" or spec.dtype.kind == "c"):
        with np.errstate(all="ignore"):
            copy = array.astype(spec.dtype, order="C")
        if is_inexact(spec.dtype):
            kept = not (np.isfinite(array) & ~np.isfinite(copy)).any()
        else:
            kept = np.array_equal(copy, array)
        if kept:
            return copy
    raise InputError(
        f"The input {name} holds {array.dtype} values that don't fit the kernel's {spec.dtype}."
    )


def check_names(given: Mapping[str, Any], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"'{name}' is not an in or inout buffer. {suggest(name, known)}")


def make_fixture(scope: Scope, specs: dict[str, Spec], inputs: Inputs | None, seed: int) -> Fixture:
    """Each input comes from the user's arrays or function, else its `init`, else at random."""
    _check_room(scope, specs)
    given = inputs or {}
    if callable(given):
        given = python.call("inputs", given, scope, {"rng": np.random.default_rng(seed)})
        if not isinstance(given, Mapping):
            raise InputError("The inputs function must return a dict of arrays by buffer name.")
    check_names(given, scope.plan.names("in", "inout"))
    initialisers = scope.named("init")
    arrays = {}
    for name, spec in specs.items():
        own_seed = [seed, zlib.crc32(name.encode())]
        if name in given:
            arrays[name] = _converted(name, given[name], spec)
        elif name in initialisers:
            value = python.evaluate(
                initialisers[name], scope, {"rng": np.random.default_rng(own_seed)}
            )
            array = as_array(f"The input {name}", value)
            arrays[name] = _converted(
                name, np.full(spec.shape, array) if array.ndim == 0 else array, spec
            )
        elif spec.role != "out":
            arrays[name] = _random(spec, own_seed)
    return Fixture(specs, arrays)


def _check_room(scope: Scope, specs: Mapping[str, Spec]) -> None:
    needs = {
        f"The buffer {name} needs": (spec.nbytes, "max_mem_alloc_size")
        for name, spec in specs.items()
    }
    needs["Together the buffers need"] = (
        sum(spec.nbytes for spec in specs.values()),
        "global_mem_size",
    )
    for subject, (nbytes, limit) in needs.items():
        if nbytes > scope[limit]:
            raise InputError(
                f"{subject} {nbytes / 1e9:,.1f} GB, but the device's {limit} is "
                f"{scope[limit] / 1e9:,.1f} GB. Choose smaller sizes."
            )
