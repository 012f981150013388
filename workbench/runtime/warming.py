"""Building, proving and loading ahead of the calls all that a kernel's stored problems need.

Only proofs are run, on their own small inputs. No array is made for a stored problem.
"""

import json
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from .binding import BoundPlan, Launch, launches, obstacle, render, scope_of
from .catalogue import Catalogue
from .choice import choose, defaults
from .devices import Device
from .errors import DatabaseError, InputError, NotFoundError, WorkbenchError
from .neighbours import neighbours
from .plan import Point
from .problems import Problem, StoredProblems
from .programs import Programs
from .selection import Selection
from .stored_builds import is_stored
from .values import canonical, describe

#: Is told why this device must not run a selection.
OnDoubt = Callable[[Selection, str], None]
#: Walks the fallback chain from a selection on, to the first that may run at a point with scalars.
Chain = Callable[[Point, dict[str, Any], Selection, OnDoubt], tuple[Selection, BoundPlan]]
#: A default is sought a place to run among so many of the stored problems.
_SAMPLE = 32


class Readiness(NamedTuple):
    """What `Kernel.warm` has done.

    Attributes:
        ready: How many configurations are built. One counts once for each set of options.
        failures: A message for each configuration that could not be built, or that this device must
            not run.

    Example:
        >>> ready, failures = twice.warm()
        >>> ready > 0, failures
        (True, ())
    """

    ready: int
    failures: tuple[str, ...]


class Warmer:
    """Warms one kernel, and does nothing more until the database has changed."""

    def __init__(
        self,
        catalogue: Catalogue,
        name: str,
        device: Device,
        fixed: Mapping[str, object],
        programs: Programs,
    ) -> None:
        self._catalogue, self._subject = catalogue, (catalogue, name, device)
        self._name, self._fixed, self._programs = name, fixed, programs
        self._lock = threading.Lock()
        self._state: object = None
        self._readiness = Readiness(0, ())

    def warm(self, chain: Chain) -> Readiness:
        catalogue = self._catalogue
        with self._lock:
            while True:
                with catalogue.snapshot(self._name):
                    sources = catalogue.sources
                    state = sources, [*map(tuple, catalogue.rows("PRAGMA data_version"))]
                    if state == self._state:
                        break
                    problems = StoredProblems(*self._subject, self._fixed)
                try:
                    readiness = _Pass(*self._subject, problems, self._programs, chain).run()
                except WorkbenchError:
                    if sources is catalogue.sources:
                        raise
                if sources is catalogue.sources:  # or else it was reloaded meanwhile
                    self._state, self._readiness = state, readiness
                    break
            readiness = self._readiness
        if readiness.failures:
            warnings.warn("\n".join(readiness.failures), stacklevel=3)
        return readiness


class _Pass:
    """The work for one state of the database."""

    def __init__(
        self,
        catalogue: Catalogue,
        name: str,
        device: Device,
        problems: StoredProblems,
        programs: Programs,
        chain: Chain,
    ) -> None:
        self._catalogue, self._name, self._device = catalogue, name, device
        self._problems, self._programs, self._chain = problems, programs, chain
        self._parsed = cache(json.loads)
        self._ready: set[str] = set()
        self._failures: dict[str, str] = {}
        #: What needs no more work: the outlines of problems, and of bound configurations.
        self._done: set[object] = set()

    def run(self) -> Readiness:
        for options in self._problems.options():
            points = []
            for problem in self._problems.under(options):
                points.append(problem.point)
                self._warm_problem(problem)
            with suppress(InputError, NotFoundError):
                example = self._problems.example(options)
                self._warm_defaults([example, *points[:: len(points) // _SAMPLE + 1]])
        return Readiness(len(self._ready - self._failures.keys()), (*self._failures.values(),))

    def _outline(self, problem: Problem) -> object:
        """Equal for problems that need the same work. None if only a lookup can tell."""
        point, _, config, origin, is_checked = problem
        if not config:
            return None
        scope = scope_of(self._problems.plan, self._device.limits, *point, self._parsed(config))
        with suppress(InputError):
            if is_checked or not obstacle(scope):
                shapes = self._variants(launches(scope))
                return *point.options.values(), config, origin, render(scope), *shapes
        return None

    def _warm_problem(self, problem: Problem) -> None:
        if (outline := self._outline(problem)) in self._done:
            return
        try:
            with self._catalogue.snapshot(self._name):
                first = choose(self._catalogue, self._name, self._device, problem.point, True)
        except NotFoundError as error:
            if problem.has_winner:
                self._failures.setdefault(problem.config, str(error))
            return
        served = self._warm(problem.point, first, is_due=problem.has_winner)
        is_foreseen = problem.config and dict(first.config) == self._parsed(problem.config)
        if outline and is_foreseen and served is first:
            self._done.add(outline)

    def _warm_defaults(self, points: list[Point]) -> None:
        """Each at the first of these points that it can serve."""
        seen = set()
        for point in points:
            with self._catalogue.snapshot(self._name):
                found = defaults(self._catalogue, self._name, self._device, point)
            for side, default in found.items():
                scope = scope_of(default._plan, self._device.limits, *point, default.config)
                if side not in seen and not (default.unchecked or obstacle(scope)):
                    seen.add(side)
                    self._warm(point, default, is_due=True)

    def _warm(self, point: Point, first: Selection, is_due: bool) -> Selection | None:
        """Gives what a call will be served, built or not. That none is fails only if one is due."""

        def fail(selection: Selection, reason: str) -> None:
            setting = describe(dict(selection.config)) or "no knobs"
            message = f"{self._name} with {setting} is not ready at {point}: {reason}"
            self._failures.setdefault(_setting(selection), message)

        try:
            selection, bound = self._chain(point, {}, first, fail)
        except DatabaseError:
            raise
        except WorkbenchError as error:
            if is_due:
                fail(first, str(error))
            return None
        setting, shapes = _setting(selection), self._variants(bound.launches)
        if (work := (setting, selection.device_match, bound.build, *shapes)) not in self._done:
            self._done.add(work)
            try:
                self._build(point, selection, bound)
                self._ready.add(setting)
            except WorkbenchError as error:
                fail(selection, str(error))
        return selection

    def _build(self, point: Point, selection: Selection, bound: BoundPlan) -> None:
        device, programs = self._device, self._programs
        compiler = selection._plan.language.compilers[device.backend]
        programs.finish(programs.linked(compiler, bound, selection._typedefs)[0])
        if is_stored(compiler):
            return
        fixed = self._problems.fixed_sizes
        for other in neighbours(selection, bound, point.sizes, fixed, device.limits):
            with suppress(WorkbenchError):  # no call is promised there
                programs.finish(programs.linked(compiler, other, selection._typedefs)[0])

    def _variants(self, planned: Iterable[Launch]) -> list[tuple[str, str]]:
        late = self._programs.late_compiler
        return [(e.kernel, late.variant(e.global_size, e.local_size)) for e in planned if late]


def _setting(selection: Selection) -> str:
    return canonical([dict(selection.options), dict(selection.config)])
