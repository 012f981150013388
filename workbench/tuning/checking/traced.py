"""Running `expect` as a kernel might: with rounded intermediate results, and ties broken anyhow.

`expect` gets arrays of a subclass, through which NumPy routes every operation on them. What leaves
the subclass, as through `np.asarray`, is computed as usual. `wide_torch` does the same for tensors.
"""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .tensors import Accepted

#: These pass a value on, and so add no rounding of their own.
_EXACT = frozenset(
    "maximum minimum fmax fmin clip absolute fabs negative positive conjugate copysign".split()  # noqa: SIM905
)


@dataclass
class Tracing:
    #: Changes, in place, an array of float64 that an operation has made.
    disturb: Callable[[NDArray[np.float64]], object] = lambda values: None
    #: Given an array with the searched axis last, a key for each element. The least wins a tie.
    precedence: Callable[[NDArray[Any]], NDArray[Any]] | None = None
    #: Whether a float that fits no integer becomes an arbitrary one, as it may in C.
    loose_casts: bool = False
    #: Set once `expect` has asked for a place that ties leave open.
    met_ties: bool = False


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return value.view(np.ndarray) if isinstance(value, np.ndarray) else value


def loosely_cast(floats: NDArray[Any], integers: NDArray[Any]) -> NDArray[Any]:
    return np.where(np.abs(floats - integers) < 1, integers, integers ^ 0x55)


def places(tracing: Tracing, method: str, array: NDArray[Any], axis: int | None) -> Any:
    """What an arg… method answers, with the searched axis kept. None leaves it to NumPy."""
    tracing.met_ties = True
    if tracing.precedence is None or array.dtype.kind not in "biuf":
        return None
    rows = array.reshape(-1) if axis is None else np.moveaxis(array, axis, -1)
    keys = tracing.precedence(rows)
    if method == "argsort":
        found = np.lexsort((keys, rows))
    else:
        extreme = (np.max if method == "argmax" else np.min)(rows, axis=-1, keepdims=True)
        found = np.where(rows == extreme, keys, np.inf).argmin(axis=-1, keepdims=True)
    return found if axis is None else np.moveaxis(found, -1, axis)


def traced(tracing: Tracing) -> tuple[Callable[[Any], Any], Any]:
    """A function that makes an array traced, and an `np` whose new arrays are traced too."""

    def wrap(value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value)(map(wrap, value))
        if isinstance(value, np.inexact):
            value = np.asarray(value)
        return value.view(Traced) if type(value) is np.ndarray else value

    def extreme_place(method: str) -> Callable[..., Any]:
        def place(self: Any, axis: int | None = None, out: None = None, **keep: bool) -> Any:
            usual = getattr(_plain(self), method)(axis, out, **keep)
            found = places(tracing, method, _plain(self), axis)
            return wrap(usual if found is None else found.reshape(np.shape(usual))[()])

        return place

    class Traced(Accepted):
        argmax, argmin = extreme_place("argmax"), extreme_place("argmin")

        def argsort(self, axis: Any = -1, kind: Any = None, order: Any = None, **more: Any) -> Any:
            is_stable = kind in ("stable", "mergesort") or more.get("stable")
            found = None if is_stable else places(tracing, "argsort", _plain(self), axis)
            return wrap(_plain(self).argsort(axis, kind, order, **more) if found is None else found)

        def astype(self, dtype: Any, *more: Any, **settings: Any) -> Any:
            source = _plain(self)
            result = source.astype(dtype, *more, **settings)
            if tracing.loose_casts and source.dtype.kind == "f" and result.dtype.kind in "iu":
                result = loosely_cast(source, result)
            return wrap(result)

        def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **settings: Any) -> Any:
            plain = {name: _plain(value) for name, value in settings.items()}
            result = wrap(getattr(ufunc, method)(*_plain(inputs), **plain))
            is_double = isinstance(result, np.ndarray) and result.dtype.char in "dD"
            if is_double and ufunc.__name__ not in _EXACT:
                values = _plain(result)
                for half in (values.real, values.imag) if values.dtype.kind == "c" else (values,):
                    tracing.disturb(half)
            return result

        def __array_function__(self, *call: Any) -> Any:
            return wrap(super().__array_function__(*call))

    return wrap, WrappingNumPy(wrap)


class WrappingNumPy:
    """An `np` whose functions hand their results to `wrap`."""

    def __init__(self, wrap: Callable[[Any], Any]) -> None:
        self._wrap = wrap

    def __getattr__(self, name: str) -> Any:
        found = getattr(np, name)
        if not callable(found) or isinstance(found, (type, np.ufunc, ModuleType)):
            return found
        return lambda *arguments, **settings: self._wrap(found(*arguments, **settings))
