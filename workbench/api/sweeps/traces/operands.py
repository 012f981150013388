"""What a call computes on: its tensors, as far as the operator's meaning is known."""

import math
import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from .element_types import numpy_name
from .families import LAYER_NORM, LOG_SOFTMAX, POINTWISE, PRODUCTS, RMS_NORM, SOFTMAX
from .timeline import Call

Shape = tuple[int, ...]
_WITH_BIAS_FIRST = ("aten::addmm", "aten::_addmm_activation", "aten::addmv", "aten::baddbmm")
_REDUCTIONS = ("aten::sum", "aten::mean", "aten::amax", "aten::amin", "aten::logsumexp")
_NO_TENSOR = re.compile(r"|Scalar|None|Int|Double|Bool|String|Device|\w*List.*")


class Misfit(Exception):
    """Why a call gives no problem. It ends a sentence such as "3 calls …"."""


class Tensor(NamedTuple):
    shape: Shape
    #: As NumPy names it. Empty if the trace doesn't say.
    dtype: str
    #: Whether its last two axes lie in memory the other way round. None without strides.
    is_turned: bool | None = None
    #: Whether its leading axes only repeat one matrix.
    is_repeated: bool = False

    def turned(self) -> "Tensor":
        shape = (*self.shape[:-2], *self.shape[:-3:-1])
        return Tensor(shape, self.dtype, not self.is_turned, self.is_repeated)


class Operands(NamedTuple):
    #: Of a matrix product: [..., m, k], [..., k, n], and perhaps a bias.
    tensors: tuple[Tensor, ...]
    is_product: bool = False
    #: Whether all but the first tensor may be left out.
    has_optional: bool = False
    #: Whether outputs may be among the tensors, as in a custom operator.
    may_have_outputs: bool = False
    result: Shape | None = None


def _whole_numbers(value: object) -> bool:
    return isinstance(value, list) and all(type(n) is int and 0 <= n < 2**63 for n in value)


def _tensor(dims: object, kind: object, strides: object) -> Tensor | None:
    is_tensor = bool(dims) or (isinstance(kind, str) and not _NO_TENSOR.fullmatch(kind))
    if not isinstance(dims, list) or not _whole_numbers(dims) or not is_tensor:
        return None
    tensor = Tensor(tuple(dims), numpy_name(kind) or kind if isinstance(kind, str) else "")
    if isinstance(strides, list) and _whole_numbers(strides) and len(strides) == len(dims) > 1:
        is_repeated = len(dims) > 2 and not any(strides[:-2])
        return tensor._replace(is_turned=strides[-2] == 1 < strides[-1], is_repeated=is_repeated)
    return tensor


def _product(call: Call, tensors: Sequence[Tensor]) -> Operands:
    if call.operator in _WITH_BIAS_FIRST and len(tensors) > 2:
        tensors = [*tensors[1:3], tensors[0]]
    elif call.operator != "aten::linear":
        tensors = tensors[:2]
    if len(tensors) < 2 or not tensors[0].shape or not tensors[1].shape:
        raise Misfit("without two matrices")
    left, right, *bias = tensors
    if len(left.shape) == 1:
        left = left._replace(shape=(1, *left.shape))
    if len(right.shape) == 1:
        right = right._replace(shape=(*right.shape, 1))
    elif call.operator == "aten::linear":
        right = right.turned()
    elif call.outer == "aten::linear" and right.is_turned is None:
        right = right._replace(is_turned=True)
    if right.is_repeated or math.prod(right.shape[:-2]) == 1:
        right = right._replace(shape=right.shape[-2:])
    elif len(left.shape) <= len(right.shape):  # the batch is broadcast
        own = (1,) * (len(right.shape) - len(left.shape)) + left.shape[:-2]
        batch = tuple(map(max, own, right.shape[:-2]))
        left, right = (each._replace(shape=batch + each.shape[-2:]) for each in (left, right))
    if left.shape[-1] != right.shape[-2]:
        raise Misfit("without two matrices that can be multiplied")
    return Operands((left, right, *bias), is_product=True)


def _as_rows(tensor: Tensor, axes: Sequence[int]) -> Tensor:
    """With the axes that the operator works along as one, the last."""
    shape = tensor.shape
    along = {axis % len(shape) for axis in axes}
    if any(shape[axis] > 1 for axis in range(min(along), len(shape)) if axis not in along):
        raise Misfit("along another axis than the last")
    return Tensor((*shape[: min(along)], math.prod(shape[min(along) :])), tensor.dtype)


def operands_of(call: Call) -> Operands:
    dims, kinds, strides, texts = (each if isinstance(each, list) else [] for each in call.inputs)
    tensors = [*filter(None, (_tensor(*each) for each in zip_longest(dims, kinds, strides)))]
    if not tensors:
        raise Misfit("without a tensor")
    if any(0 in tensor.shape for tensor in tensors):
        raise Misfit("with an empty tensor")

    def numbers(place: int) -> list[int]:
        return [int(n) for n in re.findall(r"-?\d{1,18}", str(texts[place : place + 1]))]

    operator, first = call.operator, tensors[0]
    if operator in PRODUCTS.operators:
        return _product(call, tensors)
    if first.shape and operator in (*SOFTMAX.operators, *LOG_SOFTMAX.operators):
        rows = _as_rows(first, numbers(1) or [-1])
        return Operands((rows,), result=rows.shape)
    if first.shape and operator in (*LAYER_NORM.operators, *RMS_NORM.operators):
        count = len(numbers(1)) or (len(tensors[1].shape) if tensors[1:] else 0) or 1
        rows = _as_rows(first, range(-count, 0))
        weights = (Tensor((math.prod(each.shape),), each.dtype) for each in tensors[1:])
        return Operands((rows, *weights), has_optional=True, result=rows.shape)
    if first.shape and operator in _REDUCTIONS and texts:
        has_axes = str(texts[1:2]).startswith("['[") and numbers(1)
        rows = _as_rows(first, numbers(1) if has_axes else range(len(first.shape)))
        return Operands((rows,), result=rows.shape[:-1])
    if first.shape and operator == "aten::topk" and numbers(1):
        rows = _as_rows(first, numbers(2) or [-1])
        return Operands((rows,), result=(*rows.shape[:-1], numbers(1)[0]))
    if POINTWISE.fullmatch(operator):
        return Operands(tuple(tensors), result=max((t.shape for t in tensors), key=math.prod))
    return Operands(tuple(tensors), may_have_outputs=not operator.startswith("aten::"))
