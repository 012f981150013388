"""A problem's inputs and right outputs. They are made once, in the types that a build reveals."""

import hashlib
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ...runtime.arguments import Executable
from ...runtime.devices import Device
from ...runtime.errors import TemplateError
from ...runtime.plan import Point
from ...runtime.room import check_room
from ...runtime.values import Values
from ..host_memory import check_available, explaining_shortage
from ..mapped import sections
from ..measuring.failures import Failure
from ..products import multiplier_on
from ..spec import ProblemSpec
from .arguments import scalars_as_passed
from .comparison import Bounds, Fault
from .expectation import CheckSettings, Misshapen, lines_for
from .functions import function_lines
from .hints import random_indices
from .inputs import InputSet, Spec, make_input_set, refilled, specs_of, with_nan_in_gaps
from .judge import Judge
from .scratch import ScratchJudge, ScratchJudges
from .variations import Variation


class Derivation(NamedTuple):
    """What makes a problem one of the further cases of a stated one."""

    variation: Variation
    #: The size of the stated problem's typical results.
    usual: Mapping[str, float]
    #: For an invented kind of inputs, the ordinary ones that they are made from.
    ordinary: InputSet | None = None


def _least_bytes(specs: Iterable[Spec], device: Device) -> int:
    """Of the host's memory: inputs, each output's expected values and bounds, and a CPU's own."""
    copies = {"in": 1, "out": 3, "inout": 4}
    return sum(spec.nbytes * (copies[spec.role] + (device.type == "CPU")) for spec in specs)


@dataclass(frozen=True, eq=False)
class Case:
    """A set of inputs, with the judge that knows the bounds of its outputs."""

    input_set: InputSet
    judge: Judge
    #: Under this name the measuring worker holds it.
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def nbytes(self) -> int:
        bounds = (array for arrays in self.judge.bounds.values() for array in arrays)
        return (
            sum(array.nbytes for array in (*self.input_set.inputs.values(), *bounds))
            + self.judge.nbytes
        )

    @property
    def output_bounds(self) -> dict[str, Bounds]:
        """Those that a worker can hold an output to by itself."""
        return {n: bounds for n, bounds in self.judge.bounds.items() if n in self.input_set.specs}

    def ruling(self, name: str, *evidence: Any) -> tuple[Fault | None, Bounds | None]:
        """The answer to a worker that doubts an output: its fault, and its new bounds if any.

        Without a name, the question is about the functions that are expected of the outputs.
        """
        if not name:
            return self.judge.function_fault(*evidence), None
        known = self.judge.bounds[name]
        fault = self.judge.fault(name, *evidence)
        return fault, None if self.judge.bounds[name] is known else self.judge.bounds[name]


