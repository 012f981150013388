"""A station whose devices are a cluster's."""

import math
import uuid
import weakref
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ...runtime.backends.protocols import Compiled
from ...runtime.errors import WorkbenchError
from ...runtime.values import Values, canonical
from ..depths.cases import Checked
from ..depths.outcome import Check
from ..depths.wide import Passed
from ..evaluator import Evaluator
from ..finals import Verdict
from ..search import Strategy
from ..search.crash_notes import STRIKES, CrashNotes
from ..search.pipeline import lookahead
from ..search.proposals import Proposals
from ..station import Reach, Station, Types
from ..trial import Trial, shared_with
from ..workers.worker import Cancelled, Flag, Timeouts, never
from .devices import Cluster, ClusterDevice
from .link import Lost
from .service import Parcel, Request, Unknown, serve

#: Work other than a trial is given up after it has lost this many workers.
_MOST_LOSSES = 3
_FATAL = (
    f"{STRIKES} Dask workers were lost while they ran this configuration, so it is taken for the "
    "cause. Try it again with --fresh or fresh=True."
)

#: Under these keys workers keep each problem's inputs, from one study to the next.
_keys: weakref.WeakKeyDictionary[Evaluator, str] = weakref.WeakKeyDictionary()


class _Absent(Lost):
    """The worker had gone before it was given the work, which is therefore not to blame."""


@dataclass
class _Lane:
    """One seat's share of a search. The first configuration runs while the others are built."""

    configs: deque[Values] = field(default_factory=deque)
    running: Future[Trial] | None = None


