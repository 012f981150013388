"""From winners to the parameters that CLBlast will really apply."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ...runtime.binding import scope_of
from ...runtime.comments import without_comments
from ...runtime.devices import Device
from ...runtime.expressions import expression
from ...runtime.nearest import distance
from ...runtime.plan import Plan
from ...runtime.values import Values, canonical, describe
from ...store.entries import label
from ...store.extracts import Record, RuleRecord, latest_trials, searches, stored_records
from ...tuning.trial import duration
from ..records import records, rule_records
from ..request import Request
from .families import FAMILIES, GEMM_TYPES, PRECISIONS, SWITCH, Family, cube_root

#: Parameters that older tables and kernels lack, with the values that behave as those did.
_LATER = {"GEMMK": 0, "KREG": 1}
#: An imported entry names no driver.
_OF_OPENCL = ("opencl", "")


class Setting(NamedTuple):
    """One row of CLBlast's database."""

    family: Family
    precision: int
    device: Device
    parameters: Values
    #: Where it came from, for a comment.
    origin: str
    #: Whether it was found with the workbench, and not just passed on.
    measured: bool = False
    sizes: Values = {}  # noqa: RUF012
    source_hash: str = ""
    #: Parameters with their times as CLBlast would run them, its own first. May be empty.
    timings: tuple[tuple[Values, float], ...] = ()
    #: The source's own values, for devices that were never tuned.
    fallback: Values | None = None
    #: Whether CLBlast's own table or tuner gave these very values.
    native: bool = False

    def __str__(self) -> str:
        return f"{self.family.name} at PRECISION={self.precision} on {label(self.device)}"

    def place(self) -> tuple[str, int, str]:
        return self.family.name, self.precision, label(self.device)


class Unfit(Exception):
    """Why a winner can't be exported."""


def _families(record: Record) -> list[Family]:
    """Those whose kernel the winner launched, and whose parameters it tuned."""
    if record.plan is None:
        name = "GemmRoutine" if record.name == "KernelSelection" else record.name
        return [FAMILIES[name]] if name in FAMILIES else []
    launched = {launch.name for launch in record.plan.of("launch")}
    if "" in launched:
        launched |= set(re.findall(r"\bvoid\s+(\w+)\s*\(", record.plan.code))
    return [
        family
        for family in FAMILIES.values()
        if launched & set(family.kernels) and record.config.keys() & set(family.parameters)
    ]


def _own_values(plan: Plan | None) -> Values:
    """The numeric macros that the source defines for itself."""
    code = without_comments(plan.code) if plan else ""
    found = re.findall(r"(?m)^\s*#\s*define\s+(\w+)[ \t]+(\d+)[ \t]*$", code)
    return {name: int(value) for name, value in reversed(found)}


def objection(family: Family, parameters: Values) -> str | None:
    """Why CLBlast would take these values and then compute garbage."""
    for name, value in parameters.items():
        if not isinstance(value, int) or value < 0:
            return f"{name}={value} is not a whole number from 0 up"
        if value == 0 and not re.search(r"PAD[AB]?$|^S[AB]$|^STR|SHUFFLE|GEMMK|SIZE$", name):
            return f"{name} is 0"
    for rule in family.rules:
        if not expression(rule)(family.fixed | parameters):
            kept = f"CLBlast keeps {describe(family.fixed)}, and " if family.fixed else ""
            return f"{kept}{rule} fails with {describe(parameters)}"
    return None


