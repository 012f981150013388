"""Working through many problems: one at a time on each device, with the next one made ready."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import Generic, NamedTuple, TypeVar

from ...runtime.devices import Device
from ...runtime.plan import Point
from ...tuning.cluster.devices import ClusterDevice
from ...tuning.depths.cases import Checked
from ...tuning.evaluator import Evaluator
from ...tuning.station import Station
from ...tuning.workers.worker import Cancelled, Flag, Timeouts
from ..problem import Problem

Job = TypeVar("Job")


class Visit(NamedTuple, Generic[Job]):
    device: Device
    point: Point
    job: Job


def sibling(problem: Problem, point: Point, device: Device) -> Problem:
    """The same template, data and cluster at another point. It holds no arrays until it runs."""
    own = problem._evaluator
    evaluator = Evaluator(own.definition, point, device, own.data, own.cache)
    return Problem(problem.template, evaluator, problem._cluster)


def _shares_the_host(device: Device) -> bool:
    """If so, making the next problem's inputs would disturb this one's timings."""
    return device.type == "CPU"


class Dispatcher(Generic[Job]):
    """Calls `work` for each visit, in order. The devices of one kind share that kind's visits."""

    def __init__(
        self,
        model: Problem,
        work: Callable[[Job, Problem, Station], object],
        timeouts: Timeouts,
        stopping: Flag,
        checked: Checked,
        needs_inputs: bool = True,
    ) -> None:
        self._model = model
        self._work = work
        self._timeouts = timeouts
        self._asked_to_stop = stopping
        self._checked = checked
        self._needs_inputs = needs_inputs
        self._errors: list[Exception] = []

    def run(self, visits: Sequence[Visit[Job]], tick: Callable[[], object] = bool) -> None:
        """Returns when no work is running any more. The first error ends all, and is raised."""
        kinds = dict.fromkeys(visit.device for visit in visits)
        queues = [deque(visit for visit in visits if visit.device == kind) for kind in kinds]
        for thread in [self._spawn(self._feed, queue) for queue in queues]:
            while thread.is_alive():
                thread.join(0.1)
                tick()
        self._checked.cases.clear()  # or their arrays would live as long as the sweep
        if self._errors:
            raise self._errors[0]

    def _stopping(self) -> bool:
        return bool(self._errors) or self._asked_to_stop()

    def _spawn(self, function: Callable[..., object], *arguments: object) -> threading.Thread:
        def main() -> None:
            try:
                with suppress(Cancelled):
                    function(*arguments)
            except Exception as error:
                self._errors.append(error)

        thread = threading.Thread(target=main, name="workbench-sweep", daemon=True)
        thread.start()
        return thread

    def _feed(self, queue: deque[Visit[Job]]) -> None:
        cluster, kind = self._model._cluster, queue[0].device
        #: For each seat, the problem that it will get next. None is this machine's device.
        ahead: dict[ClusterDevice | None, tuple[Job, Problem]] = {}
        threads: list[threading.Thread] = []

        def draw() -> tuple[Job, Problem]:
            visit = queue.popleft()
            return visit.job, sibling(self._model, visit.point, kind)

        try:
            while (queue or ahead) and not self._stopping():
                seat = cluster.take(kind, self._stopping) if cluster else None
                # When the queue is empty, a slow or lost seat's next problem is taken over.
                own = ahead.pop(seat, None) or (draw() if queue else ahead.popitem()[1])
                threads = [thread for thread in threads if thread.is_alive()]
                if queue and self._needs_inputs and not _shares_the_host(kind):
                    ahead[seat] = draw()
                upcoming = ahead[seat][1] if seat in ahead else None
                threads.append(self._spawn(self._visit, *own, seat, upcoming))
                del own, upcoming  # or its arrays would outlive it
                if cluster is None:
                    threads[-1].join()
        finally:
            for thread in threads:
                thread.join()

    def _visit(
        self, job: Job, problem: Problem, seat: ClusterDevice | None, upcoming: Problem | None
    ) -> None:
        def prepare(upcoming: Problem) -> None:
            with suppress(Exception):  # it comes again, and is reported, in its own turn
                if seat is None:  # the problem in hand goes first
                    problem._station().prepare(self._timeouts, self._stopping)
                upcoming._station(seat).prepare(self._timeouts, self._stopping)

        with closing(problem._station(seat, self._checked)) as station:
            if upcoming is not None and seat is None:
                self._spawn(prepare, upcoming)
            elif upcoming is not None:  # a seat takes one task at a time, and this one is brief
                prepare(upcoming)
            self._work(job, problem, station)
