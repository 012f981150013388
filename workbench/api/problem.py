"""A template at given sizes and options, on one device."""

import os
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

import numpy as np

from ..runtime.binding import render
from ..runtime.devices import Device
from ..runtime.errors import BuildError, InputError
from ..runtime.values import Values
from ..template.space import complete
from ..tuning.depths.cases import Checked
from ..tuning.depths.outcome import Check
from ..tuning.evaluator import Evaluator
from ..tuning.races import RACE_SECONDS
from ..tuning.races.check import check_races
from ..tuning.search import DEFAULT_STRATEGY, Strategy, strategy_class
from ..tuning.station import Station
from ..tuning.trial import Trial
from ..tuning.workers.worker import Timeouts, never
from .repeating import with_commands

if TYPE_CHECKING:
    from ..inspection.outcome import Report
    from ..store.trials import TrialKey
    from ..tuning.cluster.devices import Cluster, ClusterDevice
    from ..tuning.races.outcome import RaceReport
    from .study import Study
    from .template import Template

_TIMEOUTS = Timeouts()


def plain(value: Any) -> Any:
    """Python's own number for one of NumPy's, such as a loop over `np.arange` gives."""
    return value.item() if isinstance(value, np.number) else value


def checked_seed(seed: object) -> int:
    seed = plain(seed)
    if not isinstance(seed, int) or not 0 <= seed < 2**63:
        raise InputError(f"A seed must be a whole number from 0 up, not {seed!r}.")
    return seed


