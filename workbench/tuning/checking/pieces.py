"""The reference for a large output, made a few rows at a time and on all cores.

Only the bounds are kept. They are no wider than a whole reference's, and for the rows that fall
outside them `expect` is run again, with all of its probes.
"""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.errors import HostMemoryError, InputError
from .. import mapped
from ..blas import one_blas_thread
from ..threads import log
from .chunks import in_chunks
from .comparison import Bounds, Mask, is_hopeless
from .expectation import Expect, Widening, widened
from .factors import Multiplier, ProductRows
from .fields import Arrays
from .graph import Node
from .inquiry import Inquiry
from .numbers import is_inexact, wide_type
from .probes import SHAKE, Probes
from .recipe import Recipe, Rows, is_large, recipe_for
from .references import Reference, Terms
from .rounding import Rounding
from .stopwatch import stopwatch
from .tolerance import SAMPLE, Tolerance
from .traced import Tracing, traced

_MOST_EXCUSED = 1 << 21
#: Products with their least sensitivities, by the numbers of their steps.
_Products = Mapping[int, tuple[NDArray[Any], NDArray[np.float64]]]


class _PieceExpect(Expect):
    """For some rows of one output, which come first in its result.

    With `products`, each run after the first moves those as rounding at least would.
    """

    def __init__(
        self, whole: Expect, name: str, recipe: Recipe, rows: Rows, products: _Products
    ) -> None:
        vars(self).update(vars(whole))
        self.leaves = recipe.inputs(rows, stopping=bool(products))
        self._name, self._recipe, self._rows, self._products = name, recipe, rows, products
        self._runs = 0
        self.rewritten = {n for n in self.leaves if recipe.source(n) in whole.rewritten}

    def __call__(
        self,
        inputs: Arrays,
        scalars: Mapping[str, Any] | None = None,
        tracing: Tracing | None = None,
        widening: Widening | None = None,
        rounding: Rounding = Rounding.MEANT,
    ) -> Arrays:
        wrap = traced(tracing)[0] if tracing else lambda array: array
        known = {
            number: product + move if self._runs % 2 else product
            for number, (product, move) in self._products.items()
        }
        self._runs += 1
        given = scalars or self.input_set.scalars
        try:
            value = self._recipe.value(self._rows, inputs, given, known, wrap=wrap)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"expect {self._name} raised {error!r}") from error
        first = np.moveaxis(np.asarray(value), self._recipe.axis, 0)
        wide = wide_type(self.specs[self._name].dtype)
        is_shared = any(np.may_share_memory(first, array) for array in inputs.values())
        return {self._name: first.astype(wide, order="C", copy=is_shared)}


