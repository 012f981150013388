"""What an edit means for the name's other problems: their settings are checked against it."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path

from ..runtime.backends.protocols import present_devices
from ..runtime.errors import DatabaseError, InputError, WorkbenchError
from ..runtime.plan import Plan, Point
from ..runtime.sources import same_behaviour, same_source
from ..runtime.values import canonical
from ..store.sources import StoredProblem, stored_problems
from ..store.store import Store
from ..store.trials import add_trials, begin_study
from ..tuning.depths.cases import Checked
from ..tuning.evaluator import Evaluator
from ..tuning.workers.worker import Cancelled, Flag, Timeouts
from .problem import Problem
from .promotion import Outcome, Promotion, adapted
from .tables import counted


def point_in(plan: Plan, old: Point) -> Point | None:
    """The same problem for an edit, which may have other sizes and options."""
    names = plan.names("size", "option")
    with suppress(InputError):
        return plan.point({n: v for n, v in (old.options | old.sizes).items() if n in names})
    return None


def _problem_for(model: Problem, stored: StoredProblem) -> Problem | None:
    """None if its device isn't here, or the model's data fits one shape only."""
    own, cluster = model._evaluator, model._cluster
    backends = own.definition.plan.backends
    devices = (
        own.device,
        *(cluster.kinds(None, backends) if cluster else present_devices(backends)),
    )
    device = next(
        (d for d in devices if (d.backend, d.name) == (stored.backend, stored.device)), None
    )
    point = point_in(own.definition.plan, stored.point)
    if device is None or point is None or isinstance(own.data.inputs, Mapping):
        return None
    evaluator = Evaluator(own.definition, point, device, own.data, stored.cache)
    return Problem(model.template, evaluator, cluster)


def _waiting(store: Store, model: Problem) -> list[StoredProblem]:
    """Those of other edits, unless this one has a winner for what has become of their problem."""
    plan, problems = model.template._definition.plan, stored_problems(store, model.template.name)
    served = {canonical([p.point, p.backend, p.device]) for p in problems if p.serves}
    return [
        p
        for p in problems
        if p.is_held
        and not p.serves
        and canonical([point_in(plan, p.point), p.backend, p.device]) not in served
    ]


def _in_doubt(store: Store, model: Problem) -> list[StoredProblem]:
    """Those that run this very code, and were never held to what is now expected of it."""
    own = model._evaluator
    return [
        p
        for p in stored_problems(store, model.template.name)
        if p.serves
        and same_behaviour(p.source, own.definition)
        and own.checked_against == "expect"
        and (p.checked_against != "expect" or not same_source(p.source, own.definition))
    ]


def _tried(
    store: Store,
    model: Problem,
    problems: list[StoredProblem],
    promote: bool,
    timeouts: Timeouts,
    cancelled: Flag,
) -> Iterator[bool]:
    """For each setting that can be tried here, whether it was promoted, or else whether it held."""
    checked = Checked()
    for stored in problems:
        if cancelled() or (problem := _problem_for(model, stored)) is None:
            continue
        if (config := adapted(problem._evaluator, stored.config)) is None:
            continue
        try:
            with closing(problem._station(None, checked)) as station:
                key = problem._key(timeouts, cancelled, station)
                study = begin_study(store, key, "carried", 0, timeouts)
                if promote:
                    yield (
                        Promotion(store, study, station, timeouts, cancelled).offer(config).promoted
                    )
                else:
                    default = problem._evaluator.space.nearest_to_default()  # it would step in
                    field = [config] if default is None else [config, default]
                    trials = station.finals(field, timeouts, cancelled).trials
                    add_trials(store, study, trials, "final")
                    yield all(trial.status not in ("wrong", "crashed") for trial in trials)
        except DatabaseError:
            raise
        except (Cancelled, WorkbenchError):  # such as an expect that fails at these sizes
            continue


def follow_up(
    store: Store, model: Problem, outcomes: list[Outcome], timeouts: Timeouts, cancelled: Flag
) -> list[str]:
    """Do what these outcomes of the model's template call for, and say what came of it."""
    if any(outcome.took_over for outcome in outcomes):
        carried = sum(_tried(store, model, _waiting(store, model), True, timeouts, cancelled))
        said = [f"{counted(carried, 'other stored setting')} passed with it"] * bool(carried)
        if left := len(_waiting(store, model)):
            name, file = model.template.name, model.template._file
            naming = ["--name", name] * (Path(file).stem != name)
            command = shlex.join(["workbench", "sweep", file or "TEMPLATE", *naming, "--stored"])
            said.append(f"{counted(left, 'problem')} must wait for `{command}`")
        return [f"{'; '.join([f'This source is now current for {model.template.name}', *said])}."]
    if any(outcome.showed_wrong for outcome in outcomes):
        held = list(_tried(store, model, _in_doubt(store, model), False, timeouts, cancelled))
        if failed := held.count(False):
            return [f"The same code failed at {counted(failed, 'other stored problem')} too."]
    return []
