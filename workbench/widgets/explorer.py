"""The work behind a panel: measuring wherever its controls point, in the background.

A scene's trial is looked up by the present position. So a result that arrives late is kept for
the user's return, but can never be shown for another configuration.
"""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ..api.problem import Problem, runner_of
from ..api.repeating import with_commands
from ..api.template import Template, definition_of
from ..runtime.devices import Device
from ..runtime.errors import InputError, WorkbenchError
from ..runtime.layout import database_path
from ..runtime.reader import file_stamp
from ..runtime.values import Values, canonical
from ..tuning.baselines.requests import has_baselines, measure_baselines
from ..tuning.depths.full import deepen
from ..tuning.local import LocalRunner
from ..tuning.requests import build_ahead, wide_check
from ..tuning.runner import Runner
from ..tuning.threads import Cancelled, Flag, core_count, detach, never, spawn
from ..tuning.trial import Trial, rejected
from ..tuning.workers.heap import release_freed
from ..tuning.workers.worker import BUILD_SECONDS, RUN_SECONDS, Timeouts
from . import history
from .history import Place
from .ledger import Ledger
from .position import Moves, Position, applicable, knobs_among, settled_sizes
from .records import Records, read_records
from .repeater import Repeater
from .scene import Scene

#: Giving up a run costs the worker its life, so one that nobody wants may go on this long.
_GRACE_S = 2.0
#: The controls must rest this long before the full check begins.
_IDLE_S = 0.3
#: Problems hold their arrays, so only a few are kept.
_KEPT_PROBLEMS = 2
#: Configurations are built ahead up to so many steps away: all at one step, and some more.
_FARTHEST, _BUILDS_A_CORE = 16, 3
#: How often a panel looks whether the database has changed.
_FOLLOW_S = 1.0
_HELD = "The sizes, options and device stay as they are until Tune or Save as winner has ended."
_AT = ("device", "inputs", "expect", "rtol", "atol", "baselines", "seed", "cache")


@dataclass
class _Turn:
    """One position of the controls, for as long as they stay there."""

    problem: Problem
    config: Values
    trial: Trial | None = None
    error: Exception | None = None
    left_at: float = math.inf
    #: Set once there is no point in waiting for the controls to rest.
    hurried: threading.Event = field(default_factory=threading.Event)
    #: Set once the position is fully checked and its rivals are measured, or never will be.
    settled: threading.Event = field(default_factory=threading.Event)

    def left(self) -> bool:
        return self.left_at < math.inf

    def long_left(self) -> bool:
        return time.monotonic() > self.left_at + _GRACE_S

    def leave(self) -> None:
        self.left_at = min(self.left_at, time.monotonic())
        self.hurried.set()
        self.settled.set()


