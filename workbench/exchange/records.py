"""Which winners and rules a request asks for, and how exports say where one came from."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from typing import Any

from ..runtime.binding import scope_of
from ..runtime.catalogue import Catalogue
from ..runtime.devices import Device, backend_in, described_device, is_called, is_index
from ..runtime.discovery import find_device
from ..runtime.errors import NotFoundError, suggest
from ..runtime.plan import Plan, Point, Scope
from ..runtime.registry import OWN_DRIVERS
from ..runtime.shipped import BuiltIn, built_in, shipped_names
from ..runtime.values import canonical, counted, describe
from ..store.entries import label
from ..store.extracts import Record, RuleRecord, stored_names, stored_records, stored_rules
from ..tuning.trial import duration
from .request import Request

__all__ = ["Record", "RuleRecord"]  # for the formats, which take all they need from here


def kernel_names(request: Request) -> list[str]:
    """The one asked for, which may be an untuned built-in, or all that the database holds."""
    names, file = stored_names(request.store), request.store.path.name
    if request.name is None:
        if not names:
            raise NotFoundError(f"{file} has no winners. Tune a kernel, or name a built-in.")
        return names
    if request.name not in (known := [*names, *shipped_names()]):
        hint = suggest(request.name, known)
        raise NotFoundError(f"{file} has no winner for '{request.name}'. {hint}")
    return [request.name]


def wanted(request: Request, device: Device) -> bool:
    """Whether `device` is among those that the request names."""
    text = (request.device or "").strip().lower()
    if "=" in text:
        described = described_device(request.device or "")._asdict()
        return all(v.lower() == getattr(device, k).lower() for k, v in described.items() if v)
    backend, part = backend_in(text)
    if is_index(part):
        present = find_device(text)
        return (present.name, present.backend) == (device.name, device.backend)
    return backend in ("", device.backend) and is_called(device, part)


def asks_for(request: Request, device: Device, point: Point) -> bool:
    return request.at.items() <= (point.options | point.sizes).items() and wanted(request, device)


def bases(request: Request, name: str) -> dict[str, BuiltIn]:
    """By driver, the built-in of this name, where no kernel of the user's hides it."""
    found = {}
    if built_in(name):
        with closing(Catalogue(request.store.path)) as catalogue:
            for backend in OWN_DRIVERS:
                with suppress(NotFoundError):
                    if base := catalogue.base(name, backend):
                        found[backend] = base
    return found


def _shipped(request: Request, name: str) -> Iterator[Record]:
    for backend, base in bases(request, name).items():
        for winner, device in base.all_winners():
            if device.backend == backend:
                kept = ("options", "sizes", "config", "time_ms", "typedefs", "local_bytes")
                yield Record(
                    name,
                    device,
                    source_hash=base.hash,
                    plan=base.plan,
                    serves_nearby=bool(winner["serves_nearby"]),
                    **{key: winner[key] for key in kept},
                )


def slot(name: str, device: Device, point: Point) -> str:
    return canonical([name, label(device), device.backend, point])


def in_order(record: Record) -> dict[str, Any]:
    """Its sizes in the order in which the template declares them."""
    declared = record.plan.names("size") if record.plan else []
    return {name: record.sizes[name] for name in declared if name in record.sizes} | record.sizes


def values_of(record: Record) -> Scope:
    """Its options, sizes and knobs, and what its template derives from them."""
    return scope_of(record.plan or Plan(), record.device.limits, *record.point, record.config)


def value_names(record: Record) -> list[str]:
    plan = record.plan or Plan()
    numbers = (name for name, value in plan.constants.items() if value != name)
    return [*record.options, *record.sizes, *record.config, *plan.definitions, *numbers]


def _place(record: Record) -> tuple[Any, ...]:
    sizes = in_order(record)
    device = (str(record.device), *device_fields(record.device).values())
    where = (record.name, *device[:-1], canonical(record.options))  # a new driver moves no line
    return *where, list(sizes), list(sizes.values())


