"""What an edit means for the name's other problems: their configurations are checked against it."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ..runtime.devices import stored_as
from ..runtime.discovery import present_devices
from ..runtime.errors import DatabaseError, InputError, WorkbenchError
from ..runtime.plan import Plan, Point
from ..runtime.sources import same_behaviour, same_source
from ..runtime.values import Values, canonical, counted
from ..store.sources import StoredProblem, stored_problems
from ..store.store import Store
from ..tuning.depths.checked import Checked
from ..tuning.runner import Runner
from ..tuning.spec import ProblemSpec
from ..tuning.threads import Cancelled
from .promotion import Outcome, adapted
from .replacing import over_all
from .run import StudyRun

T = TypeVar("T")


def point_in(plan: Plan, old: Point) -> Point | None:
    """The same problem for an edit, which may have other sizes and options."""
    names = plan.names("size", "option")
    with suppress(InputError):
        return plan.point({n: v for n, v in (old.options | old.sizes).items() if n in names})
    return None


def _spec_for(model: Runner, stored: StoredProblem) -> ProblemSpec | None:
    """None if its device isn't here, or the model's data fits one shape only."""
    spec, cluster, backends = model.spec, model.cluster, model.spec.plan.backends
    others = cluster.kinds(None, backends) if cluster else present_devices(backends)
    device = stored_as([spec.device, *others], stored.backend, stored.device)
    point = point_in(spec.plan, stored.point)
    if device is None or point is None or isinstance(spec.checks.inputs, Mapping):
        return None
    return replace(spec, point=point, device=device, cache=stored.cache)


def _waiting(store: Store, model: Runner) -> list[StoredProblem]:
    """Those of other edits, unless this one has a winner for what has become of their problem."""
    plan, problems = model.spec.plan, stored_problems(store, model.spec.definition.name)
    served = {canonical([p.point, p.backend, p.device]) for p in problems if p.serves}
    return [
        p
        for p in problems
        if p.is_held
        and not p.serves
        and canonical([point_in(plan, p.point), p.backend, p.device]) not in served
    ]


def _in_doubt(store: Store, model: Runner) -> list[StoredProblem]:
    """Those that run this very code, and were never held to what is now expected of it."""
    definition = model.spec.definition
    return [
        p
        for p in stored_problems(store, model.spec.definition.name)
        if p.serves
        and same_behaviour(p.source, definition)
        and model.maker.checked_against == "expect"
        and (p.checked_against != "expect" or not same_source(p.source, definition))
    ]


def _offered(run: StudyRun, config: Values) -> Outcome:
    return run.promotion().offer(config)


def _holds(run: StudyRun, config: Values) -> bool:
    default = run.runner.spec.space.nearest_to_default()  # it would step in
    trials = run.race([config] if default is None else [config, default])
    return all(trial.status not in ("wrong", "crashed") for trial in trials)


def _tried(
    store: Store,
    model: Runner,
    problems: list[StoredProblem],
    attempt: Callable[[StudyRun, Values], T],
) -> Iterator[T]:
    """For each configuration that can be tried here."""
    checked = Checked()
    for stored in problems:
        if model.cancelled() or (spec := _spec_for(model, stored)) is None:
            continue
        if (config := adapted(spec, stored.config)) is None:
            continue
        try:
            with model.moved(spec, checked) as runner:
                yield attempt(StudyRun(runner, store, "carried"), config)
        except DatabaseError:
            raise
        except (Cancelled, WorkbenchError):  # such as an expect that fails at these sizes
            continue


def follow_up(store: Store, model: Runner, outcomes: list[Outcome]) -> list[str]:
    """Do what these outcomes of the model's template call for, and say what came of it."""
    if any(outcome.took_over for outcome in outcomes):
        carried = [o for o in _tried(store, model, _waiting(store, model), _offered) if o.promoted]
        ratios = over_all(outcome.replaced for outcome in carried)
        speed = f", {ratios} than stored for the earlier edit" * bool(ratios)
        passed = f"{counted(len(carried), 'other stored configuration')} passed with it{speed}"
        said = [passed] * bool(carried)
        if left := len(_waiting(store, model)):
            name, file = model.spec.definition.name, model.spec.definition.file
            naming = ["--name", name] * (Path(file).stem != name)
            command = shlex.join(["workbench", "sweep", file or "TEMPLATE", *naming, "--stored"])
            said.append(f"{counted(left, 'problem')} must wait for `{command}`")
        return [
            f"{'; '.join([f'This source is now current for {model.spec.definition.name}', *said])}."
        ]
    if any(outcome.showed_wrong for outcome in outcomes):
        held = list(_tried(store, model, _in_doubt(store, model), _holds))
        if failed := held.count(False):
            return [f"The same code failed at {counted(failed, 'other stored problem')} too."]
    return []
