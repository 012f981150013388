"""The wide check: all that the full one tries, and also races, other sizes and other scalars."""

import hashlib
import math
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, product

from ...runtime import registry
from ...runtime.binding import launches, obstacle, render
from ...runtime.errors import DeviceError, InputError
from ...runtime.values import Values, canonical, counted, describe
from ..checking.arguments import other_values
from ..checking.variations import Variation
from ..measuring.runs import Conditions
from ..races.check import RaceSearch, fixed_sizes, tools_for
from ..races.oclgrind import Oclgrind
from ..races.outcome import Hazard
from ..races.sizes import ladder
from ..threads import Cancelled, ahead
from ..workers.builders import MAYBE
from ..workers.worker import Timeouts
from .cases import MOSTLY, Cases
from .checked import Passed, Races
from .full import full_check, prepare_full
from .outcome import RACE_CHECKS, Check, Finding, advised
from .sizes import other_sizes, passed_key
from .slices import SLICES, spaced_cases

#: The seconds of a race checker's runs that are planned for, and after which they are stopped.
_RACE_PLAN_S, _RACE_LIMIT_S = 3.0, 15.0
#: How long runs are repeated beside other work, with a race checker's word and without it.
_REPEAT_S, _REPEAT_ALONE_S = 0.03, 1.0
_MOST_HAZARDS = 8
_SIZES, _SCALARS = "sizes", "scalars"
#: Each takes a process, and under racecheck a context on the card.
_searches_ahead = threading.Semaphore(3)


def _race_key(cases: Cases) -> str:
    """Problems share a race check if they build the same source, and are about as large."""
    reach = [(size > 128) + (size > 1024) + (size > 8192) for size in cases.resizer.free.values()]
    source = repr(render(cases.spec.scope(cases.config))).encode()
    return f"races {cases.key} {reach} {hashlib.sha256(source).hexdigest()}"


def _seek_races(cases: Cases) -> Races:
    """With the first tool that can run it."""
    own, spec, config, obstacles = cases.own, cases.spec, cases.config, []
    timeouts = Timeouts(max(own.timeouts.run, _RACE_LIMIT_S), own.timeouts.build)
    # A user's function may make inputs of the stated sizes only.
    kept = [
        fixed_sizes(spec.point, spec.checks),
        *[spec.point.sizes] * callable(spec.checks.inputs),
    ]
    for kind, fixed in product(tools_for(spec.plan, spec.device), kept):
        try:
            tool = kind(spec.plan, spec.device)
            staying = spec.point.sizes if tool.keeps_sizes else fixed
            steps = ladder(spec.plan, tool.limits, spec.point, config, staying, brief=True)
            if steps[0].load > tool.most_load:
                raise InputError(f"Its sizes can't be made small enough for {kind.__name__}.")
            search = RaceSearch(tool, spec.plan, config, spec.checks, steps)
            report = search.run(_RACE_PLAN_S, timeouts, own.cancelled)
        except (DeviceError, InputError) as error:
            obstacles.append(str(error))
            continue
        if report.findings or report.sizes:
            uneven = [step.point.sizes for step in steps if step.is_uneven]
            hazards = [(hazard, hazard.sizes in uneven) for hazard in report.findings]
            short = f"Races were sought at small sizes, not at yours. {report.message}"
            is_whole = spec.point.sizes in report.sizes
            return Races(tool.name, hazards, "" if hazards or is_whole else short)
        obstacles.append(report.message)
    return Races(
        "repeats", [], " ".join(["No race checker could run it.", *dict.fromkeys(obstacles)])
    )


def _race_search(cases: Cases) -> Future[Races]:
    """Made once, by whichever thread asks first. One that is given up is cancelled."""
    known, key = cases.checked.races, _race_key(cases)
    mine: Future[Races] = Future()
    if (future := known.setdefault(key, mine)) is mine:
        try:
            mine.set_result(_seek_races(cases))
        except BaseException:
            del known[key]
            mine.cancel()
            mine.set_running_or_notify_cancel()
            raise
    return future