class Problem:
    """Made by `Template.at`. Its inputs are made once, and stay on the device between runs."""

    def __init__(
        self, template: "Template", evaluator: Evaluator, cluster: "Cluster | None" = None
    ) -> None:
        self.template = template
        self._evaluator = evaluator
        self._cluster = cluster
        self._checked = Checked()

    @property
    def sizes(self) -> Values:
        return dict(self._evaluator.point.sizes)

    @property
    def options(self) -> Values:
        return dict(self._evaluator.point.options)

    @property
    def device(self) -> Device:
        return self._evaluator.device

    @property
    def default(self) -> Values:
        """The default configuration."""
        return dict(self._evaluator.space.default)

    def render(self, config: Mapping[str, object] | None = None, /, **knobs: object) -> str:
        """The source that the compiler is given for a configuration."""
        full = complete(self._evaluator.base, {**(config or {}), **knobs})
        return render(self._evaluator.scope(full)).source

    def run(
        self,
        config: Mapping[str, object] | None = None,
        /,
        *,
        timeout: float = _TIMEOUTS.run,
        build_timeout: float = _TIMEOUTS.build,
        **knobs: object,
    ) -> Trial:
        """Build, check fully and time one configuration. Knobs left out take their defaults.

        A kernel that fails gives a trial that says so; only bad input raises. Nothing is stored.
        """
        timeouts = Timeouts(timeout, build_timeout).checked()
        full = complete(self._evaluator.base, {**(config or {}), **knobs})
        if failure := self._unfinished(timeouts):
            return failure
        with closing(self._station()) as station:
            return station.run(full, timeouts, never)

    def check(
        self,
        config: Mapping[str, object] | None = None,
        /,
        *,
        timeout: float = _TIMEOUTS.run,
        build_timeout: float = _TIMEOUTS.build,
        **knobs: object,
    ) -> Check:
        """The wide check: all that `run` tries, and also races, other sizes and other scalars.

        Each of its `findings` says what showed the fault, and how to repeat it. Nothing is timed.
        """
        timeouts = Timeouts(timeout, build_timeout).checked()
        full = complete(self._evaluator.base, {**(config or {}), **knobs})
        if failure := self._unfinished(timeouts):
            return Check(full, failure.status, failure.message)
        return self._check(full, timeouts, never)

    def _check(self, config: Values, timeouts: Timeouts, cancelled: Callable[[], bool]) -> Check:
        with closing(self._station()) as station:
            check = station.check(config, timeouts, cancelled)
        return with_commands(check, self._evaluator, self.template._file)

    def tune(
        self,
        *,
        evals: int | None = None,
        seconds: float | None = None,
        strategy: str | type[Strategy] = DEFAULT_STRATEGY,
        seed: int = 0,
        timeout: float = _TIMEOUTS.run,
        build_timeout: float = _TIMEOUTS.build,
        db: str | os.PathLike[str] | None = None,
        fresh: bool = False,
        promote: bool = True,
        wait: bool = True,
        progress: bool = True,
    ) -> "Study":
        """Search for the fastest right configuration, and store the trials and the winner in `db`.

        The search ends after `evals` configurations or `seconds`, whichever comes first; with
        neither, after 200. Trials that `db` holds for this very problem count towards `evals`
        and are not repeated, unless `fresh`. With `wait=False` the study runs in the background.
        """
        if self._cluster is None:
            self._evaluator.workers.wake()
        # SQLAlchemy takes a third of a second to import, which `run` has no need to pay.
        from .study import Settings, Study

        timeouts = Timeouts(timeout, build_timeout).checked()
        settings = Settings(
            evals,
            seconds,
            strategy_class(strategy),
            checked_seed(seed),
            timeouts,
            db,
            fresh,
            promote,
        )
        if failure := self._unfinished(timeouts):
            raise BuildError(failure.message)
        return Study(self, settings)._followed(wait, progress)

    def save(
        self,
        config: Mapping[str, object] | None = None,
        /,
        *,
        timeout: float = _TIMEOUTS.run,
        build_timeout: float = _TIMEOUTS.build,
        db: str | os.PathLike[str] | None = None,
        **knobs: object,
    ) -> str:
        """Offer one configuration as the winner, and say what came of it.

        It is checked and timed in turn with the default and the stored winner, like any finalist,
        and is stored only if it is right and the stored winner doesn't hold its own.
        """
        from ..store.names import check_name
        from ..store.store import Store
        from ..store.trials import begin_study
        from .carrying import follow_up
        from .promotion import Promotion

        timeouts = Timeouts(timeout, build_timeout).checked()
        full = complete(self._evaluator.base, {**(config or {}), **knobs})
        check_name(store := Store(db), self.template._definition)
        study_id = begin_study(store, self._key(timeouts, never), "manual", 0, timeouts)
        with closing(self._station()) as station:
            outcome = Promotion(store, study_id, station, timeouts, never).offer(full)
        return " ".join([outcome.note, *follow_up(store, self, [outcome], timeouts, never)])

    def inspect(
        self,
        target: str,
        config: Mapping[str, object] | None = None,
        /,
        *,
        build_timeout: float = _TIMEOUTS.build,
        **knobs: object,
    ) -> "Report":
        """`Template.inspect` at this problem's sizes and options."""
        at, knobs = self.options | self.sizes, {**(config or {}), **knobs}
        return self.template.inspect(target, knobs, at=at, build_timeout=build_timeout)

    def check_races(
        self,
        config: Mapping[str, object] | None = None,
        /,
        *,
        timeout: float = RACE_SECONDS,
        build_timeout: float = _TIMEOUTS.build,
        **knobs: object,
    ) -> "RaceReport":
        """`Template.check_races` with this problem's inputs and device limits.

        Its sizes are made smaller, if they must be.
        """
        timeouts = Timeouts(timeout, build_timeout).checked()
        return self._check_races({**(config or {}), **knobs}, timeouts, never)

    def _check_races(
        self, knobs: Mapping[str, object], timeouts: Timeouts, cancelled: Callable[[], bool]
    ) -> "RaceReport":
        own = self._evaluator
        return check_races(
            own.definition, own.point, (), knobs, own.data, timeouts, own.device, cancelled
        )

    def _station(
        self, seat: "ClusterDevice | None" = None, checked: Checked | None = None
    ) -> Station:
        if self._cluster is None:
            return Station(self._evaluator, checked or self._checked)
        from ..tuning.cluster.runner import ClusterRunner

        return ClusterRunner(self._evaluator, self._cluster, seat, checked or self._checked)

    def _unfinished(self, timeouts: Timeouts) -> Trial | None:
        with closing(self._station()) as station:
            return self.template._unfinished(self._evaluator, timeouts, station)

    def _key(
        self, timeouts: Timeouts, cancelled: Callable[[], bool], station: Station | None = None
    ) -> "TrialKey":
        from ..store.trials import TrialKey

        if station is None:
            with closing(self._station()) as station:
                return self._key(timeouts, cancelled, station)
        own = self._evaluator
        return TrialKey(
            own.definition, own.point, own.device, own.cache, station.data_key(timeouts, cancelled)
        )

    def to_dict(self) -> dict[str, Any]:
        """Which problem this is, as plain data for JSON."""
        return {
            "name": self.template.name,
            "source_hash": self.template.hash,
            "sizes": self.sizes,
            "options": self.options,
            "device": self.device.name,
            "backend": self.device.backend,
        }

    def __str__(self) -> str:
        at = f" at {point}" if (point := str(self._evaluator.point)) else ""
        return f"{self.template.name}{at} on {self.device}"

    def __repr__(self) -> str:
        return f"<Problem {self}>"
