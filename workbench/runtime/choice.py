"""The fallback chain: the stored configurations that may serve a request, the best first."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any

from . import rules
from .binding import obstacle, scope_of
from .catalogue import Catalogue
from .coverage import Coverage, checker
from .devices import Device
from .errors import DatabaseError, NotFoundError
from .kin import Kin
from .layout import SALVAGE
from .offers import Offer, Sieve, kinds_of
from .plan import Point, Scope
from .selection import Selection
from .shipped import is_shipped
from .suitability import RIVALS, Rivals
from .values import canonical, describe


def _least_limits(device: Device) -> dict[str, int]:
    """What to assume of a device that is only described: little enough for any to have it."""
    sizes = {"local_mem_size": 32 << 10, "global_mem_size": 1 << 30, "max_mem_alloc_size": 1 << 28}
    counts = {"max_work_group_size": 256, "max_compute_units": 1, "warp_size": 1}
    return sizes | counts | {"is_gpu": int(device.type != "CPU")}


def _offers(
    catalogue: Catalogue, name: str, device: Device, point: Point, sized: bool, sieve: Sieve
) -> Iterator[Offer]:
    """At each level the user's own winners come before those that ship. The default is last."""
    base, variants = catalogue.base(name, device.backend), catalogue.variants(name, device.backend)
    variant = next((v for v in variants if v["options"] == canonical(point.options)), None)
    if variant is None and base is None:
        tuned = "; ".join(describe(json.loads(v["options"])) or "none" for v in variants)
        raise NotFoundError(
            f"'{name}' was never tuned with {describe(point.options)}. Tuned options: {tuned}. "
            "Those of earlier edits don't count."
        )
    kin = Kin(catalogue, name, point, device.backend, sized, sieve)
    for level, known in device.kinships():
        yield from kin.offers(level, known)
        yield from base.offers(point, device.backend, level, known, sized) if base else ()
    # A built-in's own default suits each size. A stored one is that of the sizes tuned.
    if base:
        yield Offer(base.default(point, device.limits or device.assuming(_least_limits(device))))
    elif variant is not None and variant["config"] is not None:
        yield Offer(dict(variant))


def _selection(
    catalogue: Catalogue,
    name: str,
    device: Device,
    point: Point,
    offer: Offer,
    rule: Mapping[str, Any] | None,
) -> Selection:
    row, level, size_match = dict(offer.row), offer.device_match, offer.size_match
    source, config = catalogue.sources[row["source_id"]], json.loads(row["config"])
    shipped, coverage = is_shipped(row), Coverage.of(row)
    checkers = [row.get("checker", []) if shipped else checker(catalogue.device(row["device_id"]))]
    is_tuned = level != "default"
    return Selection(
        name,
        MappingProxyType({knob: config[knob] for knob in source.plan.names("tune")}),
        level,
        size_match,
        MappingProxyType(point.options),
        MappingProxyType(json.loads(row["sizes"])) if is_tuned else None,
        row["device"] if is_tuned else None,
        row["time_ms"] if is_tuned else None,
        row["checked_against"],
        source.hash,
        False,
        shipped,
        rule and MappingProxyType(rule),
        str(row["source_id"].path if shipped else catalogue.path),
        row.get("imported"),
        coverage.restricted(source.plan) if coverage else source.plan,
        json.loads(row["typedefs"]),
        coverage.beyond(point.sizes) if coverage and size_match != "exact" else None,
        coverage,
        checkers + (coverage.devices if coverage else []),
        catalogue.base(name, device.backend) is not None,
        json.loads(row["limits"]),
    )


def _ruling(catalogue: Catalogue, name: str, device: Device, point: Point) -> rules.Ruling | None:
    """A rule that ships counts only where the database has none that applies."""
    options, base = canonical(point.options), catalogue.base(name, device.backend)
    stored = catalogue.rows(rules.QUERY, name, options, device.backend)
    if own := rules.ruling(stored, device, point, partial(catalogue.sources.serves, name)):
        return own
    shipped = (rule for rule, _ in base.all_rules()) if base else ()
    alike = (r for r in shipped if r["options"] == options and device.backend in ("", r["backend"]))
    return rules.ruling(alike, device, point, lambda source: True)


def choose(
    catalogue: Catalogue,
    name: str,
    device: Device,
    point: Point,
    sized: bool,
    objection: Callable[[Selection], str | None] = lambda selection: None,
) -> Selection:
    """The first that can run there and meets no objection, or the most suitable of the nearest.

    One whose checks don't reach these sizes answers only if no other does, and says so.
    """
    ruling = _ruling(catalogue, name, device, point)
    unchecked, objections, sieve, rivals = None, [], Sieve(), Rivals(point.sizes)
    scopes: dict[tuple[object, ...], tuple[Scope, str | None]] = {}
    refusal = (
        "each winner is too far away or serves only its exact sizes, "
        "and no default passed its checks"
    )
    offers = partial(_offers, catalogue, name, device, point, sized, sieve)
    for offer, rule in rules.in_order(offers, ruling, sieve):
        row = offer.row
        try:
            found = _selection(catalogue, name, device, point, offer, rule)
        except (KeyError, TypeError, AttributeError):
            raise DatabaseError(
                f"Can't use {catalogue.path}: a winner of '{name}' is damaged. {SALVAGE}"
            ) from None
        if rivals and not (offer.has_rivals and rivals.admits(found)):
            break
        if unchecked and found.unchecked:
            continue
        limits = device.limits or device.assuming(json.loads(row["limits"]))
        if (kind := (id(found._plan), row["config"], row["limits"])) not in scopes:
            scope = scope_of(found._plan, limits, *point, found.config)
            scopes[kind] = scope, obstacle(scope)
        scope, reason = scopes[kind]
        if not reason and row["local_bytes"] > limits.get("local_mem_size", math.inf):
            reason = f"it needs {row['local_bytes']} bytes of local memory"
        if reason:
            refusal = reason
            sieve.unfit |= kinds_of(row)
        elif reason := objection(found):
            objections.append(reason)
        elif not sized:  # the sizes are only the template's examples
            return found._replace(unchecked=None)
        elif found.unchecked and found._coverage:
            unchecked, sieve.needs = found, found._coverage.terms_at(point.sizes)
        elif not offer.has_rivals:
            return found
        else:
            tuned = point.options, found.tuned_sizes or {}, found.config
            rivals.add(found, scope, scope_of(found._plan, limits, *tuned))
            if len(rivals) == RIVALS:
                break
    if rivals:
        return rivals.most_suitable()
    if unchecked:
        return unchecked
    raise NotFoundError(
        f"No stored configuration of '{name}' serves {point} on {device}: "
        f"{[*objections, refusal][0].rstrip('.')}. Tune it at these sizes."
    )


def defaults(catalogue: Catalogue, name: str, device: Device, point: Point) -> dict[str, Selection]:
    """What is offered first where no winner is: under each side of a rule, and as "" under none."""
    rulings: dict[str, rules.Ruling | None] = {"": None}
    if ruling := _ruling(catalogue, name, device, point):
        for side in ("below", "above"):
            rulings[side] = ruling._replace(side=side, choice=json.loads(ruling.row[side]))
    unrelated = Device(backend=device.backend, limits=device.limits)
    offers = partial(_offers, catalogue, name, unrelated, point, True, Sieve())
    firsts = {side: next(rules.in_order(offers, r, Sieve()), None) for side, r in rulings.items()}
    return {s: _selection(catalogue, name, device, point, *o) for s, o in firsts.items() if o}
