"""How to compute some rows of a recorded result from the rows of the inputs that they need."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..mapped import release
from .chunks import CHUNK
from .factors import Factor
from .fields import Arrays
from .graph import Constant, Gathered, Input, Node, Opaque, Reshaped, Scalar
from .numbers import is_inexact

Rows = slice | NDArray[np.intp]
#: The most elements of one array of a piece. All its arrays may have so many times that.
PIECE, _ARRAYS = CHUNK, 8
#: A result of fewer pieces or rows than these is computed whole.
_LEAST_PIECES, _LEAST_ROWS = 8, 32
#: A product is slow unless each pass over its large factor serves many rows.
_PRODUCT_ROWS = 64, 128
#: A sample has about the first number of rows at least, so that no one row says what is typical.
#: Unless they are large or a product's, it has the second.
_SAMPLE_ROWS = 16, 256


class Step(NamedTuple):
    node: Node
    #: The axis of which a piece has some rows. None if it has all of the node.
    axis: int | None
    operands: tuple[int, ...] = ()
    #: For a product, the operand that is too large to be a piece's input.
    factor: Factor | None = None

    @property
    def row_size(self) -> int:
        return 0 if self.axis is None else self.node.size // self.node.shape[self.axis]

    def cut(self, array: Any, rows: Rows) -> Any:
        return array if self.axis is None else array[(*[slice(None)] * self.axis, rows)]


def _is_factor(node: Node) -> bool:
    return isinstance(node, Input) and node.ndim == 2 and node.size > PIECE


class Recipe:
    """Raises `Opaque` unless the rows along `axis` can be made apart. Its result comes last."""

    def __init__(self, result: Node, axis: int) -> None:
        self.steps: list[Step] = []
        self._numbers: dict[object, int] = {}
        self._add(result, axis)
        self.shape, self.axis, self.extent = result.shape, axis, result.shape[axis]
        self.products = {n: step.factor for n, step in enumerate(self.steps) if step.factor}
        sizes = [step.row_size for step in self.steps]
        self.rows = max(min(PIECE // max(sizes), _ARRAYS * PIECE // sum(sizes)), 1)
        if self.products:
            fewest, most = _PRODUCT_ROWS
            self.rows = max(self.rows, min(max(self.extent // 32, fewest), most))
        self.row_size = max(sizes)

    @property
    def is_worthwhile(self) -> bool:
        return math.ceil(self.extent / self.rows) >= _LEAST_PIECES and self.extent >= _LEAST_ROWS

    def sample(self, elements: int) -> NDArray[np.intp]:
        """Evenly spread rows that hold about so many elements."""
        affordable = self.rows if self.products else _ARRAYS * PIECE // self.row_size
        wanted = max(
            elements * self.extent // math.prod(self.shape), _SAMPLE_ROWS[not self.products]
        )
        count = max(min(wanted, affordable, self.extent // _LEAST_PIECES), _SAMPLE_ROWS[0])
        return np.arange(0, self.extent, self.extent // count | 1)

    def _add(self, node: Node, axis: int | None) -> int:
        key: object = id(node), axis
        if isinstance(node, Input):  # the same view may have been taken twice
            key = node.stored.ctypes.data, node.shape, node.stored.strides, axis
        if key not in self._numbers:
            self.steps.append(self._step(node, axis))
            self._numbers[key] = len(self.steps) - 1
        return self._numbers[key]

    def _step(self, node: Node, axis: int | None) -> Step:
        if node.size > PIECE if axis is None else axis not in node.routes:
            raise Opaque
        axes = [None] * len(node.operands) if axis is None else node.routes[axis]
        pairs = list(zip(node.operands, axes, strict=True))
        for side, (whole, split) in enumerate(pairs if node.compute is np.matmul else ()):
            other, own = pairs[1 - side]
            if (
                split is None
                and _is_factor(whole)
                and own is not None
                and (side or other.ndim == 2)
            ):
                assert isinstance(whole, Input)
                factor = Factor(
                    whole, other if isinstance(other, Input) else None, is_left=not side
                )
                # Probes can't disturb the factor, so they disturb ones that multiply its terms.
                ones = np.broadcast_to(np.ones((), whole.stored.dtype), other.shape)
                stand_in = self._add(Input(whole.name, ones, whole.dtype), own)
                return Step(node, axis, (self._add(other, own), stand_in), factor)
        return Step(node, axis, tuple(self._add(*pair) for pair in pairs))

    def _behind(self, last: int, stopping: bool) -> set[int]:
        """The steps that one needs. If `stopping`, products are taken as known."""
        found = {last}
        for number in range(last, -1, -1):
            if number in found and not (stopping and number in self.products):
                found.update(self.steps[number].operands)
        return found

    def inputs(self, rows: Rows, last: int = -1, stopping: bool = False) -> Arrays:
        """Those of a piece, in the buffers' own types, by the numbers of their steps."""
        found = {}
        for number in sorted(self._behind(last % len(self.steps), stopping)):
            node = (step := self.steps[number]).node
            if isinstance(node, Input):
                found[str(number)] = np.array(own := step.cut(node.stored, rows), order="C")
                release(own)
            elif isinstance(node, Gathered):
                index = step.cut(node.index.stored, rows)
                found[str(number)] = np.asarray(node.table.stored[index], order="C")
                release(index)
        return found

    def source(self, name: str) -> str:
        """The buffer that one of the `inputs` is from."""
        node = self.steps[int(name)].node
        return str(vars(node.table if isinstance(node, Gathered) else node)["name"])

    @property
    def views(self) -> int:
        """The most views of one input that a piece has. Each seems to be an input of its own."""
        stand_ins = {self.steps[number].operands[1] for number in self.products}
        split = (
            s.node for n, s in enumerate(self.steps) if s.axis is not None and n not in stand_ins
        )
        names = Counter(n.name for n in split if isinstance(n, Input) and is_inexact(n.dtype))
        return max(names.values(), default=1)

    def value(
        self,
        rows: Rows,
        inputs: Mapping[str, Any],
        scalars: Mapping[str, Any],
        known: Mapping[int, Any],
        last: int = -1,
        wrap: Callable[[Any], Any] = lambda array: array,
    ) -> Any:
        """`known` has either no products or all that are needed. `wrap` gets each first array."""
        values = dict(known)
        for number in sorted(self._behind(last % len(self.steps), bool(known)) - known.keys()):
            node, _, operands, factor = step = self.steps[number]
            given = [values[operand] for operand in operands]
            if factor:
                values[number] = factor.times(given[0] * given[1])
            elif isinstance(node, Constant):
                values[number] = wrap(step.cut(node.value, rows))
            elif isinstance(node, Scalar) and node.place:
                values[number] = reduce(getitem, node.place, scalars)
            else:
                values[number] = node.compute(*given) if operands else wrap(inputs[str(number)])
        return values[last % len(self.steps)]


def _recipes(result: Node) -> Iterator[Recipe]:
    for axis in range(result.ndim):
        try:
            recipe = Recipe(result, axis)
        except Opaque:
            continue
        if recipe.extent > 1:
            yield recipe


def _merit(recipe: Recipe) -> tuple[float, ...]:
    pieces = min(recipe.extent / recipe.rows, _LEAST_PIECES)
    return recipe.is_worthwhile, pieces, -max(recipe.row_size, PIECE)


def recipe_for(result: Node) -> Recipe:
    """Along the first axis that gives many small pieces, or else the one that gives the most."""
    while isinstance(result, Reshaped):  # the buffer can as well be viewed in the other shape
        (result,) = result.operands
    if (best := max(_recipes(result), key=_merit, default=None)) is None:
        raise Opaque
    return best


def is_large(elements: int) -> bool:
    """Whether buffers of so many elements are worth taking apart."""
    return elements > PIECE
