"""Running torch code in double precision, whatever types it asks for. This imports torch.

The probes shake the inputs by far less than a float32 can hold, so one `.float()` would blind them.
Here a tensor holds doubles, and only claims the type that it would have had. After
`h = x.float()`, `h.dtype` is float32 and nothing is lost. Tensors from elsewhere, such as a
module's weights, are widened where they are used, and are themselves left as they are.
"""

import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from .numbers import is_inexact
from .rounding import TorchRun
from .tensors import as_operand, each, is_tensor, tensors_in, to_numpy, to_torch
from .torch_ties import SEARCHES, break_ties
from .traced import loosely_cast

_CLAIM = "_workbench_type"
_WIDE = (torch.float64, torch.complex128)
_CASTS = {
    "float": torch.float32,
    "double": torch.float64,
    "half": torch.float16,
    "bfloat16": torch.bfloat16,
    "cfloat": torch.complex64,
    "cdouble": torch.complex128,
}
_CONVERSIONS = ("to", "type", "type_as", "tensor", "as_tensor", "asarray")
#: These pass values on, and so add no rounding of their own.
_EXACT = frozenset(
    """getitem setitem clone copy contiguous detach cpu view view_as reshape reshape_as
    flatten unflatten ravel squeeze unsqueeze t transpose permute expand expand_as narrow select
    split chunk unbind cat concat concatenate stack hstack vstack flip roll repeat tile pad tril
    triu repeat_interleave diag gather take take_along_dim embedding where fill zero max min amax
    amin aminmax maximum minimum fmax fmin clamp clip clamp_min clamp_max relu relu6 hardtanh abs
    neg negative copysign sort topk kthvalue median cummax cummin unique unfold nan_to_num complex
    conj resolve_conj requires_grad""".split()  # noqa: SIM905
)
_EXACT_FAMILIES = ("index_", "scatter", "masked_", "new_", "max_pool")
#: These compute nothing, and must see the tensors themselves.
_PASSED = frozenset(
    """set delete array_wrap size dim numel len stride data_ptr is_contiguous backward grad deepcopy
    has_compatible_shallow_copy_type""".split()  # noqa: SIM905
)


def _is_float(dtype: Any) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def _wide(dtype: Any) -> Any:
    return _WIDE[dtype.is_complex] if _is_float(dtype) else dtype


def _precision(tensor: Any) -> Any:
    """The real type that it has, or claims."""
    return getattr(tensor, _CLAIM, tensor.dtype).to_real()


def _claimed(tensor: Any) -> Any:
    if not tensor.is_complex():
        return _precision(tensor)
    return torch.complex128 if _precision(tensor) == torch.float64 else torch.complex64


def _claiming(tensor: Any, dtype: Any) -> Any:
    setattr(tensor, _CLAIM, dtype)
    return tensor


def _widened(value: Any) -> Any:
    """An argument of a function. All the work is done on the CPU."""
    if isinstance(value, torch.dtype):
        return _wide(value)
    return value.to("cpu", _wide(value.dtype)) if is_tensor(value) else value


def _narrowed(value: Any) -> Any:
    return value.to("cpu", _claimed(value)) if is_tensor(value) else value


def _result_type(operands: list[Any], arguments: list[Any]) -> Any:
    """That of the floats which torch would have returned."""
    stated = [a for a in arguments if isinstance(a, torch.dtype) and _is_float(a)]
    floats = [tensor for tensor in operands if _is_float(tensor.dtype)]
    types = stated or [*{_precision(t) for t in [t for t in floats if t.ndim] or floats}]
    if len(types) > 1:
        types = [torch.float32 if dtype.itemsize == 1 else dtype for dtype in types]
    return reduce(torch.promote_types, types) if types else torch.get_default_dtype()


def _halves(tensor: Any) -> tuple[Any, ...]:
    """Views through which a change escapes autograd's notice."""
    values = tensor.detach().resolve_conj().resolve_neg().numpy()
    return (values.real, values.imag) if tensor.is_complex() else (values,)


def _memory(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr()) if tensor.layout == torch.strided else 0


