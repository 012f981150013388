"""What studies ask of a `Runner`, beside a search and `hold_finals`.

A function that takes a `LocalRunner` is a request. One that takes any `Runner` makes requests.
"""

from collections.abc import Sequence
from concurrent.futures import wait
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from ..runtime.sources import is_built_in
from ..runtime.stored_builds import is_stored, with_builds
from ..runtime.values import Values
from .depths.builds import checked_builds
from .depths.cases import Cases
from .depths.checked import Passed, config_key
from .depths.full import deepen, full_check
from .depths.outcome import Check
from .depths.proofs import make_proof
from .depths.reach import least_sizes, size_bounds, try_far_sizes
from .depths.scalars import scalar_bounds
from .depths.sizes import medium_sizes, other_sizes, passed_key
from .depths.wide import WideCheck, begin_cases, begin_races
from .local import LocalRunner, Pending
from .runner import Runner
from .threads import ahead, never
from .trial import Trial
from .workers.builders import MAYBE

Verdict = TypeVar("Verdict", Trial, Check)


class Reach(NamedTuple):
    """How far a configuration may be trusted. The first two are as in a `Coverage`."""

    sizes: dict[str, Any]
    scalars: dict[str, Any]
    #: As JSON. Empty if it has none.
    proof: str


def wake(runner: LocalRunner) -> None:
    runner.workers.wake()


def start_up(runner: LocalRunner, trials: float) -> None:
    """Begin the processes and the build that a search will wait for. No Python of a user's runs."""
    wake(runner)
    ahead(lambda: runner.start(runner.spec.usual))
    if runner.spec.device.type != "CPU":
        runner.workers.builders.open(int(min(trials, runner.spec.space.combinations)))


def prepare_behind(runner: LocalRunner) -> None:
    """Start on the inputs and the expected outputs, ahead of the first trial."""
    ahead(runner.until(never).prepare)


def build_ahead(runner: LocalRunner, configs: Sequence[Values]) -> None:
    """In this order, until nobody wants them."""
    started: list[Pending] = []
    try:
        started += (runner.start(config, MAYBE) for config in configs if not runner.cancelled())
        builds = [pending.build for pending in started if pending.build]
        while wait(builds, 0.01).not_done and not runner.cancelled():
            pass
    finally:
        for pending in started:
            pending.cancel()


def run_fully(runner: LocalRunner, config: Values) -> Trial:
    return remarked(runner, deepen(runner, runner.run(config)))


def remarked(runner: Runner, verdict: Verdict) -> Verdict:
    """With a word on the sizes, if they were shrunk."""
    if runner.spec.remark in verdict.message or verdict.status in ("invalid", "compile_error"):
        return verdict
    return replace(verdict, message=f"{verdict.message} {runner.spec.remark}".strip())


def types_of(runner: LocalRunner, config: Values) -> tuple[dict[str, str], dict[str, str]]:
    """The typedefs and the buffers' types of a configuration that is known to build."""
    candidate = runner.candidate(config)
    return candidate.compiled.typedefs, {n: dtype.name for n, dtype in candidate.types.items()}


def data_key(runner: Runner) -> str:
    """Equal for two problems of one template and point only if they check the same thing.

    A function's text doesn't settle what it returns, so the arrays themselves are hashed.
    """
    return runner.spec.checks.key if runner.spec.checks.is_plain else runner.call(_digest)


def _digest(runner: LocalRunner) -> str:
    runner.prepare()
    return runner.maker.digest()


def begin_checks(runner: LocalRunner, configs: Sequence[Values]) -> None:
    """Start on the wide checks of possible winners, the likeliest first. A CPU has no time."""
    for number, config in enumerate(configs if runner.spec.device.type != "CPU" else ()):
        cases = Cases(runner.until(never), config)
        passed = runner.checked.passed.get(cases.key, {})
        begin_races(cases, passed)
        if not number:
            begin_cases(cases, passed)


def _passed(runner: Runner, config: Values) -> Passed:
    """It is kept by the caller, so that all devices of a cluster share it."""
    return runner.checked.passed.setdefault(config_key(runner.spec, config), {})


def wide_check(runner: Runner, config: Values, thorough: bool = True) -> Check:
    """Unless `thorough`, other sizes around any other problem's will do."""
    passed = _passed(runner, config)
    check, now_passed = runner.call(_examine, config, dict(passed), thorough)
    passed.update(now_passed)
    return remarked(runner, check)


def _examine(
    runner: LocalRunner, config: Values, passed: Passed, thorough: bool
) -> tuple[Check, Passed]:
    begin_checks(runner, [config])
    return WideCheck(Cases(runner, config), passed).run(thorough), passed


def reach_of(runner: Runner, check: Check, is_default: bool) -> Reach:
    """For a configuration that its wide `check` doesn't bar."""
    definition = runner.spec.definition
    if is_built_in(definition.name, definition):  # it ships with proofs, and fits all sizes
        return Reach({}, dict.fromkeys(check.fixed_scalars), "")
    passed = _passed(runner, check.config)
    reach, now_passed = runner.call(_survey, check, dict(passed), is_default)
    passed.update(now_passed)
    return reach


def _survey(
    runner: LocalRunner, check: Check, passed: Passed, is_default: bool
) -> tuple[Reach, Passed]:
    cases, sizes = Cases(runner, check.config), runner.spec.point.sizes
    runner.prepare(check.config)
    if not check.objection:
        medium = cases.resizer.point(medium_sizes(cases.resizer)).sizes
        sizes = medium if passed_key(medium) in passed else sizes
        if is_default:
            try_far_sizes(cases, passed)
    if (key := f"proof {passed_key(sizes)}") not in passed:
        passed[key] = make_proof(cases, sizes)
    small = full_check(cases)[1] if sizes == runner.spec.point.sizes else sizes
    scalars = scalar_bounds(cases, small, check.fixed_scalars, passed)
    scalars |= {} if check.objection else least_sizes(cases, passed)
    proof = passed[key]
    if is_stored(runner.spec.compiler):
        others = [] if check.objection else [sizes, *other_sizes(cases)]
        proof = with_builds(proof, runner.spec.device, checked_builds(cases, others))
    return Reach(size_bounds(cases, passed), scalars, proof), passed