class Explorer:
    """Takes what `Template.at` takes, with knobs too. Nothing is measured before a `move`."""

    def __init__(
        self,
        template: Template,
        values: Mapping[str, Any] | None = None,
        /,
        *,
        db: str | os.PathLike[str] | None = None,
        timeout: float = RUN_SECONDS,
        build_timeout: float = BUILD_SECONDS,
        **more: Any,
    ) -> None:
        self.template = template
        self.db = database_path(db)
        self.timeouts = Timeouts(timeout, build_timeout)
        #: Called, from any thread, whenever `scene` would give something new.
        self.listeners: list[Callable[[], object]] = []
        #: Whether to build neighbours and run the wide check. A study needs the processor itself.
        self.works_ahead = True
        #: Whether the sizes, options and device must stay, since a study depends on them.
        self.held = False
        self.closed = False
        self._settings = {name: more.pop(name) for name in _AT if name in more}
        given = {**(values or {}), **more}
        knobs = knobs_among(template, given)
        problem = template.at({n: v for n, v in given.items() if n not in knobs}, **self._settings)
        config = runner_of(problem).spec.complete(knobs)
        self._settings.pop("device", None)
        self.fixed_sizes = settled_sizes(template, self._settings)
        self.opening = Position(problem.device, problem.options | problem.sizes | config)
        self.position = Position(problem.device, {n: self.opening.values[n] for n in given})
        self._lock = threading.RLock()
        self._problems = {Place.of(problem): problem}
        self.ledgers: dict[Place, Ledger] = {}
        self._records: dict[Place, Records] = {}
        self._baselines: dict[Place, Future[None]] = {}
        self._turn = _Turn(problem, config)
        self._reading = threading.Lock()
        # Apart, so that no verdict waits for the slower work on a position that was left.
        self._worker, self._deepener = Repeater(self._work), Repeater(self._deepen)
        #: The latest turn that has its quick verdict, and the knobs that the latest move changed.
        self._measured, self._moved = self._turn, set[str]()
        self._follower = Repeater(self._follow, _FOLLOW_S)
        history.record(template, self.ledgers)

    @property
    def moves(self) -> Moves:
        return Moves(self.opening, self.position)

    def scene(self) -> Scene:
        turn = self._turn
        ledger = self.ledger(turn.problem)
        winners, edits, warning, *_ = self._records.get(Place.of(turn.problem), Records())
        trial = ledger.current(turn.config) or turn.trial
        check = ledger.checks.get(canonical(turn.config))
        if trial and trial.ok and check:
            trial = (
                rejected(trial, check.bar, "wide") if check.bar else replace(trial, depth="wide")
            )
        return Scene(
            turn.problem, ledger, turn.config, trial, turn.error, winners, edits, warning, check
        )

    def runner(self, problem: Problem, cancelled: Flag = never) -> Runner:
        return runner_of(problem).opened(self.timeouts, cancelled)

    def ledger(self, problem: Problem) -> Ledger:
        return self.ledgers.setdefault(Place.of(problem), Ledger())

    def read_again(self, problem: Problem, cancelled: Flag = never) -> None:
        """Catch up with the database. A study of this panel's own reports its trials itself."""
        with self._reading:
            place, ledger = Place.of(problem), None if self.held else self.ledger(problem)
            known = self._records.get(place, Records())
            self._records[place] = read_records(
                self.db, problem, ledger, known, self.timeouts, cancelled
            )

    def follow_database(self) -> None:
        """From now on, show what other cells and programs store."""
        self._follower.request()

    def _follow(self) -> None:
        self._follower.request()
        scene = self.scene()
        known = self._records.get(Place.of(scene.problem))
        if known and not self.held and known.stamp != file_stamp(self.db):
            with suppress(Cancelled, WorkbenchError):
                self.read_again(scene.problem, lambda: self.closed)
            # A new winner is to be timed as a rival.
            self.announce() if self.scene().winner == scene.winner else self.move()

    def problem_at(self, position: Position) -> Problem:
        point = applicable(self.template, position.values)
        return self.template.at(point, device=position.device, **self._settings)

    def move(self, values: Values | None = None, device: Device | None = None) -> None:
        """Set some controls and return at once. Without arguments, catch up with the database."""
        with self._lock:
            self.go(Position(device or self.position.device, self.position.values | (values or {})))

    def go(self, position: Position) -> None:
        with self._lock:
            if self.closed:
                return
            problem = self._turn.problem
            if self._where(position) != self._where(self.position):
                problem = self.problem_at(position)
                place = Place.of(problem)
                if self.held and place != Place.of(self._turn.problem):
                    raise InputError(_HELD)
                problem = self._problems[place] = self._problems.pop(place, problem)
                self._problems = dict([*self._problems.items()][-_KEPT_PROBLEMS:])
            config = runner_of(problem).spec.complete(knobs_among(self.template, position.values))
            self.position = position
            left, self._turn = self._turn, _Turn(problem, config)
            self._moved = {n for n in config if config[n] != left.config.get(n)} or self._moved
            left.leave()
        self._worker.request()
        self.announce()

    def again(self) -> None:
        """Measure the present position afresh."""
        with self._lock:
            self.ledger(self._turn.problem).forget(self._turn.config)
            self._baselines.pop(Place.of(self._turn.problem), None)
            self.move()

    def wait(self) -> Scene:
        """Block until the newest position is fully checked, and its rivals are measured."""
        while True:
            (turn := self._turn).hurried.set()
            if turn.settled.wait(0.1) and turn is self._turn:
                timing = self._baselines.get(Place.of(turn.problem))
                if timing is None or wait([timing], 0.1).done:
                    return self.scene()

    def announce(self) -> None:
        for listener in self.listeners.copy():
            listener()

    def close(self) -> None:
        with self._lock:
            self.closed = True
            self.listeners.clear()
            self._worker.close()
            self._deepener.close()
            self._follower.close()
            self._turn.leave()

    def measure(
        self,
        problem: Problem,
        config: Values,
        unwanted: Flag,
        abandoned: Flag,
    ) -> Trial:
        """A trial, from the ledger if it has one. A run goes on until it is `abandoned`."""
        ledger = self.ledger(problem)
        if trial := ledger.current(config):
            return trial
        if unwanted():
            raise Cancelled
        trial = self.runner(problem, unwanted).call(LocalRunner.run, config, abandoned)
        if trial.status == "invalid":
            ledger.revise(trial)
        else:
            ledger.add(trial)
        return trial

    def measure_baselines(self, problem: Problem, config: Values) -> Future[None]:
        """Once for each problem, on a thread of their own: a slider must not give torch up."""

        def work() -> None:
            with suppress(Cancelled, WorkbenchError):  # the kernel's own verdict says what is amiss
                runner = self.runner(problem, lambda: self.closed)
                self.ledger(problem).baselines = measure_baselines(runner, config)
                self.announce()

        with self._lock:
            if (place := Place.of(problem)) not in self._baselines:
                self._baselines[place] = detach("baselines", work)
            return self._baselines[place]

    def _where(self, position: Position) -> tuple[Device, str]:
        return position.device, canonical(applicable(self.template, position.values))

    @contextmanager
    def _settling(self, turn: _Turn) -> Iterator[None]:
        """Work that fails, or is given up, is the turn's last."""
        try:
            yield
        except Exception as error:
            turn.error = None if isinstance(error, Cancelled) else error
            turn.settled.set()
        finally:
            self.announce()

    def _work(self) -> None:
        with self._settling(turn := self._turn):
            turn.trial = self.measure(turn.problem, turn.config, turn.left, turn.long_left)
            self._measured = turn
            self._deepener.request()

    def _deepen(self) -> None:
        turn = self._measured
        runner = self.runner(turn.problem, lambda: turn.left() or not self.works_ahead)
        build = partial(runner.call, build_ahead, self._neighbours(turn))
        # A CPU has no core to spare until its checks are done.
        building = None if turn.problem.device.type == "CPU" else spawn("ahead", build)
        with self._settling(turn):
            with suppress(WorkbenchError):  # the position's own result stands without its rivals
                self._compare(turn)
            self._check_fully(turn)
            if turn.trial and turn.trial.fingerprint and not turn.left() and has_baselines(runner):
                self.measure_baselines(turn.problem, turn.config)
        turn.settled.set()
        if turn.error is None:
            with suppress(Cancelled, WorkbenchError):  # its verdict stands, at the depth shown
                building.result() if building else build()
                self._check_widely(turn, runner)

    def _check_fully(self, turn: _Turn) -> None:
        self.announce()
        turn.hurried.wait(_IDLE_S)
        ledger = self.ledger(turn.problem)
        if (trial := ledger.current(turn.config)) and trial.ok and trial.depth == "quick":
            turn.trial = self.runner(turn.problem, turn.left).call(deepen, trial)
            (ledger.revise if turn.trial.ok else ledger.add)(turn.trial)
            self.announce()
        if (trial := ledger.current(turn.config)) and trial.ok:
            turn.trial = self.runner(turn.problem, turn.left).call(LocalRunner.time_launches, trial)
            (ledger.revise if turn.trial.ok else ledger.add)(turn.trial)

    def _check_widely(self, turn: _Turn, runner: Runner) -> None:
        """A wrong configuration gets it too, since a race may be the cause."""
        ledger, key = self.ledger(turn.problem), canonical(turn.config)
        trial = ledger.current(turn.config)
        if (
            trial
            and trial.status in ("ok", "wrong")
            and self.works_ahead
            and key not in ledger.checks
        ):
            check = ledger.checks[key] = with_commands(wide_check(runner, turn.config), runner.spec)
            if trial.ok and check.bar:
                ledger.add(rejected(trial, check.bar, "wide"))
            self.announce()
            release_freed()

    def _compare(self, turn: _Turn) -> None:
        """Read the database, then time the default and the stored winner as things are today."""
        if turn.left():
            return
        self.read_again(problem := turn.problem, turn.long_left)
        rivals = [problem.default]
        if (winner := self.scene().winner) and winner.is_of(definition_of(self.template)):
            rivals.append(runner_of(problem).spec.complete(winner.config))
        for config in rivals:
            self.announce()
            self.measure(problem, config, turn.left, turn.long_left)

    def _neighbours(self, turn: _Turn) -> list[Values]:
        """The configurations that one move can reach, the likeliest first."""
        ledger, found = self.ledger(turn.problem), []
        for name, values in runner_of(turn.problem).spec.space.knobs.items():
            if turn.config[name] in values:
                own = values.index(turn.config[name])
                for at in range(max(own - _FARTHEST, 0), min(own + _FARTHEST + 1, len(values))):
                    if not ledger.current(config := turn.config | {name: values[at]}):
                        found.append((abs(at - own), name not in self._moved, config))
        found.sort(key=lambda entry: entry[:2])
        most = max(sum(entry[0] == 1 for entry in found), _BUILDS_A_CORE * core_count())
        return [config for *_, config in found[:most]]
