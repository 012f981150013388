"""The verdict on a kernel's outputs for one set of inputs.

Bounds from a first survey of `expect` settle nearly every verdict, in the measuring worker. An
output that falls outside them comes here, and is rejected only after a closer look.
"""

import re
import sys
import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.errors import InputError
from ...runtime.plan import Directive, Scope
from ...runtime.values import Values
from ..host_memory import check_available
from .comparison import Bounds, Fault, Mask, by_field, compare, everywhere, leaning, outside, within
from .expectation import CheckSettings, Expect, widened
from .factors import Multiplier
from .fields import Arrays, joined, leaves, retyped
from .functions import comparable, left_value, rounding_reach
from .inputs import InputSet
from .numbers import is_inexact, wide_type
from .pieces import pieced_references
from .python import names_read
from .references import Reference, Terms, WholeReference, whole_references
from .stopwatch import stopwatch
from .tolerance import Standard, Tolerance, checked_tolerance, magnitude


def _chosen(name: str, scope: Scope, checks: CheckSettings) -> dict[str, float]:
    """The user's tolerances: the problem's, else the output's directive, else the general one."""
    chosen = {key: value for key in ("rtol", "atol") if (value := getattr(checks, key)) is not None}
    directives = scope.named("tolerance")
    if not chosen and (directive := directives.get(name) or directives.get("")):
        chosen = {key: scope.value(directive, text) for key, text in directive.settings.items()}
    return {key: checked_tolerance(key, value) for key, value in chosen.items()}


def _is_undefined(expected: NDArray[Any]) -> Mask:
    return np.asarray(~np.isfinite(expected))


