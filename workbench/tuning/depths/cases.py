"""Further cases of a problem: at other sizes, with other scalars or on other kinds of inputs."""

from dataclasses import replace

from ...runtime.binding import buffers, scope_of
from ...runtime.plan import Point
from ...runtime.values import Values, canonical
from ..checking.case import CaseMaker, Derivation
from ..checking.inputs import resized_inputs
from ..checking.variations import Variation
from ..local import LocalRunner
from ..resizing import Resizer
from .checked import config_key

_KEPT_CASES = 64
_KEPT_BYTES = 256 << 20
#: A scalar's value is of no use unless `expect` still defines this share of the results.
MOSTLY = 0.75


class Cases:
    """For one configuration, which must have had its quick check or be about to get it."""

    def __init__(self, own: LocalRunner, config: Values) -> None:
        self.own, self.spec, self.checked, self.config = own, own.spec, own.checked, config
        self.resizer = Resizer(own.spec.plan, own.spec.device.limits, own.spec.point, config)
        self.key = config_key(own.spec, config)
        #: The user's own arrays.
        self.given = own.spec.checks.arrays

    def at(self, sizes: Values, variation: Variation | None = None) -> LocalRunner:
        """Its arrays are made when it is first prepared or checked."""
        spec, variation, kept = self.spec, variation or Variation(), self.checked.cases
        key = f"{spec.device!r} {canonical([spec.point.options, sizes])} {variation!r}"
        with self.checked.lock:
            if (found := kept.pop(key, None)) is not None:
                return self.own.on(kept.setdefault(key, found))
        found = self._derived(sizes, variation)
        with self.checked.lock:
            found = kept.setdefault(key, found)
            held = {name: maker.case.nbytes if maker.case else 0 for name, maker in kept.items()}
            while len(held) > _KEPT_CASES or sum(held.values()) > _KEPT_BYTES:
                del held[oldest := next(iter(held))], kept[oldest]
        return self.own.on(found)

    def judged_share(self, runner: LocalRunner) -> float:
        """The share of a case's results that `expect` defines."""
        case = runner.prepare(self.config)
        return case.judge.judged_share if case else 0

    def _derived(self, sizes: Values, variation: Variation) -> CaseMaker:
        spec, inputs = self.spec, self.spec.checks.inputs
        stated = self.own.prepare(self.config)
        ordinary = self.at(sizes).prepare(self.config) if variation.names else None
        if self.given:
            point = Point(spec.point.options, sizes)
            scope = scope_of(spec.plan, spec.device.limits, *point, variation.scalars)
            shapes = {name: buffer.shape for name, buffer in buffers(scope, "in", "inout").items()}
            inputs = resized_inputs(inputs, shapes)
        typical = stated.judge.typical if stated else {}
        derivation = Derivation(variation, typical, ordinary.input_set if ordinary else None)
        checks = replace(spec.checks, inputs=inputs, seed=spec.checks.seed + 1)
        return self.own.maker.derived(sizes, checks, derivation)
