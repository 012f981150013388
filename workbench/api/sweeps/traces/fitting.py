"""The sizes and options at which a template's buffers hold a call's tensors."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations, islice, permutations
from typing import NamedTuple

from ....runtime.errors import InputError, TemplateError
from ....runtime.extents import settled, told_by
from ....runtime.plan import Plan
from ....runtime.values import Values
from .operands import Misfit, Operands, Shape, Tensor
from .variants import ROLES, Variant, read_by, shapes_of, variants_of

#: So many ways to give the tensors to the buffers are tried in order, and so many out of order.
_MOST_PAIRINGS = 24
_NO_FIT = "whose shapes don't fit the buffers"
#: Which tensor each buffer gets.
Pairing = dict[str, Tensor]


class Fit(NamedTuple):
    values: Values
    #: The type of a tensor whose buffer holds another, if there is one.
    foreign_type: str
    #: Whether a matrix lies in memory the other way round than its buffer.
    is_relaid: bool


def _folded(shape: Shape, rank: int) -> Shape:
    """Its leading axes as one, or with more of length 1 before them."""
    if (surplus := len(shape) - rank) > 0:
        return (math.prod(shape[: surplus + 1]), *shape[surplus + 1 :])
    return (1,) * -surplus + shape


def _as_factors(variant: Variant, operands: Operands) -> Pairing:
    """Each matrix as its buffer stores it, and turned if it lies otherwise in memory."""
    assert variant.factors
    left, right = operands.tensors[:2]
    rank = variant.inputs[variant.factors[1].buffer]
    if len(right.shape) > 2 >= rank:
        raise Misfit("with a batch of right-hand matrices")
    if rank == 1 and right.shape[1] > 1:
        if math.prod(left.shape[:-1]) > 1:
            raise Misfit("in which neither operand is a vector")
        left, right = right.turned(), left._replace(shape=(left.shape[-1], 1))
    if len(right.shape) == 2 < rank:  # all rows meet the one matrix
        left = left._replace(shape=_folded(left.shape, 2))
    pairing = {}
    for (name, is_turned), tensor in zip(variant.factors, (left, right), strict=True):
        tensor = tensor._replace(shape=_folded(tensor.shape, variant.inputs[name]))
        is_vector = variant.inputs[name] == 1
        pairing[name] = (
            Tensor(*tensor[:2]) if is_vector else tensor.turned() if is_turned else tensor
        )
    return pairing


def _in_order(
    buffers: Sequence[str], tensors: Sequence[Tensor], shuffle: bool
) -> Iterator[Pairing]:
    """Each pairs as many as there are, so that a tensor which doesn't fit isn't just left out."""
    for choose in (combinations, permutations)[: 1 + shuffle]:
        if len(tensors) >= len(buffers):
            for some in islice(choose(tensors, len(buffers)), _MOST_PAIRINGS):
                yield dict(zip(buffers, some, strict=True))
        else:
            for names in islice(choose(buffers, len(tensors)), _MOST_PAIRINGS):
                yield dict(zip(names, tensors, strict=True))


def _tensors(variant: Variant, operands: Operands) -> Sequence[Tensor]:
    """One without axes is a scalar, unless a buffer is left for it."""
    arrays = [tensor for tensor in operands.tensors if tensor.shape]
    return arrays if len(arrays) >= len(variant.inputs) else operands.tensors


def _pairings(variant: Variant, operands: Operands, is_strict: bool) -> Iterator[Pairing]:
    if operands.is_product and variant.factors:
        yield _as_factors(variant, operands)
        return
    tensors, ranks = _tensors(variant, operands), variant.inputs | variant.outputs
    pairings: list[Pairing] = []
    if operands.may_have_outputs and len(variant.inputs) < len(tensors) <= len(ranks):
        pairings += _in_order([*ranks][: len(tensors)], tensors, True)
    if not is_strict or (len(tensors) == len(variant.inputs) and not operands.is_product):
        pairings += _in_order([*variant.inputs], tensors, not is_strict)
    for pairing in filter(None, pairings):
        if not operands.may_have_outputs and all(t is not tensors[0] for t in pairing.values()):
            continue  # the one that it works on can't be left out
        if not is_strict or all(len(t.shape) >= ranks[n] for n, t in pairing.items() if t.shape):
            yield {n: Tensor(_folded(t.shape, ranks[n]), t.dtype) for n, t in pairing.items()}


def _foreign(variant: Variant, pairing: Mapping[str, Tensor]) -> list[str]:
    held = ((variant.types.get(name), tensor.dtype) for name, tensor in pairing.items())
    return [own for wanted, own in held if wanted and own and wanted != own]


def _distance(variant: Variant, operands: Operands) -> tuple[int, ...]:
    """Types decide first, then the layout, and then whether each tensor has a buffer."""
    pairing = dict(zip(variant.inputs, _tensors(variant, operands), strict=False))
    turns = 0
    if operands.is_product and variant.factors:
        with suppress(Misfit):
            pairing = _as_factors(variant, operands)
            turns = sum(bool(tensor.is_turned) for tensor in pairing.values())
    unpaired = abs(len(variant.inputs) - len(_tensors(variant, operands)))
    return len(_foreign(variant, pairing)), turns, unpaired


class Fitter:
    """For one template, under the options that the user gave."""

    def __init__(self, plan: Plan, options: Values) -> None:
        self._variants = variants_of(plan, options)
        if not self._variants:
            plan.point(options)  # which says what is wrong with them
        self._sizes = plan.names("size")
        extents = read_by(plan, (text for line in plan.of(*ROLES) for text in line.values))
        self._shaping_sizes = extents.intersection(self._sizes)
        self._shaping_options = extents.intersection(plan.names("option"))
        self._products = [variant for variant in self._variants if variant.factors]
        self._nearest_first: dict[object, list[Variant]] = {}

    @property
    def is_product(self) -> bool:
        return bool(self._products)

    @property
    def is_batched(self) -> bool:
        return all(v.factors and v.inputs[v.factors[1].buffer] > 2 for v in self._products)

    def fit(self, operands: Operands, sizes: Values, is_strict: bool = False) -> Fit:
        """The first fit that tells all the buffers' sizes, or else the one that tells most.

        A strict one has a tensor for each input and an input for each tensor, in order.
        """
        if operands.is_product and not (self.is_product or is_strict):
            with suppress(KeyError):
                return self._by_letters(operands)
        fits, tried = [], set()
        for variant in self._in_turn(operands):
            if variant.geometry in tried:
                continue
            tried.add(variant.geometry)
            for pairing in _pairings(variant, operands, is_strict):
                if (values := self._solved(variant, pairing, operands, sizes, is_strict)) is None:
                    continue
                foreign = next(iter(_foreign(variant, pairing)), "")
                fits.append(Fit(values, foreign, any(t.is_turned for t in pairing.values())))
                if self._shaping_sizes <= values.keys():
                    return fits[-1]
        if not fits:
            raise Misfit(_NO_FIT)
        return max(fits, key=lambda fit: len(self._shaping_sizes & fit.values.keys()))

    def _in_turn(self, operands: Operands) -> list[Variant]:
        """Calls that differ only in their lengths have the same order."""
        key = (
            operands.is_product,
            *(
                tensor._replace(shape=tuple(min(length, 2) for length in tensor.shape))
                for tensor in operands.tensors
            ),
        )
        if key not in self._nearest_first:
            variants = (operands.is_product and self._products) or self._variants
            self._nearest_first[key] = sorted(variants, key=lambda v: _distance(v, operands))
        return self._nearest_first[key]

    def _by_letters(self, operands: Operands) -> Fit:
        """For a product whose buffers are packed or tiled, but whose sizes are m, n and k."""
        left, right = operands.tensors[:2]
        named = {name.lower(): name for name in self._sizes}
        lengths = {"m": math.prod(left.shape[:-1]), "n": right.shape[-1], "k": left.shape[-1]}
        sizes: Values = {named[letter]: length for letter, length in lengths.items()}
        if len(right.shape) > 2:
            raise Misfit("with a batch of right-hand matrices")
        return Fit(self._in_turn(operands)[0].options | sizes, "", False)

    def _solved(
        self, variant: Variant, pairing: Pairing, operands: Operands, sizes: Values, is_strict: bool
    ) -> Values | None:
        plan, values = variant.plan, variant.options | sizes
        shapes = {name: tensor.shape for name, tensor in pairing.items()}
        try:
            if self._shaping_options - values.keys():
                values |= told_by(plan, shapes, values)
            else:
                values |= settled(plan, shapes, values, "size")
            is_whole = variant.inputs.keys() <= shapes.keys()
            if is_whole and operands.result is not None and self._shaping_sizes - values.keys():
                results = {n: _folded(operands.result, r) for n, r in variant.outputs.items()}
                values |= settled(plan, dict(islice(results.items(), 1)), values, "size")
            declared = shapes_of(plan, plan.point(values))
        except (InputError, TemplateError):
            return None
        if any(declared.get(name, shape) != shape for name, shape in shapes.items()):
            return None
        if is_strict and operands.result is not None and variant.outputs:
            counts = [math.prod(declared[name]) for name in variant.outputs if name in declared]
            return values if math.prod(operands.result) in counts else None
        return values
