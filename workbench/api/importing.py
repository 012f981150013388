"""Bringing other tools' results, or another database, into this one."""

import os
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from sqlalchemy.orm import Session

from ..exchange import imports
from ..exchange.imports import fields
from ..exchange.imports.gemm_rule import gemm_rules, switches
from ..runtime.devices import Device, described_device
from ..runtime.errors import InputError
from ..runtime.imported import ORIGINS
from ..runtime.layout import database_path
from ..runtime.plan import Point
from ..runtime.shipped import shipped_names
from ..runtime.values import counted, plain
from ..store.changes import SAME, Change, Held, changes, held_winners, winners_in
from ..store.entries import Section, add_sections, names_with_source
from ..store.merge import Merged, merge
from ..store.proposals import open_proposals, replace_proposals
from ..store.rules import add_table_rules
from ..store.snapshot import Snapshot
from ..store.store import Store, scratch_copy
from ..store.winners import place
from ..template.definition import BUILT_INS, load_definition

#: Each kind of change, as the summary counts it and as its lines start.
_KINDS = {"added": "added", "replaced": "replaced", "kept": "kept", "conflicts": "in conflict"}
_RARE_KINDS = {"removed": "no longer served", "unchecked": "unchecked"}
_MOST_SHOWN = 20


@dataclass(frozen=True, repr=False)
class Imported:
    """What an import changed, or for a dry run what it would."""

    file: str
    format: str
    database: str
    #: The names that the file has results for.
    kernels: tuple[str, ...]
    #: The rows that were new. Winners count with those of their history.
    winners: int
    trials: int
    rules: int
    changed: bool
    notes: tuple[str, ...]
    dry_run: bool
    #: The problems that had no winner, and those whose winner gave way to the file's.
    added: tuple[Change, ...]
    replaced: tuple[Change, ...]
    #: Those whose winner stayed, and those for which the file's is of a source that was declined.
    kept: tuple[Change, ...]
    conflicts: tuple[Change, ...]
    #: Those whose winner no longer serves, and the lines that wait for `verify`.
    removed: tuple[Change, ...]
    unchecked: tuple[Change, ...]

    def to_dict(self) -> dict[str, Any]:
        kinds = {kind: [c.to_dict() for c in getattr(self, kind)] for kind in _KINDS | _RARE_KINDS}
        return vars(self) | kinds | {"kernels": list(self.kernels), "notes": list(self.notes)}

    def _changes(self) -> Iterator[str]:
        for kind, word in (_KINDS | _RARE_KINDS).items():
            listed = [change for change in getattr(self, kind) if change.reason != SAME]
            yield from (f"  {word}: {change}" for change in listed[:_MOST_SHOWN])
            if (more := len(listed) - _MOST_SHOWN) > 0:
                yield f"  … and {more:,} more {word}; --json has them all."

    def __repr__(self) -> str:
        names = ", ".join(self.kernels[:8]) + ", …" * (len(self.kernels) > 8)
        origin = "a text export" if self.format == "text" else ORIGINS[self.format]
        kinds = _KINDS | {kind: word for kind, word in _RARE_KINDS.items() if getattr(self, kind)}
        tally = ", ".join(f"{len(getattr(self, kind)):,} {word}" for kind, word in kinds.items())
        lines = [f"{self.file} is from {origin}, and has {names or 'no kernel'}."]
        lines += [f"Winners: {tally}.", *self._changes()]
        counts = {"trial": self.trials, "rule": self.rules}
        if others := " and ".join(counted(n, noun) for noun, n in counts.items() if n):
            lines.append(f"It also brings {others}.")
        if self.winners or others:
            lines.append("What it brings is marked as not checked here.")
        elif not self.changed:
            lines.append(f"{self.database} holds all of it already.")
        ending = [f"This was a dry run, so {self.database} is as it was."] * self.dry_run
        return "\n".join((*lines, *self.notes, *ending))


def _completed(
    sections: list[Section],
    path: Path,
    name: str | None,
    device: str | None,
    at: Mapping[str, object],
) -> tuple[list[Section], list[str]]:
    """With what the user says in place of what the file says, or doesn't."""
    notes = []
    if name is not None:
        if len(names := sorted({section.name for section in sections})) > 1:
            raise InputError(
                f"{path} has several kernels ({', '.join(names)}), so it takes no name."
            )
        sections = [s._replace(name=fields.word(name, "The name")) for s in sections]
    elif not all(section.name for section in sections):
        stem = fields.word(Path(path.name.removesuffix(".gz")).stem, "The file's name")
        sections = [s._replace(name=s.name or stem) for s in sections]
        notes.append(f"The file names no kernel, so it is '{stem}' here. --name gives another.")
    if device is not None:
        if len({section.device for section in sections}) > 1:
            raise InputError(f"{path} has several devices, so it takes no device.")
        own = described_device(device) if "=" in device else fields.named_device(device.strip())
        for word in (own.name, own.vendor, own.architecture):
            fields.word(word, "The device", optional=True)
        own = Device(own.name, own.vendor, own.architecture, own.type)
        sections = [section._replace(device=own) for section in sections]
    elif any(section.results and not str(section.device) for section in sections):
        notes.append("The file names no device, so its best serves any. --device names one.")
    if at:
        if len({str(section.point) for section in sections}) > 1:
            raise InputError(f"{path} has several problems, so it takes no sizes or options.")
        given = {fields.word(key, "A size's name"): plain(value) for key, value in at.items()}
        options = {
            k: v for k, v in given.items() if isinstance(v, str) or (k.isupper() and len(k) > 1)
        }
        sizes = {key: fields.size(v, key) for key, v in given.items() if key not in options}
        sections = [
            s._replace(point=Point(s.point.options | options, sizes or s.point.sizes))
            for s in sections
        ]
    return sections, notes