def _scaled_mm(
    input: Any, mat2: Any, scale_a: Any, scale_b: Any, bias: Any = None, *_: Any, **__: Any
) -> Any:
    return (input * scale_a) @ (mat2 * scale_b) + (0 if bias is None else bias)


class _Widening(TorchFunctionMode):  # type: ignore[misc, unused-ignore]
    def __init__(self, run: TorchRun) -> None:
        super().__init__()
        self._run = run

    def __torch_function__(
        self, function: Any, _: object, given: Any = (), settings: Any = None
    ) -> Any:
        full = getattr(function, "__name__", "")
        name = full.strip("_")
        if name in _PASSED:
            return function(*given, **settings or {})
        given, settings = each(as_operand, (given, settings or {}))
        if name == "get":
            return self._attribute(function, given[0])
        if settings.get("device") is not None:
            settings["device"] = "cpu"
        if name in _CONVERSIONS and given and isinstance(given[0], np.ndarray):
            given = (to_torch(given[0]), *given[1:])
        if given and is_tensor(first := given[0]):
            others = [*given[1:], *settings.values()]
            if name in ("numpy", "array"):
                return function(first.detach().cpu(), *given[1:], **settings)
            if name == "element_size":
                return _claimed(first).itemsize
            if name in _CASTS or (name in _CONVERSIONS and (others or name != "type")):
                return self._converted(name, first, others, bool(settings.get("copy")))
            if name == "view" and others and isinstance(others[0], torch.dtype):
                return each(self._adopted, _narrowed(first).view(others[0]))
        is_in_place = (full.endswith("_") and not full.endswith("__")) or (
            name in ("setitem", "iadd", "isub", "imul", "itruediv", "idiv", "ipow", "iand", "ior")
        )
        target = given[0] if is_in_place and given else settings.get("out")
        return self._computed(function, name, given, settings, target)

    def _attribute(self, getter: Any, tensor: Any) -> Any:
        value = getter(tensor)
        if not hasattr(tensor, _CLAIM):
            return value
        if isinstance(value, torch.dtype):
            return _claimed(tensor)
        return _claiming(value, _precision(tensor)) if is_tensor(value) else value

    def _adopted(self, value: Any) -> Any:
        """A result that torch has made in a type of its own choice."""
        if not is_tensor(value) or value.is_meta:
            return value
        is_narrow = _is_float(value.dtype) and value.dtype not in _WIDE
        return _claiming(_widened(value), value.dtype) if is_narrow else value.cpu()

    def _round(self, tensor: Any, is_cast: bool) -> None:
        dtype = _precision(tensor)
        if self._run.rounds(str(dtype).removeprefix("torch."), is_cast):
            for half in _halves(tensor):
                half[...] = to_torch(half).to(dtype).double().numpy()

    def _converted(self, name: str, tensor: Any, others: list[Any], is_copy: bool) -> Any:
        types = (_claimed(a) if is_tensor(a) else getattr(a, "dtype", a) for a in others)
        stated = next((dtype for dtype in types if isinstance(dtype, torch.dtype)), None)
        dtype = _CASTS.get(name) or stated or _claimed(tensor)
        if _is_float(tensor.dtype) and tensor.dtype not in _WIDE:  # a module may keep the result
            return tensor.to(dtype=dtype, copy=is_copy or name == "tensor")
        if dtype == _claimed(tensor) and not (is_copy or name == "tensor"):
            return tensor
        result, tracing = tensor.to("cpu", _wide(dtype), copy=True), self._run.tracing
        if _is_float(dtype):
            self._round(_claiming(result, dtype), is_cast=True)
        elif tracing and tracing.loose_casts and tensor.is_floating_point() and dtype != torch.bool:
            result = to_torch(loosely_cast(to_numpy(tensor), to_numpy(result)))
        return result

    def _computed(self, function: Any, name: str, given: Any, settings: Any, target: Any) -> Any:
        """`target` is what the function writes to, if anything."""
        operands = tensors_in((given, settings))
        floats = [tensor for tensor in operands if _is_float(tensor.dtype)]
        is_exact = name in _EXACT or name.startswith(_EXACT_FAMILIES) or name.endswith("_like")
        if not operands:
            return each(self._adopted, function(*given, **settings))
        is_foreign = floats and all(t.dtype not in _WIDE for t in floats)
        if is_exact and is_foreign and len({tensor.device for tensor in operands}) == 1:
            return function(*given, **settings)
        dtype = _result_type(operands, [*given, *settings.values()])
        if name == "rms_norm" and settings.get("eps", (*given, None, None)[3]) is None:
            eps = torch.finfo(torch.promote_types(_precision(operands[0]), torch.float32)).eps
            given, settings = given[:3], settings | {"eps": eps}
        if name in ("setitem", "copy") and target.dtype in _WIDE and is_tensor(given[-1]):
            given = (*given[:-1], self._converted("to", given[-1], [target], False))

        result, used = self._called(function, name, given, settings, target)
        tracing, memory = self._run.tracing, {_memory(tensor) for tensor in used}
        if tracing and name in SEARCHES:
            break_ties(tracing, name, given, settings, result)

        def finish(value: Any) -> Any:
            if not is_tensor(value):
                return value
            if value is not target:
                if any(value is tensor for tensor in operands):
                    return value
                if value.dtype in _WIDE:
                    is_too_narrow = dtype.itemsize == 1 and not is_exact
                    value = _claiming(value.cpu(), torch.float32 if is_too_narrow else dtype)
                value = self._adopted(value)
            is_new = value is target or _memory(value) not in (0, *memory)
            if is_new and not is_exact and value.dtype in _WIDE and value.is_cpu:
                for half in _halves(value) if tracing else ():
                    tracing.disturb(half)  # type: ignore[union-attr]
                self._round(value, is_cast=False)
            return value

        return each(finish, result)

    def _called(
        self, function: Any, name: str, given: Any, settings: Any, target: Any
    ) -> tuple[Any, list[Any]]:
        """The result, and the tensors that it was made from."""
        kept = tensors_in(target)

        def attempt(function: Any, change: Any, settings: Any) -> tuple[Any, list[Any]]:
            own = each(lambda a: a if any(a is t for t in kept) else change(a), (given, settings))
            return function(*own[0], **own[1]), tensors_in(own)

        try:
            plain = {key: value for key, value in settings.items() if key != "out_dtype"}
            return attempt(_scaled_mm if name == "scaled_mm" else function, _widened, plain)
        except RuntimeError as error:  # it may have no version for doubles
            if not name or any(t.dtype in _WIDE for t in kept):
                raise
            try:
                return attempt(function, _narrowed, settings)
            except RuntimeError:
                raise error from None


