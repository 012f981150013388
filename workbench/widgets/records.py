"""What the database says of a problem. Reading never creates one."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..api.problem import Problem, runner_of
from ..runtime.errors import DatabaseError
from ..runtime.reader import file_stamp
from ..tuning.workers.worker import Timeouts
from .history import Edit, earlier_edits
from .ledger import Ledger

if TYPE_CHECKING:
    from ..store.trials import TrialKey
    from ..store.winners import Winner


class Records(NamedTuple):
    winners: Sequence["Winner"] = ()
    edits: Sequence[Edit] = ()
    warning: str = ""
    #: The state of the file that they were read from.
    stamp: tuple[int, ...] | None = None
    key: "TrialKey | None" = None


def read_records(
    db: Path,
    problem: Problem,
    ledger: Ledger | None,
    known: Records,
    timeouts: Timeouts,
    cancelled: Callable[[], bool],
) -> Records:
    """Bring `known` up to date, and add the problem's stored trials to any `ledger`."""
    if not (stamp := file_stamp(db)):
        return Records(edits=known.edits or earlier_edits(problem, ()), stamp=stamp)
    # SQLAlchemy takes a third of a second to import, so a first cell goes without it.
    from ..api.run import trial_key
    from ..store.edits import other_edits
    from ..store.store import Store
    from ..store.trials import known_trials
    from ..store.winners import list_winners

    runner = runner_of(problem)
    template, own = problem.template, runner.spec
    try:
        store = Store(db, create=False)
        winners = list_winners(store, template.name, own.device)
        if ledger is None or (known.stamp == stamp and not known.warning):
            return known._replace(winners=winners, warning="")
        stored = other_edits(store, template.name, template.hash, own.point, own.device, own.cache)
        key = known.key or trial_key(runner.opened(timeouts, cancelled))
        for trial in known_trials(store, key, timeouts):
            ledger.add(trial)
    except DatabaseError as error:
        return Records(edits=earlier_edits(problem, ()), warning=str(error), stamp=stamp)
    return Records(winners, earlier_edits(problem, stored), "", stamp, key)
