"""What a kernel takes, and which problem a call poses. No device is needed to tell."""

import json
from collections.abc import Mapping
from typing import Any

from .catalogue import Catalogue
from .errors import InputError, NotFoundError, suggest
from .extents import options_told, settled
from .keywords import number
from .plan import Point
from .shapes import Views, check_ranks, check_told
from .values import Values, describe, plain


class Signature:
    """As the database is now. The plan is that of the first driver, and "" stands for any."""

    def __init__(self, catalogue: Catalogue, name: str, *backends: str) -> None:
        self.name, self.plan = name, catalogue.current(name, backends[0]).plan
        self._base = catalogue.base(name, backends[0])
        stored: dict[str, str] = {}
        for row in (row for backend in backends for row in catalogue.variants(name, backend)):
            stored.setdefault(row["options"], row["buffer_types"])
        #: Each set of options that was tuned, with its buffers' types.
        self.variants = [(json.loads(key), json.loads(types)) for key, types in stored.items()]

    def types(self, point: Point) -> dict[str, str]:
        """The names of the buffers' types, as far as they are known without a build."""
        variants = self._base.typed(point.options) if self._base else self.variants
        return next((types for options, types in variants if options == point.options), {})

    def checked_types(self, point: Point, views: Views) -> dict[str, str]:
        """The same, if those options were tuned and these arrays have those types."""
        if not (types := self.types(point)):
            raise NotFoundError(f"'{self.name}' was never tuned with {describe(point.options)}.")
        for name, view in views.items():
            if _misfits({name: view.dtype.name}, types):
                raise InputError(f"'{name}' is {view.dtype}, but the kernel takes {types[name]}.")
        return types

    def _options_for(self, views: Views, at: Mapping[str, object]) -> Values:
        """Options that the arrays' types settle: float64 arrays mean the float64 variant.

        An option leaves its default only where the stored variants show that the default would
        take other types, and that this one option makes the difference. Where no variant fits, the
        closest is taken, so that the refusal names the odd array.
        """
        names = self.plan.names("option")
        wanted = self.plan.point({name: at[name] for name in names if name in at}).options
        dtypes = {name: view.dtype.name for name, view in views.items() if view.dtype is not None}
        variants = (self._base and self._base.typed(wanted)) or self.variants
        misfits = [(options, _misfits(dtypes, types)) for options, types in variants]
        fewest = min((count for _, count in misfits), default=0)
        fitting = [options for options, count in misfits if count == fewest]
        if wanted in fitting or all(options != wanted for options, _ in variants):
            return wanted
        near = [
            options
            for options in fitting
            if len(changed := dict(options.items() - wanted.items())) == 1
            and not changed.keys() & at
        ]
        return near[0] if len(near) == 1 else wanted

    def request(
        self, views: Views, keywords: dict[str, Any], is_whole: bool = True
    ) -> tuple[Point, dict[str, Any]]:
        """The problem that a call poses, and the scalars that it replaces."""
        plan = self.plan
        problem, scalars = plan.names("size", "option"), plan.names("arg")
        for name in keywords:
            if name not in problem and name not in scalars:
                hint = suggest(name, [*plan.names("in", "inout", "out"), *problem, *scalars])
                raise InputError(f"{self.name} takes no argument '{name}'. {hint}")
        at = {name: plain(value) for name, value in keywords.items() if name in problem}
        overrides = {name: number(name, v) for name, v in keywords.items() if name not in problem}
        check_ranks(views, plan, is_whole)
        shapes = {name: view.shape for name, view in views.items() if view.shape is not None}
        at |= options_told(plan, shapes, at)
        at |= self._options_for(views, at)
        at |= settled(plan, shapes, at, "size")
        point = plan.point(at)
        if is_whole:
            check_told(plan, point, at)
        return point, overrides


def _misfits(given: Mapping[str, str], known: Mapping[str, str]) -> int:
    return sum(known.get(name, dtype) != dtype for name, dtype in given.items())