def records(request: Request, *, required: bool = True) -> list[Record]:
    """The current winners, by kernel, device, options and sizes.

    Unless the request says otherwise, a built-in's shipped winners stand in only if it was asked
    for by name, and the database has none of its own to give.
    """
    names = kernel_names(request)
    known = stored_records(request.store, request.name)
    found = [record for record in known if asks_for(request, record.device, record.point)]
    taken = {slot(record.name, record.device, record.point) for record in found}
    stand_in = request.shipped is None and request.name is not None and not found
    for name in names:
        if request.shipped or stand_in:
            known += (more := list(_shipped(request, name)))
            found += [
                record
                for record in more
                if asks_for(request, record.device, record.point)
                and slot(name, record.device, record.point) not in taken
            ]
    if required and not found:
        raise nothing_found(request, known)
    return sorted(found, key=_place)


def for_code(request: Request) -> tuple[list[Record], tuple[str, ...]]:
    """The winners to generate code from, and the notes on them.

    As in a lookup, a template's winners hide other tools' entries of that name. Those may have
    other sizes and knobs, and have nothing that the template derives.
    """
    found = records(request)
    hidden = {r.name for r in found if r.plan} & {r.name for r in found if not r.plan}
    kept = [record for record in found if record.plan or record.name not in hidden]
    notes = remarks(request, kept, rules=False)
    if hidden:
        notes += (f"Imported entries without a source were left out: {', '.join(sorted(hidden))}.",)
    return kept, notes


def _no_winner(request: Request) -> str:
    whose = f" of '{request.name}'" if request.name else ""
    where = f" on '{request.device}'" if request.device else ""
    at = f" with {describe(request.at)}" if request.at else ""
    return f"There is no winner{whose}{where}{at}"


def nothing_found(request: Request, known: Sequence[Record] = ()) -> NotFoundError:
    hint = "`workbench tune` finds one."
    if known:
        devices = sorted({f"{r.device} ({r.device.backend})" for r in known})
        problem = f", for problems such as {known[0].point}" if request.at else ""
        hint = f"There are winners on {', '.join(devices)}{problem}."
    return NotFoundError(f"{_no_winner(request)}. {hint}")


def rule_records(request: Request) -> list[RuleRecord]:
    """The rules that stand. One for a whole kind of device goes with any device."""
    return [
        rule
        for rule in stored_rules(request.store, request.name)
        if (not rule.device.name or wanted(request, rule.device))
        and all(request.at.get(name, value) == value for name, value in rule.options.items())
    ]


def remarks(request: Request, found: Sequence[Record], *, rules: bool) -> tuple[str, ...]:
    """What the user may not expect of these winners. `rules` is whether the format holds those."""
    notes = []
    if rules and not found and (request.device or request.at):
        notes.append(f"{_no_winner(request)}, so this holds only defaults and rules.")
    if request.shipped is None and (names := sorted({r.name for r in found if r.shipped})):
        notes.append(f"The winners of {', '.join(names)} are those that ship with the package.")
    if unchecked := sum(bool(record.imported) for record in found):
        notes.append(f"The export holds {counted(unchecked, 'imported winner')}, not checked here.")
    if not rules and (names := sorted({rule.name for rule in rule_records(request)})):
        notes.append(
            f"This format has no place for the crossover rules of {', '.join(names)}. "
            "bundle, header, sqlite and json hold them."
        )
    return tuple(notes)


def device_fields(device: Device) -> dict[str, str]:
    own = ("vendor", "architecture", "type", "driver")
    return {"backend": device.backend, "device": device.name} | {k: getattr(device, k) for k in own}


def provenance(record: Record) -> str:
    """One line for a comment."""
    time = duration(record.time_ms).replace("µ", "u") if record.time_ms else "no time"
    driver = ", ".join(filter(None, (record.device.backend, record.device.driver)))
    marks = {
        "hot cache": record.cache == "hot",
        "shipped": record.shipped,
        "no expect": record.checked_against == "default",
        "imported, not checked here": bool(record.imported),
    }
    parts = (
        describe(record.options | in_order(record)),
        describe(record.config),
        f"{time} on {str(record.device) or 'any device'}" + (f" ({driver})" if driver else ""),
        f"source {record.source_hash or 'unknown'}",
        *(mark for mark, applies in marks.items() if applies),
    )
    return "; ".join(filter(None, parts))
