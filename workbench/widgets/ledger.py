"""All that is known of one problem's configurations, from sliders and studies alike."""

import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from ..runtime.values import Values, canonical, describe
from ..tuning.baselines.outcome import Baseline
from ..tuning.depths.outcome import Check
from ..tuning.trial import Trial, duration

if TYPE_CHECKING:
    from ..inspection.profiling.profile import Profile


class Entry(NamedTuple):
    """A trial with what plots need of it, worked out once."""

    trial: Trial
    time_ms: float | None
    setting: str
    outcome: str
    #: Whether it was timed again in a study's finals.
    final: bool


class Ledger:
    """Safe to use from several threads. It holds no arrays, so it may outlive its problem."""

    def __init__(self, trials: Iterable[Trial] = ()) -> None:
        self._lock = threading.Lock()
        self._entries: list[Entry] = []
        self._latest: dict[str, Trial] = {}
        #: The wide checks, by the canonical spelling of their configurations.
        self.checks: dict[str, Check] = {}
        self.baselines: list[Baseline] = []
        #: The latest, with the configuration that it is of.
        self.profile: tuple[Values, Profile] | None = None
        for trial in trials:
            self.add(trial)

    @property
    def entries(self) -> list[Entry]:
        """In the order measured. Later calls only add to the end."""
        return self._entries.copy()

    @property
    def standing(self) -> list[Entry]:
        """The last entry of each configuration."""
        return list({entry.setting: entry for entry in self.entries}.values())

    @property
    def ranked(self) -> list[Entry]:
        """Those of `standing` that are right, the fastest first."""
        return sorted((e for e in self.standing if e.time_ms), key=lambda e: e.time_ms or 0)

    def add(self, trial: Trial, final: bool = False) -> None:
        key, time_ms = canonical(trial.config), trial.time_ms
        outcome = duration(time_ms) if time_ms else trial.outcome()[:160]
        with self._lock:
            if key in self._latest and (trial.reused or trial is self._latest[key]):
                return
            self._latest[key] = trial
            self._entries.append(Entry(trial, time_ms, describe(trial.config), outcome, final))

    def revise(self, trial: Trial) -> None:
        """Make this the latest word on its configuration, without a point in the plots."""
        with self._lock:
            self._latest[canonical(trial.config)] = trial

    def forget(self, config: Values) -> None:
        with self._lock:
            self._latest.pop(canonical(config), None)

    def latest(self, config: Values) -> Trial | None:
        return self._latest.get(canonical(config))

    def current(self, config: Values) -> Trial | None:
        """The latest trial, unless it is from another day or a search cut its timing short."""
        trial = self.latest(config)
        sketchy = trial is not None and (trial.reused or (trial.ok and len(trial.samples) == 1))
        return None if sketchy else trial

    def times(self) -> dict[str, float]:
        """The latest time of each right configuration, under its canonical spelling."""
        with self._lock:
            latest = self._latest.copy()
        return {key: time_ms for key, trial in latest.items() if (time_ms := trial.time_ms)}
