"""Products with a matrix that every piece of a result needs whole."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..mapped import release
from .chunks import in_chunks
from .graph import Input

#: Gives some rows of a product, or None if it can't.
ProductRows = Callable[[slice], NDArray[np.float64] | None]
#: Makes ready to multiply two matrices somewhere faster than here, if there is such a place.
Multiplier = Callable[[NDArray[Any], NDArray[Any]], AbstractContextManager[ProductRows] | None]
#: The wide factor is held in blocks of this many columns, each of which is one thread's work.
_COLUMNS = 512
#: A sum's size is taken from one term in so many, but from no fewer terms than the second figure.
_THINNING, _LEAST_TERMS = 64, 16


class Factor:
    """`other` is the operand that pieces have rows of, if it is an input itself."""

    def __init__(self, whole: Input, other: Input | None, is_left: bool) -> None:
        self._turned: Callable[[Any], Any] = (lambda a: a.T) if is_left else (lambda a: a)
        self._stored, self._dtype = self._turned(whole.stored), whole.dtype
        self._other = None if other is None else self._turned(other.stored)
        depth = len(self._stored)
        self._terms = slice(None, None, max(min(_THINNING, depth // _LEAST_TERMS), 1) | 1)
        self._blocks: list[NDArray[Any]] = []
        self._squares: NDArray[Any] | None = None
        self._mixture: Any = None
        self._lock = threading.Lock()

    def _wide(self) -> list[NDArray[Any]]:
        with self._lock:
            if not self._blocks:
                self._blocks = in_chunks(
                    self._stored.shape[1],
                    lambda at: self._stored[:, at].astype(self._dtype),
                    _COLUMNS,
                )
                release(self._stored)
            return self._blocks

    def forget(self) -> None:
        """Free the wide copy, until it is needed again."""
        self._blocks, self._squares = [], None

    def times(self, piece: Any) -> Any:
        blocks, left = self._wide(), self._turned(piece)
        parts = in_chunks(len(blocks), lambda at: left @ blocks[at.start], 1)
        return self._turned(np.concatenate(parts, -1))

    @contextmanager
    def elsewhere(self, multiplier: Multiplier | None) -> Iterator[ProductRows]:
        ready = None
        if multiplier and self._other is not None and self._other.ndim == 2:
            ready = multiplier(self._other, self._stored)
        with ready or nullcontext(lambda rows: None) as rows_of:
            yield lambda rows: None if (found := rows_of(rows)) is None else self._turned(found)

    def confirms(self, piece: NDArray[Any], product: NDArray[Any]) -> bool:
        """Whether a product from elsewhere is right, by a random mixture of its columns."""
        weights, blocks = 1 + np.random.default_rng(0).random(self._stored.shape[1]), self._wide()
        with self._lock:
            if self._mixture is None:
                starts = range(0, len(weights), _COLUMNS)
                pairs = zip(blocks, np.split(weights, starts[1:]), strict=True)
                self._mixture = sum(block @ own for block, own in pairs)
        exact = self._turned(piece) @ self._mixture
        return np.allclose(self._turned(product) @ weights, exact, 0, 1e-9 * np.abs(exact).max())

    def least_sensitivity(self, piece: NDArray[Any], product: NDArray[Any]) -> NDArray[np.float64]:
        """No more than the root of the sum of the squared terms, at a fraction of its cost."""
        if (squares := self._squares) is None:
            squares = self._squares = np.abs(self._stored[self._terms].astype(self._dtype)) ** 2.0
            release(self._stored)
        some = np.abs(self._turned(piece)[..., self._terms])
        found: NDArray[np.float64] = self._turned(np.sqrt(some**2.0 @ squares))
        np.maximum(found, np.abs(product) / np.sqrt(len(self._stored)), out=found)
        return found
