"""Timed runs of checked kernels."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from statistics import median
from typing import NamedTuple

import numpy as np

from ...runtime import registry
from ...runtime.arguments import Executable
from ...runtime.backends.protocols import Memory, Queue
from ..workers.locks import exclusive
from . import sampling
from .buffers import DeviceBuffers
from .calibration import timer_fault
from .instruments import Instruments
from .persistence import may_remember, unseen_inputs
from .runs import Runs

#: A device that has idled this long has dropped its clocks, and needs the longer warm-up.
_IDLE_S, _WAKE_S, _WARM_S = 0.5, 0.05, 0.001
#: Idle work of so many steps takes this many times its best time only while the clocks are down.
_PACE_STEPS, _SLOWED = 100_000, 1.02
_MIN_ROUNDS, _MAX_ROUNDS, _RACE_S = 9, 41, 0.25
#: A turn takes the median of several samples, unless a run lasts longer than this.
_TURN_MS, _TURN_SAMPLES = 5.0, 5
#: A timer that has failed its calibration gets another after this long.
_DISTRUST_S = 30.0


class Measurement(NamedTuple):
    samples: tuple[float, ...]
    batch: int
    output: str = ""
    #: Why there are no samples.
    message: str = ""


class _Untimed(Exception):
    """There is no time to be had, for the reason given. That is no fault of the candidate's."""

    def measurement(self) -> Measurement:
        return Measurement((), 1, message=str(self))


def _implausible(fault: str) -> _Untimed:
    return _Untimed(
        f"It has no time and can't win, because the device's timer is implausible: {fault}. "
        "Update the driver, or use another device."
    )


class Timing:
    def __init__(
        self, queue: Queue, announce: Callable[..., None], runs: Runs, instruments: Instruments
    ) -> None:
        self._queue, self._announce = queue, announce
        self._runs, self._instruments = runs, instruments
        self._rng = np.random.default_rng()
        self._busy_at = self._best_pace = 0.0
        self._timer_fault, self._calibrate_at = "", 0.0
        self._timers: dict[object, Callable[[], float]] = {}
        self._timed_on: object = None
        self._open_timers = ExitStack()

    def measure(
        self, buffers: DeviceBuffers, candidate: Executable, cold: bool, best_ms: float | None
    ) -> Measurement:
        try:
            with self._timing():
                return self._samples(buffers, candidate, cold, best_ms)
        except _Untimed as untimed:
            return untimed.measurement()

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
        self._runs.judge_sample(buffers, candidate)
        return Measurement(tuple(samples), batch)

    def sample(self, buffers: DeviceBuffers, candidate: Executable, cold: bool) -> Measurement:
        """One turn of a race against a candidate that has other buffers."""
        buffers.surround("nan")
        try:
            with self._timing():
                seconds = _WAKE_S if self._has_idled() else _WARM_S
                self._warm_up(buffers, candidate, cold, 1, seconds)
                first, _ = self._sample(buffers, candidate, cold, 1)
                count = 1 if first > _TURN_MS else _TURN_SAMPLES
                wanted = sampling.batch_for(first)
                taken = [self._sample(buffers, candidate, cold, wanted) for _ in range(count)]
                self._runs.judge_sample(buffers, candidate)
                return Measurement((median(time for time, _ in taken),), taken[0][1])
        except _Untimed as untimed:
            return untimed.measurement()

    def launch_times(
        self, buffers: DeviceBuffers, candidate: Executable, cold: bool
    ) -> list[float]:
        """Each launch alone, in the state that the earlier ones leave. Empty if none is known."""
        found = []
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

    def race(
        self, buffers: DeviceBuffers, candidates: Sequence[Executable], cold: bool
    ) -> list[Measurement]:
        """Time checked candidates in turn, so that drift in the device's speed hits all alike."""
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
                    self._runs.judge_sample(buffers, candidates[index])
        return [Measurement(tuple(s), batch) for s, batch in zip(series, batches, strict=True)]

    @contextmanager
    def _timing(self) -> Iterator[None]:
        if registry.is_untimed(backend := self._queue.device.backend):
            raise _Untimed(registry.driver(backend).traits.untimed)
        with self._runs.holding(exclusive):
            if time.monotonic() >= self._calibrate_at:
                self._announce("build")  # its limit is long, and this is no run of the candidate
                self._timer_fault = timer_fault(self._instruments.clock)
                self._calibrate_at = time.monotonic() + (
                    _DISTRUST_S if self._timer_fault else math.inf
                )
            if self._timer_fault:
                raise _implausible(self._timer_fault)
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
        program, runs = self._runs.prepare(buffers, candidate, 1 if remembers else batch, cold)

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
        raise _implausible(f"it reported {total:g} ms, which is impossible")
