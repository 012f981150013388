"""Whether a reference gets NumPy's arrays or torch's tensors: see docs/reference/templates.md."""

import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import numpy as np

from .graph import Opaque
from .mentions import Mentions
from .rounding import TorchRun
from .seeding import seeded
from .tensors import Accepted, each, is_tensor, lacks_torch, load_torch, tensors_in, to_numpy

Values = Mapping[str, Any]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


#: Methods that tensors have and arrays lack.
_TORCH_WORDS = _words(
    """float double half bfloat16 int long bool to type_as
    contiguous clone detach cpu numel t permute unsqueeze unflatten expand expand_as view_as chunk
    unbind narrow unfold repeat_interleave flip roll tril triu gather scatter scatter_add
    index_select index_add masked_fill where softmax log_softmax logsumexp sigmoid relu tanh exp
    exp2 expm1 log log2 log1p sqrt rsqrt pow square abs neg sign sin cos erf floor ceil reciprocal
    clamp clamp_min clamp_max amax amin topk norm mul div sub mm bmm mv matmul bincount add_ sub_
    mul_ div_ clamp_ copy_ new_zeros requires_grad_"""
)
_TORCH_KEYWORDS = _words("dim keepdim unbiased descending")
_NUMPY_WORDS, _NUMPY_KEYWORDS = _words("astype numpy"), _words("axis keepdims ddof")
#: Both have these, but mean different things by them.
_TWO_FACED = _words("transpose var std max min sort repeat view size flatten")
#: Code that calls one of these may be making its own tensors from arrays.
_CONVERSIONS = _words("from_numpy as_tensor asarray tensor Tensor FloatTensor from_dlpack")
#: What code raises when it gets the wrong kind of array.
_WRONG_KIND = (TypeError, AttributeError)


class _Dialect(Enum):
    NUMPY = auto()
    #: For code that turns arrays into tensors itself.
    ARRAYS = auto()
    TENSORS = auto()
    #: For code that hands the same array to both libraries.
    ACCEPTED = auto()


def _looks_like_torch(mentions: Mentions) -> bool:
    return bool(mentions.words & _TORCH_WORDS or mentions.keywords & _TORCH_KEYWORDS)


def _has_numpy(mentions: Mentions) -> bool:
    is_worded = mentions.words & _NUMPY_WORDS or mentions.keywords & _NUMPY_KEYWORDS
    return mentions.numpy or bool(is_worded)


def library_for(mentions: Mentions) -> str:
    """Whose arrays a baseline gets. It is not tried with several, since it runs in a worker."""
    if mentions.cupy:
        return "cupy"
    if mentions.torch:
        return "numpy" if "from_numpy" in mentions.functions else "torch"
    return "torch" if _looks_like_torch(mentions) and not _has_numpy(mentions) else "numpy"


def _order(
    mentions: Mentions, from_torch: bool, reads_tensor: bool, errors: list[Exception]
) -> Iterator[_Dialect]:
    """The dialects to try, one after the other, given the `errors` that they have led to."""
    words, has_numpy = mentions.words, _has_numpy(mentions)
    from_torch, reads_tensor = from_torch and not has_numpy, reads_tensor and not has_numpy
    if mentions.torch and load_torch():
        if has_numpy or mentions.functions & _CONVERSIONS:
            yield _Dialect.ARRAYS
        yield _Dialect.TENSORS
        if has_numpy or isinstance(errors[-1], _WRONG_KIND):
            yield _Dialect.ACCEPTED
    elif reads_tensor or (from_torch and words & _TWO_FACED):
        yield from (_Dialect.TENSORS, _Dialect.NUMPY)
    else:
        yield _Dialect.NUMPY
        is_likely = isinstance(errors[-1], _WRONG_KIND) or ("transpose" in words and not has_numpy)
        if _looks_like_torch(mentions) or from_torch or (is_likely and sys.modules.get("torch")):
            yield _Dialect.TENSORS


def _as_array(value: Any, dialect: _Dialect) -> Any:
    """Torch takes no notice of an array's being read-only, so it gets copies."""
    if not is_tensor(value) and (dialect is _Dialect.NUMPY or not isinstance(value, np.ndarray)):
        return value
    array = to_numpy(value).copy()
    return (
        array
        if dialect is not _Dialect.ACCEPTED or type(array) is not np.ndarray
        else (array.view(Accepted))
    )


@dataclass(frozen=True)
class Dialects:
    """For the parts of one `expect`. Each keeps the first dialect in which it has worked."""

    #: The inputs that are truth values to torch.
    masks: Collection[str] = ()
    #: Whether the inputs that its function gets were tensors when the user gave them.
    from_torch: bool = False
    #: None while `expect` is being recorded, which only NumPy's operations can be.
    torch_run: TorchRun | None = field(default_factory=TorchRun)
    _known: dict[object, _Dialect] = field(default_factory=dict)

    def run(
        self, line: object, mentions: Mentions, code: Callable[[Values], Any], given: Values
    ) -> Any:
        """The result of a directive's `code`, or without a `line` of the user's function."""
        if line in self._known:
            return self._run(self._known[line], mentions, code, given)
        from_torch, reads_tensor = self.from_torch and line is None, bool(tensors_in(dict(given)))
        errors, tried = list[Exception](), list[_Dialect]()
        for dialect in _order(mentions, from_torch, reads_tensor, errors):
            if self.torch_run is None and dialect is not _Dialect.NUMPY:
                raise Opaque
            try:
                result = self._run(dialect, mentions, code, given)
            except MemoryError:
                raise
            except Exception as error:
                if lacks_torch(error) and tried == [_Dialect.NUMPY] and not mentions.torch:
                    raise errors[0] from error
                errors.append(error)
                tried.append(dialect)
            else:
                self._known[line] = dialect
                return result
        # The error to tell is the one from the kind of array that the code was written for.
        if (mentions.torch or _looks_like_torch(mentions)) and _Dialect.TENSORS in tried:
            errors.insert(0, errors.pop(tried.index(_Dialect.TENSORS)))
        if "from_numpy" in mentions.functions:
            errors.sort(key=lambda error: isinstance(error, _WRONG_KIND))
        raise errors[0]

    def _run(
        self, dialect: _Dialect, mentions: Mentions, code: Callable[[Values], Any], given: Values
    ) -> Any:
        if dialect is not _Dialect.TENSORS:
            given = each(lambda value: _as_array(value, dialect), dict(given))
        if dialect is _Dialect.NUMPY:
            return code(given)
        if self.torch_run is None:
            raise Opaque
        from .wide_torch import computing_wide, wide_tensors

        if dialect is _Dialect.TENSORS:
            is_derived = bool({"backward", "grad"} & (mentions.words | mentions.functions))
            given = wide_tensors(given, self.torch_run.types, self.masks, is_derived)
        with seeded([0], False), computing_wide(self.torch_run):
            return code(given)