class _Projection:
    """What becomes of one winner's configurations in CLBlast, which drops all other knobs."""

    def __init__(self, record: Record, family: Family) -> None:
        self._record, self._family = record, family
        self.own = _LATER | _own_values(record.plan) | family.fixed

    def macros(self, config: Values) -> Values:
        record, found = self._record, dict(config)
        if record.plan is not None:
            scope = scope_of(record.plan, record.device.limits, *record.point, config)
            found = {name: scope.find(name) for name in record.plan.macros} | found
        return {name: value for name, value in found.items() if value is not None}

    def parameters(self, config: Values) -> Values:
        known = self.own | self.macros(config)
        if missing := [name for name in self._family.parameters if name not in known]:
            raise Unfit(f"it has no value for {', '.join(missing)}")
        found = {name: known[name] for name in self._family.parameters}
        return {name: int(v) if isinstance(v, bool) else v for name, v in found.items()}

    def ignored(self, config: Values) -> Values:
        """The macros that CLBlast will compile with other values than were timed."""
        shaping = (set(config) | set(self._family.fixed)) - {*self._family.parameters, "PRECISION"}
        if self._record.plan is None:  # an old table has several kernels' parameters in one row
            shaping &= set(self._family.fixed)
        macros = self.macros(config)
        return {n: macros[n] for n in sorted(shaping & set(macros)) if macros[n] != self.own.get(n)}


def _trials(request: Request, record: Record) -> list[tuple[Values, float]]:
    """The right configurations of the winner's own problem, the fastest first."""
    if record.time_ms is None:
        return []
    subject = (record.device, record.point, record.source_hash, record.cache)
    found = {
        canonical(trial.config): trial.time_ms
        for s in searches(request.store, record.name)
        if (s.device, s.point, s.source_hash, s.cache) == subject
        for trial in latest_trials(request.store, s)
    }
    found[canonical(record.config)] = record.time_ms
    timed = sorted((time, config) for config, time in found.items() if time is not None)
    return [(json.loads(config), time) for time, config in timed]


def _precision(record: Record) -> int:
    known = _own_values(record.plan) | record.config | record.options
    if not isinstance(precision := known.get("PRECISION", 32), int) or precision not in PRECISIONS:
        raise Unfit(f"CLBlast has no PRECISION={precision}")
    return precision


def _from_winner(request: Request, record: Record, family: Family, notes: list[str]) -> Setting:
    if (backend := record.device.backend) not in _OF_OPENCL:
        raise Unfit(f"it was tuned through {backend.upper()}, and these calls are for OpenCL")
    view, time_ms = _Projection(record, family), record.time_ms
    parameters, ignored = view.parameters(record.config), view.ignored(record.config)
    if record.name == "KernelSelection" and isinstance(value := parameters[SWITCH], int):
        parameters = {SWITCH: cube_root(value)}
    timings = [(view.parameters(c), t) for c, t in _trials(request, record) if not view.ignored(c)]
    timings = [timing for timing in timings if not objection(family, timing[0])]
    setting = Setting(family, _precision(record), record.device, parameters, "")
    reason, remark = objection(family, parameters), ""
    if ignored:
        dropped = f"CLBlast ignores the winner's {describe(ignored)}"
        if timings and (reason or any(parameters == timed for timed, _ in timings)):
            (parameters, time_ms), reason = timings[0], None
            notes.append(f"{setting}: {dropped}, so this is the fastest trial without that.")
        elif not reason:
            timings, remark = [], f" with {describe(ignored)}, which CLBlast ignores"
            notes.append(f"{setting}: {dropped}. Its time without that was never measured.")
    if reason:
        advice = f". Tune it with {describe(family.fixed)}" if family.fixed else ""
        raise Unfit(reason + advice)
    parts = (
        f"{duration(time_ms).replace('µ', 'u')}{remark}" if time_ms else "no time",
        f"at {describe(record.sizes) or 'any size'}",
        f"source {record.source_hash or 'unknown'}",
        *(["imported, not checked here"] if record.imported else []),
    )
    slower = [t for t in timings if t[0] != parameters and t[1] > (time_ms or 0)]
    fallback = {name: view.own[name] for name in family.parameters if name in view.own}
    usable = len(fallback) == len(family.parameters) and not objection(family, fallback)
    return setting._replace(
        parameters=parameters,
        origin="; ".join(parts),
        measured=record.plan is not None,
        sizes=record.sizes,
        source_hash=record.source_hash,
        timings=((parameters, time_ms), *slower) if time_ms else (),
        fallback=fallback if usable else None,
        native=record.imported in ("clblast-header", "clblast-tuner"),
    )


