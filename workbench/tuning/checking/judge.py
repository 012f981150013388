"""The verdict on a kernel's outputs for one set of inputs.

Bounds from a first survey of `expect` settle nearly every verdict, in the measuring worker. An
output that falls outside them comes here, and is rejected only after a closer look.
"""

import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.errors import InputError
from ...runtime.plan import Directive, Scope
from ...runtime.values import Values
from .comparison import Bounds, Fault, by_field, compare, leaning, outside, within
from .expectation import CheckSettings, Expect, widened
from .fields import Arrays, joined, leaves, retyped
from .functions import comparable, left_value, rounding_reach
from .inputs import InputSet
from .numbers import is_inexact, wide_type
from .probes import Probes
from .python import names_read
from .tolerance import Indices, Standard, Tolerance, checked_tolerance, magnitude

_MOST_ROUNDS = 24
#: The search for an excuse ends once the wrong elements times the fruitless rounds reach this.
_PATIENCE = 8
#: In a picture of more wrong elements than this, the few that have an excuse wouldn't show.
_MOST_EXCUSED = 1 << 20


def _chosen(name: str, scope: Scope, checks: CheckSettings) -> dict[str, float]:
    """The user's tolerances: the problem's, else the output's directive, else the general one."""
    chosen = {key: value for key in ("rtol", "atol") if (value := getattr(checks, key)) is not None}
    directives = scope.named("tolerance")
    if not chosen and (directive := directives.get(name) or directives.get("")):
        chosen = {key: scope.value(directive, text) for key, text in directive.settings.items()}
    return {key: checked_tolerance(key, value) for key, value in chosen.items()}


