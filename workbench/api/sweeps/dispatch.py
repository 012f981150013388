"""Working through many problems: one at a time on each device, with the next one made ready."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from ...runtime.devices import Device
from ...runtime.errors import WorkbenchError
from ...runtime.plan import Point
from ...tuning.cluster.devices import ClusterDevice
from ...tuning.local import LocalRunner
from ...tuning.requests import prepare_behind
from ...tuning.runner import Runner
from ...tuning.threads import Cancelled, ahead, detach

Job = TypeVar("Job")


class Visit(NamedTuple, Generic[Job]):
    device: Device
    point: Point
    job: Job


def sibling(model: Runner, point: Point, device: Device) -> Runner:
    return model.moved(replace(model.spec, point=point, device=device))


def _shares_the_host(device: Device) -> bool:
    """If so, making the next problem's inputs would disturb this one's timings."""
    return device.type == "CPU"


class Dispatcher(Generic[Job]):
    """Calls `work` for each visit, in order, until `model` is cancelled.

    The devices of one kind share that kind's visits.
    """

    def __init__(
        self, model: Runner, work: Callable[[Job, Runner], object], needs_inputs: bool = True
    ) -> None:
        self._model, self._work, self._needs_inputs = model, work, needs_inputs
        self._errors: list[Exception] = []

    def run(self, *queues: Iterable[Visit[Job]], tick: Callable[[], object] = bool) -> None:
        """Each queue is for one kind of device, and is read only as far as the work has come.

        Returns when no work is running any more. The first error ends all, and is raised.
        """
        feeders = [self._spawn(partial(self._feed, iter(queue))) for queue in queues]
        while wait(feeders, 0.1).not_done:
            tick()
        self._model.checked.cases.clear()  # or their arrays would live as long as the sweep
        if self._errors:
            raise self._errors[0]

    def _stopping(self) -> bool:
        return bool(self._errors) or self._model.cancelled()

    def _spawn(self, work: Callable[[], object]) -> Future[None]:
        def main() -> None:
            try:
                with suppress(Cancelled):
                    work()
            except Exception as error:
                self._errors.append(error)

        return detach("sweep", main)

    def _feed(self, queue: Iterator[Visit[Job]]) -> None:
        if (following := next(queue, None)) is None:
            return
        cluster, kind = self._model.cluster, following.device
        #: The problem that each device of the cluster will get next. None is this machine's.
        next_up: dict[ClusterDevice | None, tuple[Job, Runner]] = {}
        busy: set[Future[None]] = set()

        def draw() -> tuple[Job, Runner]:
            nonlocal following
            visit, following = following, next(queue, None)
            assert visit is not None
            return visit.job, sibling(self._model, visit.point, kind)

        try:
            while (following or next_up) and not self._stopping():
                remote = cluster.take(kind, self._stopping) if cluster else None
                # When the queue is empty, a slow or lost device's next problem is taken over.
                own = next_up.pop(remote, None) or (draw() if following else next_up.popitem()[1])
                if following and self._needs_inputs and not _shares_the_host(kind):
                    next_up[remote] = draw()
                upcoming = next_up[remote][1] if remote in next_up else None
                busy.add(self._spawn(partial(self._visit, *own, remote, upcoming)))
                del own, upcoming  # or its arrays would outlive it
                busy = wait(busy, 0 if cluster else None).not_done
        finally:
            wait(busy)

    def _visit(
        self, job: Job, runner: Runner, remote: ClusterDevice | None, upcoming: Runner | None
    ) -> None:
        with runner.opened(runner.timeouts, runner.cancelled, remote) as opened:
            if upcoming and remote:  # a device takes one task at a time, and this one is brief
                with suppress(WorkbenchError):  # it comes again, and is reported, in its own turn
                    upcoming.opened(runner.timeouts, self._stopping, remote).hint(prepare_behind)
            elif upcoming:  # the problem in hand goes first
                both = (each.until(self._stopping) for each in (runner, upcoming))
                ahead(lambda: [each.call(LocalRunner.prepare) for each in both])
            self._work(job, opened)