def _from_rule(rule: RuleRecord) -> Setting | None:
    """A crossover of `gemm`'s routes. CLBlast has one for all transposes, and compares cubes."""
    precisions = {element: bits for bits, element in GEMM_TYPES.items()}
    plain = all(value == "no" for name, value in rule.options.items() if name != "T")
    if (
        not plain
        or rule.options.get("T") not in precisions
        or rule.device.backend not in _OF_OPENCL
    ):
        return None
    sides = rule.below.get("ROUTE"), rule.above.get("ROUTE")
    if sorted(re.sub(r"\s", "", rule.expression).split("*")) != ["k", "m", "n"]:
        raise Unfit(f"CLBlast decides by m * n * k, and the rule by {rule.expression}")
    if not rule.threshold and sides[1] == "direct":
        root = 2**21 - 1  # the largest whose cube CLBlast can compare
    elif sides == ("direct", "indirect") or (not rule.threshold and sides[1] == "indirect"):
        root = cube_root(rule.threshold)
    else:
        raise Unfit("CLBlast can only switch from direct to indirect")
    origin = f"the cube root of gemm's crossover at m * n * k = {rule.threshold:.0f}"
    origin += "; imported, not checked here" if rule.imported else f"; source {rule.source_hash}"
    precision = precisions[str(rule.options["T"])]
    family, measured = FAMILIES["GemmRoutine"], bool(rule.device.backend)
    return Setting(family, precision, rule.device, {SWITCH: root}, origin, measured)


def _rank(record: Record, family: Family) -> tuple[object, ...]:
    """Measured before passed on, the default options first, then the tuner's own size."""
    defaults = record.plan.point({}).options if record.plan else record.options
    others = sum(
        v != defaults.get(name) for name, v in record.options.items() if name != "PRECISION"
    )
    far = distance(family.sizes, record.sizes, limited=False)
    old = record.name == "KernelSelection"
    return record.plan is None, record.time_ms is None, old, others, far, str(record.point)


def _settings(request: Request, found: list[Record], notes: list[str]) -> Iterator[Setting]:
    """CLBlast has one row for all sizes, so of a device's winners only one is taken."""
    groups: dict[tuple[object, ...], list[Record]] = defaultdict(list)
    for record in found:
        for family in _families(record):
            precision = (record.config | record.options).get("PRECISION", 32)
            groups[family.name, precision, label(record.device)].append(record)
    for (name, *_), group in groups.items():
        family = FAMILIES[str(name)]
        for record in sorted(group, key=lambda record: _rank(record, family)):
            try:
                setting = _from_winner(request, record, family, notes)
            except Unfit as reason:
                where = f"{record.name} at {record.point} on {label(record.device)}"
                notes.append(f"Left out {where}: {reason}.")
                continue
            if len({str(other.point) for other in group if other.time_ms}) > 1:
                notes.append(
                    f"{setting}: CLBlast has one configuration for all sizes, "
                    "and this is the winner at "
                    f"{record.point}. --at chooses another."
                )
            yield setting
            break


def settings(request: Request, notes: list[str]) -> list[Setting]:
    """Those asked for, at most one for each kernel, precision and device."""
    found = list(
        _settings(request, records(replace(request, shipped=False), required=False), notes)
    )
    for rule in rule_records(request):
        try:
            if rule.name == "gemm" and (setting := _from_rule(rule)):
                found.append(setting)
        except Unfit as reason:
            notes.append(f"Left out gemm's rule for {describe(rule.options)}: {reason}.")
    found.sort(key=lambda setting: not setting.measured)
    first = {setting.place(): setting for setting in reversed(found)}
    return [first[place] for place in sorted(first)]


def tables(request: Request, names: set[str]) -> list[Setting]:
    """All imported rows of these families. A header replaces CLBlast's own, so it keeps them."""
    names = names | ({"KernelSelection"} if "GemmRoutine" in names else set())
    found = [r for name in sorted(names) for r in stored_records(request.store, name) if not r.plan]
    return list(_settings(request, found, []))
