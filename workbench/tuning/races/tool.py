"""What a race checker is. Each is loaded into worker processes of its own, which stay warm."""

import atexit
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ...runtime.arguments import Executable
from ...runtime.backends.protocols import Compiled
from ...runtime.devices import Device
from ...runtime.languages.protocols import Build
from ...runtime.plan import Plan, Scope
from ...runtime.values import Values
from ..threads import Flag
from ..workers.idle import IdleWorkers
from ..workers.worker import Timeouts, Worker
from .outcome import Hazard
from .watched import Place, WatchedRun, run_watched

_idle: dict[object, IdleWorkers] = defaultdict(IdleWorkers)
os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def close_tools() -> None:
    while _idle:
        _idle.popitem()[1].close()


class Tool:
    """For one search. Making one raises `DeviceError` if it isn't installed."""

    #: As a winner records it.
    name: str
    #: What it finds, for the sentence "No …".
    finds: str
    #: What a template sees of the device.
    limits: Mapping[str, int]
    #: The most times the top of the ladder of sizes that it can run.
    most_load = math.inf
    #: Whether the wide check is to run it at the stated sizes, since those are small already.
    keeps_sizes = False
    _place: Place
    _command: tuple[str, ...] = ()
    _settings: Mapping[str, str] = {}

    def __init__(self, plan: Plan, device: Device | None) -> None:
        raise NotImplementedError

    @staticmethod
    def suits(plan: Plan, device: Device | None) -> bool:
        raise NotImplementedError

    @contextmanager
    def working(self, timeouts: Timeouts, cancelled: Flag) -> Iterator[None]:
        """Meanwhile it has a `worker`, and can `compile` and `run`."""
        self._timeouts, self._cancelled = timeouts, cancelled
        idle = _idle[self._command, self._place, *self._settings.items()]
        # A user's own settings, such as OCLGRIND_QUICK, could hide a race.
        usual = {k: v for k, v in os.environ.items() if not k.startswith("OCLGRIND_")}
        self.worker = idle.take() or Worker(self._command, {**usual, **self._settings})
        try:
            yield
        finally:
            if self.worker.has_worked:
                idle.put(self.worker)

    def build(self, scope: Scope) -> Build:
        """The source, in the form in which a report can name its lines."""
        raise NotImplementedError

    def compile(self, build: Build) -> Compiled:
        raise NotImplementedError

    def run(self, run: WatchedRun, limit: float) -> float:
        """The seconds that it took. The reports are then in the worker's output."""
        timeouts = Timeouts(limit, self._timeouts.build)
        return self.worker.call(
            run_watched, self._place, run, timeouts=timeouts, cancelled=self._cancelled
        )

    def read(self, log: str, executable: Executable, scope: Scope, sizes: Values) -> list[Hazard]:
        raise NotImplementedError

    def refusal(self, log: str) -> str:
        """Why it gave up on a kernel, if it did."""
        return ""
