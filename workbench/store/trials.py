"""Recording trials, and finding the earlier ones that bear on a problem."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Select, insert, select

from ..runtime.coverage import checker
from ..runtime.devices import Device
from ..runtime.plan import Point
from ..runtime.values import canonical
from ..template.definition import Definition
from ..template.diagnostics import Diagnostic
from ..tuning.depths.outcome import CHECKER_REVISION
from ..tuning.trial import Trial
from ..tuning.workers.worker import Timeouts
from .failures import failure_in, heed
from .models import DeviceRow, SourceRow, StudyRow, TrialRow
from .shared import among, device_row, source_row
from .store import Store

Query = TypeVar("Query", bound="Select[*tuple[Any, ...]]")


class TrialKey(NamedTuple):
    """All that must be equal for one trial to stand for another."""

    definition: Definition
    point: Point
    device: Device
    cache: str
    data_key: str

    @property
    def compiler(self) -> str:
        return self.definition.plan.language.compilers[self.device.backend].identity(self.device)

    def identity(self) -> str:
        source = (self.definition.name, self.definition.hash)
        return canonical([source, self.point, checker(self.device), self.cache, self.data_key])


def begin_study(store: Store, key: TrialKey, strategy: str, seed: int, timeouts: Timeouts) -> int:
    with store.writing() as transaction:
        study = StudyRow(
            name=key.definition.name,
            source=source_row(transaction, key.definition),
            device=device_row(transaction, key.device),
            options=key.point.options,
            sizes=key.point.sizes,
            data_key=key.data_key,
            cache=key.cache,
            checker=CHECKER_REVISION,
            compiler=key.compiler,
            strategy=strategy,
            seed=seed,
            timeout_s=timeouts.run,
            build_timeout_s=timeouts.build,
        )
        transaction.add(study)
    return study.id


_COLUMNS = (
    *("config", "status", "message", "samples", "batch", "checked_against"),
    *("flops", "bytes", "flags", "resources", "diagnostics", "fingerprint"),
)


def add_trials(store: Store, study_id: int, trials: Sequence[Trial], phase: str = "search") -> None:
    """Commit trials. `phase` is "search", or "final" for those that were timed again.

    A winner that one of them shows wrong stops serving in the same commit.
    """
    rows = [
        {"study_id": study_id, "phase": phase}
        | {name: data[name] for name in (*_COLUMNS, "time_ms")}
        for data in (trial.to_dict() for trial in trials)
    ]
    if rows:
        with store.writing() as transaction:  # the device waits for this, so it skips the ORM
            transaction.connection().execute(insert(TrialRow), rows)
            for trial in trials:
                if trial.status == "wrong" or (trial.status, phase) == ("crashed", "final"):
                    study = transaction.get_one(StudyRow, study_id)
                    said = {"config": trial.config, "checked_against": trial.checked_against}
                    heed(
                        transaction, failure_in(transaction, study, **said, reason=trial.outcome())
                    )


def trial_of(row: TrialRow, key: TrialKey) -> Trial:
    data: dict[str, Any] = {name: getattr(row, name) for name in _COLUMNS}
    data |= {
        "config": {name: row.config[name] for name in key.definition.plan.names("tune")},
        "samples": tuple(row.samples),
        "flags": tuple(row.flags),
        "diagnostics": tuple(map(Diagnostic.from_dict, row.diagnostics)),
    }
    return Trial(**data, cache=key.cache, reused=True)


def of_problems(query: Query, name: str, points: Sequence[Point], device: Device) -> Query:
    """A query of studies, narrowed to some problems. Their sources and devices are joined to it."""
    own = (
        query.where(StudyRow.name == name, among(StudyRow, points)).join(SourceRow).join(DeviceRow)
    )
    return own.where(DeviceRow.backend == device.backend, DeviceRow.name == device.name)


def of_key(query: Query, key: TrialKey, points: Sequence[Point] = ()) -> Query:
    """With `points`, for each of those in place of the key's own."""
    return of_problems(query, key.definition.name, points or [key.point], key.device).where(
        SourceRow.hash == key.definition.hash,
        DeviceRow.driver == key.device.driver,
        StudyRow.data_key == key.data_key,
        StudyRow.cache == key.cache,
        StudyRow.checker == CHECKER_REVISION,
        StudyRow.compiler == key.compiler,
        StudyRow.imported.is_(None),  # not checked here
    )


def known_trials(
    store: Store, key: TrialKey, timeouts: Timeouts, phases: Sequence[str] = ("search", "final")
) -> list[Trial]:
    """The latest word on each configuration already tried under this very key.

    Left out are those that may end otherwise now: time-outs under a shorter limit, those that
    the timer failed, and invalid ones, which cost nothing to find again.
    """
    query = select(TrialRow, StudyRow.timeout_s, StudyRow.build_timeout_s).join(StudyRow)
    query = of_key(query, key).where(TrialRow.phase.in_(phases)).order_by(TrialRow.id)
    latest: dict[str, Trial] = {}
    with store.reading() as transaction:
        for row, run_s, build_s in transaction.execute(query):
            outgrown = row.status == "timeout" and (
                run_s < timeouts.run or build_s < timeouts.build
            )
            if outgrown or row.status == "invalid" or (row.status == "ok" and not row.samples):
                latest.pop(canonical(row.config), None)
            else:
                latest[canonical(row.config)] = trial_of(row, key)
    return list(latest.values())