def import_file(
    path: str | os.PathLike[str],
    *,
    db: str | os.PathLike[str] | None = None,
    name: str | None = None,
    device: str | None = None,
    at: Mapping[str, object] | None = None,
    rule: bool = True,
    dry_run: bool = False,
) -> Imported:
    """Add another tuner's results, or another database, to the database.

    The file is added whole or not at all, and its content tells its format.

    Args:
        path: A CLBlast database header, CLBlast's tuner JSON, a Kernel Tuner cache, T4 results,
            another `db.sqlite`, or the folder of a text export.
        db: The database. The default is `$WORKBENCH_DB`, or else `./db.sqlite`.
        name: The kernel's name, in place of the one that the file gives.
        device: Where the results were measured: a name, or a description such as
            "vendor=AMD,type=GPU".
        at: The sizes and options at which they were measured.
        rule: Whether CLBlast's table of direct and indirect GEMM becomes the crossover rule of the
            built-in `gemm`.
        dry_run: Whether only to say what would change.

    Returns:
        A result with the lists `added`, `replaced`, `kept` and `conflicts`, and `to_dict()`.
        Printed, it is a summary.

    Example:
        >>> folder = wb.export("twice", "text", "winners")
        >>> imported = wb.import_file(folder, db="other.sqlite")
        >>> imported.kernels, len(imported.added)
        (('twice',), 2)
    """
    file, target = Path(path).expanduser(), database_path(db)
    form, content = imports.read(file)
    offer: list[Section] | Snapshot
    notes: list[str] = []
    if isinstance(content, fields.Reading):
        offer, more = _completed(content.sections, file, name, device, at or {})
        kernels, notes = {section.name for section in offer}, [*content.notes, *more]
    elif name is not None or device is not None or at:
        raise InputError("A database is merged as it is, so it takes no name, device or sizes.")
    else:
        offer = content.snapshot if isinstance(content, imports.Folder) else content
        kernels = _kernels(offer)
    with (
        scratch_copy(target) if dry_run else nullcontext(Store(target)) as store,
        store.writing() as transaction,
    ):
        before = held_winners(transaction, kernels)
        merged = (
            merge(transaction, offer)
            if isinstance(offer, dict)
            else _add(transaction, offer, form, rule)
        )
        after = held_winners(transaction, kernels)
        found = list(changes(before, winners_in(offer), after, merged.declined))
        if isinstance(content, imports.Folder):
            found = _with_unchecked(transaction, content, found, merged)
    found.sort(key=lambda change: place(change.name, change.device, change.options, change.sizes))
    return Imported(
        *(str(file), form, str(target), tuple(sorted(kernels))),
        *(merged.added["winners"], merged.added["trials"], merged.added["rules"]),
        *(merged.added.total() > 0, (*notes, *merged.notes), dry_run),
        *(tuple(c for c in found if c.kind == kind) for kind in _KINDS | _RARE_KINDS),
    )


def _kernels(snapshot: Snapshot) -> set[str]:
    return {
        row["name"] for table in ("slots", "studies", "rules") for row in snapshot[table].values()
    }


def _with_unchecked(
    transaction: Session, folder: imports.Folder, found: list[Change], merged: Merged
) -> list[Change]:
    names = [kernel.name for kernel in folder.kernels]
    proposals = [each for kernel in folder.kernels for each in kernel.proposals]
    merged.added["proposals"] = replace_proposals(transaction, names, proposals)
    merged.notes.extend(remark for kernel in folder.kernels for remark in kernel.remarks())
    waiting = {proposal.slot for proposal in open_proposals(transaction, None)}
    unchecked = [
        Change("unchecked", *p[:5], None, Held(p.config, None, "", p.pinned), line.where)
        for kernel in folder.kernels
        for line, p in chain.from_iterable(kernel.unchecked.values())
        if p.slot in waiting
    ]
    if unchecked:
        merged.notes.append(
            "An unchecked line was edited by hand, or is for a source that has since been "
            "replaced. It serves only once `workbench verify` has passed it on its device."
        )
    return found + unchecked


def _add(transaction: Session, sections: list[Section], form: str, rule: bool) -> Merged:
    added, notes = add_sections(transaction, sections, form), []
    if rule and (rows := switches(sections)):
        gemm = load_definition(str(BUILT_INS / "gemm.cl"), None, ())
        added["rules"] = add_table_rules(transaction, gemm, gemm_rules(gemm.plan, rows), form)
    taken = {*names_with_source(transaction), *shipped_names()}
    if added["rules"]:
        notes.append(
            "The built-in gemm now takes its ROUTE from this table where nothing closer was "
            "measured. `workbench crossover gemm --withdraw` undoes that."
        )
    for name in sorted(taken & {section.name for section in sections}):
        notes.append(
            f"'{name}' has a source here, so its lookups give only what was checked. "
            "These entries guide its next search."
        )
    return Merged(added, notes, set())
