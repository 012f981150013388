"""A runner whose devices are a cluster's."""

import uuid
import weakref
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from ...runtime.errors import WorkbenchError
from ...runtime.values import Values, canonical
from ..depths.checked import Checked
from ..local import LocalRunner
from ..runner import Arguments, Runner, T
from ..search.crash_notes import STRIKES
from ..search.state import SearchState
from ..spec import ProblemSpec
from ..threads import Cancelled, Flag, never, spawn
from ..trial import Trial
from ..workers.worker import Timeouts
from .devices import Cluster, ClusterDevice
from .link import Lost
from .service import Message, Unknown, attempt_first, ping, serve

#: Work other than a trial is given up after it has lost this many workers.
_MOST_LOSSES = 3
_FATAL = (
    f"{STRIKES} Dask workers were lost while they ran this configuration, so it is taken for the "
    "cause. Try it again with --fresh or fresh=True."
)


class _Absent(Lost):
    """The worker had gone before it was given the work, which is therefore not to blame."""


@dataclass
class _Lane:
    """One device's share of a search. The first configuration runs while the others are built."""

    configs: deque[Values] = field(default_factory=deque)
    running: Future[Trial] | None = None


class ClusterRunner(Runner):
    """Takes devices as it needs them. Nothing is built or run on this machine.

    Opened `on` one device, it keeps to one at a time. Otherwise a search takes all that are free.
    """

    cluster: Cluster

    def __init__(self, spec: ProblemSpec, cluster: Cluster, checked: Checked | None = None) -> None:
        super().__init__(spec, checked)
        self.cluster = cluster
        #: Under this key workers keep the problem's inputs, from one study to the next.
        self._key = uuid.uuid4().hex
        self._begin(None)

    def _begin(self, on: ClusterDevice | None) -> None:
        self._held = [] if on is None else [on]
        self._spreads = on is None
        self._used: set[ClusterDevice] = set()
        self._lanes: dict[ClusterDevice, _Lane] = {}
        self._lost_before = len(self.cluster.lost)

    def opened(
        self, timeouts: Timeouts, cancelled: Flag = never, on: ClusterDevice | None = None
    ) -> Self:
        other = super().opened(timeouts, cancelled)
        other._begin(on)
        return other

    def __exit__(self, *exception: object) -> None:
        while self._held:
            self.cluster.give_back(self._held.pop())

    def moved(self, spec: ProblemSpec, checked: Checked | None = None) -> "ClusterRunner":
        other = ClusterRunner(spec, self.cluster, checked or self.checked)
        return other.opened(self.timeouts, self.cancelled)

    def remarks(self) -> list[str]:
        lines = self.cluster.losses(self._lost_before)
        if self._spreads and (count := len(self._used)):
            finals = ", and the finals on one of them" * (count > 1)
            lines.append(f"Measured on {count} × {self.spec.device} of the cluster{finals}.")
            lines += self.cluster.remarks(self.spec.device)
        return lines

    def call(self, request: Callable[[LocalRunner, *Arguments], T], *arguments: *Arguments) -> T:
        """On one device, or on another if that is lost."""
        losses = 0
        while losses < _MOST_LOSSES:
            remote = self._first(self.cancelled)
            try:
                return (self._send_again if losses else self._send)(remote, request, *arguments)
            except Lost as loss:
                losses += not isinstance(loss, _Absent)
                self._leave_if_dead(remote)
        raise WorkbenchError(
            f"{_MOST_LOSSES} Dask workers in a row were lost on this problem. Look in their logs; "
            "if they ran out of memory, start them with --memory-limit 0."
        )

    def hint(
        self, request: Callable[[LocalRunner, *Arguments], None], *arguments: *Arguments
    ) -> None:
        """Only on a device that it holds, and not in a search: each takes one task at a time."""
        if self._held and not self._lanes:
            with suppress(Lost):
                self._send(self._held[0], request, *arguments)

    def search(self, state: SearchState, stopping: Flag) -> Iterator[Trial]:
        lanes = self._lanes
        orphans: deque[Values] = deque()
        strikes: Counter[str] = Counter()
        over = False
        searching = self.until(lambda: over or self.cancelled())

        def dispatch() -> None:
            if not self._held and not orphans:  # with nothing left to try, wait for no device
                if (config := state.next()) is None:
                    return
                orphans.append(config)
            self._first(stopping)
            while self._spreads and (free := self.cluster.try_take(self.spec.device)):
                self._held.append(free)
            lanes.update({remote: _Lane() for remote in self._held if remote not in lanes})
            depth = -(-state.lookahead(sum(remote.builders for remote in lanes)) // len(lanes))
            for length in range(1, max(depth, 2) + 1):
                for lane in (lane for lane in lanes.values() if len(lane.configs) < length):
                    if (config := orphans.popleft() if orphans else state.next()) is not None:
                        lane.configs.append(config)
            for remote, lane in lanes.items():
                longest = max((other.configs for other in lanes.values()), key=len)
                if not lane.configs and len(longest) > 1:
                    lane.configs.append(longest.pop())
                if lane.configs and lane.running is None:
                    what = list(lane.configs), set(state.twins), state.best_ms
                    is_suspect = canonical(lane.configs[0]) in strikes
                    send = searching._send_again if is_suspect else searching._send
                    lane.running = spawn("cluster", partial(send, remote, attempt_first, *what))

        def collect(remote: ClusterDevice) -> Trial | None:
            lane = lanes[remote]
            assert lane.running is not None
            running, lane.running, config = lane.running, None, lane.configs.popleft()
            try:
                return state.settled(running.result())
            except Cancelled:
                return None
            except Lost as loss:
                orphans.extend(lanes.pop(remote).configs)
                self._leave_if_dead(remote)
                strikes[canonical(config)] += not isinstance(loss, _Absent)
                if strikes[canonical(config)] < STRIKES:
                    orphans.appendleft(config)
                    return None
                return self.blank(config, "crashed", _FATAL)

        try:
            ended: list[Trial] = []
            while True:
                try:
                    if self._held and not stopping():
                        dispatch()  # first, so that the devices work while trials are stored
                finally:
                    yield from ended
                if not self._held and not stopping():
                    dispatch()  # which now waits for a device
                running = {lane.running: remote for remote, lane in lanes.items() if lane.running}
                if not running:
                    return
                done = wait(running, 0.25, FIRST_COMPLETED).done
                ended = [trial for f in done if (trial := collect(running[f])) is not None]
                for trial in ended:
                    state.strategy.tell(trial.config, trial.time_ms)
        except Cancelled:
            return
        finally:
            over = True
            wait([lane.running for lane in lanes.values() if lane.running])
            lanes.clear()
            for remote in self._held[1:]:  # the finals need only one
                self._leave(remote)

    def _leave(self, remote: ClusterDevice) -> None:
        self._held.remove(remote)
        self.cluster.give_back(remote)

    def _leave_if_dead(self, remote: ClusterDevice) -> None:
        """A device outlives its worker if another on that machine stands by."""
        if self.cluster.server(remote) is None:
            self._leave(remote)

    def _first(self, cancelled: Flag) -> ClusterDevice:
        if not self._held:
            self._held.append(self.cluster.take(self.spec.device, cancelled, urgent=True))
        return self._held[0]

    def _send_again(
        self, remote: ClusterDevice, request: Callable[..., T], *arguments: object
    ) -> T:
        """A machine's workers die together, and one such loss must not count as several."""
        try:
            self._send(remote, ping)
        except Lost:
            raise _Absent from None
        return self._send(remote, request, *arguments)

    def _send(self, remote: ClusterDevice, request: Callable[..., T], *arguments: object) -> T:
        if (worker := self.cluster.server(remote)) is None:
            raise _Absent
        if is_first := remote not in self._used:
            self._used.add(remote)
            weakref.finalize(self.maker, remote.discarded.append, self._key)
        discarded = []
        with suppress(IndexError):
            while True:
                discarded.append(remote.discarded.pop())
        message = Message(
            remote.device, self._key, None, request, arguments, self.timeouts, discarded
        )

        def send(spec: ProblemSpec | None) -> T:
            answer: T = self.cluster.link.call(
                worker, serve, message._replace(spec=spec), self.cancelled
            )
            return answer

        try:
            if not is_first:
                with suppress(Unknown):
                    return send(None)
            return send(replace(self.spec, device=remote.device))
        except Lost:
            self.cluster.drop(worker)
            raise
