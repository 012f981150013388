"""Whether a configuration is right beyond the sizes that it was tuned at.

The runtime lends a winner to nearby sizes. Kernels tuned at 4096 often break at 4093, or past
some fixed capacity, so it is first checked at the least round sizes that its constraints allow:
once with every size small, and once for each size made large.
"""

import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..runtime.binding import buffers, obstacle, scope_of
from ..runtime.errors import WorkbenchError
from ..runtime.plan import BUFFER_ROLES, Point
from ..runtime.values import Values, describe
from .evaluator import MAYBE, Evaluator
from .processes.worker import Limits, never

_SMALL = 130
_KEPT = 30
#: Large points are scaled back to this many elements, to keep the check quick.
_MOST_ELEMENTS = 1 << 22


def _awkward_values(target: int) -> Iterator[int]:
    """From `target` up: odd numbers first, then odd multiples of ever rounder steps."""
    steps = sorted(factor << shift for factor in (1, 3, 5) for shift in range(13))
    yield from (step * (-(-target // step) | 1) for step in steps)


def _coarse(target: int) -> int:
    """The next power of two, so that the problems of a sweep share their awkward sizes."""
    return 1 << max(target - 1, 0).bit_length()


def _with_way_out(objection: str) -> str:
    return f"{objection.rstrip('.')}. If it isn't meant for such sizes, add a require."


class AwkwardCheck:
    """`others` holds the problems at awkward sizes. Problems with the same data may share it."""

    def __init__(self, evaluator: Evaluator, others: dict[str, Evaluator] | None = None) -> None:
        self._own = evaluator
        self._others = {} if others is None else others

    def _moved(self, config: Values, sizes: Values, name: str, target: int) -> Values:
        """`sizes` with one of them moved to an allowed awkward value, if there is any."""
        own = self._own
        for value in _awkward_values(max(target, 1)):
            scope = scope_of(
                own.definition.plan,
                own.device.limits,
                own.point.options,
                sizes,
                {name: value},
                config,
            )
            if value <= 8 * max(target, int(own.point.sizes[name])) and not obstacle(scope):
                return sizes | {name: value}
        return sizes

    def _elements(self, config: Values, sizes: Values) -> int:
        own = self._own
        scope = scope_of(own.definition.plan, own.device.limits, own.point.options, sizes, config)
        return sum(math.prod(buffer.shape) for buffer in buffers(scope, *BUFFER_ROLES).values())

    def points(self, config: Values) -> list[Values]:
        tuned = self._own.point.sizes
        whole = {name: size for name, size in tuned.items() if isinstance(size, int)}
        small = tuned
        for name, size in whole.items():
            small = self._moved(
                config, small, name, max(min(_coarse(size // 7), _SMALL), min(size, 2))
            )
        found = [small]
        for name, size in whole.items():
            larger = [
                self._moved(config, small, name, target)
                for target in (_coarse(7 * size), _coarse(2 * size), size + 1)
            ]
            most = max(_MOST_ELEMENTS, 2 * self._elements(config, tuned))
            fitting = [sizes for sizes in larger if self._elements(config, sizes) <= _MOST_ELEMENTS]
            found += fitting[:1] or [
                sizes for sizes in larger[-1:] if self._elements(config, sizes) <= most
            ]
        return [
            sizes
            for sizes in {describe(sizes): sizes for sizes in found}.values()
            if sizes != tuned
        ]

    def _at(self, sizes: Values) -> Evaluator:
        own = self._own
        key = f"{own.device!r} {describe(own.point.options | sizes)}"
        if (found := self._others.pop(key, None)) is None:
            # The user's arrays have one shape only, so random ones stand in for them.
            data = (
                replace(own.data, inputs=None) if isinstance(own.data.inputs, Mapping) else own.data
            )
            point = Point(own.point.options, sizes)
            found = Evaluator(own.definition, point, own.device, data, own.cache)
        self._others[key] = found  # the most recently used comes last
        for old in list(self._others)[:-_KEPT]:
            self._others.pop(old, None)
        return found

    def begin(self, config: Values, points: Sequence[Values], limits: Limits) -> None:
        """Make the builds and arrays that `objection` will need, while the device does more."""

        def prepare(evaluator: Evaluator) -> None:
            with suppress(Exception):  # it comes again, and is reported, in the check itself
                evaluator.start(config, limits, MAYBE)
                evaluator.prepare(limits, never)

        # A user's functions may not be safe to run beside each other.
        if (
            self._own.device.type != "CPU"
            and self._own.data.inputs is self._own.data.expect is None
        ):
            for evaluator in map(self._at, points):
                threading.Thread(target=prepare, args=[evaluator], daemon=True).start()

    def objection(
        self,
        config: Values,
        points: Sequence[Values],
        limits: Limits,
        cancelled: Callable[[], bool],
    ) -> str | None:
        """How `config` fails at these sizes; None if it is right at all of them."""
        given = self._own.data.inputs
        if (
            points
            and isinstance(given, Mapping)
            and any(np.asarray(a).dtype.kind in "biu" for a in given.values())
        ):
            return "its integer inputs were given as arrays, and random ones might not be valid"
        for sizes in points:
            evaluator = self._at(sizes)
            try:
                trial, candidate = evaluator.built(evaluator.start(config, limits), cancelled)
                failure = (
                    evaluator.check(trial, candidate, limits, cancelled) if candidate else trial
                )
            except WorkbenchError as error:
                return _with_way_out(f"it couldn't be checked at {describe(sizes)}: {error}")
            if failure:
                return _with_way_out(f"at {describe(sizes)} its outcome was {failure.outcome()}")
        return None
