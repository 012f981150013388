"""Whether a device may run a selection: it has checked it before, or now passes its proof."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from .advice import advice
from .arguments import Executable
from .backends.protocols import Queue, Typedefs
from .binding import BoundPlan, bind, obstacle, scope_of
from .catalogue import Catalogue
from .coverage import checker
from .errors import TemplateError
from .languages.c import DriversCompiler
from .languages.protocols import Build
from .plan import Scope
from .programs import Programs
from .proof import Proof
from .selection import Selection
from .stored_builds import is_stored, stored_build
from .values import Values, describe

#: Builds a plan, or finds it built, and gives its launches with their program.
Builder = Callable[[BoundPlan, Typedefs], tuple[Executable, Any]]


class Prover:
    def __init__(
        self, catalogue: Catalogue, queue: Queue, programs: Programs, build: Builder
    ) -> None:
        self._catalogue, self._queue, self._build = catalogue, queue, build
        self._programs = programs

    @cached_property
    def _side_queue(self) -> Queue:
        """The caller's own may be capturing a graph, or waiting for something."""
        return self._queue.beside()

    def bound(
        self, selection: Selection, scope: Scope, scalars: dict[str, Any]
    ) -> BoundPlan | None:
        """Where builds are stored, it is bound to one that is then loaded. None if none suits."""
        device, bound = self._queue.device, bind(scope, scalars)
        if not is_stored(selection._plan.language.compilers[device.backend]):
            return bound
        if (compiled := stored_build(self._catalogue.proofs(selection), device, scope)) is None:
            return None
        self._programs.adopt(compiled)
        return bound._replace(build=compiled.build)

    def doubt(self, selection: Selection, sizes: Values, build: Build) -> str | None:
        """Why this device must not run `build`, which is the selection's at these sizes."""
        device, coverage = self._queue.device, selection._coverage
        is_known = checker(device) in selection._checkers
        # A part of a card has its name, but other limits, from which a build may follow.
        is_same = is_known and selection._limits.items() <= device.limits.items()
        # Any other compiler may have changed although the driver has not.
        compiler = selection._plan.language.compilers[device.backend]
        if is_same and (isinstance(compiler, DriversCompiler) or is_stored(compiler)):
            return None
        if not is_known and (reason := self._catalogue.failure(selection, sizes, device)):
            return f"a study on this device found it {reason}"
        proofs = [Proof.from_data(p) for p in self._catalogue.proofs(selection) if p["samples"]]
        cases = [(p, bound) for p in proofs if (bound := self._binding(selection, p))]
        if not (cases or is_known) and (coverage or proofs):
            return (
                "neither this device nor its driver has checked it, and it has no case to prove "
                "itself with."
            ) + advice(
                "`workbench verify` checks it under a new driver",
                "Export this package again from a database that was verified under this driver",
            )
        for proof, bound in [case for case in cases if case[1].build == build][:1] or cases:
            if failure := self._failure(selection, proof, bound):
                return f"it failed its proof on this device: at {describe(proof.sizes)}, {failure}"
        return None

    def _binding(self, selection: Selection, proof: Proof) -> BoundPlan | None:
        limits = self._queue.device.limits
        plan = selection._plan
        if selection._is_built_in:  # the conditions on its knobs only suggest what is fast
            kept = tuple(
                d._replace(condition="") if d.kind == "tune" else d for d in plan.directives
            )
            plan = plan._replace(directives=kept)
        scope: Scope = scope_of(plan, limits, selection.options, proof.sizes, selection.config)
        with suppress(TemplateError):
            return None if obstacle(scope) else self.bound(selection, scope, {})
        return None

    def _failure(self, selection: Selection, proof: Proof, bound: BoundPlan) -> str | None:
        device, known = self._queue.device, self._catalogue.proved
        key = (*checker(device), bound.build, repr((bound.launches, bound.scalars, proof)))
        if key not in known:
            executable, program = self._build(bound, selection._typedefs)
            if executable.local_bytes > device.limits["local_mem_size"]:
                return "it needs more local memory than there is"
            known[key] = proof.failure(self._side_queue, program, executable)
        return known[key]
