"""Configurations as numbers: rows of value positions, and the features that a model sees."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.values import Value, Values
from ...template.space import Space

#: A configuration as the position of each knob's value in its list.
Row = tuple[int, ...]
Floats = NDArray[np.floating[Any]]


def _traits(values: Sequence[Value]) -> Floats:
    """A row for each value. Every column runs from 0 to 1, and none repeats another.

    Hardware cares about a number's size and about its alignment: 48 lies between 32 and 64, yet
    may be slower than both. So a number is its logarithm, whether it is a power of two, and the
    logarithm of its largest power-of-two divisor. A word is only itself.
    """
    if any(isinstance(value, str) for value in values):
        columns = list(np.eye(len(values))[: 1 if len(values) == 2 else None])
    else:
        numbers = np.array(values, float)
        least = numbers.min()
        columns = [np.log2(numbers if least > 0 else numbers - least + 1)]
        if all(isinstance(value, int) for value in values):
            whole = [abs(int(value)) for value in values]
            columns.append(np.array([n & (n - 1) == 0 for n in whole], float))
            columns.append(np.array([(n & -n).bit_length() for n in whole], float))
    kept: list[Floats] = []
    for column in columns:
        if span := np.ptp(column):
            scaled = (column - column.min()) / span
            if not any(np.allclose(scaled, other) for other in kept):
                kept.append(scaled)
    return np.array(kept).reshape(len(kept), len(values)).T


class Encoding:
    def __init__(self, space: Space) -> None:
        self._knobs = space.knobs
        self.names = list(space.knobs)
        self._positions = [
            (name, {v: i for i, v in enumerate(values)}) for name, values in space.knobs.items()
        ]
        self._traits = [_traits(values) for values in space.knobs.values()]
        #: How many values each knob has.
        self.counts = [len(values) for values in space.knobs.values()]

    def row(self, config: Values) -> Row:
        return tuple([positions[config[name]] for name, positions in self._positions])

    def config(self, row: Row) -> Values:
        return {name: values[i] for (name, values), i in zip(self._knobs.items(), row, strict=True)}

    def adopt(self, config: Values, default: Values) -> Row | None:
        """The row for a configuration of a related space, or None if it has no counterpart here.

        Knobs that have gone are ignored, and new ones take their defaults.
        """
        try:
            return self.row(default | config)
        except KeyError:
            return None

    def roundness(self, row: Row) -> int:
        """How many of its values are powers of two, or zero."""
        return sum(isinstance(v, int) and v & (v - 1) == 0 for v in self.config(row).values())

    def features(self, rows: Sequence[Row]) -> Floats:
        table = np.array(rows, int).reshape(len(rows), len(self._traits))
        return np.hstack([traits[table[:, knob]] for knob, traits in enumerate(self._traits)])
