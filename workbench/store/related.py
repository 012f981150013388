"""What the database knows of a kernel at other sizes, on other devices and in earlier edits."""

import heapq
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

from sqlalchemy import ColumnElement, Text, cast, func, select, type_coerce
from sqlalchemy.orm import Session

from ..runtime import imported
from ..runtime.shipped import built_in
from ..runtime.values import Values, canonical
from ..tuning.search import Prior
from .models import DeviceRow, SlotRow, SourceRow, StudyRow, TrialRow, WinnerRow
from .store import Store
from .trials import TrialKey

_MOST = 4
#: Of one related problem, only this many of the latest trials are read.
_MOST_TRIALS = 2000
#: Other options count as this many doublings of a size.
_OTHER_OPTIONS = 2
#: The search for related problems widens through these doublings.
_RADII = (1 / 64, 1 / 8, 1 / 2, _OTHER_OPTIONS, math.inf)


def _apart(key: TrialKey, sizes: Any) -> float:
    total = 0.0
    for name, own in key.point.sizes.items():
        theirs = sizes.get(name)
        if isinstance(own, (int, float)) and own > 0 and theirs and theirs > 0:
            total += abs(math.log2(theirs / own))
        else:
            total += theirs != own
    return total


def _unlikeness(study: Any, key: TrialKey) -> float:
    """How unlike the key a study was in all but its sizes, counted in doublings of a size."""
    device = key.device
    penalties = (
        (study.data_key != key.data_key or study.driver != device.driver, 0.1),
        (study.imported is not None, 0.05),
        (study.cache != key.cache, 0.5),
        (study.hash != key.definition.hash, 0.75),
        (study.options != key.point.options, _OTHER_OPTIONS),
        (study.backend != device.backend, 0.5),
        (study.device != device.name, 1),
        (study.architecture != device.architecture, 1),
        (study.vendor != device.vendor, 2),
        (study.type != device.type, 8),
    )
    return sum(penalty for differs, penalty in penalties if differs)


def _within(key: TrialKey, radius: float) -> Iterator[ColumnElement[bool]]:
    """Conditions that all studies meet which are less remote, and which the index can test."""
    if radius <= _OTHER_OPTIONS:
        yield StudyRow.options == key.point.options
    ratio, sizes = 2**radius * (1 + 1e-6), key.point.sizes
    for name, own in sizes.items() if radius < math.inf else ():
        if isinstance(own, (int, float)) and own > 0:
            # The JSON starts with this size, and numbers of equal length sort as their texts do.
            low, high = str(int(own / ratio)), str(int(own * ratio))
            if radius < 1 and name == min(sizes) and low != "0" and len(low) == len(high):
                head = f"{{{canonical(name)}:"
                yield type_coerce(StudyRow.sizes, Text).between(head + low, f"{head}{high}~")
            theirs = func.nullif(func.json_extract(StudyRow.sizes, f'$."{name}"'), 0)
            yield func.coalesce(theirs, own).between(own / ratio, own * ratio)


def _problems(transaction: Session, key: TrialKey) -> Iterator[list[int]]:
    """The studies of each other problem, the closest problem first and the latest study first."""
    for inner, outer in pairwise((0, *_RADII)):
        yield from _ring(transaction, key, inner, outer)


def _ring(transaction: Session, key: TrialKey, inner: float, outer: float) -> Iterator[list[int]]:
    """The same for those whose remoteness lies in this range.

    Studies are many, but the ways in which they differ beside their sizes are few. So SQLite
    gathers those of each way, and only their sizes are gone through one by one.
    """
    way = (
        *(StudyRow.options, StudyRow.data_key, StudyRow.cache, StudyRow.imported, SourceRow.hash),
        *(DeviceRow.backend, DeviceRow.vendor, DeviceRow.architecture, DeviceRow.type),
        *(DeviceRow.name.label("device"), DeviceRow.driver),
    )
    studies = (
        select(
            *way,
            func.group_concat(StudyRow.id).label("ids"),
            func.group_concat(cast(StudyRow.sizes, Text)).label("sizes"),
        )
        .join(SourceRow)
        .join(DeviceRow)
        .where(StudyRow.name == key.definition.name, DeviceRow.backend != "", *_within(key, outer))
        .group_by(*way)
    )
    ranked = []
    for kind, group in enumerate(transaction.execute(studies)):
        if (unlike := _unlikeness(group, key)) >= outer:
            continue
        ids, shapes = json.loads(f"[{group.ids}]"), json.loads(f"[{group.sizes}]")
        for number, sizes in zip(ids, shapes, strict=True):
            if (remoteness := _apart(key, sizes) + unlike) and inner <= remoteness < outer:
                ranked.append((remoteness, -number, kind, sizes))
    heapq.heapify(ranked)
    while ranked:
        problems: dict[tuple[int, str], list[int]] = defaultdict(list)
        nearest = ranked[0][0]
        while ranked and ranked[0][0] == nearest:
            _, number, kind, sizes = heapq.heappop(ranked)
            problems[kind, canonical(sizes)].append(-number)
        yield from problems.values()