def _races_of(cases: Cases) -> Races:
    while not wait([future := _race_search(cases)], 0.05).done or future.cancelled():
        if cases.own.cancelled():
            raise Cancelled
    return future.result()


def begin_races(cases: Cases, passed: Mapping[str, str]) -> None:
    """Unless enough are under way. One that isn't needed after all may serve the next problem."""

    def search() -> None:
        try:
            _race_search(cases)
        finally:
            _searches_ahead.release()

    is_known = (key := _race_key(cases)) in passed or key in cases.checked.races
    if not is_known and _searches_ahead.acquire(blocking=False):
        ahead(search)


def begin_cases(cases: Cases, passed: Mapping[str, str]) -> None:
    """Make the builds and the arrays that the deeper checks will need."""

    def prepare(sizes: Values) -> None:
        runner = cases.at(sizes)
        runner.start(cases.config, MAYBE)
        runner.prepare(cases.config)

    def prepare_all() -> None:
        for sizes in () if cases.given else other_sizes(cases):
            if passed_key(sizes) not in passed:
                ahead(partial(prepare, sizes))
        prepare_full(cases)

    ahead(prepare_all)


class WideCheck:
    """It leaves out the parts that are in `passed`, and adds to it those that pass now."""

    def __init__(self, cases: Cases, passed: Passed) -> None:
        self._cases, self._spec, self._passed = cases, cases.spec, passed
        self._notes: list[str] = []
        self._right_at: list[Values] = []
        self._objection = ""
        self._race_check = passed.get(_race_key(cases), "")

    def run(self, thorough: bool) -> Check:
        """Unless `thorough`, it is enough that it has passed all other sizes of any problem."""
        cases, stated = self._cases, self._spec.point.sizes
        quick = cases.own.check(cases.config)
        check = Check(cases.config, checked_against=quick.checked_against)
        if quick.status not in ("ok", "wrong"):
            where = self._stray_access() if quick.status == "crashed" and thorough else ""
            return replace(check, status=quick.status, message=quick.message + where)
        finding: Finding | None = Finding("values", quick.message, stated, mismatch=quick.mismatch)
        finding, small = full_check(cases) if quick.ok else (finding, stated)
        # A race is often the cause of wrong values, and names the lines.
        findings = [*filter(None, [finding]), *self._races(repeating=finding is None)]
        if not any(finding.bars for finding in findings):
            findings[:0] = self._sizes() if thorough or _SIZES not in self._passed else ()
            findings += [*self._groups(small), *self._scalars(small), *self._slices()]
        elsewhere = (finding.message for finding in findings if finding.kind == "sizes")
        return replace(
            check,
            status="wrong" if findings else "ok",
            message=findings[0].message if findings else self._summary(),
            findings=tuple(findings),
            race_check=self._race_check,
            other_sizes=tuple(self._right_at),
            notes=tuple(dict.fromkeys(self._notes)),
            objection=next(elsewhere, self._objection),
        )

    def _stray_access(self) -> str:
        """A sentence to add to a crash. Oclgrind survives such an access, and names its line."""
        is_simulated = tools_for(self._spec.plan, self._spec.device)[:1] == [Oclgrind]
        hazards = _races_of(self._cases)[1] if is_simulated else []
        first = next((hazard for hazard, _ in hazards if hazard.kind == "access"), None)
        return f" Oclgrind found {first.headline} ({first.circumstances})." if first else ""

    def _summary(self) -> str:
        count, unstated = len(self._right_at), self._cases.own.maker.unstated
        parts = ["Like the default" if unstated else "Right on all inputs tried"]
        parts += [f"at {counted(count, 'other size')}"] * bool(count)
        parts += ["with other scalars"] * bool(self._passed.get(_SCALARS))
        parts += ["on slices"] * (SLICES in self._passed)
        return f"{', '.join(parts)}; {RACE_CHECKS[self._race_check]}."

    def _races(self, repeating: bool) -> list[Finding]:
        cases, key = self._cases, _race_key(self._cases)
        if key in self._passed:
            return []
        (tool, hazards, note), stated = _races_of(cases), self._spec.point.sizes
        if any(line.values[0] == "races" for line in self._spec.base.active("allow")):
            tool, hazards = "allowed", [pair for pair in hazards if pair[0].kind != "race"]
        elif note:
            self._notes.append(note)
        findings = [self._from_hazard(*pair) for pair in hazards[:_MOST_HAZARDS]]
        findings.sort(key=lambda finding: not finding.bars)
        if not repeating or any(finding.bars for finding in findings):
            return findings
        seconds = _REPEAT_ALONE_S if tool == "repeats" else _REPEAT_S
        if not (trial := cases.own.repeat(cases.config, seconds)).ok:
            message = f"It is right at times, but not in every run: {trial.message}"
            return [Finding("race", message, stated, mismatch=trial.mismatch)]
        self._race_check = tool
        if not findings:
            self._passed[key] = tool
        return findings

    def _from_hazard(self, hazard: Hazard, is_uneven: bool) -> Finding:
        """What shows only at sizes that the kernel may not be meant for is a matter of sizes."""
        at = f" (at {describe(hazard.sizes)})" if hazard.sizes else ""
        message, kind = f"{hazard.headline}{at}.", "values" if hazard.kind == "access" else "race"
        if hazard.sizes != self._spec.point.sizes and (is_uneven or self._is_amiss(hazard)):
            message, kind = f"{message} If it isn't meant for such sizes, add a require.", "sizes"
        elif hazard.kind == "race":
            message += " If the kernel means its races, say so: #pragma wb allow races"
        return Finding(kind, message, hazard.sizes, places=hazard.places)

    def _is_amiss(self, hazard: Hazard) -> bool:
        """Work-items that collide because they compute wrong places there give a wrong result."""
        if not hazard.is_global or hazard.kind == "access":
            return hazard.is_global
        with suppress(InputError):
            return not self._cases.at(hazard.sizes).check(self._cases.config).ok
        return False

    def _sizes(self) -> Iterator[Finding]:
        """The first that fail."""
        cases = self._cases
        points = other_sizes(cases)
        if points and fixed_sizes(self._spec.point, self._spec.checks):
            self._unchecked(
                "Its integer inputs were given as arrays, and others might not be valid."
            )
            return
        unbuilt: list[Values] = []
        is_slow = registry.is_untimed(self._spec.device.backend)
        stated, too_many = cases.resizer.elements(cases.resizer.free), math.inf
        for sizes in chain(points, self._with_one_as_stated(unbuilt)):
            elements = cases.resizer.elements({n: int(sizes[n]) for n in cases.resizer.free})
            if is_slow and elements >= too_many:
                continue
            try:
                is_new = passed_key(sizes) not in self._passed
                trial = cases.at(sizes).check(cases.config) if is_new else None
            except (InputError, DeviceError) as error:
                self._unchecked(
                    f"It couldn't be checked at {describe(sizes)}: {str(error).rstrip('.')}. "
                    "Make its inputs and its expect follow the sizes, or rule such sizes out with "
                    "a require."
                )
                continue
            if trial and trial.status in ("invalid", "launch_error", "compile_error"):
                unbuilt += [sizes] * (trial.status == "compile_error")
                continue  # production refuses there too
            if trial and trial.status == "timeout" and is_slow and elements > stated:
                too_many = elements
                self._unchecked(f"At {describe(sizes)}, it took too long here to be checked.")
                continue
            if trial and not trial.ok:
                message = advised(
                    f"At {describe(sizes)}: {trial.message}",
                    "If it isn't meant for such sizes, add a require.",
                )
                yield Finding("sizes", message, sizes, mismatch=trial.mismatch)
                return
            self._passed[passed_key(sizes)] = canonical(sizes)
            self._right_at.append(sizes)
        if unbuilt and not self._right_at:
            self._unchecked("It didn't build at any of the other sizes that were tried.")
        if not self._objection:
            self._passed[_SIZES] = ""

    def _with_one_as_stated(self, unbuilt: list[Values]) -> Iterator[Values]:
        """A size that is compiled in may allow no awkward value, and would hide the others' faults.

        The caller adds to `unbuilt` each point that doesn't build.
        """
        resizer, points = self._cases.resizer, unbuilt.copy()
        seen = [self._spec.point.sizes, *points, *self._right_at]
        for held, stated in resizer.free.items():
            for point in points:
                free = {name: int(point[name]) for name in resizer.free} | {held: stated}
                if (sizes := resizer.point(free).sizes) not in seen:
                    seen.append(sizes)
                    yield sizes
                    if sizes in unbuilt:
                        break

    def _groups(self, sizes: Values) -> Iterator[Finding]:
        """A driver that is left to choose the work-groups chooses others at other sizes."""
        cases = self._cases
        if any(launch.local_size is None for launch in launches(self._spec.scope(cases.config))):
            runner = cases.own if sizes == self._spec.point.sizes else cases.at(sizes)
            trial = runner.check(cases.config, Conditions(singly=True))
            if trial.status in ("wrong", "crashed"):
                message = (
                    f"In work-groups of one, which a driver may choose: {trial.message} "
                    "If it needs a certain size, give its launch a local."
                )
                yield Finding("sizes", message, sizes, mismatch=trial.mismatch)

    def _unchecked(self, reason: str) -> None:
        if not self._objection:
            self._objection = reason
            self._notes.append(reason)

    def _scalars(self, sizes: Values) -> Iterator[Finding]:
        """The first value of each that fails."""
        cases, own = self._cases, self._cases.own
        if _SCALARS in self._passed or own.maker.unstated or own.case is None:
            return
        candidate = own.candidate(cases.config)
        failed: set[str] = set()
        tried = 0
        for scalars in other_values(own.spec.base, own.case.input_set.scalars, candidate):
            with suppress(InputError):  # `expect` doesn't take such values
                runner = cases.at(sizes, Variation(scalars=scalars))
                if failed & scalars.keys() or obstacle(runner.spec.scope(cases.config)):
                    continue
                if cases.judged_share(runner) < MOSTLY * cases.judged_share(cases.at(sizes)):
                    continue  # it divides by this value, say
                tried += 1
                if (trial := runner.check(cases.config)).status in ("wrong", "crashed", "timeout"):
                    failed |= scalars.keys()
                    message = advised(
                        f"With {describe(scalars)}: {trial.message}",
                        "If it isn't meant for such values, add a require.",
                    )
                    yield Finding("scalars", message, sizes, "", scalars, mismatch=trial.mismatch)
        if not failed:
            self._passed[_SCALARS] = "tried" * bool(tried)

    def _slices(self) -> Iterator[Finding]:
        """The first case that fails. Unless all pass, production takes no slice."""
        cases, tried = self._cases, False
        if SLICES in self._passed or cases.given:
            return
        for sizes, variation in spaced_cases(cases):
            distances = dict(variation.scalars)
            try:
                trial = cases.at(sizes, variation).check(cases.config)
            except InputError as error:
                self._notes.append(
                    f"Slices couldn't be checked, and will be refused. With {describe(distances)}: "
                    f"{error} Let the expect take each matrix's part, as in A[:, :k]."
                )
                return
            if trial.status in ("wrong", "crashed", "timeout"):
                gaps = ", with NaN between the rows" * bool(variation.widths)
                message = f"At {describe(sizes | distances)}{gaps}: {trial.message}"
                yield Finding("scalars", message, sizes, "", distances, mismatch=trial.mismatch)
                return
            tried |= trial.ok
        if tried:
            self._passed[SLICES] = ""
