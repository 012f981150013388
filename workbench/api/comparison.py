"""Two edits of a kernel, side by side over a list of problems. Nothing is stored."""

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ..runtime.database import Database
from ..runtime.devices import Device
from ..runtime.discovery import device_for, find_device
from ..runtime.errors import DatabaseError, InputError, NotFoundError, WorkbenchError
from ..runtime.layout import database_path, missing
from ..runtime.plan import Point
from ..runtime.sources import is_built_in
from ..runtime.values import Values, counted, describe
from ..store.edits import KnownSettings
from ..store.sources import origins_by_hash
from ..store.store import Store
from ..template.definition import Definition
from ..tuning.checking.expectation import CheckSettings
from ..tuning.edits import Pair, fastest_of, ratio_in_words, time_in_turn
from ..tuning.runner import Runner
from ..tuning.spec import ProblemSpec
from ..tuning.trial import Trial, duration
from ..tuning.workers.worker import BUILD_SECONDS, RUN_SECONDS, Timeouts
from . import views
from .carrying import point_in
from .problem import runner_of
from .promotion import adapted
from .stored import stored_data, template_of
from .sweeps.shapes import points_of
from .sweeps.stored import stored_shapes
from .tables import data_frame, row_of
from .template import Folders, Template, checks_of, definition_of, load
from .unfinished import refuse_unfinished

Edit = str | os.PathLike[str] | Template


@dataclass(frozen=True, repr=False)
class Row:
    """Both edits at one problem."""

    options: Values
    sizes: Values
    old: Trial
    new: Trial
    #: The old time over the new. None unless both have one.
    speedup: float | None
    tied: bool
    #: "tied", such as "2.00× slower", or which of them failed and why.
    verdict: str

    @property
    def old_ms(self) -> float | None:
        return self.old.time_ms

    @property
    def new_ms(self) -> float | None:
        return self.new.time_ms

    @property
    def problem(self) -> str:
        return describe(self.options | self.sizes)

    def cells(self) -> list[str]:
        """Under `HEADINGS`."""
        sides = (
            (describe(trial.config), duration(trial.time_ms) if trial.time_ms else trial.status)
            for trial in (self.old, self.new)
        )
        return [self.problem, *(cell for side in sides for cell in side), self.verdict]

    def to_dict(self) -> dict[str, Any]:
        names = ("options", "sizes", "old_ms", "new_ms", "speedup", "tied", "verdict")
        trials = {"old": self.old.to_dict(), "new": self.new.to_dict()}
        return {name: getattr(self, name) for name in names} | trials

    def __repr__(self) -> str:
        return f"<Row {self.problem} | {self.verdict}>"


HEADINGS = ("Problem", "Old configuration", "Old", "New configuration", "New", "The new edit is")


