"""Triton's interpreter, switched on for this process and brought closer to what a card does.

As it comes it computes on the bits of bfloat16 as if they were integers, cuts where a card rounds,
and has no libdevice.
"""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from types import SimpleNamespace
from typing import Any

os.environ["TRITON_INTERPRET"] = "1"  # it is read while Triton is imported

import ml_dtypes
import numpy as np
import triton.language as tl
from triton.language.extra import cuda as nvidias
from triton.language.extra import libdevice
from triton.language.extra.cuda import libdevice as nvidias_libdevice
from triton.runtime import interpreter

__all__ = ["builder", "interpreter", "numpy_type", "scalar", "tl"]

builder, Handle = interpreter.interpreter_builder, interpreter.TensorHandle
_SMALL_FLOATS = {
    "bf16": ml_dtypes.bfloat16,
    "fp8e4nv": ml_dtypes.float8_e4m3fn,
    "fp8e5": ml_dtypes.float8_e5m2,
    "fp8e4b8": ml_dtypes.float8_e4m3fnuz,
    "fp8e5b16": ml_dtypes.float8_e5m2fnuz,
}
_SAME = "exp exp2 expm1 log log2 log10 log1p sqrt cbrt sin cos tan sinh cosh tanh floor ceil trunc"
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in f"{_SAME} rint abs fmod hypot copysign".split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sinh", "cosh", "tanh")},
    **{f"fast_{name}f": getattr(np, name) for name in ("exp", "log", "log2", "sin", "cos", "tanh")},
    **{name: np.vectorize(getattr(math, name), otypes="d") for name in ("erf", "erfc")},
    **dict.fromkeys(("exp10", "fast_exp10f"), lambda x: 10**x),
    "add_rn": np.add,
    "sub_rn": np.subtract,
    "mul_rn": np.multiply,
    "rcp_rn": np.reciprocal,
    "sqrt_rn": np.sqrt,
    "finitef": np.isfinite,
    "isfinited": np.isfinite,
    **dict.fromkeys(("nearbyint", "llrint", "float2int_rn"), np.rint),
    **dict.fromkeys(("round", "llround"), lambda x: np.trunc(x + np.copysign(0.5, x))),
    **dict.fromkeys(("rsqrt", "rsqrt_rn"), lambda x: 1 / np.sqrt(x)),
    **dict.fromkeys(("fma", "fma_rn"), lambda x, y, z: x * y + z),
    **dict.fromkeys(("pow", "fast_powf"), np.power),
    **dict.fromkeys(("div_rn", "fast_dividef"), np.divide),
    **{name: getattr(np, name) for name in ("isnan", "isinf")},
    "signbit": np.signbit,
    "saturatef": lambda x: np.fmin(np.fmax(x, 0), 1),
}
_INTEGERS = {"llrint": tl.int64, "llround": tl.int64, "float2int_rn": tl.int32, "signbit": tl.int32}
_their_type, _their_conversion = interpreter._get_np_dtype, builder.create_fp_to_fp
_memory = interpreter._interpreter


@cache
def _scalar_type(name: str) -> np.dtype[Any]:
    own = _SMALL_FLOATS.get(name)
    found: np.dtype[Any] = np.dtype(own) if own else _their_type(tl.dtype(name))
    return found


def numpy_type(kind: Any) -> np.dtype[Any]:
    return np.dtype(np.uint64) if kind.scalar.is_ptr() else _scalar_type(kind.scalar.name)


def scalar(value: Any, kind: Any) -> Any:
    return tl.tensor(Handle(np.array([value], numpy_type(kind)), kind), kind)


def _widened(data: Any) -> Any:
    return data.astype(np.float32) if data.dtype.type in _SMALL_FLOATS.values() else data


def _cast(source: Any, kind: Any) -> Any:
    return Handle(_widened(source.data).astype(numpy_type(kind)), kind.scalar)


