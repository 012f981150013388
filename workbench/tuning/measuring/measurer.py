"""Checked runs and timed runs of built kernels on one device."""

import ctypes
import math
import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...runtime.arguments import Executable
from ...runtime.backends.protocols import Memory, Queue
from ...runtime.errors import BuildError, DeviceError, WorkbenchError
from ...runtime.languages.protocols import Build
from .. import mapped
from ..checking.comparison import Bounds, Fault, unwritten
from ..checking.fields import Arrays
from ..checking.inputs import InputSet
from ..workers.heap import release_freed
from ..workers.locks import exclusive, lock_name, shared
from . import sampling
from .buffers import DeviceBuffers, Signature
from .calibration import timer_fault
from .guarded import Poison
from .instruments import instruments_for
from .persistence import may_remember, unseen_inputs
from .product import DeviceProduct
from .stages import Trace, launch_name, traced

#: Enough for a few problems and their further cases, as long as they leave room.
_KEPT_CASES = 96
_KEPT_BYTES, _KEPT_ON_CPU = 2 << 30, 128 << 20
_KEPT_PROGRAMS = 64
OUTPUT_BYTES = 16384
#: A device that has idled this long has dropped its clocks, and needs the longer warm-up.
_IDLE_S, _WAKE_S, _WARM_S = 0.5, 0.05, 0.001
#: Idle work of so many steps takes this many times its best time only while the clocks are down.
_PACE_STEPS, _SLOWED = 100_000, 1.02
_MIN_ROUNDS, _MAX_ROUNDS, _RACE_S = 9, 41, 0.25
#: A timer that has failed its calibration gets another after this long.
_DISTRUST_S = 30.0


class Measurement(NamedTuple):
    samples: tuple[float, ...]
    batch: int
    output: str = ""
    #: Why there are no samples.
    message: str = ""


class _Untimed(Exception):
    """The timer can't be believed, for the reason given. That is no fault of the candidate's."""

    def measurement(self, output: str = "") -> Measurement:
        message = (
            f"It has no time and can't win, because the device's timer is implausible: {self}. "
            "Update the driver, or use another device."
        )
        return Measurement((), 1, output, message)


class Conditions(NamedTuple):
    """How a checked run differs from the usual one."""

    poison: Poison = "nan"
    #: The inputs of a run that goes first. What it leaves in outputs and scratch stays there.
    after: Arrays | None = None
    #: Whether the judge sees the outputs even if they lie within their bounds.
    closely: bool = False
    #: Whether launches that leave the work-group's size to the driver get groups of one.
    singly: bool = False


class Failure(WorkbenchError):
    """A candidate failed. If `fault.tainted`, this process must not be used again."""

    def __init__(self, status: str, fault: Fault, output: str = "") -> None:
        super().__init__(status, fault, output)
        self.status = status
        self.fault = fault
        self.output = output


class NotInstalled(WorkbenchError):
    """This process doesn't hold the problem's buffers yet, or no longer does."""


@contextmanager
def _failing_as(status: str, place: str = "") -> Iterator[None]:
    try:
        yield
    except (DeviceError, BuildError) as error:
        # After a fault on NVIDIA, a process can never use the device again.
        fault = Fault(f"{place}{error}", tainted=status == "crashed")
        raise Failure(status, fault, _printed() if status == "crashed" else "") from None


_flush = partial(ctypes.CDLL(None).fflush, None)


def _printed() -> str:
    _flush()
    text = os.pread(1, OUTPUT_BYTES, 0)
    return text.decode(errors="replace") + ("\n…" if len(text) == OUTPUT_BYTES else "")


