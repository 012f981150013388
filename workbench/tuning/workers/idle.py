"""Workers that wait, warm, for their next job."""

import threading

from .worker import Worker

#: An idle worker gives its memory, on the host and on the GPU, back after this long.
IDLE_SECONDS = 900


class IdleWorkers:
    """A stack, so that a few jobs keep reaching the same processes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._timers: dict[Worker, threading.Timer] = {}

    def take(self) -> Worker | None:
        with self._lock:
            if not self._timers:
                return None
            worker, timer = self._timers.popitem()
        timer.cancel()
        return worker

    def put(self, worker: Worker) -> None:
        def retire() -> None:
            with self._lock:
                if self._timers.get(worker) is not timer:
                    return
                del self._timers[worker]
            worker.close()

        timer = threading.Timer(IDLE_SECONDS, retire)
        timer.daemon = True
        with self._lock:
            self._timers[worker] = timer
        timer.start()

    def close(self) -> None:
        while worker := self.take():
            worker.close()