def _convert(source: Any, kind: Any, rounding: Any) -> Any:
    """A card's conversion to eight bits saturates."""
    if "fp8e4b15" in (source.dtype.scalar.name, kind.scalar.name):
        return _their_conversion(source, kind, rounding)
    exact, wanted = source.data.astype(np.float64), numpy_type(kind)
    if wanted.itemsize == 1:
        most = float(ml_dtypes.finfo(wanted).max)  # type: ignore[no-untyped-call]
        exact = np.clip(exact, -most, most)
    result = exact.astype(wanted)
    if rounding == interpreter._ir.ROUNDING_MODE.RTZ:
        result.view(f"u{wanted.itemsize}")[abs(result.astype(np.float64)) > abs(exact)] -= 1
    return Handle(result, kind.scalar)


def _dot(a: Any, b: Any, total: Any, *_: Any) -> Any:
    kind = total.data.dtype
    wide = np.float32 if kind == np.float16 else kind
    product = np.matmul(a.data.astype(wide), b.data.astype(wide))
    return Handle((product + total.data).astype(kind), total.dtype.scalar)


def _bits(data: Any) -> Any:
    return data.view(f"u{data.itemsize}")


def _load(pointers: Any, mask: Any, other: Any, kind: Any) -> Any:
    """Triton's own takes no type but NumPy's, so it is given bits."""
    bits = _bits(np.broadcast_to(other, pointers.shape).astype(kind))
    return _memory.load(pointers, mask, bits, bits.dtype).view(kind)


def _store(pointers: Any, values: Any, mask: Any) -> None:
    _memory.store(pointers, _bits(values), mask)


def _atomic(operation: Any, pointers: Any, values: Any, mask: Any, order: Any) -> Any:
    if values.dtype != ml_dtypes.bfloat16 or operation != _memory.RMW_OP.FADD:
        return _memory.atomic_rmw(operation, pointers, values, mask, order)
    before, one = np.zeros(pointers.size, values.dtype), np.ones(1, bool)
    for at in np.flatnonzero(mask):
        address = np.array([pointers.flat[at]])
        before[at] = (old := _load(address, one, 0, values.dtype))[0]
        _store(address, old + values.flat[at], one)
    return before.reshape(pointers.shape)


def _elementwise(name: str) -> Callable[..., Any]:
    def apply(*given: Any, **_: Any) -> Any:
        if name not in _FUNCTIONS:
            raise NotImplementedError(f"libdevice.{name}")
        tensors = [tl.core.to_tensor(value) for value in given]
        result = _FUNCTIONS[name](*(t.handle.data.astype(np.float64) for t in tensors))
        kind = _INTEGERS.get(name, tl.int1 if result.dtype == bool else tensors[0].dtype)
        shape = max((tensor.shape for tensor in tensors), key=len) and result.shape
        whole = tl.block_type(kind, [*shape]) if shape else kind
        return tl.tensor(Handle(result.astype(numpy_type(kind)), kind), whole)

    return apply


def _mend() -> None:
    # Triton patches its language anew at each call of a function, which takes most of its time.
    interpreter._patch_lang(SimpleNamespace(__globals__={"tl": tl, "core": tl.core}))
    interpreter._patch_lang = lambda function: None
    interpreter._get_np_dtype = numpy_type
    builder.cast_impl, builder.create_fp_to_fp, builder.create_dot = _cast, _convert, _dot
    own = {"load": _load, "store": _store, "atomic_rmw": _atomic}
    interpreter._interpreter = SimpleNamespace(**vars(_memory) | own)
    builder.options = replace(builder.options, sanitize_overflow=False)  # it only feeds assertions
    builder.get_bf16 = lambda value: scalar(value, tl.bfloat16).handle
    tl.tensor.__index__ = lambda self: int(self.handle.data.item())
    nvidias.gdc_wait = nvidias.gdc_launch_dependents = lambda: None  # launches never overlap here
    for module in (libdevice, nvidias_libdevice):
        for name in [name for name, value in vars(libdevice).items() if callable(value)]:
            setattr(module, name, _elementwise(name))


_mend()
