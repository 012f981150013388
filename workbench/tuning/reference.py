"""A problem's inputs and right outputs. They are made once, in the types that a build reveals."""

import hashlib
import re
import threading
import uuid
import weakref
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ..runtime.arguments import Executable
from ..runtime.devices import Device
from ..runtime.errors import TemplateError
from ..runtime.plan import Scope
from .bench import Setup, bench_for
from .checking.comparison import Fault
from .checking.expectation import Data, from_default, from_expect
from .checking.hints import random_indices
from .checking.inputs import Spec, make_fixture
from .measuring.meter import Failure


def specs_of(candidate: Executable) -> dict[str, Spec]:
    return {
        name: Spec(buffer.role, buffer.shape, candidate.types[name])
        for name, buffer in candidate.binding.buffers.items()
        if buffer.role != "scratch"
    }


class Reference:
    """Safe to use from several threads."""

    def __init__(self, scope: Scope, data: Data, device: Device) -> None:
        self.setup: Setup | None = None
        #: The outputs that no `expect` states, which are compared with the default's.
        self.unstated: list[str] = []
        self._scope = scope
        self._data = data
        self._device = device
        self._lock = threading.RLock()

    def prepare(self, candidate: Executable) -> Setup:
        """Make the inputs and what `expect` says, on the host alone."""
        with self._lock:
            if self.setup is not None:
                return self.setup
            specs = specs_of(candidate)
            outputs = [name for name, spec in specs.items() if spec.role != "in"]
            if not outputs:
                reason = "No buffer is declared out or inout, so there is nothing to check."
                raise TemplateError(reason, candidate.binding.launches[0].where)
            fixture = make_fixture(self._scope, specs, self._data.inputs, self._data.seed)
            fixture = replace(fixture, tables=candidate.tables)
            try:
                bounds = from_expect(self._scope, fixture, self._data)
            except TemplateError as error:
                if not re.search("is out of bounds for|expected .* has shape", error.reason):
                    raise
                hint = random_indices(self._scope.plan, self._data, candidate)
                raise TemplateError(error.reason + hint, error.where) from error.__cause__
            self.unstated = [name for name in outputs if name not in bounds]
            return self._adopt(Setup(uuid.uuid4().hex, fixture, bounds))

    def complete(
        self, candidate: Executable, run_default: Callable[[Setup], Mapping[str, Any]]
    ) -> Setup:
        """The problem with bounds for every output, provided that `candidate` fits its arrays."""
        with self._lock:
            setup = self.prepare(candidate)
            if any(name not in setup.bounds for name in self.unstated):
                results = run_default(setup)
                bounds = {
                    name: from_default(name, results[name], self._scope, setup.fixture, self._data)
                    for name in self.unstated
                }
                bench_for(self._device).discarded.append(setup.key)
                whole = {**setup.bounds, **bounds}
                setup = self._adopt(Setup(uuid.uuid4().hex, setup.fixture, whole))
        for name, spec in specs_of(candidate).items():
            if spec.dtype != (usual := setup.fixture.specs[name].dtype):
                message = f"Here {name} holds {spec.dtype}, but in other configurations {usual}."
                raise Failure("invalid", Fault(f"{message} Use an option for that."))
        if differing := candidate.tables ^ setup.fixture.tables:
            message = f"{min(differing)} is a table of pointers in only some configurations."
            raise Failure("invalid", Fault(f"{message} Use an option for that."))
        return setup

    def digest(self, settings: str) -> str:
        """A hash of the inputs and the stated outputs. If there are none yet, a unique text."""
        if self.setup is None:
            return uuid.uuid4().hex
        digest = hashlib.sha256(settings.encode())
        stated = [b.expected for name, b in self.setup.bounds.items() if name not in self.unstated]
        for array in (*self.setup.fixture.inputs.values(), *stated):
            digest.update(array.reshape(-1).view("u1").data)
        return digest.hexdigest()

    def _adopt(self, setup: Setup) -> Setup:
        self.setup = setup
        weakref.finalize(self, bench_for(self._device).discarded.append, setup.key)
        return setup
