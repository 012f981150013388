"""The fewest configurations that keep every problem of a sweep near its best."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ...runtime.binding import render, scope_of
from ...runtime.devices import Device
from ...runtime.plan import Point
from ...runtime.values import Values, canonical, counted, describe
from ...store import winners
from ...store.finished import Race, races
from ...store.store import Store
from ...store.trials import TrialKey, known_trials
from ...tuning.requests import wide_check
from ...tuning.runner import Runner
from .. import views
from ..progress import wait_with_bar
from ..promotion import entry_for
from ..run import StudyRun
from ..tables import data_frame
from .dispatch import Dispatcher, Visit, sibling
from .results import Result
from .standings import Raced, Standing, Table

#: Each round races what the best cover so far leans on. Few cases need more than three.
_ROUNDS = 8
#: More configurations than this would make one race long, and a failure in it costly.
_LARGEST_RACE = 12


class Member(NamedTuple):
    """One configuration of a cover."""

    device: Device
    options: Values
    config: Values
    #: The sizes of the problems that it serves.
    sizes: list[Values]
    #: The percentage by which it is behind the best at each of them.
    losses: list[float]


class _Share(NamedTuple):
    """One problem, with the configuration that the cover gives it."""

    key: TrialKey
    raced: Raced
    loss: float
    best: Values


class Cover:
    """Made by `Sweep.cover`. Options are macros and devices differ, so each has its own members."""

    def __init__(
        self, model: Runner, store: Store, results: Sequence[Result], within: float
    ) -> None:
        #: The percentage that was asked for.
        self.within = within
        #: The configurations, those that serve the most problems first.
        self.members: list[Member] = []
        #: Whether it is proved that no fewer will do, of those that are near the best somewhere.
        self.exact = False
        #: The distinct builds that the members need. Knobs that only shape a launch share one.
        self.builds = 0
        self._model, self._store, self._name = model, store, model.spec.definition.name
        self._keys = [result._key for result in results if result._key]
        own = [(r._key, r.best.config) for r in results if r._key and r.best]
        self._before = len({_identity(key, config) for key, config in own}), _builds(own)
        self._shares: list[_Share] = []
        self._measured = 0
        self._notes: list[str] = []

    def adopt(self, *, progress: bool = True) -> list[str]:
        """Store the members as the winners, and say what came of it.

        Each gets the wide check, like any winner. Pinned winners stay, and every winner
        that is replaced can be rolled back.
        """
        outcomes: list[str] = []

        def stored(key: TrialKey) -> winners.Winner | None:
            name = key.definition.name
            return winners.current_winner(self._store, name, key.point, key.device)

        def install(share: _Share, runner: Runner) -> None:
            trial, old = share.raced.trial, stored(share.key)
            if old is None or old.waiting or not old.is_of(share.key.definition):
                outcomes.append("withdrawn or of another edit by now, and left so")
            elif old.config == trial.config:
                outcomes.append("already in the cover")
            elif old.pinned:
                outcomes.append("pinned, and left so")
            elif (check := wide_check(runner, trial.config)).bar:
                outcomes.append("left so, since the member failed the wide check")
            else:
                entry = entry_for(runner, trial, check)
                reason = f"one of a cover within {self.within:g}%, " + (
                    f"{share.loss:.1f}% behind {describe(share.best)}"
                    if share.loss
                    else "and the best"
                )
                try:
                    winners.substitute(self._store, share.raced.study_id, entry, old, reason)
                except winners.Overtaken:
                    outcomes.append("changed by another process meanwhile, and left so")
                else:
                    outcomes.append(
                        "replaced" + " for its exact sizes only" * bool(check.objection)
                    )

        visits = [Visit(s.key.device, s.key.point, s) for s in self._shares]
        self._visit("adopting", visits, install, progress, needs_inputs=False)
        tally = "; ".join(f"{outcomes.count(kind)} {kind}" for kind in sorted(set(outcomes)))
        self._notes = [f"Stored winners: {tally}."]
        return self._notes.copy()

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each problem: its configuration, time and loss in percent."""
        return data_frame(
            key.point.options
            | key.point.sizes
            | {"device": key.device.name}
            | raced.trial.config
            | {"time_ms": raced.trial.time_ms, "loss": loss}
            for key, raced, loss, _ in self._shares
        )

    def to_dict(self) -> dict[str, Any]:
        """The cover as plain data for JSON."""
        return {
            "within": self.within,
            "exact": self.exact,
            "builds": self.builds,
            "members": [m._asdict() | {"device": m.device.name} for m in self.members],
            "summary": self.summary(),
        }

    def summary(self) -> list[str]:
        """The result in a few sentences."""
        losses = [share.loss for share in self._shares]
        lines = [
            f"{counted(len(self.members), 'configuration')} in {counted(self.builds, 'build')} "
            f"for {counted(len(losses), 'problem')}, each within {self.within:g}% of its best; "
            f"the winners were {self._before[0]} in {counted(self._before[1], 'build')}.",
            f"The loss is {sum(losses) / max(len(losses), 1):.1f}% on average and "
            f"{max(losses, default=0):.1f}% at most. "
            + ("No fewer will do." if self.exact else "A smaller cover may exist.")
            + f" Finding it took {counted(self._measured, 'more measurement')}.",
        ]
        if lost := len(self._keys) - len(losses):
            lines.append(f"Left out: {counted(lost, 'problem')} whose finalists all fail now.")
        return lines + self._notes

    def _ipython_display_(self) -> None:
        if view := views.live("sweep_view"):
            view.show_cover(self, self._name, is_adopted=bool(self._notes))
        else:
            print(repr(self))

    def __repr__(self) -> str:
        rows = [
            f"  {describe(m.options | m.config) or 'no knobs'}: {counted(len(m.sizes), 'problem')}"
            for m in self.members
        ]
        return "\n".join([f"Cover of {self._name}", *rows, *self.summary()])

    def _find(self, progress: bool) -> "Cover":
        groups: dict[tuple[Device, str], list[TrialKey]] = defaultdict(list)
        for key in self._keys:
            groups[key.device, canonical(key.point.options)].append(key)
        limit = 1 + self.within / 100
        tables = [(g, Table([self._standing(s) for s in g], limit)) for g in groups.values()]
        for number in range(1, _ROUNDS + 1):
            visits = [
                Visit(group[i].device, group[i].point, (table.rows[i], configs))
                for group, table in tables
                for i, keys in table.wanted().items()
                if (configs := [table.configs[key] for key in keys])
            ]
            if not visits:
                break
            self._visit(f"cover, round {number}", visits, self._race, progress)
            self._measured += sum(len(visit.job[1]) for visit in visits)

        self.exact = True
        for group, table in tables:
            keys, exact = table.solution()
            self.exact &= exact
            self._assign(group, table, keys)
        self.members.sort(key=lambda member: -len(member.sizes))
        self.builds = _builds([(s.key, s.raced.trial.config) for s in self._shares])
        return self

    def _standing(self, key: TrialKey) -> Standing:
        return Standing(
            key.point,
            sibling(self._model, key.point, key.device).spec.space,
            races(self._store, key),
            # A race's times are from another moment, and would skew the search's ratios.
            known_trials(self._store, key, self._model.timeouts, ["search"]),
        )

    def _race(self, job: tuple[Standing, list[Values]], runner: Runner) -> None:
        row, configs = job
        for start in range(0, len(configs), _LARGEST_RACE):
            if (best := row.best) is None:
                return
            field = [row.configs[best], *configs[start : start + _LARGEST_RACE]]
            run = StudyRun(runner, self._store, "cover")
            trials = run.race(field)
            row.add(Race(run.id, trials))

    def _assign(self, group: list[TrialKey], table: Table, keys: list[str]) -> None:
        members: dict[str, Member] = {}
        for key, row in zip(group, table.rows, strict=True):
            if (best := row.best) is None:
                continue
            chosen = min(keys, key=row.ratio, default=best)
            chosen = chosen if row.ratio(chosen) <= table.limit else best
            loss = 100 * (row.ratio(chosen) - 1)
            self._shares.append(_Share(key, row.raced[chosen], loss, row.configs[best]))
            new = Member(key.device, key.point.options, row.configs[chosen], [], [])
            member = members.setdefault(chosen, new)
            member.sizes.append(key.point.sizes)
            member.losses.append(loss)
        self.members += members.values()

    def _visit(
        self,
        title: str,
        visits: Sequence[Visit[Any]],
        work: Callable[[Any, Runner], None],
        progress: bool,
        needs_inputs: bool = True,
    ) -> None:
        """An interrupt ends the work at once. What was measured until then is stored."""
        interrupted = threading.Event()
        done: list[Point] = []

        def each(job: Any, runner: Runner) -> None:
            work(job, runner)
            done.append(runner.spec.point)

        def status() -> tuple[float, str]:
            return len(done) / len(visits), f"{len(done)} of {counted(len(visits), 'problem')}"

        kinds = dict.fromkeys(visit.device for visit in visits)
        queues = [[visit for visit in visits if visit.device == kind] for kind in kinds]
        dispatcher = Dispatcher(self._model.until(interrupted.is_set), each, needs_inputs)
        try:
            if progress and visits:
                view = views.live("sweep_view")
                waiting = view.wait_with_bar if view else wait_with_bar
                waiting(title, lambda tick: dispatcher.run(*queues, tick=tick), status)
            else:
                dispatcher.run(*queues)
        finally:
            interrupted.set()


def _identity(key: TrialKey, config: Values) -> tuple[Device, str]:
    return key.device, canonical([key.point.options, config])


def _builds(uses: Sequence[tuple[TrialKey, Values]]) -> int:
    """A source that has `@m@`, or a macro that follows from a size, is built for each size."""
    return len(
        {
            (s.device, render(scope_of(s.definition.plan, s.device.limits, *s.point, config)))
            for s, config in uses
        }
    )
