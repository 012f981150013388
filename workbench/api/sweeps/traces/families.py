"""Which of torch's operators do the same work, and what people call a kernel for it."""

import re
from typing import NamedTuple


class Family(NamedTuple):
    #: A pattern for a kernel's name, as `squashed` spells it.
    called: str
    #: The one that a model calls comes before those that it runs as.
    operators: tuple[str, ...]


def _family(called: str, operators: str) -> Family:
    return Family(called, tuple(f"aten::{name}" for name in operators.split()))


PRODUCTS = _family(
    r"[a-z]*gemm|mm|addmm|linear|matmul|matrixmul(tiply)?|[a-z]*gemv|mv|addmv|matvec",
    "linear matmul mm addmm _addmm_activation _scaled_mm _int_mm mv addmv bmm baddbmm",
)
BATCHED = _family(r"bmm|baddbmm|batch(ed)?([a-z]?gemm|mm|matmul)|[a-z]?gemmbatched", "bmm baddbmm")
SOFTMAX = _family("softmax", "softmax _safe_softmax _softmax")
LOG_SOFTMAX = _family("logsoftmax", "log_softmax _log_softmax")
LAYER_NORM = _family("layernorm", "layer_norm native_layer_norm")
RMS_NORM = _family("rmsnorm", "rms_norm _fused_rms_norm")
FAMILIES = (
    *(BATCHED, PRODUCTS, SOFTMAX, LOG_SOFTMAX, LAYER_NORM, RMS_NORM),
    _family("attention|flashattn|sdpa", "scaled_dot_product_attention"),
    _family("swish", "silu silu_"),
)

#: The common ones whose result has an element for each of their largest input's.
POINTWISE = re.compile(
    r"aten::(add|sub|rsub|mul|div|pow|neg|abs|exp|log|sqrt|rsqrt|sin|cos|tanh|sigmoid|where|"
    r"clamp(_min|_max)?|(leaky_)?relu|elu|gelu|silu|dropout|masked_fill|eq|ne|lt|le|gt|ge)_?"
)
#: These make, view or move tensors. Nearly any template fits them, and none is meant for them.
BOOKKEEPING = re.compile(
    r"(profiler|prim|c10d|_c10d_functional|inductor)::.*|aten::_*("
    r"(new_)?(empty|zeros|ones|full|rand|randn|randint)(_like|_strided)?|zero|fill|normal|uniform|"
    r"random|bernoulli|arange|lift_fresh|(unsafe_)?(view|split|chunk)(_as|_with_sizes|_as_\w+)?|"
    r"reshape(_as|_alias)?|as_strided|t|numpy_T|mT|transpose|permute|movedim|expand(_as)?|"
    r"broadcast_(to|tensors)|(un)?squeeze|(un)?flatten|select|slice|narrow|unbind|alias|detach|"
    r"contiguous|clone|copy|to|to_copy|type_as|resize|set|resolve_conj|resolve_neg|result_type|"
    r"item|local_scalar_dense|is_\w+|has_\w+|size|pin_memory|record_stream)_?"
)


def squashed(name: str) -> str:
    """`aten::layer_norm`, `LayerNorm` and `layernorm` alike."""
    return re.sub(r"[\W_]", "", name.rpartition("::")[2]).lower()


def family_called(name: str) -> Family | None:
    return next((each for each in FAMILIES if re.fullmatch(each.called, squashed(name))), None)


def relatives(operator: str) -> tuple[str, ...]:
    """Its family, or else itself with its form that works in place."""
    found = (each.operators for each in FAMILIES if each != BATCHED and operator in each.operators)
    return next(found, (operator.removesuffix("_"), f"{operator.removesuffix('_')}_"))