def _admits_zero(*arrays: NDArray[Any]) -> Mask:
    return within(np.zeros_like(arrays[0]), Bounds(*arrays)) | _is_undefined(arrays[0])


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
        multiplier: Multiplier | None = None,
    ) -> None:
        #: For each output that can be judged so far, and each function that is expected of them.
        self.bounds: dict[str, Bounds] = {}
        #: The size of a typical result, by output or field.
        self.typical: dict[str, float] = {}
        self._scope, self._input_set, self._checks = scope, input_set, checks
        self._usual, self._lenient = usual, lenient
        self._expect = Expect(scope, input_set, checks, saturates=usual is None)
        #: The buffers for which the user's function gives a value, scratch ones too.
        self.returned = self._expect.returned
        self._ruling = threading.Lock()
        self._references: dict[str, Reference] = {}
        #: The processor time that one run of `expect` took.
        self.seconds = 0.0
        with np.errstate(all="ignore"):
            if self._expect.is_stated:
                pieced = pieced_references(self._expect, self._terms, multiplier)
                found, self.seconds = pieced or self._whole()
                self._references.update(found)
            for name in dict.fromkeys(map(self._owner, self._references)):
                self._admit(name)

    def _whole(self) -> tuple[Mapping[str, Reference], float]:
        specs = self._input_set.specs.values()
        results = (s.size * (24 if s.dtype.kind == "f" else 12) for s in specs if s.role != "in")
        check_available(sum(results))
        had_torch, began = "torch" in sys.modules, 0.0
        with stopwatch() as elapsed:
            inputs, expected = self._expect.first()
            if not had_torch and "torch" in sys.modules:  # its import must not count either
                began, expected = elapsed(), self._expect(inputs)
            seconds = elapsed() - began
        for name in self._expect.empty if self._usual is None else ():
            raise InputError(f"The expected {name} has no elements, so it would prove nothing.")
        return whole_references(self._expect, inputs, expected, self._terms), seconds

    def _owner(self, path: str) -> str:
        return path if path in self._expect.functions else path.partition(".")[0]

    def _buffer_behind(self, name: str) -> str:
        """For a function, the one whose `tolerance` holds for it."""
        reads = self._expect.functions[name].left_reads if name in self._expect.functions else ()
        return next((read for read in reads if read in self._input_set.summarised), name)

    def _terms(self, path: str) -> Terms:
        name = self._owner(path)
        spec = self._expect.specs[name].leaves(name)[path]
        # A tolerance for a struct is meant for its floats, and not for the indices beside them.
        chosen = (
            _chosen(self._buffer_behind(name), self._scope, self._checks)
            if path == name or is_inexact(spec.dtype)
            else {}
        )
        types = tuple(leaf.dtype for leaf in self._expect.leaves.values())
        usual = None if self._usual is None else self._usual.get(path, 0.0)
        longest = max((leaf.size for leaf in self._expect.leaves.values()), default=1)
        return Terms(spec.dtype, Standard(types, chosen, usual, self._lenient), longest / spec.size)

    def add_default(self, name: str, result: NDArray[Any]) -> None:
        """Hold an output to the default's own. Its sums may be as long as any input's extent."""
        inputs = self._input_set.inputs.values()
        terms = max((n for a in inputs for n in (*a.shape, a.size / result.size)), default=1)
        with np.errstate(all="ignore"):
            for path, leaf in leaves(name, result).items():
                tolerance = Tolerance(widened(leaf), *self._terms(path)._replace(least_terms=terms))
                tolerance.note_sensitivity(np.zeros(leaf.size))
                self._references[path] = WholeReference(path, tolerance)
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
        self.typical |= {path: self._references[path].typical for path in found}
        if self._usual is not None:
            return
        if all(everywhere(_is_undefined, bounds.expected) for bounds in found.values()):
            raise InputError(
                f"Every expected element of {name} is NaN or infinite, "
                "so the check would prove nothing. "
                "Give inputs that suit the kernel, with '#pragma wb init' or inputs=."
            )
        for path, bounds in found.items():
            chosen = self._references[path].standard.chosen
            if chosen and everywhere(_admits_zero, *bounds) and np.any(bounds.expected != 0):
                given = ", ".join(f"{key} = {value:g}" for key, value in chosen.items())
                raise InputError(
                    f"With the tolerance {given}, an output of zeros would pass for {path}, "
                    f"whose typical element is {self.typical[path]:.2g}. Lower the tolerance, "
                    "or leave it out."
                )

    def _bound(self, name: str) -> dict[str, Bounds]:
        spec = self._expect.specs[name]
        found = {path: self._references[path].bounds() for path in spec.leaves(name)}
        parts = ({path: bounds[part] for path, bounds in found.items()} for part in range(3))
        whole = (joined(name, spec.shape, spec.dtype, part) for part in parts)
        self.bounds[name] = found.get(name) or Bounds(*whole)
        return found

    @property
    def nbytes(self) -> int:
        """Roughly what it holds besides its bounds."""
        return sum(reference.nbytes for reference in self._references.values())

    @property
    def judged_share(self) -> float:
        """The largest share of an output's elements that can be judged."""
        return max((reference.judged_share for reference in self._references.values()), default=1)

    def fault(self, name: str, got: NDArray[Any], poisoned: bool, closely: bool) -> Fault | None:
        """What is wrong with an output. If it is right after all, `bounds` may have widened.

        Looking `closely` also finds what only all its elements together show.
        """
        doubted = []

        def excuse(path: str, own: NDArray[Any], wrong: Mask) -> None:
            doubted.append(path)
            self._references[path].excuse(own, wrong, True)

        with self._ruling, np.errstate(all="ignore"):
            if fault := compare(
                name, got, self.bounds[name], poisoned, excuse, self._usual is None
            ):
                return fault
            if doubted:
                self._bound(name)
            for path, leaf in leaves(name, got).items():
                if closely and (lean := self._references[path].lean(leaf)):
                    return leaning(path, leaf, *lean)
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
                if (wrong := outside(leaf, Bounds(*bounds))).any():
                    self._references[path].excuse(leaf, wrong, False)
                found[path] = wrong.reshape(leaf.shape)
        return found
