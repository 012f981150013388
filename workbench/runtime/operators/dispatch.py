"""What torch's dispatcher calls for an operator."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.library import CustomOpDef

from .schema import Call


def implementation(
    work: Callable[[Call], list[Any]], decode: Callable[[Sequence[Any]], Call], count: int
) -> Callable[..., Any]:
    """`work` with the arguments of a schema, and with `count` results."""

    def function(*arguments: Any) -> Any:
        results = work(decode(arguments))
        if len(results) < count:
            results.append(results[0].new_empty(0))
        return results[0] if count == 1 else tuple(results) or None

    return function


def count_changes(definition: CustomOpDef, places: Sequence[int]) -> None:
    """Tell autograd of changes to the arguments at these places.

    It replaces torch's own kernel, which in some releases fails where an optional one is left out.
    """

    def kernel(keys: Any, *arguments: Any) -> Any:
        given = (arguments[place] for place in places if place < len(arguments))
        torch.autograd.graph.increment_version([tensor for tensor in given if tensor is not None])
        later = keys & torch._C._after_ADInplaceOrView_keyset
        return definition._opoverload.redispatch(later, *arguments)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Warning only once for all operators")
        definition._lib.impl(
            definition._name, kernel, "ADInplaceOrView", with_keyset=True, allow_override=True
        )
