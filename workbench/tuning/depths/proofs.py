"""Making the case with which a configuration proves itself on another device or driver."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.errors import DeviceError, InputError
from ...runtime.proof import Proof, Samples, drawn, packed, ranks
from ...runtime.values import Values, canonical
from ..checking.case import Derivation
from ..checking.comparison import Bounds
from ..checking.fields import Arrays, leaves
from ..checking.numbers import is_inexact
from ..checking.variations import Variation
from .cases import Cases

#: The elements that an input is drawn from, and the words of an output that are compared.
_STOCK, _SAMPLES = 251, 384
#: Inputs that can't be drawn, such as a permutation, are stored whole up to this size.
_MOST_BYTES = 1 << 20


def _words(name: str, array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Views of each field, with the halves of complex numbers apart."""
    for leaf in leaves(name, array).values():
        yield from (leaf.real, leaf.imag) if leaf.dtype.kind == "c" else (leaf,)


def _spread(count: int, most: int) -> NDArray[np.int64]:
    """Both ends, and places between them that follow no row's or tile's length."""
    golden = np.arange(most - 2) * ((5**0.5 - 1) / 2) % 1
    places = np.arange(count) if count <= most else [0, count - 1, *golden * count]
    return np.unique(np.array(places, np.int64))


def samples_of(name: str, bounds: Bounds, got: NDArray[Any], most: int) -> Iterator[Samples]:
    """Only of words that can be judged, and for which the right result `got` needed no excuse."""
    got, low, high = map(np.ascontiguousarray, (got, bounds.low, bounds.high))
    for view, lows, highs in zip(*(_words(name, a) for a in (got, low, high)), strict=True):
        index = np.unravel_index(_spread(view.size, most), view.shape)
        offsets = view.ctypes.data - got.ctypes.data + np.array(view.strides) @ np.array(index)
        width, is_float = view.itemsize, is_inexact(view.dtype)
        own, start, end = (ranks(a, offsets, width, is_float) for a in (got, low, high))
        with np.errstate(invalid="ignore"):
            is_finite = np.isfinite(lows[index]) & np.isfinite(highs[index])
        kept = is_finite & (own - start <= end - start) & (offsets < 1 << 32)
        if kept.any():
            texts = map(packed, (offsets[kept].astype("<u4"), start[kept], (end - start)[kept]))
            yield Samples(name, width, is_float, *texts)


def stocks_of(inputs: Arrays, whole: set[str], most: int) -> Arrays:
    """What each input is to be drawn from. Those in `whole` keep their order."""
    flat = {name: array.reshape(-1) for name, array in inputs.items()}
    return {n: a if n in whole else a[_spread(a.size, most)] for n, a in flat.items()}


def _proof_from(cases: Cases, sizes: Values, inputs: Arrays, stocks: Arrays) -> Proof | None:
    own, config = cases.own, cases.config
    if sum(stock.nbytes for stock in stocks.values()) > _MOST_BYTES:
        return None
    arrays = {name: drawn(name, stocks[name], array.shape) for name, array in inputs.items()}
    masks = own.case.input_set.masks if own.case else ()
    arrays |= {name: array.astype(bool) for name, array in arrays.items() if name in masks}
    derivation = Derivation(Variation(), own.case.judge.typical if own.case else {})
    runner = own.on(own.maker.derived(sizes, replace(own.spec.checks, inputs=arrays), derivation))
    outputs = runner.outputs(config)
    if outputs is None or runner.case is None:
        return None
    judge = runner.case.judge
    bounds = dict(judge.bounds)
    # Of these only a function is known. Where two runs agree, another device should agree too.
    if open_ := [name for name in outputs if name not in bounds]:
        again = runner.outputs(config) or {}
        for name in (n for n in open_ if n in again and outputs[n].tobytes() == again[n].tobytes()):
            bounds[name] = judge.around(name, outputs[name])
    samples = [
        s for n in outputs if n in bounds for s in samples_of(n, bounds[n], outputs[n], _SAMPLES)
    ]
    texts = {name: packed(stock) for name, stock in stocks.items()}
    return Proof(sizes, texts, samples) if samples else None


def make_proof(cases: Cases, sizes: Values) -> str:
    """As JSON, or empty if none can be made. The user's own arrays are never part of it."""
    own, runner = cases.own, cases.at(sizes)
    if given := cases.given:
        if not all(is_inexact(np.asarray(array).dtype) for array in given.values()):
            return ""  # invented integers might be indices out of range
        checks = replace(own.spec.checks, inputs=None)
        runner = own.on(own.maker.derived(sizes, checks, Derivation(Variation(), {})))
    with suppress(InputError, DeviceError):
        if (case := runner.prepare(cases.config)) is None:
            return ""
        inputs, free = case.input_set.inputs, case.input_set.free
        stated = {name for name, a in inputs.items() if not leaves(name, a).keys() <= {*free}}
        # Stated integers are often offsets or permutations. Stated floats may be sorted.
        ordered = {name for name in stated if not is_inexact(inputs[name].dtype)}
        for whole in [ordered, stated] if ordered != stated else [stated]:
            with suppress(InputError):
                if proof := _proof_from(cases, sizes, inputs, stocks_of(inputs, whole, _STOCK)):
                    return canonical(proof._asdict())
    return ""
