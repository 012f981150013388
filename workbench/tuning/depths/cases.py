"""Further cases of a problem: at other sizes, with other scalars or on other kinds of inputs."""

import threading
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...runtime.binding import buffers, scope_of
from ...runtime.plan import Point
from ...runtime.values import Values, canonical
from ..checking.case import Derivation
from ..checking.inputs import resized_inputs
from ..checking.variations import Variation
from ..evaluator import Evaluator
from ..races.outcome import Hazard
from ..resizing import Resizer
from ..workers.worker import Flag, Timeouts
from .outcome import Finding

_KEPT_CASES = 64
_KEPT_BYTES = 256 << 20


class Races(NamedTuple):
    """What came of a search for races."""

    #: The race checker's name, or "repeats" if none could run the kernel.
    tool: str
    #: Each with whether it showed only at uneven sizes.
    hazards: list[tuple[Hazard, bool]]
    #: Why none could, or how far it got if that was short of the stated sizes.
    note: str


@dataclass
class Checked:
    """What the deeper checks have made and found. Problems with the same data may share it."""

    #: The most recently used comes last.
    cases: dict[str, Evaluator] = field(default_factory=dict)
    #: By problem and configuration: the full check's finding, and the sizes that it used.
    full: dict[str, tuple[Finding | None, Values]] = field(default_factory=dict)
    #: By configuration and source. They may be running yet.
    races: dict[str, Future[Races]] = field(default_factory=dict)
    #: By configuration: the parts of the wide check that it has passed, each with a remark.
    passed: dict[str, dict[str, str]] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


class Cases:
    """For one configuration, which must have had its quick check or be about to get it."""

    def __init__(
        self, own: Evaluator, checked: Checked, config: Values, timeouts: Timeouts, cancelled: Flag
    ) -> None:
        self.own, self.checked, self.config = own, checked, config
        self.timeouts, self.cancelled = timeouts, cancelled
        self.resizer = Resizer(own.definition.plan, own.device.limits, own.point, config)
        #: The same for this configuration at any sizes.
        self.key = canonical([own.device.backend, own.device.name, own.point.options, config])

    @property
    def given(self) -> Mapping[str, object]:
        """The user's own arrays."""
        return self.own.data.inputs if isinstance(self.own.data.inputs, Mapping) else {}

    def at(self, sizes: Values, variation: Variation | None = None) -> Evaluator:
        """Its arrays are made when it is first prepared or checked."""
        own, variation = self.own, variation or Variation()
        key = f"{own.device!r} {canonical([own.point.options, sizes])} {variation!r}"
        with self.checked.lock:
            found = self.checked.cases.pop(key, None)
            if found is not None:
                self.checked.cases[key] = found
                return found
        found = self._derived(sizes, variation)
        with self.checked.lock:
            kept = self.checked.cases
            found = kept.setdefault(key, found)
            held = {name: case.setup.nbytes if case.setup else 0 for name, case in kept.items()}
            while len(held) > _KEPT_CASES or sum(held.values()) > _KEPT_BYTES:
                del held[oldest := next(iter(held))], kept[oldest]
        return found

    def _derived(self, sizes: Values, variation: Variation) -> Evaluator:
        own, inputs = self.own, self.own.data.inputs
        stated = own.prepare(self.timeouts, self.cancelled, self.config)
        ordinary = (
            self.at(sizes).prepare(self.timeouts, self.cancelled, self.config)
            if variation.names
            else None
        )
        if self.given:
            point = Point(own.point.options, sizes)
            scope = scope_of(own.definition.plan, own.device.limits, *point, variation.scalars)
            shapes = {name: buffer.shape for name, buffer in buffers(scope, "in", "inout").items()}
            inputs = resized_inputs(inputs, shapes)
        typical = stated.judge.typical if stated else {}
        derivation = Derivation(variation, typical, ordinary.input_set if ordinary else None)
        return own.derived(
            sizes, replace(own.data, inputs=inputs, seed=own.data.seed + 1), derivation
        )
