"""Which roundings of a reference in torch are carried out. Its tensors all hold doubles."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from .traced import Tracing


class Rounding(IntEnum):
    """Each rounds wherever the one before does."""

    NONE = 0
    #: The casts that are part of the result, as a quantiser's is.
    MEANT = 1
    #: Also those back to the precision of the inputs, which a fused kernel may well leave out.
    CASTS = 2
    #: The result of every operation, as torch itself does.
    ALL = 3


@dataclass
class TorchRun:
    """One run of `expect`, as far as its parts in torch are concerned."""

    #: The buffers' own types.
    types: Mapping[str, np.dtype[Any]] = field(default_factory=dict)
    inputs: tuple[str, ...] = ()
    rounding: Rounding = Rounding.MEANT
    tracing: Tracing | None = None
    #: The further ways of rounding that would have made a difference.
    open: set[Rounding] = field(default_factory=set)
    #: The types to which something was rounded.
    rounded: set[str] = field(default_factory=set)

    @cached_property
    def _input_types(self) -> set[str]:
        return {self.types[name].name for name in self.inputs}

    def rounds(self, dtype: str, is_cast: bool) -> bool:
        """Whether a value that becomes one of this type is to be rounded to it."""
        if dtype == "float64" or (dtype == "float32" and "float64" not in self._input_types):
            return False  # the tolerance is made for that much
        is_usual = dtype == "float32" or (dtype in self._input_types and "float8" not in dtype)
        least = Rounding.ALL if not is_cast else Rounding.CASTS if is_usual else Rounding.MEANT
        if self.rounding < least:
            self.open.add(least)
            return False
        self.rounded.add(dtype)
        return True