@contextmanager
def computing_wide(run: TorchRun) -> Iterator[None]:
    """For this thread. Meanwhile compiled functions run as they were written, on any thread."""
    may_compile = "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance")
    with (
        torch.compiler.set_stance("force_eager") if may_compile else nullcontext(),
        torch.enable_grad(),
        _Widening(run),
    ):
        yield


def wide_tensors(
    given: Mapping[str, Any],
    types: Mapping[str, np.dtype[Any]],
    masks: Collection[str],
    is_derived: bool,
) -> dict[str, Any]:
    """Copies of the arrays among these. With `is_derived`, the floats require a gradient."""

    def tensor(name: str, value: Any) -> Any:
        if is_tensor(value):
            copy = value.clone()
            return _claiming(copy, _precision(value)) if hasattr(value, _CLAIM) else copy
        is_numeric = isinstance(value, (np.ndarray, np.generic)) and not value.dtype.names
        if not is_numeric or not (is_inexact(value.dtype) or value.dtype.kind in "biu"):
            return value
        own = types.get(name, value.dtype)
        if is_inexact(value.dtype):
            made = _widened(to_torch(np.array(value))).requires_grad_(is_derived)
            return _claiming(made, getattr(torch, own.name)) if is_inexact(own) else made
        # Bytes hold packed fields, whose shifts need their width. Torch can't add a uint32.
        dtype = own if own.itemsize == 1 else np.int64 if value.dtype.kind == "u" else value.dtype
        return to_torch(np.array(value).astype(bool if name in masks else dtype))

    return {
        name: each(lambda value, name=name: tensor(name, value), value)  # type: ignore[misc]
        for name, value in given.items()
    }