class Judge:
    """For a case that the user didn't state, `usual` has the `typical` of the one that they did.

    Such a case proves nothing about an element that overflows, is undefined or lies at a step.
    """

    def __init__(
        self,
        scope: Scope,
        input_set: InputSet,
        checks: CheckSettings,
        usual: Mapping[str, float] | None = None,
        lenient: bool = False,
    ) -> None:
        #: For each output that can be judged so far, and each function that is expected of them.
        self.bounds: dict[str, Bounds] = {}
        #: The size of a typical result, by output or field.
        self.typical: dict[str, float] = {}
        self._scope, self._input_set, self._checks = scope, input_set, checks
        self._usual, self._lenient = usual, lenient
        self._tolerances: dict[str, Tolerance] = {}
        self._expect = Expect(scope, input_set, checks)
        self._rounds, self._has_excused = 0, False
        began = time.thread_time()
        inputs, expected = self._expect.first() if self._expect.is_stated else ({}, {})
        for name in self._expect.empty if usual is None else ():
            raise InputError(f"The expected {name} has no elements, so it would prove nothing.")
        #: The buffers for which the user's function gives a value, scratch ones too.
        self.returned = self._expect.returned
        self._ruling = threading.Lock()
        #: The processor time that one run of `expect` took.
        self.seconds = time.thread_time() - began
        longest = max((array.size for array in inputs.values()), default=1)
        with np.errstate(all="ignore"):
            for path, values in expected.items():
                self._add(path, values, longest / values.size)
            self._probed = set(expected)
            self._probes = Probes(self._expect, dict(self._tolerances), usual is None)
            # Most other cases pass without a survey. The stated one needs it for every trial.
            self._is_surveyed = usual is None
            if self._is_surveyed:
                self._probes.survey(inputs)
            for name in dict.fromkeys(map(self._owner, expected)):
                self._admit(name)

    def _owner(self, path: str) -> str:
        return path if path in self._expect.functions else path.partition(".")[0]

    def _buffer_behind(self, name: str) -> str:
        """For a function, the one whose `tolerance` holds for it."""
        reads = self._expect.functions[name].left_reads if name in self._expect.functions else ()
        return next((read for read in reads if read in self._input_set.summarised), name)

    def _add(self, path: str, expected: NDArray[Any], terms: float) -> Tolerance:
        name = self._owner(path)
        dtype = self._expect.specs[name].leaves(name)[path].dtype
        # A tolerance for a struct is meant for its floats, and not for the indices beside them.
        chosen = (
            _chosen(self._buffer_behind(name), self._scope, self._checks)
            if path == name or is_inexact(dtype)
            else {}
        )
        types = tuple(leaf.dtype for leaf in self._expect.leaves.values())
        usual = None if self._usual is None else self._usual.get(path, 0.0)
        standard = Standard(types, chosen, usual, self._lenient)
        self._tolerances[path] = Tolerance(expected, dtype, standard, terms)
        return self._tolerances[path]

    def add_default(self, name: str, result: NDArray[Any]) -> None:
        """Hold an output to the default's own. Its sums may be as long as any input's extent."""
        inputs = self._input_set.inputs.values()
        terms = max((n for a in inputs for n in (*a.shape, a.size / result.size)), default=1)
        with np.errstate(all="ignore"):
            for path, leaf in leaves(name, result).items():
                self._add(path, widened(leaf), terms).note_sensitivity(np.zeros(leaf.size))
            self._admit(name)

    def around(self, name: str, result: NDArray[Any]) -> Bounds:
        """The bounds that `add_default` would give, without holding the output to them."""
        spec = self._input_set.specs[name]._replace(shape=result.shape)
        input_set = replace(self._input_set, specs={**self._input_set.specs, name: spec})
        plain = self._scope.plan.without("expect")
        other = Judge(Scope(plain, self._scope), input_set, replace(self._checks, expect=None), {})
        other.add_default(name, result)
        return other.bounds[name]

    def _admit(self, name: str) -> None:
        """Make an output's bounds, unless they would let nearly anything pass."""
        found = self._bound(name)
        self.typical |= {path: self._tolerances[path].typical for path in found}
        if self._usual is not None:
            return
        if not any(np.isfinite(bounds.expected).any() for bounds in found.values()):
            raise InputError(
                f"Every expected element of {name} is NaN or infinite, "
                "so the check would prove nothing. "
                "Give inputs that suit the kernel, with '#pragma wb init' or inputs=."
            )
        for path, bounds in found.items():
            chosen = self._tolerances[path].standard.chosen
            if chosen and np.any(bounds.expected != 0):
                finite = np.isfinite(bounds.expected).reshape(-1)
                if within(np.zeros_like(bounds.expected), bounds)[finite].all():
                    given = ", ".join(f"{key} = {value:g}" for key, value in chosen.items())
                    raise InputError(
                        f"With the tolerance {given}, an output of zeros would pass for {path}, "
                        f"whose typical element is {self.typical[path]:.2g}. Lower the tolerance, "
                        "or leave it out."
                    )

    def _bound(self, name: str) -> dict[str, Bounds]:
        spec = self._expect.specs[name]
        found = {path: self._tolerances[path].bounds() for path in spec.leaves(name)}
        parts = ({path: bounds[part] for path, bounds in found.items()} for part in range(3))
        self.bounds[name] = Bounds(*(joined(name, spec.shape, spec.dtype, p) for p in parts))
        return found

    @property
    def nbytes(self) -> int:
        """Roughly what it holds besides its bounds: each result and its sensitivity."""
        return sum(2 * tolerance.expected.nbytes for tolerance in self._tolerances.values())

    @property
    def judged_share(self) -> float:
        """The largest share of an output's elements that can be judged."""
        masks = (tolerance.unjudged for tolerance in self._tolerances.values())
        return max((1 if mask is None else 1 - float(mask.mean()) for mask in masks), default=1)

    def fault(self, name: str, got: NDArray[Any], poisoned: bool, closely: bool) -> Fault | None:
        """What is wrong with an output. If it is right after all, `bounds` may have widened.

        Looking `closely` also finds what only all its elements together show.
        """
        with self._ruling, np.errstate(all="ignore"):
            before = self._is_surveyed, self._rounds
            if fault := compare(
                name, got, self.bounds[name], poisoned, self._unexplained, self._usual is None
            ):
                return fault
            if before != (self._is_surveyed, self._rounds):
                self._bound(name)
            for path, leaf in leaves(name, got).items():
                if closely and (lean := self._tolerances[path].lean(leaf.reshape(-1))):
                    return leaning(path, leaf, self._tolerances[path].expected, *lean)
        return None

    def function_values(
        self, results: Arrays, knobs: Values, forgiving: bool = False
    ) -> Iterator[tuple[str, NDArray[Any]]]:
        """What each function makes of these. Raises `InputError` if one has no fitting value.

        If `forgiving`, a value that is within `rounding_reach` of the expected one becomes that.
        """
        expect, scope = self._expect, Scope(self._scope.plan, self._scope, knobs)
        summarised, arrays = self._input_set.summarised, self._input_set.inputs | results
        for name, line in expect.functions.items():
            reads = {*line.left_reads}
            # A configuration may do without a scratch buffer.
            if name not in self.bounds or not reads & summarised.keys() <= results.keys():
                continue
            wide = {
                n: a.astype(retyped(a.dtype, wide_type)) for n, a in arrays.items() if n in reads
            }
            given = {**self._input_set.scalars, **expect.named, **wide}
            own = {n: array for n, array in wide.items() if n in summarised}

            def function(own: Arrays, line: Directive = line, given: Any = given) -> NDArray[Any]:
                return left_value(line, scope, given | own, own)

            value, expected = function(own), self.bounds[name].expected
            if not value.size and self._usual is None:
                raise InputError(f"{name} has no elements")
            if not value.size and name in expect.uniform:
                continue
            if forgiving and expected.size in (1, value.size):
                wanted = expected.reshape(value.shape if expected.size > 1 else ())
                with np.errstate(all="ignore"):
                    reach = rounding_reach(function, own, summarised, self._result_sizes(line))
                    is_near = np.abs(value - wanted) <= reach
                value = np.where(is_near, wanted, value)
            yield name, comparable(name, value, expected, name in expect.uniform)

    def _result_sizes(self, line: Directive) -> tuple[float, float]:
        """The least and the most that a result counts for. No sum of inputs exceeds the most.

        An expected constant says nothing of how errors grow with the inputs of a further case.
        """
        sizes = [magnitude(leaf) for leaf in self._expect.leaves.values()]
        is_open = self._usual is not None and names_read(line).isdisjoint(self._input_set.inputs)
        least = max((float(each.mean()) for each in sizes), default=0.0) if is_open else 0.0
        return least, max(1.0, sum(float(each.sum()) for each in sizes))

    def function_fault(
        self, results: Arrays, knobs: Values, poisoned: bool, closely: bool
    ) -> Fault | None:
        def first(forgiving: bool) -> Fault | None:
            for name, value in self.function_values(results, knobs, forgiving):
                if fault := self.fault(name, value, poisoned and is_inexact(value.dtype), closely):
                    advice = re.compile(rf"(?<=#pragma wb )(\w+) {re.escape(name)}")
                    message = advice.sub(rf"\1 {self._buffer_behind(name)}", fault.message)
                    return fault._replace(message=message)
            return None

        try:
            return first(False) and first(True)
        except InputError as error:
            return Fault(f"{error}.")

    def wrong(self, name: str, got: NDArray[Any]) -> dict[str, NDArray[np.bool_]]:
        """For each field, the elements that nothing known so far accounts for."""
        found = {}
        with self._ruling, np.errstate(all="ignore"):
            for path, (leaf, *bounds) in by_field(name, got, *self.bounds[name]):
                found[path] = wrong = outside(leaf, Bounds(*bounds))
                if np.count_nonzero(wrong) <= _MOST_EXCUSED:
                    left = self._tolerances[path].unexplained(leaf.ravel(), np.flatnonzero(wrong))
                    wrong.fill(False)
                    wrong.flat[left] = True
        return found

    def _unexplained(self, path: str, got: NDArray[Any], suspects: Indices) -> Indices:
        """Those of the elements outside their bounds for which no excuse can be found."""
        tolerance, flat = self._tolerances[path], got.reshape(-1)
        left = tolerance.unexplained(flat, suspects)
        if not left.size or path not in self._probed or self._is_hopeless(tolerance, flat, left):
            return left
        probes = self._probes
        if not self._is_surveyed:
            self._is_surveyed = True
            probes.survey(self._expect.inputs())
            left = tolerance.unexplained(flat, left)
        if left.size and probes.has_ties:
            probes.ties(got)
            left = tolerance.unexplained(flat, left)
        # The rounds that earlier kernels had are this one's too.
        is_promising = self._has_excused or left.size < 0.75 * suspects.size
        fruitless = 0 if is_promising else self._rounds
        while left.size and fruitless * left.size < _PATIENCE and self._rounds < _MOST_ROUNDS:
            before, left = left.size, self._round(path, got, left)
            fruitless = fruitless + 1 if left.size > 0.75 * before else 0
            self._has_excused |= not left.size
        # A tie may move elements that no draw happened to show.
        return left[:0] if self._lenient and left.size <= 2 * tolerance.tied else left

    def _round(self, path: str, got: NDArray[Any], left: Indices) -> Indices:
        probes, flat, turn = self._probes, got.reshape(-1), self._rounds
        self._rounds += 1
        steps: list[Callable[[], None]] = [
            lambda: probes.long_sums(path, flat, left),
            probes.slopes,
            lambda: probes.roundings(turn),
            lambda: probes.ties(None if turn else got),
        ]
        for probe in steps if turn else [*steps, probes.other_widths]:
            probe()
            if not (left := self._tolerances[path].unexplained(flat, left)).size:
                break
        return left

    def _is_hopeless(self, tolerance: Tolerance, got: NDArray[Any], left: Indices) -> bool:
        """Whether it takes no further run of `expect` to see that a stated case is wrong."""
        if self._usual is not None or not is_inexact(got.dtype):
            return False
        error = np.abs(got[left].astype(tolerance.expected.dtype) - tolerance.expected[left])
        far = np.count_nonzero(error > tolerance.typical / 64)
        return bool(not np.isfinite(error).all() or far > max(got.size / 2, 4096))