class PiecedReference:
    def __init__(
        self, expect: Expect, name: str, recipe: Recipe, terms: Terms, multiplier: Multiplier | None
    ) -> None:
        self._expect, self._name, self._recipe, self._terms = expect, name, recipe, terms
        self.standard, self.nbytes = terms.standard, 0
        self._width = expect.specs[name].size // recipe.extent
        #: The rows that stand for all, where a rule asks what is typical.
        self._sample = recipe.sample(SAMPLE)
        shape = expect.specs[name].shape
        is_exact = not is_inexact(terms.dtype) and not terms.standard.chosen
        arrays = [mapped.empty(shape, terms.dtype) for _ in range(1 if is_exact else 3)]
        self._bounds = Bounds(*arrays * (3 // len(arrays)))
        #: Places, and values outside their bounds that have been found right there.
        self._excused = np.zeros(0, np.intp), np.zeros(0, terms.dtype)
        with self._computing() as stack:
            elsewhere = {
                number: stack.enter_context(factor.elsewhere(multiplier))
                for number, factor in recipe.products.items()
            }
            model = self._inquiry(self._sample[:0])[0]
            made = in_chunks(
                recipe.extent, lambda at: self._bound(at, model, elsewhere), recipe.rows
            )
        self.typical = model.typical
        #: The processor time that one run of `expect` would take.
        self.seconds = sum(seconds for seconds, _ in made)
        self.judged_share = sum(judged for _, judged in made) / recipe.extent

    def _computing(self) -> ExitStack:
        stack = ExitStack()
        stack.enter_context(one_blas_thread())
        stack.callback(mapped.release, *self._expect.leaves.values(), *self._bounds)
        for factor in self._recipe.products.values():
            stack.callback(factor.forget)
        return stack

    def _by_rows(self, array: NDArray[Any]) -> NDArray[Any]:
        return np.moveaxis(array.reshape(self._recipe.shape), self._recipe.axis, 0)

    def _inquiry(self, rows: NDArray[np.intp]) -> tuple[Tolerance, Inquiry]:
        """Into the sample and these rows, in that order."""
        expect = _PieceExpect(self._expect, self._name, self._recipe, np.r_[self._sample, rows], {})
        expected = expect(inputs := expect.inputs())[self._name]
        tolerance = Tolerance(expected, *self._terms, sampled=len(self._sample) * self._width)
        inquiry = Inquiry(expect, {self._name: tolerance}, self._recipe.axis)
        tolerance.views = self._recipe.views
        if self.standard.usual is None:
            inquiry.survey(inputs)
        return tolerance, inquiry

    def _products(self, rows: slice, elsewhere: Mapping[int, ProductRows]) -> _Products:
        recipe, known, found = self._recipe, dict[int, Any](), {}
        for number, factor in recipe.products.items():
            operand = recipe.steps[number].operands[0]
            inputs = recipe.inputs(rows, operand, bool(known))
            wide = {name: widened(a, self._expect.widening) for name, a in inputs.items()}
            piece = recipe.value(rows, wide, self._expect.input_set.scalars, known, operand)
            product = elsewhere[number](rows)
            if product is None or not factor.confirms(piece, product):
                product = factor.times(piece)
            known[number], move = product, np.zeros((), product.dtype)
            if self.standard.usual is None and is_inexact(product.dtype):
                # Moves of one sign would add up in a later sum, as roundings don't.
                signs = np.random.default_rng(0).choice([-SHAKE, SHAKE], (2, max(product.shape)))
                move = factor.least_sensitivity(piece, product)
                move *= signs[0, : move.shape[-1]]
                move *= signs[1, : move.shape[-2], None]
            found[number] = product, move
        return found

    def _bound(
        self, rows: slice, model: Tolerance, elsewhere: Mapping[int, ProductRows]
    ) -> tuple[float, float]:
        """Returns the seconds that `expect` took, and how many rows' worth can be judged."""
        name = self._name
        with stopwatch() as elapsed:
            products = self._products(rows, elsewhere)
            expect = _PieceExpect(self._expect, name, self._recipe, rows, products)
            expected = expect(inputs := expect.inputs())[name]
            seconds = elapsed()
        tolerance = model.like(expected)
        if self.standard.usual is None:
            # A product is moved by the same amount each time.
            Probes(expect, {name: tolerance}).shake(inputs, 2 if inputs else 1)
        self._store(rows, tolerance.bounds())
        return seconds, tolerance.judged_share * len(expected)

    def _store(self, rows: Rows, bounds: Bounds) -> None:
        for whole, part in zip(self._bounds, bounds, strict=True):
            (own := self._by_rows(whole))[rows] = part
            mapped.release(own[rows])

    def bounds(self) -> Bounds:
        return self._bounds

    def excuse(self, got: NDArray[Any], wrong: Mask, probing: bool) -> None:
        if self.standard.usual is None and is_hopeless(got, self._bounds, wrong, self.typical):
            return
        places, known = self._excused
        wrong[places[got.reshape(-1)[places] == known]] = False
        if not (count := np.count_nonzero(wrong)):
            return
        suspects = np.flatnonzero(wrong) if count <= _MOST_EXCUSED else places[:0]
        self._look(got, wrong)
        cleared = suspects[~wrong[suspects]]
        pairs = zip(self._excused, (cleared, got.reshape(-1)[cleared]), strict=True)
        places, known = (np.concatenate(pair)[-_MOST_EXCUSED:] for pair in pairs)
        self._excused = places, known
        mapped.release(got)

    def _look(self, got: NDArray[Any], wrong: Mask) -> None:
        """It stops at the first rows that have no excuse, and leaves the later ones as they are."""
        values, marks = self._by_rows(got), self._by_rows(wrong)
        doubted = np.flatnonzero(marks.any(axis=tuple(range(1, marks.ndim))))
        first, rest = np.split(doubted, [len(self._sample)])
        failed: list[bool] = []

        def look(rows: NDArray[np.intp]) -> None:
            if failed:
                return
            (tolerance, inquiry), skipped = self._inquiry(rows), len(self._sample)
            own = np.zeros(tolerance.shape, bool)
            own[skipped:] = marks[rows]
            piece = np.ascontiguousarray(values[np.r_[self._sample, rows]])
            left = inquiry.unexplained(self._name, piece, np.flatnonzero(own))
            own.fill(False)
            own.flat[left] = True
            marks[rows] = own[skipped:]
            if left.size:
                failed.append(True)
            elif self._bounds.low is not self._bounds.high:
                self._store(rows, Bounds(*(array[skipped:] for array in tolerance.bounds())))
                self._bounds = Bounds(*self._bounds)

        with self._computing():
            look(first)
            in_chunks(rest.size, lambda at: look(rest[at]), max(self._recipe.rows, len(first)))

    def lean(self, got: NDArray[Any]) -> tuple[str, Mask, float] | None:
        """The sample stands for all."""
        with self._computing():
            tolerance = self._inquiry(self._sample[:0])[0]
        if (found := tolerance.lean(self._by_rows(got)[self._sample].reshape(-1))) is None:
            return None
        off, exact = np.zeros(got.size, bool), np.zeros(got.size)
        self._by_rows(off)[self._sample] = found[1].reshape(tolerance.shape)
        self._by_rows(exact)[self._sample] = tolerance.expected.reshape(tolerance.shape)
        return found[0], off, exact[off.argmax()]


def pieced_references(
    expect: Expect, terms_of: Callable[[str], Terms], multiplier: Multiplier | None
) -> tuple[Mapping[str, Reference], float] | None:
    """With the seconds of a run. None if the problem is small, or `expect` can't be taken apart.

    So too if `expect` fails, since a whole run tells best why.
    """
    specs = expect.specs.values()
    is_small = not is_large(sum(spec.size for spec in specs))
    if is_small or expect.functions or any(spec.dtype.names for spec in specs):
        return None
    try:
        results = expect.recorded()
        if not all(isinstance(result, Node) for result in results.values()):
            return None
        recipes = {name: recipe_for(result) for name, result in results.items()}
        if any(recipe.is_worthwhile for recipe in recipes.values()):
            found = {
                name: PiecedReference(expect, name, recipe, terms_of(name), multiplier)
                for name, recipe in recipes.items()
            }
            return found, sum(reference.seconds for reference in found.values())
    except (HostMemoryError, MemoryError):
        raise
    except Exception:
        log.debug("expect is run whole.", exc_info=True)
    return None
