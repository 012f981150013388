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
Table = NDArray[np.integer[Any]]

#: A number's range is cut into this many stretches at most.
_STRETCHES = 5
#: What a trait counts for, beside a number's size, until results say otherwise.
_CHOICE, _ALIGNMENT, _STRETCH = 0.5, 0.5, 0.3


def _is_round(value: Value) -> bool:
    return isinstance(value, int) and abs(value) & (abs(value) - 1) == 0


def _traits(values: Sequence[Value]) -> list[Floats]:
    """What a model sees of a knob. Each trait has a row for each value, and one length scale.

    Hardware cares about a number's size and about its alignment: 48 lies between 32 and 64, yet
    may be slower than both. So a number is its logarithm, whether it is a power of two, and the
    logarithm of its largest power-of-two divisor. How much of each stretch of the range lies below
    it is a trait too, which lets time jump between neighbours. A word is only itself.
    """
    if len(values) <= 2:
        return [np.array([[0], [_CHOICE**0.5]])] * (len(values) == 2)
    if any(isinstance(value, str) for value in values):
        return [column[:, None] * _CHOICE**0.5 for column in np.eye(len(values))]
    numbers = np.array(values, float)
    least = numbers.min()
    columns = [(np.log2(numbers if least > 0 else numbers - least + 1), 1.0)]
    if all(isinstance(value, int) for value in values):
        columns.append((np.array([_is_round(value) for value in values], float), 1.0))
        divisors = [(n & -n).bit_length() for n in map(int, values)]
        columns.append((np.array(divisors, float), _ALIGNMENT))
    kept: list[Floats] = []
    traits = []
    for column, weight in columns:
        if span := np.ptp(column):
            scaled = (column - column.min()) / span
            if not any(np.allclose(scaled, other) for other in kept):
                kept.append(scaled)
                traits.append(scaled[:, None] * weight**0.5)
    if kept:
        edges = np.unique(kept[0])
        if len(edges) > _STRETCHES + 1:
            edges = np.linspace(0, 1, _STRETCHES + 1)
        below = np.clip(kept[0][:, None] - edges[:-1], 0, np.diff(edges))
        traits.append(below * np.sqrt(_STRETCH / np.diff(edges)))
    return traits


class Encoding:
    def __init__(self, space: Space) -> None:
        self._knobs = space.knobs
        self.names = list(space.knobs)
        self._positions = [
            (name, {v: i for i, v in enumerate(values)}) for name, values in space.knobs.items()
        ]
        traits = [_traits(values) for values in space.knobs.values()]
        self._columns = {k: np.hstack(own, dtype=np.float32) for k, own in enumerate(traits) if own}
        self._round = [np.array([_is_round(v) for v in values]) for values in space.knobs.values()]
        #: How many features each trait has.
        self.widths = [trait.shape[1] for own in traits for trait in own]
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

    def table(self, rows: Sequence[Row] | Table) -> Table:
        return np.asarray(rows, int).reshape(len(rows), len(self.names))

    def roundness(self, rows: Sequence[Row] | Table) -> Floats:
        """How many of each row's values are powers of two, or zero."""
        count = np.zeros(len(rows), np.float32)
        for is_round, positions in zip(self._round, self.table(rows).T, strict=True):
            count += is_round[positions]
        return count

    def features(self, rows: Sequence[Row] | Table) -> Floats:
        table = self.table(rows)
        parts = (columns.take(table[:, knob], 0) for knob, columns in self._columns.items())
        return np.hstack([np.empty((len(rows), 0), np.float32), *parts])
