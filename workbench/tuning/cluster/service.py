"""What runs on a Dask worker. It stores nothing, and knows no database."""

import pickle
import socket
import threading
import traceback
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import workbench

from ...runtime.devices import Device
from ...runtime.discovery import present_devices
from ...runtime.errors import WorkbenchError
from ...runtime.values import Values
from ..local import LocalRunner
from ..spec import ProblemSpec
from ..threads import Cancelled, Flag
from ..trial import Trial
from ..workers.builders import SOON, builder_count
from ..workers.worker import Timeouts

#: Problems kept for each device: the last, the one in hand and the one being prepared.
_KEPT = 3


class Survey(NamedTuple):
    version: str
    host: str
    devices: tuple[Device, ...]
    #: How many builds run at once for each of them.
    builders: tuple[int, ...]


class Message(NamedTuple):
    device: Device
    #: Names the problem. The problem itself is sent only to a worker that may lack it.
    key: str
    spec: ProblemSpec | None
    request: Callable[..., Any]
    arguments: tuple[Any, ...]
    timeouts: Timeouts
    #: Keys of problems that the client no longer has.
    discarded: Sequence[str]


class Unknown(Exception):
    """This worker doesn't hold the problem yet, or no longer does."""


def ping(runner: LocalRunner) -> None:
    """Nothing: an answer shows that the worker lives."""


def attempt_first(
    runner: LocalRunner, configs: Sequence[Values], timed: Collection[str], best_ms: float | None
) -> Trial:
    """Try the first configuration while the others are built."""
    runner.workers.wake()
    pending = runner.start(configs[0])
    for config in configs[1:]:
        runner.start(config, SOON)
    return runner.attempt(pending, timed, best_ms)


_problems: dict[Device, dict[str, LocalRunner]] = defaultdict(dict)
_turns: dict[Device, threading.Lock] = {}


def survey() -> bytes:
    devices = present_devices()
    counts = tuple(map(builder_count, devices))
    return pickle.dumps(Survey(workbench.__version__, socket.gethostname(), devices, counts))


def _runner(message: Message) -> LocalRunner:
    held = _problems[message.device]
    for key in message.discarded:
        held.pop(key, None)
    if (runner := held.pop(message.key, None)) is None:
        if message.spec is None:
            raise Unknown
        runner = LocalRunner(message.spec)
    held[message.key] = runner  # the most recently used comes last
    for key in list(held)[:-_KEPT]:
        del held[key]
    return runner.opened(message.timeouts, _abandonment())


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
    """Answer a pickled `Message`. An error is an answer too, so that Dask logs no failure."""
    answer: object
    try:
        try:
            message: Message = pickle.loads(payload)
        except Exception as error:
            raise WorkbenchError(
                f"A Dask worker can't load the problem's inputs or expect function: {error}. "
                "Install what they import on every worker, or define them in the notebook itself."
            ) from None
        # Clients know nothing of each other, so a device's one task at a time is enforced here.
        with _turns.setdefault(message.device, threading.Lock()):
            answer = _runner(message).call(message.request, *message.arguments)
    except (WorkbenchError, Unknown, Cancelled) as error:
        answer = error
    except Exception:
        answer = WorkbenchError(f"A Dask worker failed:\n{traceback.format_exc()}")
    return pickle.dumps(answer)
