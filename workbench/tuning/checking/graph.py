"""What `expect` does to its inputs, recorded without doing it.

It is given `Node`s for arrays, through which NumPy routes each operation. A node knows, for each
of its axes, which axis of each operand some of its rows are made from. What isn't known here
raises, and `expect` is then run on whole arrays.
"""

import inspect
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial, partialmethod
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

Shape = tuple[int, ...]
#: For each axis that can be split, the matching axis of each operand. None is all of the operand.
Routes = Mapping[int, Sequence[int | None]]
_MOST_DEPTH = 300
_SELECTIONS = {"pad", "roll", "flip", "tril", "triu", "repeat", "tile"}
_LOGIC = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
_PADDINGS = {"constant", "edge", "reflect", "symmetric", "wrap"}


class Opaque(TypeError):
    """`expect` needs the values of an array, or does something that isn't known here."""


class Node(NDArrayOperatorsMixin):
    def __init__(
        self,
        shape: Shape,
        dtype: np.dtype[Any],
        compute: Callable[..., Any] = lambda: None,
        operands: Sequence["Node"] = (),
        routes: Routes | None = None,
    ) -> None:
        self.shape, self.dtype, self.compute, self.operands = shape, dtype, compute, operands
        self.ndim, self.size = len(shape), math.prod(shape)
        self.routes = dict.fromkeys(range(self.ndim), ()) if routes is None else routes
        self.depth: int = 1 + max((operand.depth for operand in operands), default=0)
        if self.depth > _MOST_DEPTH or not self.size:
            raise Opaque

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance` sends `expect` the way that it goes with the real thing."""
        return np.ndarray

    @property
    def _is_widest(self) -> bool:
        return type(self) is Input and self.dtype.itemsize == 8

    def __array__(self, *how: object, **more: object) -> NDArray[Any]:
        raise Opaque

    def __iter__(self) -> Iterator["Node"]:
        raise Opaque

    def __bool__(self) -> bool:
        raise Opaque

    def __len__(self) -> int:
        return self.shape[0]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **settings: Any) -> Any:
        if method != "__call__" or ufunc.nout > 1 or settings.keys() - {"dtype"}:
            raise Opaque
        if ufunc is np.matmul and not settings:
            return _product(*given)
        if ufunc.signature:
            raise Opaque
        return _elementwise(ufunc, *given, **settings)

    def __array_function__(self, function: Any, _: object, given: Any, settings: Any) -> Any:
        is_numpys = function.__module__ in ("numpy", "numpy.linalg")
        rule = _RULES.get(function.__name__) if is_numpys else None
        if is_numpys and function.__name__ in _SELECTIONS and isinstance(given[0], Input):
            return given[0].selected(function, *given[1:], **settings)
        if rule is None and any(isinstance(each, Constant) for each in given):
            plain = (np.asarray(each) if isinstance(each, Constant) else each for each in given)
            return function(*plain, **settings)
        if rule is None or any(isinstance(v, (Node, np.ndarray)) for v in settings.values()):
            raise Opaque
        return rule(function, *given, **settings)

    def __getitem__(self, index: Any) -> "Node":
        parts = index if isinstance(index, tuple) else (index,)
        if not all(p is None or p is ... or _is_basic(p) for p in parts):
            raise Opaque
        whole = parts if any(part is ... for part in parts) else (*parts, ...)
        return self.viewed(lambda array: array[whole])

    def viewed(self, view: Callable[[Any], Any]) -> "Node":
        """`view` must copy nothing. Its axes are told by strides that no other axis could get."""
        strides = [(1 << 20) + axis for axis in range(self.ndim)]
        found = view(as_strided(np.zeros(1, np.uint8), self.shape, strides))
        places = {pair: axis for axis, pair in enumerate(zip(self.shape, strides, strict=True))}
        pairs = enumerate(zip(found.shape, found.strides, strict=True))
        routes = {axis: [places[pair]] for axis, pair in pairs if pair in places}
        return Node(found.shape, self.dtype, view, [self], routes)

    def reshape(self, *shape: Any) -> "Node":
        new = np.broadcast_to(0, self.shape).reshape(*shape).shape
        return self if new == self.shape else Reshaped(self, new)

    def astype(self, dtype: Any, order: str = "K", *, copy: bool = True) -> "Node":
        """A cast of integers is kept even so, since a probe may give them in another width."""
        is_idle = dtype == self.dtype and (self.dtype.kind in "fc" or self._is_widest)
        return self if is_idle else _elementwise(lambda array: array.astype(dtype), self)

    def transpose(self, *axes: Any) -> "Node":
        return self.viewed(lambda array: array.transpose(*axes))

    def _method(self, function: Callable[..., Any], *given: Any, **settings: Any) -> Any:
        return function(self, *given, **settings)

    T, real, imag = property(transpose), property(np.real), property(np.imag)
    flatten, conj = partialmethod(_method, np.ravel), partialmethod(_method, np.conjugate)


def _is_basic(part: object) -> bool:
    return isinstance(part, (int, np.integer, slice)) and not isinstance(part, bool)


class Reshaped(Node):
    def __init__(self, operand: Node, shape: Shape) -> None:
        def places(shape: Shape) -> dict[tuple[int, int], int]:
            return {(math.prod(shape[:axis]), n): axis for axis, n in enumerate(shape)}

        old = places(operand.shape)
        routes = {axis: [old[place]] for place, axis in places(shape).items() if place in old}

        def compute(array: Any) -> Any:
            extents = {axis: array.shape[source] for axis, (source,) in routes.items()}
            return array.reshape([extents.get(axis, n) for axis, n in enumerate(shape)])

        super().__init__(shape, operand.dtype, compute, [operand], routes)


class Constant(Node):
    """What `expect` made without its inputs."""

    def __init__(self, value: Any) -> None:
        if type(value) is not np.ndarray and not isinstance(
            value, (np.generic, int, float, complex)
        ):
            raise Opaque
        self.value = value
        super().__init__(np.shape(value), np.result_type(value))

    def __array__(self, *how: Any, copy: Any = None, **more: Any) -> NDArray[Any]:
        """A change in place would be lost on the nodes that were made from it."""
        array: NDArray[Any] = np.array(np.asarray(self.value, *how), copy=copy).view()
        array.flags.writeable = False
        return array


class Scalar(Node):
    """An argument, or what is made of arguments alone. `expect` may branch on its value."""

    def __init__(
        self,
        value: Any,
        place: tuple[Any, ...] = (),
        compute: Callable[..., Any] = lambda: None,
        operands: Sequence[Node] = (),
    ) -> None:
        """An argument's `place` is its name, and then the indices within a vector or a struct."""
        self.value, self.place = value, place
        super().__init__((), np.result_type(value), compute, operands)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    # To `expect` it is a Python number, which `+=` replaces and doesn't change.
    __iadd__, __isub__, __imul__ = Node.__add__, Node.__sub__, Node.__mul__


class Input(Node):
    """Some elements of an input. `stored` has the buffer's own type, and the node the wide one."""

    def __init__(self, name: str, stored: NDArray[Any], dtype: np.dtype[Any]) -> None:
        self.name, self.stored = name, stored
        super().__init__(stored.shape, dtype)

    def viewed(self, view: Callable[[Any], Any]) -> Node:
        return Input(self.name, view(self.stored), self.dtype)

    def selected(self, function: Callable[..., Any], *given: Any, **settings: Any) -> Node:
        """A function that only moves elements, or adds zeros, works as well in the stored type."""
        words = {each for each in (*given, *settings.values()) if isinstance(each, str)}
        if words - _PADDINGS or settings.keys() & {"constant_values", "reflect_type"}:
            raise Opaque
        plain = (np.array(each) if isinstance(each, Node) else each for each in given)
        return self.viewed(lambda array: np.asarray(function(array, *plain, **settings)))

    def reshape(self, *shape: Any) -> Node:
        if not self.stored.flags.c_contiguous:
            return super().reshape(*shape)
        return self.viewed(lambda array: array.reshape(*shape))

    def __getitem__(self, index: Any) -> Node:
        if isinstance(index, Input) and index.dtype.kind in "iu":
            return Gathered(self, index)
        return super().__getitem__(index)


class Gathered(Node):
    """The rows of one input that another names."""

    def __init__(self, table: Input, index: Input) -> None:
        self.table, self.index = table, index
        routes = dict.fromkeys(range(index.ndim), ())
        super().__init__(index.shape + table.shape[1:], table.dtype, routes=routes)


def _nodes(given: Sequence[Any]) -> list[Node]:
    """An array is copied, since `expect` may yet change it."""
    arrays = (np.array(each) if isinstance(each, (list, tuple)) else each for each in given)
    return [each if isinstance(each, Node) else Constant(copy(each)) for each in arrays]


def _made(shape: Shape, compute: Callable[..., Any], nodes: Sequence[Node], routes: Routes) -> Node:
    """Its type is found from operands of a few elements."""
    least = (
        n.value
        if isinstance(n, (Scalar, Constant)) and not n.ndim
        else np.ones([min(extent, 3) for extent in n.shape], n.dtype)
        for n in nodes
    )
    return Node(shape, np.result_type(compute(*least)), compute, nodes, routes)


def _by_labels(
    nodes: Sequence[Node], labels: Sequence[Sequence[object]], own: Sequence[object]
) -> tuple[Shape, Routes]:
    """The shape and routes of a result whose axes are the operands' axes of the same label."""
    axes = [
        dict(zip(each, range(n.ndim), strict=True)) for n, each in zip(nodes, labels, strict=True)
    ]
    if any(len(found) < node.ndim for node, found in zip(nodes, axes, strict=True)):
        raise Opaque
    extents = {
        label: np.broadcast_shapes(
            *((n.shape[at[label]],) for n, at in zip(nodes, axes, strict=True) if label in at)
        )[0]
        for each in labels
        for label in each
    }
    routes = {
        axis: [
            at[label] if label in at and n.shape[at[label]] == extents[label] else None
            for n, at in zip(nodes, axes, strict=True)
        ]
        for axis, label in enumerate(own)
    }
    return tuple(extents[label] for label in own), routes


def _elementwise(function: Callable[..., Any], *given: Any, **settings: Any) -> Node:
    nodes, compute = _nodes(given), partial(function, **settings)
    if all(isinstance(node, (Scalar, Constant)) and not node.ndim for node in nodes):

        def plain(*values: Any) -> Any:
            """NumPy's own numbers would widen the arrays that they meet."""
            return np.asarray(compute(*values)).item()

        values = [vars(node)["value"] for node in nodes]
        # Python counts truths, and raises where NumPy gives an infinity.
        are_truths = all(type(value) is bool for value in values)
        if not np.isfinite(value := plain(*values)) or (are_truths and function not in _LOGIC):
            raise Opaque
        return Scalar(value, (), plain, nodes)
    labels = [range(-node.ndim, 0) for node in nodes]
    shape, routes = _by_labels(nodes, labels, max(labels, key=len))
    return _made(shape, compute, nodes, routes)


def _product(left: Any, right: Any) -> Node:
    a, b = nodes = _nodes([left, right])
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise Opaque
    rows, columns = ["row"] * (a.ndim > 1), ["column"] * (b.ndim > 1)
    batches = [range(min(2 - node.ndim, 0), 0) for node in nodes]
    labels = [[*batches[0], *rows, "sum"], [*batches[1], "sum", *columns]]
    shape, routes = _by_labels(nodes, labels, [*max(batches, key=len), *rows, *columns])
    return _made(shape, np.matmul, nodes, routes)


def _dot(_: object, left: Any, right: Any) -> Node:
    if np.ndim(right) > 2:
        raise Opaque
    return _product(left, right)


def _einsum(function: Any, text: str, *given: Any, **settings: Any) -> Node:
    if not (found := re.fullmatch(r"([a-zA-Z,]+)->([a-zA-Z]*)", text.replace(" ", ""))):
        raise Opaque
    nodes = _nodes(given)
    shape, routes = _by_labels(nodes, found[1].split(","), found[2])
    return _made(shape, partial(function, text, **settings), nodes, routes)


def _along(function: Any, node: Node, *given: Any, reduces: bool = False, **settings: Any) -> Node:
    """For a function that mixes values along its `axis` only."""
    bound = inspect.signature(function).bind(node, *given, **settings)
    bound.apply_defaults()
    axis, keeps = bound.arguments["axis"], bound.arguments.get("keepdims") in (True, np.True_)
    if any(isinstance(each, (Node, np.ndarray)) for each in given) or (
        axis is None and not reduces
    ):
        raise Opaque
    mixed = range(node.ndim) if axis is None else normalize_axis_tuple(axis, node.ndim)
    sources = [n for n in range(node.ndim) if n not in mixed or keeps or not reduces]
    shape = tuple(1 if n in mixed and reduces else node.shape[n] for n in sources)
    routes = {own: [source] for own, source in enumerate(sources) if source not in mixed}
    return _made(shape, lambda array: function(array, *given, **settings), [node], routes)


def _joined(function: Any, arrays: Sequence[Any], axis: int = 0) -> Node:
    nodes = _nodes([np.expand_dims(a, axis) if function is np.stack else a for a in arrays])
    (axis,) = normalize_axis_tuple(axis, nodes[0].ndim)
    (others,) = {(*node.shape[:axis], *node.shape[axis + 1 :]) for node in nodes}
    shape = (*others[:axis], sum(node.shape[axis] for node in nodes), *others[axis:])
    routes = {n: [n] * len(nodes) for n in range(len(shape)) if n != axis}
    return _made(shape, lambda *values: np.concatenate(values, axis), nodes, routes)


def _viewed(function: Any, node: Node, *given: Any, **settings: Any) -> Node:
    return node.viewed(lambda array: function(array, *given, **settings))


def _asked(function: Any, node: Node, *given: Any, **settings: Any) -> Any:
    """For a function that looks at the shape and the type alone."""
    return function(np.broadcast_to(np.zeros((), node.dtype), node.shape), *given, **settings)


def _reshaped(function: Any, node: Node, *given: Any) -> Node:
    if any(isinstance(each, str) for each in given):  # an order
        raise Opaque
    return node.reshape(-1 if function is np.ravel else _asked(function, node, *given).shape)


def _where(function: Any, condition: Any, chosen: Any, other: Any) -> Node:
    return _elementwise(function, condition, chosen, other)


def _clip(function: Any, array: Any, low: Any = None, high: Any = None) -> Any:
    array = array if low is None else np.maximum(array, low)
    return array if high is None else np.minimum(array, high)


def _split(function: Any, node: Node, sections: Any, axis: int = 0) -> list[Node]:
    ends = np.cumsum([part.shape[axis] for part in _asked(function, node, sections, axis)])
    before = [slice(None)] * (axis % node.ndim)
    return [node[(*before, slice(*span))] for span in pairwise([0, *ends])]


def _unary(function: Any, node: Node, *given: int, **settings: Any) -> Node:
    return _elementwise(lambda array: function(array, *given, **settings), node)


_REDUCTIONS = "sum prod mean var std max min amax amin any all argmax argmin median norm"
_FAMILIES: dict[str, Callable[..., Any]] = {
    _REDUCTIONS: partial(_along, reduces=True),
    "cumsum cumprod sort argsort flip roll": _along,
    "transpose swapaxes moveaxis": _viewed,
    "reshape ravel squeeze expand_dims": _reshaped,
    "real imag round around copy": _unary,
    "shape ndim size iscomplexobj": _asked,
    "concatenate stack": _joined,
    "split array_split": _split,
    "where": _where,
    "clip": _clip,
    "dot": _dot,
    "einsum": _einsum,
    "outer": lambda _, a, b: np.ravel(a)[:, None] * np.ravel(b),
}
_RULES = {name: rule for names, rule in _FAMILIES.items() for name in names.split()}
# An array's own `sort` works in place.
for _name in _RULES.keys() & vars(np.ndarray).keys() - {
    *vars(Node),
    "sort",
    "shape",
    "ndim",
    "size",
}:
    setattr(Node, _name, partialmethod(Node._method, getattr(np, _name)))
