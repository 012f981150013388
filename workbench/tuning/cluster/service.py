"""What runs on a Dask worker. It stores nothing, and knows no database."""

import pickle
import socket
import threading
import traceback
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import workbench

from ...runtime.backends.protocols import present_devices
from ...runtime.devices import Device
from ...runtime.errors import WorkbenchError
from ...runtime.plan import Point
from ...runtime.values import Values
from ...template.definition import Definition
from ..checking.expectation import CheckSettings
from ..depths.cases import Checked
from ..evaluator import NOW, SOON, Evaluator
from ..station import Station
from ..trial import Trial
from ..workers.builders import builder_count
from ..workers.worker import Cancelled, Flag, Timeouts, never

#: Problems kept for each device: the last, the one in hand and the one being prepared.
_KEPT = 3


class Survey(NamedTuple):
    version: str
    host: str
    devices: tuple[Device, ...]
    #: How many builds run at once for each of them.
    builders: tuple[int, ...]


class Parcel(NamedTuple):
    """A whole problem. Its includes are in the definition, so a worker needs none of the files."""

    definition: Definition
    point: Point
    data: CheckSettings
    cache: str


class Request(NamedTuple):
    device: Device
    #: Names the problem. The parcel is sent only after a worker has said that it lacks it.
    key: str
    parcel: Parcel | None
    method: str
    arguments: tuple[Any, ...]
    #: Keys of problems that the client no longer has.
    discarded: Sequence[str]


class Unknown(Exception):
    """This worker doesn't hold the problem yet, or no longer does."""


class _Served(Station):
    def ping(self, cancelled: Flag) -> None:
        """Nothing: an answer shows that the worker lives."""

    def prepare_behind(self, timeouts: Timeouts, cancelled: Flag) -> None:
        def prepare() -> None:
            with suppress(Exception):  # it comes again, and is reported, at the first trial
                self.prepare(timeouts, never)

        threading.Thread(target=prepare, name="workbench-prepare", daemon=True).start()

    def build_only(self, config: Values, timeouts: Timeouts, cancelled: Flag) -> Any:
        return self.compile(config, timeouts)

    def attempt(
        self,
        configs: Sequence[Values],
        timed: Collection[str],
        best_ms: float | None,
        timeouts: Timeouts,
        cancelled: Flag,
    ) -> Trial:
        """Try the first configuration while the others are built.

        One whose fingerprint is among the `timed` comes back unmeasured.
        """
        own = self.evaluator
        own.workers.wake()
        pending = own.start(configs[0], timeouts, NOW)
        for config in configs[1:]:
            own.start(config, timeouts, SOON)
        trial, candidate = own.built(pending, cancelled)
        if candidate is None or trial.fingerprint in timed:
            return trial
        return own.measure(trial, candidate, timeouts, best_ms, cancelled)


_problems: dict[Device, dict[str, _Served]] = defaultdict(dict)
_turns: dict[Device, threading.Lock] = {}


def survey() -> bytes:
    devices = present_devices()
    counts = tuple(map(builder_count, devices))
    return pickle.dumps(Survey(workbench.__version__, socket.gethostname(), devices, counts))


def _station(request: Request) -> _Served:
    held = _problems[request.device]
    for key in request.discarded:
        held.pop(key, None)
    if (station := held.pop(request.key, None)) is None:
        if request.parcel is None:
            raise Unknown
        definition, point, data, cache = request.parcel
        station = _Served(Evaluator(definition, point, request.device, data, cache), Checked())
    held[request.key] = station  # the most recently used comes last
    for key in list(held)[:-_KEPT]:
        del held[key]
    return station


def _abandonment() -> Flag:
    """Whether the client has cancelled the running task, or it or the scheduler has gone."""
    from distributed import get_worker

    worker = get_worker()
    key = worker.get_current_task()

    def abandoned() -> bool:
        task = worker.state.tasks.get(key)
        return task is None or task.state == "cancelled" or worker.status.name.startswith("clos")

    return abandoned


def serve(payload: bytes) -> bytes:
    """Answer a pickled `Request`. An error is an answer too, so that Dask logs no failure."""
    answer: object
    try:
        try:
            request: Request = pickle.loads(payload)
        except Exception as error:
            raise WorkbenchError(
                f"A Dask worker can't load the problem's inputs or expect function: {error}. "
                "Install what they import on every worker, or define them in the notebook itself."
            ) from None
        # Clients know nothing of each other, so a device's one task at a time is enforced here.
        with _turns.setdefault(request.device, threading.Lock()):
            method = getattr(_station(request), request.method)
            answer = method(*request.arguments, _abandonment())
    except (WorkbenchError, Unknown, Cancelled) as error:
        answer = error
    except Exception:
        answer = WorkbenchError(f"A Dask worker failed:\n{traceback.format_exc()}")
    return pickle.dumps(answer)
