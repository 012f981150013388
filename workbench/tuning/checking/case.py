"""A problem's inputs and right outputs. They are made once, in the types that a build reveals."""

import hashlib
import math
import re
import threading
import uuid
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ...runtime.arguments import Executable
from ...runtime.devices import Device
from ...runtime.errors import TemplateError
from ...runtime.plan import Scope
from ...runtime.room import check_room
from ..host_memory import check_available, explaining_shortage
from ..measuring.measurer import Failure
from ..workers.device import Case, workers_for
from .arguments import scalars_as_passed
from .comparison import Fault
from .expectation import CheckSettings
from .hints import random_indices
from .inputs import InputSet, Spec, make_input_set, refilled, specs_of
from .judge import Judge
from .variations import Variation


class Derivation(NamedTuple):
    """What makes a problem one of the further cases of a stated one."""

    variation: Variation
    #: The size of the stated problem's typical results.
    usual: Mapping[str, float]
    #: For an invented kind of inputs, the ordinary ones that they are made from.
    ordinary: InputSet | None = None


def _least_bytes(specs: Iterable[Spec], device: Device) -> int:
    """Of the host's memory. An output's element has an expected value and bounds, in wide types."""
    total = 0
    for spec in specs:
        total += spec.nbytes * (spec.role != "out") + spec.nbytes * (device.type == "CPU")
        if spec.role != "in":
            total += math.prod(spec.shape) * (24 if spec.dtype.kind == "f" else 12)
            total += 2 * spec.nbytes * (device.type == "CPU")  # the worker's copy of the bounds
    return total


class CaseMaker:
    """Safe to use from several threads."""

    def __init__(
        self,
        scope: Scope,
        data: CheckSettings,
        device: Device,
        derivation: Derivation | None = None,
    ) -> None:
        self.setup: Case | None = None
        #: The outputs that no `expect` states, which are compared with the default's.
        self.unstated: list[str] = []
        self._scope = scope
        self._data = data
        self._device = device
        self._derivation = derivation
        self._lock = threading.RLock()

    def _judged(self, candidate: Executable) -> tuple[InputSet, Judge]:
        scope, data = self._scope, self._data
        variation, usual, ordinary = self._derivation or (Variation(), None, None)
        if ordinary is None:
            specs = specs_of(candidate)
            # The device's limits come first, since no more memory in the host would help.
            check_room({name: spec.nbytes for name, spec in specs.items()}, scope)
            check_available(_least_bytes(specs.values(), self._device))
            input_set = replace(
                make_input_set(scope, specs, data.inputs, data.seed),
                tables=candidate.tables,
                scalars=scalars_as_passed(scope, data, candidate),
            )
        else:
            input_set = refilled(ordinary, variation, data.seed)
        return input_set, Judge(scope, input_set, data, usual, lenient=ordinary is not None)

    @explaining_shortage()
    def prepare(self, candidate: Executable) -> Case:
        """Make the inputs and what `expect` says, on the host alone."""
        with self._lock:
            if self.setup is not None:
                return self.setup
            outputs = [name for name, spec in specs_of(candidate).items() if spec.role != "in"]
            if not outputs:
                reason = "No buffer is declared out or inout, so there is nothing to check."
                raise TemplateError(reason, candidate.bound.launches[0].where)
            try:
                input_set, judge = self._judged(candidate)
            except TemplateError as error:
                if not re.search("is out of bounds for|expected .* has shape", error.reason):
                    raise
                hint = random_indices(self._scope.plan, self._data, candidate)
                raise TemplateError(error.reason + hint, error.where) from error.__cause__
            self.unstated = [name for name in outputs if name not in judge.bounds]
            return self._adopt(Case(uuid.uuid4().hex, input_set, judge))

    def complete(
        self, candidate: Executable, run_default: Callable[[Case], Mapping[str, Any]]
    ) -> Case:
        """The problem with bounds for every output, provided that `candidate` fits its arrays."""
        with self._lock:
            setup = self.prepare(candidate)
            if any(name not in setup.judge.bounds for name in self.unstated):
                results = run_default(setup)
                for name in self.unstated:
                    setup.judge.add_default(name, results[name])
                workers_for(self._device).discarded.append(setup.key)
                setup = self._adopt(setup._replace(key=uuid.uuid4().hex))
        for name, spec in specs_of(candidate).items():
            if spec.dtype != (usual := setup.input_set.specs[name].dtype):
                message = f"Here {name} holds {spec.dtype}, but in other configurations {usual}."
                raise Failure("invalid", Fault(f"{message} Use an option for that."))
        if differing := candidate.tables ^ setup.input_set.tables:
            message = f"{min(differing)} is a table of pointers in only some configurations."
            raise Failure("invalid", Fault(f"{message} Use an option for that."))
        return setup

    def digest(self, settings: str) -> str:
        """A hash of the inputs and the stated outputs. If there are none yet, a unique text."""
        if self.setup is None:
            return uuid.uuid4().hex
        digest, bounds = hashlib.sha256(settings.encode()), self.setup.judge.bounds
        stated = [b.expected for name, b in bounds.items() if name not in self.unstated]
        for array in (*self.setup.input_set.inputs.values(), *stated):
            digest.update(array.reshape(-1).view("u1").data)
        return digest.hexdigest()

    def _adopt(self, setup: Case) -> Case:
        self.setup = setup
        weakref.finalize(self, workers_for(self._device).discarded.append, setup.key)
        return setup