@dataclass(frozen=True, repr=False)
class Comparison:
    """Made by `compare`. In a notebook it shows a plot and the difference between the sources."""

    old: Template
    new: Template
    device: Device
    rows: list[Row]

    @property
    def speedup(self) -> float | None:
        """The geometric mean over the problems at which both have a time."""
        logs = [math.log(row.speedup) for row in self.rows if row.speedup]
        return math.exp(sum(logs) / len(logs)) if logs else None

    def summary(self) -> list[str]:
        """The result in a few sentences."""
        timed, lines = [row for row in self.rows if row.speedup], []
        decided = sorted((row for row in timed if not row.tied), key=lambda row: row.speedup or 0)
        slower = [row for row in decided if (row.speedup or 0) < 1]
        if self.speedup and decided:
            counts = {"faster": len(decided) - len(slower), "slower": len(slower)}
            counts["tied"] = len(timed) - len(decided)
            tally = ", ".join(f"{word} at {count}" for word, count in counts.items() if count)
            whole = f" over {len(timed)} problems (geometric mean): {tally}" * (len(timed) > 1)
            lines.append(f"The new edit is {ratio_in_words(self.speedup)}{whole}.")
        elif timed:
            lines.append(f"They are tied at {counted(len(timed), 'problem')}.")
        if slower and len(timed) > 1:
            lines.append(f"At worst it is {slower[0].verdict}, at {slower[0].problem}.")
        for word in ("new", "old"):
            if failed := [row for row in self.rows if not getattr(row, word).time_ms]:
                lines.append(
                    f"The {word} edit has no time at {counted(len(failed), 'problem')}. "
                    f"At {failed[0].problem or 'the first'}: {getattr(failed[0], word).outcome()}"
                )
        if any(t.checked_against == "default" for row in timed for t in (row.old, row.new)):
            lines.append("An edit without an expect was compared with its own default only.")
        return lines

    def to_dict(self) -> dict[str, Any]:
        """The comparison as plain data for JSON."""
        return {
            "name": self.new.name,
            "old_hash": self.old.hash,
            "new_hash": self.new.hash,
            "device": self.device.name,
            "backend": self.device.backend,
            "rows": [row.to_dict() for row in self.rows],
            "speedup": self.speedup,
            "summary": self.summary(),
        }

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each problem."""
        names = ("old_ms", "new_ms", "speedup", "tied", "verdict")
        return data_frame(
            row_of(row.options | row.sizes, {name: getattr(row, name) for name in names})
            for row in self.rows
        )

    def _repr_html_(self) -> str:
        return str(views.view("comparison_summary", "A plot").as_html(self))

    def __repr__(self) -> str:
        edits = f"{self.old.hash[:8]} → {self.new.hash[:8]}"
        return "\n".join(
            [f"Comparison of {self.new.name}, {edits}, on {self.device}", *self.summary()]
        )


def compare(
    old: Edit,
    new: Edit,
    grid: Mapping[str, object] | None = None,
    /,
    *,
    shapes: object = None,
    stored: bool = False,
    name: str | None = None,
    include: Folders = (),
    db: str | os.PathLike[str] | None = None,
    device: object = None,
    inputs: Callable[..., Mapping[str, Any]] | None = None,
    expect: Callable[..., Any] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    cache: str = "cold",
    timeout: float = RUN_SECONDS,
    build_timeout: float = BUILD_SECONDS,
    trust: bool = False,
    **sizes_and_options: object,
) -> Comparison:
    """Check two edits of a kernel, and time them in turn. Nothing is stored.

    Each edit runs with the best configuration that `db` knows for it.

    Args:
        old, new: The edits. Each is a `Template`, a file, a built-in's name, or the start of a
            source hash that `db` holds.
        grid, shapes, **sizes_and_options: The problems, as in `Template.sweep`. Without any, the
            new edit's default problem is taken.
        stored: Whether to compare at every problem that `db` has for the kernel.
        name: The kernel's name in the database. The default is the new edit's.
        include: More folders in which to look for included files.
        db: The database. The default is `$WORKBENCH_DB`, or else `./db.sqlite`.
        device, inputs, expect, rtol, atol, cache: As in `Template.at`.
        timeout, build_timeout: The most seconds that one run and one build may take.
        trust: Whether to run a stored source's Python, such as its `expect` lines, although you
            have never loaded that source.

    Returns:
        A comparison with `rows`, one for each problem, the geometric mean `speedup` of the new
        edit, `summary()`, `to_pandas()` and `to_dict()`.

    Example:
        >>> edit = wb.parse(text.replace("2 * x[i]", "x[i] + x[i]"))
        >>> comparison = wb.compare(template, edit, n=1024)
        >>> [(row.old.status, row.new.status) for row in comparison.rows]
        [('ok', 'ok')]
    """
    path, timeouts = database_path(db), Timeouts(timeout, build_timeout)
    if db and not path.exists():
        raise NotFoundError(missing(path))
    store = Store(path, create=False) if path.exists() else None
    data: dict[str, Any] = {"inputs": inputs, "expect": expect, "rtol": rtol, "atol": atol}
    is_plain = inputs is None and expect is None
    edits = [_template(edit, name, include, store, is_plain, trust) for edit in (old, new)]
    before, now = map(definition_of, edits)
    if store and is_plain:  # as in `verify`, the tolerances of the tuning hold for both
        found = (origin for edit in edits for origin in origins_by_hash(store, edit.hash))
        plain = [origin for origin in found if (origin.data_key or "").startswith("[")]
        if plain and all(
            checks_of(edit) in (CheckSettings(), stored_data(plain[0])) for edit in edits
        ):
            edits = [Template(definition, stored_data(plain[0])) for definition in (before, now)]
    grid = {**(grid or {}), **sizes_and_options}
    if stored:
        if shapes is not None or grid:
            raise InputError("stored names the problems, so give no sizes or shapes.")
        shapes, usual = _stored_shapes(before, now, Store(path, create=False))
        device = usual if device is None else device
    points = points_of(now.plan, grid, shapes, now.name) if grid or shapes is not None else None
    if not (backends := [each for each in now.plan.backends if each in before.plan.backends]):
        titles = f"{before.plan.language.title} and the new one {now.plan.language.title}"
        raise InputError(f"The old edit is {titles}, so no device runs both. Run each alone.")
    is_same = len(backends) == len(now.plan.backends)
    chosen = device_for(now.plan, device) if is_same else find_device(device, backends)
    models = [runner_of(e.at(device=chosen, cache=cache, **data)).opened(timeouts) for e in edits]
    for model in models:
        if isinstance(model.spec.checks.inputs, Mapping) and points:
            raise InputError("Arrays fit one shape only. Give a function that makes them.")
        refuse_unfinished(model)
    for size in {*before.plan.names("size")} - {*now.plan.names("size", "option")}:
        if {*now.plan.names("size")} - {*before.plan.names("size", "option")}:
            raise InputError(
                f"The old edit has the size {size} and the new one another, so their problems "
                "can't be matched. Give the sizes the same names in both."
            )
    first, second = (_Side(model, store, {before.name, now.name}) for model in models)
    rows = [_row(first, second, point) for point in points or [models[1].spec.point]]
    return Comparison(edits[0], edits[1], chosen, rows)


def _template(
    edit: Edit, name: str | None, include: Folders, store: Store | None, is_plain: bool, trust: bool
) -> Template:
    if isinstance(edit, Template):
        return edit
    if not isinstance(edit, (str, os.PathLike)):
        raise InputError(f"{edit!r} is not a Template, a file or a stored hash.")
    if os.path.isfile(edit) or not re.fullmatch("[0-9a-fA-F]{4,64}", text := os.fspath(edit)):
        return load(edit, name=name, include=include)
    found = origins_by_hash(store, text.lower()) if store else []
    if len(found) != 1:
        hashes = ", ".join(origin.definition.hash[:12] for origin in found)
        hint = f"Give more of it: {hashes}." if found else "`workbench winners` shows the hashes."
        raise InputError(
            f"'{text}' is no file, and {store.path if store else 'the database'} has "
            f"{'several sources' if found else 'no source'} with such a hash. {hint}"
        )
    return template_of(found[0], stored_data(found[0]) if is_plain else CheckSettings(), trust)


def _stored_shapes(
    old: Definition, new: Definition, store: Store
) -> tuple[list[Values], Device | None]:
    """Those of the new edit's name, or the old one's, or one that either is stored under."""
    stored = (origin for edit in (new, old) for origin in origins_by_hash(store, edit.hash))
    for name in (new.name, old.name, *(origin.definition.name for origin in stored)):
        with suppress(NotFoundError):
            return stored_shapes(replace(new, name=name), store.path)
    return stored_shapes(new, store.path)  # which says what is lacking


class _Side:
    """One edit, and what is known of its configurations."""

    def __init__(self, model: Runner, store: Store | None, names: set[str]) -> None:
        self.model, spec, self._path = model, model.spec, store.path if store else None
        self._known = store and KnownSettings(
            store, spec.definition, names, spec.device, spec.cache
        )

    def own(self, spec: ProblemSpec) -> Values | None:
        found = self._known.at(spec.point) if self._known else None
        return None if found is None else adapted(spec, found)

    def guesses(self, spec: ProblemSpec) -> Iterator[Values]:
        """For a problem at which it was never tuned."""
        if self._known and (near := self._known.near(spec.point)):
            yield near
        if is_built_in(name := spec.definition.name, spec.definition):
            with suppress(WorkbenchError), Database(self._path) as database:
                at = spec.point.options | spec.point.sizes
                yield dict(database.lookup(name, spec.device, **at).config)


def _entrants(sides: Sequence[_Side], specs: Sequence[ProblemSpec]) -> Iterator[list[Values]]:
    """An edit not tuned there takes the other's configuration, a neighbour's or its default."""
    own = [side.own(spec) for side, spec in zip(sides, specs, strict=True)]
    guesses = [c for side, spec in zip(sides, specs, strict=True) for c in side.guesses(spec)]
    for spec, best in zip(specs, own, strict=True):
        others = (adapted(spec, config) for config in (*filter(None, own), *guesses))
        yield [*filter(None, others), spec.usual] if best is None else [best]


def _row(old: _Side, new: _Side, point: Point) -> Row:
    before = point_in(old.model.spec.plan, point)
    if before and point_in(new.model.spec.plan, before) != point:
        before = None  # a size or an option that only the new edit has is off its default
    earlier = replace(old.model.spec, point=before or old.model.spec.point)
    runner = new.model.moved(replace(new.model.spec, point=point))
    unreached = old.model.blank({}, message="It doesn't have this problem.")
    pair = Pair(unreached, new.model.blank({}))
    try:
        old_configs, new_configs = _entrants((old, new), (earlier, runner.spec))
        pair = pair._replace(new=runner.call(fastest_of, new_configs))
        if before:
            pair = runner.call(time_in_turn, pair.new, earlier, old_configs)
    except DatabaseError:
        raise
    except WorkbenchError as error:  # sizes that are too large or not allowed fail alone
        failed = old.model.blank({}, message=str(error))
        pair = Pair(failed, pair.new if pair.new.ok else failed)
    verdict = pair.verdict() or ("right" if pair.new.ok else pair.new.status)
    return Row(*point, pair.old, pair.new, pair.speedup, pair.tied, verdict)
