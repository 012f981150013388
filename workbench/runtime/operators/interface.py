"""The shapes and types of a call's arrays, from the plan alone."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from ..backends.protocols import DeviceArray
from ..backends.streams.arrays import numpy_type_of
from ..binding import hopeless
from ..catalogue import Catalogue
from ..errors import InputError, NotFoundError
from ..plan import Directive, Plan, Point, Scope
from ..shapes import Views
from ..signature import Signature
from ..values import is_symbolic
from .outline import ARRAYS, follows_winner, outline
from .schema import Call, Schema
from .symbols import SymbolicScope, is_surely


class Array(NamedTuple):
    role: str
    #: An extent that follows the winner is None.
    shape: tuple[Any, ...]
    dtype: Any


class Posed(NamedTuple):
    """The problem of one call."""

    point: Point
    #: With the scalars that the call replaces.
    scope: Scope
    #: Those that exist there.
    arrays: dict[str, Array]


def views_of(tensors: Mapping[str, Any]) -> Views:
    """Their shapes and types. A list counts as its tensors would if they were stacked."""
    views = {}
    for name, given in tensors.items():
        first, *others = given if isinstance(given, list) else [given]
        for index, other in enumerate(others, 1):
            if other.dtype != first.dtype or _differ(other.shape, first.shape):
                raise InputError(
                    f"{name}[{index}] must have the same shape and type as {name}[0]: "
                    f"{tuple(first.shape)}, {first.dtype}."
                )
        shape = (len(given), *first.shape) if isinstance(given, list) else tuple(first.shape)
        views[name] = DeviceArray(None, shape, numpy_type_of(name, first.dtype), 0)
    return views


def device_of(call: Call) -> Any:
    """The one that holds all its tensors."""
    places = {} if call.device is None else {call.device: "the device that was named"}
    for name, given in call.tensors.items():
        for tensor in given if isinstance(given, list) else [given]:
            if tensor.layout is not torch.strided:
                raise InputError(f"'{name}' must be dense. Pass .to_dense() of it.")
            places.setdefault(tensor.device, f"'{name}'")
    if len(places) > 1:
        (here, one), (there, other), *_ = places.items()
        raise InputError(f"{one} is on {here}, but {other} is on {there}. Move them to one device.")
    return next(iter(places), torch.device("cpu"))


def _differ(shape: Any, other: Any) -> bool:
    pairs = zip(shape, other, strict=False)
    return len(shape) != len(other) or any(b is not None and is_surely(a != b) for a, b in pairs)


def _retyped(old: Signature, new: Signature) -> bool:
    """Whether an array has another type under the same options."""
    for options, _ in (*old.variants, *new.variants):
        before, now = (each.types(Point(options, {})) for each in (old, new))
        if any(before[n] != now[n] for n in old.plan.names(*ARRAYS) if n in before and n in now):
            return True
    return False


def _unknown_size() -> Any:
    """With it, one graph serves whichever winner a call gets."""
    return torch.library.get_ctx().new_dynamic_size()


class Interface:
    """It follows the database for as long as the kernel takes and returns what it did at first."""

    def __init__(
        self, catalogue: Catalogue, name: str, fixed: Mapping[str, object], with_scalars: bool
    ) -> None:
        self.name, self.fixed, self.catalogue = name, dict(fixed), catalogue
        self._with_scalars = with_scalars
        self._signature, self._sources = self._read()
        #: Compiled graphs may hold the types of any of these.
        self._earlier = [self._signature]
        #: The first one. Later ones have the same outline.
        self.plan = self._signature.plan
        self.plan.point(self.fixed)
        self.schema = Schema(self.plan)
        self._outline = outline(self.plan, with_scalars)

    def _read(self) -> tuple[Signature, object]:
        catalogue, name = self.catalogue, self.name
        with catalogue.snapshot(name):
            others = (source.plan.backends[0] for source in catalogue.sources.current(name)[1:])
            return Signature(catalogue, name, "", *others), catalogue.sources

    def fits(self, plan: Plan) -> bool:
        same = outline(plan, self._with_scalars) == self._outline
        return same and Schema(plan).text == self.schema.text

    def refresh(self) -> bool:
        """Read the database again. False if the kernel has become another."""
        signature, sources = self._read()
        if not self.fits(signature.plan) or any(_retyped(e, signature) for e in self._earlier):
            return False
        if all(signature.variants != earlier.variants for earlier in self._earlier):
            self._earlier.append(signature)
        if sources is not self._sources or signature.variants != self._signature.variants:
            self._signature, self._sources = signature, sources
        return True

    @property
    def signature(self) -> Signature:
        """A new object whenever the answers to calls may have changed."""
        if self._sources is not self.catalogue.sources and not self.refresh():
            raise NotFoundError(
                f"An edit has changed what '{self.name}' takes or returns since this operator was "
                f"made. Ask for torch_op('{self.name}') again, and use the one that you get."
            )
        return self._signature

    def posed(self, views: Views, keywords: Mapping[str, Any], is_whole: bool = True) -> Posed:
        signature = self.signature
        point, scalars = signature.request(views, {**self.fixed, **keywords}, is_whole)
        types = signature.checked_types(point, views)
        scope = SymbolicScope(signature.plan, *point, scalars)
        arrays = {}
        for name, line in scope.named(*ARRAYS).items():
            if types[name].startswith("void"):
                raise InputError(
                    f"'{name}' holds structs, and torch has no such type. Declare it as plain "
                    f"numbers, as in: {line.kind} {name}[n, 2]: float32"
                )
            shape = tuple(self._extent(scope, point, line, text) for text in line.values)
            arrays[name] = Array(line.kind, shape, getattr(torch, types[name]))
        return Posed(point, scope, arrays)

    def _extent(self, scope: Scope, point: Point, line: Directive, text: str) -> Any:
        if follows_winner(scope.plan, text):
            return None
        if is_symbolic(value := scope.value(line, text)):
            return torch.sym_int(value)
        if value != 0 and value < 1 and (reason := hopeless(scope.plan, point)):
            raise InputError(f"{self.name} can't run at {point}: {reason}.")
        return 0 if value == 0 else scope.count(line, text, value)

    def checked(self, views: Views, keywords: Mapping[str, Any]) -> Posed:
        """Where symbols leave it open whether an array fits, the real call will tell."""
        point, _, arrays = posed = self.posed(views, keywords)
        for name in views.keys() - arrays.keys():
            raise InputError(f"{self.name} takes no array '{name}' at {point}.")
        for name, (role, shape, _) in arrays.items():
            if name not in views and role != "out":
                raise InputError(
                    f"The array '{name}' of shape {shape} is missing. "
                    "With these arguments the kernel needs its contents."
                )
            if name in views and _differ(views[name].shape, shape):
                raise InputError(
                    f"'{name}' has shape {views[name].shape}, but must be {shape} at {point}."
                )
        return posed

    def fake(self, call: Call) -> list[Any]:
        """The call's results without their values."""
        device = device_of(call)
        arrays = self.checked(views_of(call.tensors), call.keywords).arrays
        made = {}
        for name, (_, shape, dtype) in arrays.items():
            if name not in call.tensors:
                extents = [_unknown_size() if extent is None else extent for extent in shape]
                made[name] = torch.empty(extents, dtype=dtype, device=device)
        written = [name for name, array in arrays.items() if array.role != "in"]
        return self.schema.results(made, written, device)