class CaseMaker:
    """Safe to use from several threads. It keeps the case, and so its arrays."""

    def __init__(self, spec: ProblemSpec, derivation: Derivation | None = None) -> None:
        self.spec = spec
        self.case: Case | None = None
        #: What the latest builds have said that type names stand for.
        self.typedefs: dict[str, str] = {}
        self._unstated: list[str] = []
        self._derivation = derivation
        usual, is_invented = (derivation.usual, derivation.ordinary) if derivation else (None, None)
        self._scratch = ScratchJudges(spec, usual, is_invented is not None)
        self._lock = threading.RLock()

    def derived(self, sizes: Values, checks: CheckSettings, derivation: Derivation) -> "CaseMaker":
        """For a further case of this problem."""
        point, scalars = Point(self.spec.point.options, sizes), derivation.variation.scalars
        other = CaseMaker(
            replace(self.spec, point=point, checks=checks, scalars=scalars), derivation
        )
        other.typedefs.update(self.typedefs)
        return other

    @property
    def unstated(self) -> list[str]:
        """The outputs that are known to have no `expect`. They are compared with the default's."""
        if self._unstated or self.spec.checks.expect is not None:
            return self._unstated
        outputs = self.spec.base.named("out", "inout")
        stated = [directive.name for directive in lines_for(self.spec.base, outputs)]
        return [name for name in outputs if name not in (*stated, *self._functions_read)]

    @property
    def _functions_read(self) -> list[str]:
        return [
            name for line in function_lines(self.spec.base).values() for name in line.left_reads
        ]

    @property
    def is_stated(self) -> bool:
        """Whether this is the user's own problem, and not a further case of it."""
        return self._derivation is None

    def scratch_judges(self, config: Values, candidate: Executable) -> list[ScratchJudge]:
        case = self.prepare(candidate)
        return self._scratch.of(config, candidate, case.input_set, case.judge.returned)

    @property
    def checked_against(self) -> str:
        return "default" if self.unstated else "expect"

    def _made(self, candidate: Executable) -> Case:
        scope, checks = self.spec.base, self.spec.checks
        variation, usual, ordinary = self._derivation or (Variation(), None, None)
        if ordinary is None:
            specs = specs_of(candidate)
            # The device's limits come first, since no more memory in the host would help.
            check_room({name: spec.nbytes for name, spec in specs.items()}, scope)
            check_available(_least_bytes(specs.values(), self.spec.device))
            read, plan = self._functions_read, scope.plan
            results = [name for name in plan.names("out", "inout", "scratch") if name in read]
            made = make_input_set(scope, specs, checks.inputs, checks.seed)
            input_set = replace(
                with_nan_in_gaps(made, variation.widths),
                tables=candidate.tables,
                scalars=scalars_as_passed(scope, checks, candidate),
                summarised={
                    name: candidate.types.get(name, np.dtype(np.float32)) for name in results
                },
                knobs=tuple(knob for knob in plan.names("tune") if knob in plan.reached(read)),
            )
        else:
            input_set = refilled(ordinary, variation, checks.seed)
        multiplier = multiplier_on(self.spec.device)
        return Case(input_set, Judge(scope, input_set, checks, usual, bool(ordinary), multiplier))

    @explaining_shortage()
    def prepare(self, candidate: Executable) -> Case:
        """Make the inputs and what `expect` says, on the host alone."""
        with self._lock:
            if self.case is not None:
                return self.case
            outputs = [name for name, spec in specs_of(candidate).items() if spec.role != "in"]
            if not outputs:
                reason = "No buffer is declared out or inout, so there is nothing to check."
                raise TemplateError(reason, candidate.bound.launches[0].where)
            try:
                case = self._made(candidate)
            except TemplateError as error:
                if not isinstance(error.__cause__, (IndexError, Misshapen)):
                    raise
                hint = random_indices(self.spec.plan, self.spec.checks, candidate)
                raise TemplateError(error.reason + hint, error.where) from error.__cause__
            judged = {*case.judge.bounds, *case.input_set.summarised}
            self._unstated = [name for name in outputs if name not in judged]
            self.case = case
            return case

    def complete(
        self, candidate: Executable, run_default: Callable[[Case], Mapping[str, Any]] | None = None
    ) -> Case:
        """The case, if `candidate` fits its arrays. With `run_default`, each output has bounds."""
        with self._lock:
            case = self.prepare(candidate)
            if run_default and any(name not in case.judge.bounds for name in self._unstated):
                results = run_default(case)
                for name in self._unstated:
                    case.judge.add_default(name, results[name])
                case = self.case = Case(case.input_set, case.judge)  # for the worker to take anew
        for name, spec in specs_of(candidate).items():
            if spec.dtype != (usual := case.input_set.specs[name].dtype):
                message = f"Here {name} holds {spec.dtype}, but in other configurations {usual}."
                raise Failure("invalid", Fault(f"{message} Use an option for that."))
            if name in case.judge.bounds and spec.shape != case.input_set.specs[name].shape:
                message = (
                    f"The shape of {name} follows a knob, so only a function of it can be expected."
                )
                raise Failure("invalid", Fault(message))
        if differing := candidate.tables ^ case.input_set.tables:
            message = f"{min(differing)} is a table of pointers in only some configurations."
            raise Failure("invalid", Fault(f"{message} Use an option for that."))
        return case

    def digest(self) -> str:
        """A hash of the inputs and the stated outputs. If there are none yet, a unique text."""
        if self.case is None:
            return uuid.uuid4().hex
        digest, bounds = hashlib.sha256(self.spec.checks.key.encode()), self.case.judge.bounds
        stated = [b.expected for name, b in bounds.items() if name not in self._unstated]
        for array in (*self.case.input_set.inputs.values(), *stated):
            for _, section in sections(array):
                digest.update(section.view("u1").data)
        return digest.hexdigest()