def related_results(store: Store, key: TrialKey) -> list[Prior]:
    """The results of the most closely related problems, the closest first."""
    found: list[Prior] = []
    with store.reading() as transaction:
        for studies in _problems(transaction, key):
            trials = (
                select(TrialRow.config, TrialRow.time_ms)
                .where(TrialRow.study_id.in_(studies[:100]))
                .where(TrialRow.status != "invalid")
                .order_by(TrialRow.id.desc())
                .limit(_MOST_TRIALS)
            )
            latest: dict[str, tuple[Values, float | None]] = {}
            for config, time_ms in transaction.execute(trials):
                latest.setdefault(canonical(config), (config, time_ms))
            if any(time_ms for _, time_ms in latest.values()):
                found.append(list(latest.values()))
            if len(found) == _MOST:
                break
        foreign = _foreign(transaction, key)
    own = [*_shipped(key), *found][: _MOST - bool(foreign)]
    return [*own, *foreign][:_MOST]


def _is_about(key: TrialKey, name: str, config: Values) -> bool:
    """Other tools go by a kernel function's name. A file without any is known by its knobs."""
    plan = key.definition.plan
    knobs = set(plan.names("tune"))
    if name == key.definition.name or re.search(rf"\b{re.escape(name)}\s*\(", plan.code):
        return bool(knobs & config.keys())
    return len(knobs) > 1 and knobs <= config.keys()


def _foreign(transaction: Session, key: TrialKey) -> list[Prior]:
    """Other tools' results. A search gives all that it tried, and a table its one row."""
    if not transaction.scalar(select(DeviceRow.id).filter_by(backend="").limit(1)):
        return []  # without going through all slots
    device = key.device
    rows = transaction.execute(
        select(
            *(SlotRow.name, SlotRow.options, SlotRow.sizes, WinnerRow.config, WinnerRow.time_ms),
            *(DeviceRow.name.label("device"), DeviceRow.vendor, DeviceRow.architecture),
            *(DeviceRow.type, WinnerRow.device_id, SlotRow.device_name),
        )
        .select_from(DeviceRow)
        .join(WinnerRow, WinnerRow.device_id == DeviceRow.id)
        .join(SlotRow, SlotRow.winner_id == WinnerRow.id)
        .where(DeviceRow.backend == "")
    ).mappings()
    chain, ranked = imported.levels(device), []
    about = cache(lambda name, knobs: _is_about(key, name, dict.fromkeys(knobs, 0)))
    for row in map(dict, rows):
        if about(row["name"], tuple(row["config"])):
            timed = row["time_ms"] is not None
            fitting = (
                n for n, level in enumerate(chain) if imported.fits(row, level, device, timed)
            )
            if (step := next(fitting, len(chain))) < len(chain) or timed:
                options = row["options"].items()
                differ = sum(key.point.options.get(name, v) != v for name, v in options)
                far = 2 * differ + step + (_apart(key, row["sizes"]) if timed else 0)
                ranked.append(
                    (far, row["device_name"], canonical([row["options"], row["sizes"]]), row)
                )
    priors: list[Prior] = []
    for *_, row in sorted(ranked, key=lambda found: found[:3]):
        same = {name: row[name] for name in ("name", "options", "sizes", "device_id")}
        trials = (
            select(TrialRow.config, TrialRow.time_ms)
            .where(TrialRow.study_id.in_(select(StudyRow.id).filter_by(**same)))
            .where(TrialRow.status != "invalid")
            .order_by(TrialRow.time_ms.is_(None), TrialRow.time_ms)
        )
        # A tuner's clock may have read zero, which a search would take for a failure.
        results = [(c, 1e-9 if t == 0 else t) for c, t in transaction.execute(trials)]
        prior = _thinned(results) or [(row["config"], 1.0)]
        if prior not in priors:
            priors.append(prior)
        if len(priors) == _MOST:
            break
    return priors


def _thinned(ranked: Prior) -> Prior:
    """Of a long list, the best and a spread of the others."""
    half = _MOST_TRIALS // 2
    return [*ranked[:half], *ranked[half :: max(len(ranked) // half, 1)]]


def _shipped(key: TrialKey) -> list[Prior]:
    """A built-in's winner for this card, or a short study might store one that is slower."""
    base, device = built_in(key.definition.name), key.device
    if base is None or base.hash != key.definition.hash:
        return []
    rows = base.winners(key.point.options, device.backend, {"name": device.name})
    nearest = min(rows, key=lambda row: _apart(key, json.loads(row["sizes"])), default=None)
    return [] if nearest is None else [[(json.loads(nearest["config"]), nearest["time_ms"])]]
