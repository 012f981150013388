"""What runs in the baselines' worker. It hands back outputs, and the workbench judges them."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from ...runtime import registry
from ...runtime.backends.protocols import Library
from ...runtime.devices import Device
from ...runtime.discovery import present_devices
from ...runtime.errors import DeviceError, WorkbenchError, suggest
from ..checking.comparison import POISON, Fault
from ..checking.fields import Arrays
from ..checking.inputs import Spec
from ..checking.tensors import to_numpy
from ..host_memory import is_shortage
from ..measuring import sampling
from ..measuring.failures import Failure
from ..measuring.instruments import Instruments, instruments_for
from ..measuring.timing import Measurement
from ..workers.jobs import WorkerState
from ..workers.locks import HOST, exclusive, lock_name, shared
from .host import Host
from .routines import Routine

_WARM_S = 0.05
#: For the copies of the buffers, of which each run of a batch has its own.
_MOST_BYTES = 1 << 30
#: Reading so much empties a host's caches, where no driver tells their size.
_HOST_FLUSH_BYTES = 256 << 20
_LONGEST_STALL_S = 0.05
_ON_HOST = "It ran on the host, and not on the device."
_UNCAPTURED = "No graph could capture it, so its time includes the gaps between its launches."


class Task(NamedTuple):
    routine: Routine
    device: Device
    specs: dict[str, Spec]
    inputs: Arrays
    #: The sizes, options and scalars.
    values: dict[str, Any]


class Uncaptured(WorkbenchError):
    """After a capture has failed, the library's state can't be relied on."""


@cache
def _library(device: Device, name: str) -> Library:
    if name == "numpy" or (name == "torch" and device.type == "CPU"):
        return Host(name)
    for other in present_devices():  # a card may have several drivers
        driver = registry.driver(other.backend)
        if lock_name(other) == lock_name(device) and name in driver.traits.libraries:
            library: Library = driver.library_on(other, name)  # type: ignore[attr-defined]
            return library
    raise DeviceError(f"No driver here lets {name} use {device}.")


@cache
def _instruments(worker: WorkerState, device: Device, name: str) -> Instruments | None:
    if queue := _library(device, name).queue:
        return instruments_for(queue)
    return instruments_for(worker.queue(device)) if device.type == "CPU" else None


@cache
def _ballast() -> Any:
    return np.ones(_HOST_FLUSH_BYTES // 8)


def load_library(worker: WorkerState, name: str) -> None:
    worker.announce("build")
    import_module(name)


@contextmanager
def _users_code() -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except (Failure, Uncaptured):
        raise
    except ModuleNotFoundError as error:
        raise Failure("skipped", Fault(f"It needs {error.name}, which is not installed.")) from None
    except (Exception, SystemExit) as error:
        if is_shortage(error):
            raise
        if isinstance(cause := error.__cause__, ModuleNotFoundError):
            raise Failure(
                "skipped", Fault(f"It needs {cause.name}, which is not installed.")
            ) from None
        said = error if isinstance(error, WorkbenchError) else f"{type(error).__name__}: {error}"
        raise Failure(
            "error", Fault(str(said)[:2000], tainted=isinstance(error, RuntimeError))
        ) from None


class _Runs:
    def __init__(self, worker: WorkerState, task: Task) -> None:
        self._worker, self._task, self._specs = worker, task, task.specs
        routine, roles = task.routine, {name: spec.role for name, spec in task.specs.items()}
        self._outputs = [name for name, role in roles.items() if role != "in"]
        self._rewritten = [name for name, role in roles.items() if role == "inout"]
        worker.announce("build")
        try:
            self.library = _library(task.device, routine.library)
        except (DeviceError, ImportError) as error:
            raise Failure("skipped", Fault(str(error))) from None
        if routine.library == "torch":
            import_module("torch").set_grad_enabled(False)
        self.lock = lock_name(task.device) if self.library.queue else HOST
        fresh = [name for name, role in roles.items() if role == "out"]
        with _users_code():
            self._call, self._filled = routine.bound(task.values, list(task.inputs), fresh)

    def arrays(self, inputs: Arrays) -> dict[str, Any]:
        """An `out` buffer that it asks for starts as poison."""
        specs = ((name, self._specs[name]) for name in self._filled)
        blank = {
            n: np.full(s.nbytes, POISON, np.uint8).view(s.dtype).reshape(s.shape) for n, s in specs
        }
        try:
            return {name: self.library.array(array) for name, array in (inputs | blank).items()}
        except (TypeError, AttributeError) as error:
            reason = f"{self._task.routine.library} has no arrays of these types: {error}"
            raise Failure("skipped", Fault(reason)) from None

    def once(self, arrays: Mapping[str, Any]) -> Any:
        """torch and CuPy may compile for each new shape, so they have a build's time."""
        self._worker.announce("run" if self._task.routine.library == "numpy" else "build")
        with _users_code():
            result = self._call(arrays)
            self.library.finish()
        self._worker.announce("wait")
        return result

    def outputs(self, result: Any, arrays: Mapping[str, Any]) -> Arrays:
        """What it returned, or else wrote in place. Raises if it has changed an input."""
        names, written = self._outputs, {*self._filled, *self._rewritten}
        if isinstance(result, Mapping):
            found = dict(result)
        elif isinstance(result, (tuple, list)):
            unwritten = [name for name in names if name not in written]
            found = dict(
                zip(names if len(result) >= len(names) else unwritten, result, strict=False)
            )
        else:
            alone = names if len(names) == 1 else [n for n in names if n not in written][:1]
            found = {} if result is None else dict.fromkeys(alone, result)
        for name in found.keys() - {*names}:
            reason = f"It returned '{name}', which is no output. {suggest(str(name), names)}"
            raise Failure("error", Fault(reason))
        if lacking := [name for name in names if name not in {*found, *written}]:
            reason = f"It gave nothing for {', '.join(lacking)}."
            reason += f" Return a dict or a tuple of {', '.join(names)}."
            raise Failure("error", Fault(reason))
        for name, original in self._task.inputs.items():
            if name not in written and not _are_equal(to_numpy(arrays[name]), original):
                raise Failure("wrong", Fault(f"The input {name} was changed."))
        with _users_code():
            return {name: np.asarray(to_numpy(found.get(name, arrays.get(name)))) for name in names}

    def timed(self, cold: bool, captures: bool) -> tuple[Measurement, Arrays]:
        task, library = self._task, self.library
        instruments = _instruments(self._worker, task.device, task.routine.library)
        sets, originals = (
            [self.arrays(task.inputs)],
            self.arrays(task.inputs if self._rewritten else {}),
        )
        self.once(sets[0])
        began = time.monotonic()
        self.once(sets[0])
        host_seconds = time.monotonic() - began
        results: list[Any] = []

        def reset() -> None:
            results.clear()
            for arrays in sets:
                for name in self._rewritten:
                    arrays[name][...] = originals[name]

        def before() -> None:
            reset()
            if not cold:
                results.append(self._call(sets[-1]))
                reset()
            if instruments and library.queue and not captures:
                instruments.stall_for(min(host_seconds * len(sets), _LONGEST_STALL_S))
            if cold and instruments:
                instruments.evict()
                if library.queue is None:
                    self._worker.queue(task.device).finish()
            elif cold:
                _ballast().sum()

        def work() -> None:
            results.extend(map(self._call, sets))  # which keeps them, so each has its own memory

        def samples(is_enough: Callable[[Sequence[float], float], bool]) -> list[float]:
            self._worker.announce("run", 3 * len(sets))
            for step in (before, work, library.finish):  # so that a capture finds memory at hand
                step()
            with ExitStack() as stack:
                try:
                    timer = stack.enter_context(library.timer(before, work, captures))
                except Exception as error:
                    raise Uncaptured(str(error)) from None
                taken: list[float] = []
                start = time.monotonic()
                while not taken or not is_enough(taken, time.monotonic() - start):
                    self._worker.announce("run", len(sets) + 1)
                    taken.append(timer() / len(sets))
                return taken

        with _users_code():
            estimate = samples(lambda _, seconds: seconds > _WARM_S)[-1]
            room = _MOST_BYTES // max(sum(spec.nbytes for spec in self._specs.values()), 1)
            own = {n: a for n, a in task.inputs.items() if cold or n in self._rewritten}
            for _ in range(min(sampling.batch_for(max(estimate, math.ulp(1))), room) - 1):
                sets.append(sets[0] | self.arrays(own))
            taken = samples(lambda so_far, s: sampling.enough(so_far[1:], None, 1000 * s))[1:]
        self._worker.announce("wait")
        remark = (
            _ON_HOST * (task.device.type != "CPU")
            if library.queue is None
            else _UNCAPTURED * (not captures)
        )
        return Measurement(tuple(taken), len(sets), message=remark), self.outputs(
            results[-1], sets[-1]
        )


def _are_equal(*pair: Any) -> bool:
    one, other = (np.ascontiguousarray(array).reshape(-1).view(np.uint8) for array in pair)
    return np.array_equal(one, other)


def run_once(worker: WorkerState, task: Task, after: Arrays | None) -> tuple[float, Arrays]:
    """Its seconds and its outputs. With `after`, a run on those inputs goes first."""
    runs = _Runs(worker, task)
    worker.announce("wait")
    with shared(runs.lock):
        if after is not None:
            runs.once(runs.arrays(after))
        arrays, began = runs.arrays(task.inputs), time.monotonic()
        result = runs.once(arrays)
        return time.monotonic() - began, runs.outputs(result, arrays)


def time_runs(
    worker: WorkerState, task: Task, cold: bool, captures: bool
) -> tuple[Measurement, Arrays]:
    """With the outputs of the last run that was timed."""
    runs = _Runs(worker, task)
    worker.announce("wait")
    with exclusive(runs.lock):
        return runs.timed(cold, captures)