class Measurer:
    def __init__(
        self,
        queue: Queue,
        announce: Callable[..., None],
        ask: Callable[..., tuple[Fault | None, Bounds | None]],
    ) -> None:
        """`ask` gets the judge's ruling on an output."""
        self._ask = ask
        self._rng = np.random.default_rng()
        self._queue = queue
        self._announce = announce
        self._lock = lock_name(queue.device)
        self._cases: dict[str, DeviceBuffers] = {}
        self._products: dict[str, DeviceProduct] = {}
        self._programs: dict[Build, Any] = {}
        self._busy_at = self._best_pace = 0.0
        self._timer_fault, self._calibrate_at = "", 0.0
        self._timers: dict[object, Callable[[], float]] = {}
        self._timed_on: object = None
        self._open_timers = ExitStack()
        with shared(self._lock):
            self._instruments = instruments_for(queue)
            self._instruments.evict()
            queue.finish()

    def ready(self) -> None:
        """Nothing: asking for it starts the measurer ahead of its first job."""

    def install(self, key: str, input_set: InputSet, bounds: Mapping[str, Bounds]) -> None:
        self.forget([key, *list(self._cases)[: 1 - _KEPT_CASES]])
        device, new = self._queue.device, sum(spec.nbytes for spec in input_set.specs.values())
        room = _KEPT_ON_CPU if device.type == "CPU" else _KEPT_BYTES
        room = min(device.limits["global_mem_size"] // 8, room)
        # The largest doesn't count, or a small case would push out the problem that it is for.
        while sum(sorted([new, *(buffers.nbytes for buffers in self._cases.values())])[:-1]) > room:
            self.forget([next(iter(self._cases))])
        with shared(self._lock):
            try:
                buffers = DeviceBuffers(self._queue, self._instruments, input_set)
                buffers.expect(bounds)
            except DeviceError:
                if not self._cases:
                    raise
            else:
                self._cases[key] = buffers
                return
        self._cases.clear()  # make room, and try once more
        self.install(key, input_set, bounds)

    def forget(self, keys: Sequence[str]) -> None:
        for key in keys:
            self._products.pop(key, None)
            if key in self._cases:
                del self._cases[key]
                release_freed()

    def multiply(self, key: str, a: NDArray[Any], b: NDArray[Any]) -> None:
        with shared(self._lock):
            self._announce("build")
            self._products[key] = self._instruments.product(a, b)

    def product_rows(self, key: str, rows: NDArray[np.float64], start: int) -> None:
        """Fill `rows`, which lie in a file."""
        if key not in self._products:
            raise NotInstalled
        with shared(self._lock):
            self._products[key].read(rows, start)

    def outputs(self, key: str, candidate: Executable) -> Arrays:
        """Run a candidate that is to serve as the reference for the others."""
        buffers = self._buffers_of(key)
        names = [name for name, spec in buffers.input_set.specs.items() if spec.role != "in"]
        with self._holding(shared):
            self._run(buffers, candidate, "low")
            over_other = {name: buffers.read(name) for name in names}
            self._run(buffers, candidate)
            results = {name: buffers.read(name) for name in names}
        for name, result in results.items():
            is_whole = name not in buffers.input_set.summarised
            if is_whole and (fault := unwritten(name, result, over_other[name])):
                raise Failure("wrong", fault, _printed())
        return results

    def check(self, key: str, candidate: Executable, conditions: Conditions) -> float:
        """Run once and inspect everything. Returns roughly the seconds that the kernel took."""
        buffers = self._buffers_of(key)
        with self._holding(shared):
            candidate = self._under(conditions, buffers, candidate)
            is_fresh = conditions.after is None
            seconds = self._run(buffers, candidate, conditions.poison, is_fresh)
            self._judge(buffers, is_fresh and conditions.poison == "nan", conditions.closely)
        return seconds

    def trace(
        self,
        key: str,
        candidate: Executable,
        conditions: Conditions,
        watched: Mapping[str, Collection[Signature]],
        kept: Collection[str],
    ) -> Trace:
        """Run once, and look at the buffers after each launch. Nothing is judged."""
        buffers = self._buffers_of(key)
        with self._holding(shared):
            candidate = self._under(conditions, buffers, candidate)
            launches = self._begun(buffers, candidate, conditions.poison, conditions.after is None)
            return traced(buffers, candidate, launches, watched, kept)._replace(output=_printed())

    def _under(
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
            self._run(buffers, candidate, inputs=conditions.after)
        return candidate

    def repeat(self, key: str, candidate: Executable, seconds: float) -> None:
        """Run again and again beside other work, so that a race gets its chance."""
        buffers = self._buffers_of(key)
        with self._holding(shared):
            self._run(buffers, candidate)
            program, (memory,) = self._prepare(buffers, candidate)
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline:
                self._announce("run", len(candidate.calls))
                buffers.reset()
                with self._instruments.crowding():
                    candidate.enqueue(self._queue, program, memory)
                    self._queue.finish()
                self._judge(buffers)

    def measure(
        self, key: str, candidate: Executable, cold: bool, best_ms: float | None
    ) -> Measurement:
        self.check(key, candidate, Conditions())
        output, buffers = _printed(), self._buffers_of(key)
        try:
            with self._timing():
                return self._samples(buffers, candidate, cold, best_ms)._replace(output=output)
        except _Untimed as untimed:
            return untimed.measurement(output)

    def _samples(
        self, buffers: DeviceBuffers, candidate: Executable, cold: bool, best_ms: float | None
    ) -> Measurement:
        if self._has_idled():
            self._warm_up(buffers, candidate, cold, 1, _WAKE_S)
        samples = [self._sample(buffers, candidate, cold, 1)[0]]
        if sampling.hopeless(samples[0], best_ms, self._queue.device.type == "CPU"):
            return Measurement(tuple(samples), 1)
        wanted = batch = sampling.batch_for(samples[0])
        if samples[0] < _WARM_S * 1000:
            self._warm_up(buffers, candidate, cold, wanted, _WARM_S)
            samples.clear()
        start = time.monotonic()
        while not sampling.enough(samples, best_ms, (time.monotonic() - start) * 1000):
            sample, batch = self._sample(buffers, candidate, cold, wanted)
            samples.append(sample)
        self._judge_sample(buffers, candidate)
        return Measurement(tuple(samples), batch)

    def launch_times(self, key: str, candidate: Executable, cold: bool) -> list[float]:
        """Each launch alone, in the state that the earlier ones leave. Empty if none is known."""
        buffers, found = self._buffers_of(key), []
        buffers.surround("nan")
        with suppress(_Untimed), self._timing():
            self._warm_up(buffers, candidate, cold, 1, _WAKE_S if self._has_idled() else _WARM_S)
            for part in range(len(candidate.calls)):
                batch = sampling.batch_for(self._sample(buffers, candidate, cold, 1, part)[0])
                samples: list[float] = []
                deadline = time.monotonic() + _RACE_S / len(candidate.calls)
                while not samples or (len(samples) < _MIN_ROUNDS and time.monotonic() < deadline):
                    samples.append(self._sample(buffers, candidate, cold, batch, part)[0])
                found.append(median(samples))
            return found
        return []

    def race(self, key: str, candidates: Sequence[Executable], cold: bool) -> list[Measurement]:
        """Time checked candidates in turn, so that drift in the device's speed hits all alike."""
        buffers = self._buffers_of(key)
        buffers.surround("nan")
        try:
            with self._timing():
                return self._rounds(buffers, candidates, cold)
        except _Untimed as untimed:  # without one entrant's time, none is known to be the fastest
            return [untimed.measurement()] * len(candidates)

    def _rounds(
        self, buffers: DeviceBuffers, candidates: Sequence[Executable], cold: bool
    ) -> list[Measurement]:
        series: list[list[float]] = [[] for _ in candidates]
        batches = [1] * len(candidates)
        self._warm_up(buffers, candidates[0], cold, 1, _WAKE_S if self._has_idled() else _WARM_S)
        wanted = sampling.batch_for(min(self._sample(buffers, c, cold, 1)[0] for c in candidates))
        deadline = time.monotonic() + _RACE_S
        for lap in range(_MAX_ROUNDS):
            if lap >= _MIN_ROUNDS and (time.monotonic() > deadline or sampling.settled(series)):
                break
            for turn in range(len(candidates)):
                index = (lap + turn) % len(candidates)
                sample, batches[index] = self._sample(buffers, candidates[index], cold, wanted)
                series[index].append(sample)
                if lap == _MIN_ROUNDS - 1:
                    self._judge_sample(buffers, candidates[index])
        return [Measurement(tuple(s), batch) for s, batch in zip(series, batches, strict=True)]

    @contextmanager
    def _timing(self) -> Iterator[None]:
        with self._holding(exclusive):
            if time.monotonic() >= self._calibrate_at:
                self._announce("build")  # its limit is long, and this is no run of the candidate
                self._timer_fault = timer_fault(self._instruments.clock)
                self._calibrate_at = time.monotonic() + (
                    _DISTRUST_S if self._timer_fault else math.inf
                )
            if self._timer_fault:
                raise _Untimed(self._timer_fault)
            try:
                yield
            finally:
                self._close_timers()

    def _close_timers(self) -> None:
        self._timers, self._timed_on = {}, None
        self._open_timers.close()

    def _has_idled(self) -> bool:
        """Whether its clocks may be down. Many GPUs keep them up, as their best pace shows."""
        if time.monotonic() - self._busy_at <= _IDLE_S:
            return False
        return self._queue.device.type == "CPU" or self._pace() > _SLOWED * self._best_pace

    def _pace(self) -> float:
        return self._instruments.clock(_PACE_STEPS)[0]

    @contextmanager
    def _holding(self, mode: Callable[[str], AbstractContextManager[None]]) -> Iterator[None]:
        self._announce("wait")
        with mode(self._lock), _failing_as("crashed"):
            yield

    def _buffers_of(self, key: str) -> DeviceBuffers:
        if key not in self._cases:
            raise NotInstalled
        self._cases[key] = self._cases.pop(key)  # the most recently used comes last
        return self._cases[key]

    def _prepare(
        self, buffers: DeviceBuffers, candidate: Executable, runs: int = 1, cold: bool = False
    ) -> tuple[Any, list[dict[str, Memory]]]:
        """The loaded program, and buffers for up to this many runs."""
        compiled = candidate.compiled
        with _failing_as("launch_error"):
            if (program := self._programs.pop(compiled.build, None)) is None:
                self._announce("build")
                program = self._queue.load(compiled)
            self._programs[compiled.build] = program
            if len(self._programs) > _KEPT_PROGRAMS:
                self._queue.unload(self._programs.pop(next(iter(self._programs))))
            buffers.provide(candidate)
            return program, buffers.memories(runs, cold)

    def _run(
        self,
        buffers: DeviceBuffers,
        candidate: Executable,
        poison: Poison = "nan",
        fresh: bool = True,
        inputs: Arrays | None = None,
    ) -> float:
        seconds = sum(self._begun(buffers, candidate, poison, fresh, inputs))
        self._inspect(buffers)
        return seconds

    def _begun(
        self,
        buffers: DeviceBuffers,
        candidate: Executable,
        poison: Poison,
        fresh: bool,
        inputs: Arrays | None = None,
    ) -> Iterator[float]:
        """Make the buffers ready at once. Each step then runs a launch, and gives its seconds."""
        program, (memory,) = self._prepare(buffers, candidate)
        buffers.load(inputs)
        buffers.surround(poison)
        buffers.reset(only_inout=not fresh)

        def launch(index: int) -> float:
            place = f"In launch {launch_name(candidate, index)}: " * (len(candidate.calls) > 1)
            self._announce("build", 1, place)
            with _failing_as("launch_error"):
                self._queue.launch(program, candidate.calls[index], memory)
            with _failing_as("crashed", place):
                self._queue.await_start()
                self._announce("run", 1, place)
                start = time.monotonic()
                self._queue.finish()
            _flush()  # or a crash in the next launch would take what this one printed
            return time.monotonic() - start

        return map(launch, range(len(candidate.calls)))

    def _inspect(self, buffers: DeviceBuffers) -> None:
        self._announce("wait")
        if fault := buffers.damage():
            raise Failure("wrong", fault, _printed())

    def _judge(self, buffers: DeviceBuffers, poisoned: bool = True, closely: bool = False) -> None:
        for name in buffers.doubtful(closely):
            self._announce("wait")
            is_out = buffers.input_set.specs[name].role == "out"
            got = buffers.read(name, mapped.empty)
            fault, bounds = self._ask(name, got, poisoned and is_out, closely)
            if fault:
                raise Failure("wrong", fault, _printed())
            buffers.excuse(name)
            buffers.expect({name: bounds} if bounds else {})
        if not buffers.input_set.summarised:
            return
        if (state := buffers.summarised_state()) not in buffers.right or closely:
            self._announce("wait")
            if fault := self._ask("", buffers.summarised(), buffers.knobs, poisoned, closely)[0]:
                raise Failure("wrong", fault, _printed())
            buffers.right.add(state)

    def _judge_sample(self, buffers: DeviceBuffers, candidate: Executable) -> None:
        """Check what the last timed run wrote. A race, or skipped work, may show only there."""
        if may_remember(candidate.compiled):  # it had inputs whose results nobody knows
            self._run(buffers, candidate)
        else:
            self._inspect(buffers)
        self._judge(buffers)

    def _warm_up(
        self, buffers: DeviceBuffers, candidate: Executable, cold: bool, batch: int, seconds: float
    ) -> None:
        """With the timer that the next sample uses, so that no other need be made."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self._sample(buffers, candidate, cold, batch)
        if seconds == _WAKE_S and self._queue.device.type != "CPU":
            self._best_pace = min(self._pace(), self._best_pace or math.inf)

    def _sample(
        self,
        buffers: DeviceBuffers,
        candidate: Executable,
        cold: bool,
        batch: int,
        part: int | None = None,
    ) -> tuple[float, int]:
        """Milliseconds per run, or for its launch `part`, and how many runs that is the mean of."""
        if not (remembers := may_remember(candidate.compiled)):
            buffers.load()  # before any replica is copied from them
        program, runs = self._prepare(buffers, candidate, 1 if remembers else batch, cold)

        timed = slice(None) if part is None else slice(part, part + 1)
        written = buffers.input_set.written_bytes * len(runs) * (part is None)

        def launch(runs: list[dict[str, Memory]], calls: slice = slice(None)) -> None:
            some = candidate._replace(calls=candidate.calls[calls])
            for memory in runs:
                some.enqueue(self._queue, program, memory)

        def before() -> None:
            buffers.reset(len(runs))
            if not cold and not remembers:  # that may have pushed the inputs out of the cache
                launch(runs[-1:])
                buffers.reset()
            self._instruments.cover(len(runs) * len(candidate.calls))
            if cold:
                self._instruments.evict()
            launch(runs, slice(part or 0))

        # Making a timer can cost more than using it, so one is kept while its buffers are.
        if self._timed_on is not buffers.layout:
            self._close_timers()
            self._timed_on = buffers.layout
        if (key := (id(candidate), cold, len(runs), part)) not in self._timers:
            timer = self._queue.timer(before, lambda: launch(runs, timed))
            self._timers[key] = self._open_timers.enter_context(timer)
        for _ in range(5):
            if remembers:
                self._announce("wait")
                buffers.load(unseen_inputs(buffers.input_set, self._rng))
            self._announce("run", len(runs) + (not cold))
            start = time.monotonic()
            total = self._timers[key]()
            self._busy_at = time.monotonic()
            if sampling.plausible(total, written, (self._busy_at - start) * 1000):
                return total / len(runs), len(runs)
        raise _Untimed(f"it reported {total:g} ms, which is impossible")