class ClusterRunner(Station):
    """Takes seats as it needs them, and holds them until it is closed.

    Given a seat, it keeps to one at a time. Otherwise a search spreads over all that are free.
    `evaluator` only describes the problem; nothing is built or run on this machine.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        cluster: Cluster,
        seat: ClusterDevice | None,
        checked: Checked,
    ) -> None:
        super().__init__(evaluator, checked)
        self._cluster = cluster
        self._seats = [] if seat is None else [seat]
        self._spreads = seat is None
        self._used: set[ClusterDevice] = set()
        self._lost_before = len(cluster.lost)
        self._key = _keys.setdefault(evaluator, uuid.uuid4().hex)

    def close(self) -> None:
        while self._seats:
            self._cluster.give_back(self._seats.pop())

    def remarks(self) -> list[str]:
        lines = self._cluster.losses(self._lost_before)
        if self._spreads and (count := len(self._used)):
            finals = ", and the finals on one of them" * (count > 1)
            lines.append(f"Measured on {count} × {self.evaluator.device} of the cluster{finals}.")
            lines += self._cluster.remarks(self.evaluator.device)
        return lines

    def compile(self, config: Values, timeouts: Timeouts) -> tuple[Trial, Compiled | None]:
        built: tuple[Trial, Compiled | None] = self._call("build_only", never, config, timeouts)
        return built

    def prepare(self, timeouts: Timeouts, cancelled: Flag) -> None:
        """Only starts the work, on the seat that it was given, and never takes another."""
        with suppress(Lost):
            self._send(self._seats[0], "prepare_behind", cancelled, timeouts)

    def data_key(self, timeouts: Timeouts, cancelled: Flag) -> str:
        data = self.evaluator.data
        if data.inputs is None and data.expect is None:
            return super().data_key(timeouts, cancelled)
        key: str = self._call("data_key", cancelled, timeouts)
        return key

    def run(self, config: Values, timeouts: Timeouts, cancelled: Flag) -> Trial:
        trial: Trial = self._call("run", cancelled, config, timeouts)
        return trial

    def finals(self, configs: Sequence[Values], timeouts: Timeouts, cancelled: Flag) -> Verdict:
        verdict: Verdict = self._call("finals", cancelled, configs, timeouts)
        return verdict

    def begin(self, configs: Sequence[Values], timeouts: Timeouts) -> None:
        """Nothing: a seat takes one task at a time."""

    def types(self, config: Values, timeouts: Timeouts, cancelled: Flag) -> Types:
        types: Types = self._call("types", cancelled, config, timeouts)
        return types

    def examine(
        self, config: Values, passed: Passed, thorough: bool, timeouts: Timeouts, cancelled: Flag
    ) -> tuple[Check, Passed]:
        found: tuple[Check, Passed] = self._call(
            "examine", cancelled, config, passed, thorough, timeouts
        )
        return found

    def survey(
        self, check: Check, passed: Passed, is_default: bool, timeouts: Timeouts, cancelled: Flag
    ) -> tuple[Reach, Passed]:
        found: tuple[Reach, Passed] = self._call(
            "survey", cancelled, check, passed, is_default, timeouts
        )
        return found

    def search(
        self,
        strategy: Strategy,
        known: Sequence[Trial],
        timeouts: Timeouts,
        stopping: Flag,
        cancelled: Flag,
        in_flight: CrashNotes,
    ) -> Iterator[Trial]:
        """Yield each trial as it ends. Nothing runs here, so `in_flight` has nothing to note."""
        default = strategy.space.nearest_to_default()
        proposals = Proposals(
            strategy, [(t.config, t.time_ms) for t in known], [] if default is None else [default]
        )
        twins = {trial.fingerprint: trial for trial in known if trial.fingerprint}
        best_ms = min((trial.time_ms or math.inf for trial in known), default=math.inf)
        lanes: dict[ClusterDevice, _Lane] = {}
        orphans: deque[Values] = deque()
        strikes: Counter[str] = Counter()
        over = False

        def abandoned() -> bool:
            return over or cancelled()

        def dispatch() -> None:
            if not self._seats and not orphans:  # with nothing left to try, wait for no seat
                if (config := proposals.next()) is None:
                    return
                orphans.append(config)
            self._muster(stopping)
            lanes.update({seat: _Lane() for seat in self._seats if seat not in lanes})
            builders = sum(seat.builders for seat in lanes)
            depth = -(-lookahead(builders, strategy.evals, strategy.learns) // len(lanes))
            for length in range(1, max(depth, 2) + 1):
                for lane in (lane for lane in lanes.values() if len(lane.configs) < length):
                    if (config := orphans.popleft() if orphans else proposals.next()) is not None:
                        lane.configs.append(config)
            for seat, lane in lanes.items():
                longest = max((other.configs for other in lanes.values()), key=len)
                if not lane.configs and len(longest) > 1:
                    lane.configs.append(longest.pop())
                if lane.configs and lane.running is None:
                    best = best_ms if best_ms < math.inf else None
                    request = (list(lane.configs), set(twins), best, timeouts)
                    suspect = canonical(lane.configs[0]) in strikes
                    send = self._send_again if suspect else self._send
                    lane.running = pool.submit(send, seat, "attempt", abandoned, *request)

        def collect(seat: ClusterDevice) -> Trial | None:
            lane = lanes[seat]
            assert lane.running is not None
            running, lane.running, config = lane.running, None, lane.configs.popleft()
            try:
                trial = running.result()
            except Cancelled:
                return None
            except Lost as loss:
                orphans.extend(lanes.pop(seat).configs)
                self._leave_if_dead(seat)
                strikes[canonical(config)] += not isinstance(loss, _Absent)
                if strikes[canonical(config)] < STRIKES:
                    orphans.appendleft(config)
                    return None
                own = self.evaluator
                return Trial(config, "crashed", _FATAL, (), own.checked_against, own.cache)
            if trial.fingerprint and trial.status == "invalid" and trial.fingerprint in twins:
                return shared_with(twins[trial.fingerprint], trial)
            if trial.fingerprint:
                twins[trial.fingerprint] = trial
            return trial

        with ThreadPoolExecutor(256, "workbench-seat") as pool, suppress(Cancelled):
            try:
                ended: list[Trial] = []
                while True:
                    try:
                        if self._seats and not stopping():
                            dispatch()  # first, so that the devices work while trials are stored
                    finally:
                        yield from ended
                    if not self._seats and not stopping():
                        dispatch()  # which now waits for a seat
                    running = {lane.running: s for s, lane in lanes.items() if lane.running}
                    if not running:
                        return
                    done = wait(running, 0.25, FIRST_COMPLETED).done
                    ended = [trial for f in done if (trial := collect(running[f])) is not None]
                    for trial in ended:
                        best_ms = min(best_ms, trial.time_ms or math.inf)
                        strategy.tell(trial.config, trial.time_ms)
            finally:
                over = True
                for seat in self._seats[1:]:  # the finals need only one
                    self._leave(seat)

    def _leave(self, seat: ClusterDevice) -> None:
        self._seats.remove(seat)
        self._cluster.give_back(seat)

    def _leave_if_dead(self, seat: ClusterDevice) -> None:
        """A seat outlives its worker if another on that machine stands by."""
        if self._cluster.server(seat) is None:
            self._leave(seat)

    def _muster(self, cancelled: Flag) -> None:
        """Hold at least one seat, and for a search that spreads, all that are free."""
        self._seat(cancelled)
        while self._spreads and (seat := self._cluster.try_take(self.evaluator.device)):
            self._seats.append(seat)

    def _seat(self, cancelled: Flag) -> ClusterDevice:
        if not self._seats:
            self._seats.append(self._cluster.take(self.evaluator.device, cancelled, urgent=True))
        return self._seats[0]

    def _call(self, method: str, cancelled: Flag, *arguments: object) -> Any:
        """Run a method of the worker's station on one seat, or on another if that is lost."""
        losses = 0
        while losses < _MOST_LOSSES:
            seat = self._seat(cancelled)
            try:
                send = self._send_again if losses else self._send
                return send(seat, method, cancelled, *arguments)
            except Lost as loss:
                losses += not isinstance(loss, _Absent)
                self._leave_if_dead(seat)
        raise WorkbenchError(
            f"{_MOST_LOSSES} Dask workers in a row were lost on this problem. Look in their logs; "
            "if they ran out of memory, start them with --memory-limit 0."
        )

    def _send_again(
        self, seat: ClusterDevice, method: str, cancelled: Flag, *arguments: object
    ) -> Any:
        """A machine's workers die together, and one such loss must not count as several."""
        try:
            self._send(seat, "ping", cancelled)
        except Lost:
            raise _Absent from None
        return self._send(seat, method, cancelled, *arguments)

    def _send(self, seat: ClusterDevice, method: str, cancelled: Flag, *arguments: object) -> Any:
        if (worker := self._cluster.server(seat)) is None:
            raise _Absent
        own = self.evaluator
        if first := seat not in self._used:
            self._used.add(seat)
            weakref.finalize(own, seat.discarded.append, self._key)
        parcel = Parcel(own.definition, own.point, own.data, own.cache)
        discarded = []
        with suppress(IndexError):
            while True:
                discarded.append(seat.discarded.pop())
        request = Request(seat.device, self._key, None, method, arguments, discarded)
        try:
            if not first:
                with suppress(Unknown):
                    return self._cluster.link.call(worker, serve, request, cancelled)
            return self._cluster.link.call(
                worker, serve, request._replace(parcel=parcel), cancelled
            )
        except Lost:
            self._cluster.drop(worker)
            raise
