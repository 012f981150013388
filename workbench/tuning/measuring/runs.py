"""Single runs of a built kernel, and the look at what they have left in its buffers."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from ...runtime.arguments import Executable
from ...runtime.backends.protocols import Memory, Queue
from ...runtime.languages.protocols import Build
from .. import mapped
from ..checking.comparison import Bounds, Fault
from ..checking.fields import Arrays
from ..workers.locks import lock_name
from .buffers import DeviceBuffers
from .failures import Failure, failing_as, flush, printed
from .guarded import Poison
from .persistence import may_remember
from .stages import launch_name

_KEPT_PROGRAMS = 64


class Conditions(NamedTuple):
    """How a checked run differs from the usual one."""

    poison: Poison = "nan"
    #: The inputs of a run that goes first. What it leaves in outputs and scratch stays there.
    after: Arrays | None = None
    #: Whether the judge sees the outputs even if they lie within their bounds.
    closely: bool = False
    #: Whether launches that leave the work-group's size to the driver get groups of one.
    singly: bool = False


class Runs:
    def __init__(
        self,
        queue: Queue,
        announce: Callable[..., None],
        ask: Callable[..., tuple[Fault | None, Bounds | None]],
    ) -> None:
        """`ask` gets the judge's ruling on an output."""
        self._queue, self._announce, self._ask = queue, announce, ask
        self._lock = lock_name(queue.device)
        self._programs: dict[Build, Any] = {}

    @contextmanager
    def holding(self, mode: Callable[[str], AbstractContextManager[None]]) -> Iterator[None]:
        self._announce("wait")
        with mode(self._lock), failing_as("crashed"):
            yield

    def under(
        self, conditions: Conditions, buffers: DeviceBuffers, candidate: Executable
    ) -> Executable:
        """Do what is to come before the run, and return what is to run."""
        if conditions.singly:
            calls = (
                c._replace(local_size=c.local_size or (1,) * len(c.global_size))
                for c in candidate.calls
            )
            candidate = candidate._replace(calls=list(calls))
        if conditions.after is not None:
            self.run(buffers, candidate, inputs=conditions.after)
        return candidate

    def prepare(
        self, buffers: DeviceBuffers, candidate: Executable, runs: int = 1, cold: bool = False
    ) -> tuple[Any, list[dict[str, Memory]]]:
        """The loaded program, and buffers for up to this many runs."""
        compiled = candidate.compiled
        with failing_as("launch_error"):
            if (program := self._programs.pop(compiled.build, None)) is None:
                self._announce("build")
                program = self._queue.load(compiled)
            self._programs[compiled.build] = program
            if len(self._programs) > _KEPT_PROGRAMS:
                self._queue.unload(self._programs.pop(next(iter(self._programs))))
            buffers.provide(candidate)
            return program, buffers.memories(runs, cold)

    def run(
        self,
        buffers: DeviceBuffers,
        candidate: Executable,
        poison: Poison = "nan",
        fresh: bool = True,
        inputs: Arrays | None = None,
    ) -> float:
        seconds = sum(self.begun(buffers, candidate, poison, fresh, inputs))
        self.inspect(buffers)
        return seconds

    def begun(
        self,
        buffers: DeviceBuffers,
        candidate: Executable,
        poison: Poison,
        fresh: bool,
        inputs: Arrays | None = None,
    ) -> Iterator[float]:
        """Make the buffers ready at once. Each step then runs a launch, and gives its seconds."""
        program, (memory,) = self.prepare(buffers, candidate)
        buffers.load(inputs)
        buffers.surround(poison)
        buffers.reset(only_inout=not fresh)

        def launch(index: int) -> float:
            place = f"In launch {launch_name(candidate, index)}: " * (len(candidate.calls) > 1)
            self._announce("build", 1, place)
            with failing_as("launch_error"):
                self._queue.launch(program, candidate.calls[index], memory)
            with failing_as("crashed", place):
                self._queue.await_start()
                self._announce("run", 1, place)
                start = time.monotonic()
                self._queue.finish()
            flush()  # or a crash in the next launch would take what this one printed
            return time.monotonic() - start

        return map(launch, range(len(candidate.calls)))

    def inspect(self, buffers: DeviceBuffers) -> None:
        self._announce("wait")
        if fault := buffers.damage():
            raise Failure("wrong", fault, printed())

    def judge(self, buffers: DeviceBuffers, poisoned: bool = True, closely: bool = False) -> None:
        for name in buffers.doubtful(closely):
            self._announce("wait")
            is_out = buffers.input_set.specs[name].role == "out"
            got = buffers.read(name, mapped.empty)
            fault, bounds = self._ask(name, got, poisoned and is_out, closely)
            if fault:
                raise Failure("wrong", fault, printed())
            buffers.excuse(name)
            buffers.expect({name: bounds} if bounds else {})
        if not buffers.input_set.summarised:
            return
        if (state := buffers.summarised_state()) not in buffers.right or closely:
            self._announce("wait")
            if fault := self._ask("", buffers.summarised(), buffers.knobs, poisoned, closely)[0]:
                raise Failure("wrong", fault, printed())
            buffers.right.add(state)

    def judge_sample(self, buffers: DeviceBuffers, candidate: Executable) -> None:
        """Check what the last timed run wrote. A race, or skipped work, may show only there."""
        if may_remember(candidate.compiled):  # it had inputs whose results nobody knows
            self.run(buffers, candidate)
        else:
            self.inspect(buffers)
        self.judge(buffers)
