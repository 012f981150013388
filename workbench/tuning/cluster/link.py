"""The connection to a Dask scheduler: running one task on one worker, and noticing its loss."""

import pickle
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from ...runtime.errors import DeviceError, InputError
from ..threads import Cancelled, Flag

_CONNECT_S, _FETCH_S = 10, 5
#: The scheduler is asked for its workers at most this often.
_ROLL_CALL_S = 0.25
#: A larger payload goes to the worker as data. Inside the task, the scheduler would keep it.
_LARGE = 1 << 20


class ClusterError(DeviceError):
    """The scheduler is gone, or no worker has the device. No problem can go on."""


class Lost(Exception):
    """The Dask worker has gone, and its task with it."""


def client_for(cluster: object) -> Any:
    """The user's own `Client`, or a new one for a scheduler's address."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A cluster needs Dask: pip install 'kernel-workbench[cluster]'") from None
    if isinstance(cluster, Client):
        if cluster.asynchronous or cluster.status != "running":
            raise InputError("The Dask client is closed or asynchronous. Give an open, plain one.")
        return cluster
    if not isinstance(cluster, str) or not cluster.strip():
        raise InputError(
            "A cluster is a scheduler's address, such as tcp://host:8786, or a "
            f"distributed.Client; not {cluster!r}."
        )
    try:
        return Client(cluster, timeout=_CONNECT_S, set_as_default=False, name="workbench")
    except (ValueError, KeyError) as error:
        raise InputError(f"'{cluster}' is no address like tcp://host:8786: {error}") from None
    except OSError:
        raise InputError(
            f"No Dask scheduler answers at {cluster}. Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from None


class Link:
    def __init__(self, client: Any) -> None:
        self.client = client
        self.address: str = client.scheduler.address
        self._lock = threading.Lock()
        self._workers: set[str] = set()
        self._asked_at = -_ROLL_CALL_S

    @property
    def open(self) -> bool:
        return bool(self.client.status == "running")

    def workers(self, now: bool = False) -> set[str]:
        """The addresses of the workers that the scheduler knows."""
        with self._lock:
            if now or time.monotonic() > self._asked_at + _ROLL_CALL_S:
                try:
                    if not self.open:
                        raise OSError
                    self._workers = set(self.client.nthreads(callback_timeout=3 * _CONNECT_S))
                except Exception:  # Dask has no one error for a connection that is closing
                    raise ClusterError(
                        f"The Dask scheduler at {self.address} is gone. Finished trials are "
                        "stored: start it again, and repeat the command to go on."
                    ) from None
                self._asked_at = time.monotonic()
            return self._workers

    def submit(self, worker: str, function: Callable[..., bytes], *arguments: object) -> Any:
        key = f"workbench-{uuid.uuid4().hex}"
        return self.client.submit(function, *arguments, key=key, workers=[worker], pure=False)

    def call(
        self, worker: str, function: Callable[[bytes], bytes], request: object, cancelled: Flag
    ) -> Any:
        """What `function` answers on that worker. An error that it answers is raised."""
        import cloudpickle
        from distributed import KilledWorker

        try:
            payload = cloudpickle.dumps(request)
        except Exception as error:
            raise InputError(
                f"The inputs or expect function can't be sent to the cluster: {error}. "
                "Let it use only its arguments, modules and plain data."
            ) from None
        future = None
        try:
            if len(payload) > _LARGE:
                payload = self.client.scatter(
                    payload, workers=[worker], hash=False, timeout=_CONNECT_S
                )
            future = self.submit(worker, function, payload)
            answer = pickle.loads(self._result(future, worker, cancelled))
        except (OSError, CancelledError, KilledWorker):
            self.workers(now=True)  # raises if it is the scheduler that has gone
            raise Lost from None
        except (Cancelled, Lost):
            raise
        except Exception:
            if worker not in self.workers(now=True):
                raise Lost from None
            raise
        finally:
            if future is not None:
                future.release()  # which also cancels it
        if isinstance(answer, Cancelled):  # not by us, so the worker is closing
            raise Lost
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _result(self, future: Any, worker: str, cancelled: Flag) -> bytes:
        """Dask would wait for ever for a lost worker to come back, so we keep watch."""
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        while True:
            if done.wait(0.1):
                with suppress(TimeoutError):  # the worker may die before its answer is fetched
                    answer: bytes = future.result(timeout=_FETCH_S)
                    return answer
            if cancelled():
                raise Cancelled
            if worker not in self.workers():
                raise Lost
