"""Checking and timing the stored winners again, as after a new driver. Nothing is stored."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from ..runtime.backend import find_device, present_devices
from ..runtime.devices import Device
from ..runtime.errors import InputError, NotFoundError, WorkbenchError, suggest
from ..runtime.values import Values, describe
from ..store.sources import origin_of
from ..store.store import Store
from ..store.winners import Winner, list_winners
from ..tuning.checking.inputs import Inputs
from ..tuning.depths.cases import Checked
from ..tuning.processes.worker import Limits, never
from ..tuning.station import Station
from ..tuning.trial import duration
from .problem import Problem
from .stored import template_of
from .template import Template

#: Percent. Less is within what a card's temperature and its host do to a time.
SLOWDOWN = 10.0
#: A slow-down counts only if it shows this often in a row.
_ATTEMPTS = 3
_LIMITS = Limits()


@dataclass(frozen=True)
class Finding:
    """What became of one winner."""

    #: Its number in `workbench winners`.
    id: int
    name: str
    options: Values
    sizes: Values
    config: Values
    device: str
    backend: str
    #: The driver and the time that it was stored with.
    stored_driver: str
    stored_ms: float | None
    #: "ok", "slower", "skipped", or the status of a trial that failed.
    status: str
    message: str = ""
    driver: str | None = None
    time_ms: float | None = None

    @property
    def failed(self) -> bool:
        return self.status not in ("ok", "skipped")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def verify(
    name: str | Template | None = None,
    *,
    db: str | os.PathLike[str] | None = None,
    device: object = None,
    slowdown: float = SLOWDOWN,
    inputs: Inputs | None = None,
    expect: Callable[..., Any] | None = None,
    timeout: float = _LIMITS.run,
    build_timeout: float = _LIMITS.build,
) -> list[Finding]:
    """Check and time the winners in `db` again: those of one template, by name or itself, or all.

    Each runs from its stored source, whose `expect` lines are Python, on the device here that has
    its device's name. `slowdown` is the loss in percent that counts as a failure. `inputs` and
    `expect` are as in `Template.at`, for winners that were tuned with them.
    """
    limits = Limits(timeout, build_timeout)
    data = {"inputs": inputs, "expect": expect}
    return list(findings(name, db, device, slowdown, limits, data))


def findings(
    template: str | Template | None,
    db: str | os.PathLike[str] | None,
    device: object,
    slowdown: float,
    limits: Limits,
    data: dict[str, Any],
) -> Iterator[Finding]:
    if not isinstance(slowdown, (int, float)) or not 0 <= slowdown <= math.inf:
        raise InputError(f"slowdown must be a percentage from 0 up, such as 10; not {slowdown!r}.")
    limits, store = limits.checked(), Store(db, create=False)
    name = template.name if isinstance(template, Template) else template
    if name is None and any(value is not None for value in data.values()):
        raise InputError("inputs and expect belong to one template. Name it.")
    if not (winners := list_winners(store, name)):
        names = {winner.name for winner in list_winners(store)}
        hint = f" for '{name}'. {suggest(name, names)}" if name else "."
        raise NotFoundError(f"{store.path} has no winners{hint}")
    devices = present_devices() if device is None else [find_device(device)]
    checked: dict[str, Checked] = {}
    for winner in winners:
        shared = ("id", "name", "options", "sizes", "config", "device", "backend")
        finding = Finding(
            **{field: getattr(winner, field) for field in shared},
            stored_driver=winner.driver,
            stored_ms=winner.time_ms,
            status="skipped",
        )
        try:
            problem = _problem(store, winner, devices, template, data)
        except InputError as reason:
            yield replace(finding, message=str(reason))
            continue
        station = problem._station(None, checked.setdefault(winner.source_hash, Checked()))
        try:
            outcome = _examine(station, winner, slowdown, limits)
        except WorkbenchError as error:  # such as an expect that fails, or no room for the buffers
            outcome = {"status": "invalid", "message": str(error)}
        yield replace(finding, driver=problem.device.driver, **outcome)


def _problem(
    store: Store,
    winner: Winner,
    devices: Sequence[Device],
    given: str | Template | None,
    data: dict[str, Any],
) -> Problem:
    """Raises `InputError` with the reason why this winner can't be tried."""
    if not winner.backend:
        raise InputError("Entries that were imported without a source can't be run.")
    wanted = (winner.backend, winner.device)
    if (device := next((d for d in devices if (d.backend, d.name) == wanted), None)) is None:
        raise InputError(f"{winner.device} is not among the {winner.backend} devices in use.")
    origin = origin_of(store, winner.id)
    if isinstance(given, Template):
        template = Template(origin.definition, given._data)
    elif any(value is not None for value in data.values()):
        template = Template(origin.definition)
    else:
        template = template_of(origin)
    at = winner.options | winner.sizes
    return template.at(at, device=device, cache=winner.cache, seed=template._data.seed, **data)


def _examine(station: Station, winner: Winner, slowdown: float, limits: Limits) -> dict[str, Any]:
    config = {name: winner.config[name] for name in station.evaluator.space.knobs}
    most = (winner.time_ms or math.inf) * (1 + slowdown / 100)
    fastest = math.inf
    for _ in range(_ATTEMPTS):  # timed as in the finals, where the stored time comes from
        (trial,) = station.finals([config], limits, never).trials
        if not trial.ok:
            return {"status": trial.status, "message": trial.message}
        if (fastest := min(fastest, trial.time_ms or math.inf)) <= most:
            break
    check = station.check(config, limits, never)
    if check.bar or check.fixed_scalars:
        return {"status": "wrong", "message": check.bar or check.findings[-1].message}
    if winner.serves_nearby and check.objection:
        return {"status": "wrong", "message": f"It serves other sizes too. {check.objection}"}
    if fastest == math.inf:
        return {"status": "ok", "message": trial.message}
    if winner.time_ms and fastest > most:
        loss = f"{duration(fastest)} is {fastest / winner.time_ms - 1:.0%} more than"
        message = (
            f"{loss} {duration(winner.time_ms)}. Tune {describe(winner.sizes) or 'it'} afresh."
        )
        return {"status": "slower", "message": message, "time_ms": fastest}
    unproved = "No expect: compared with the default configuration only."
    return {"status": "ok", "time_ms": fastest} | (
        {"message": unproved} if trial.checked_against == "default" else {}
    )
