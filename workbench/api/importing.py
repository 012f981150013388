"""Bringing other tools' results, or another database, into this one."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..exchange import imports
from ..exchange.imports import fields
from ..exchange.imports.gemm_rule import gemm_rules, switches
from ..runtime.devices import Device, described_device
from ..runtime.errors import InputError
from ..runtime.imported import ORIGINS
from ..runtime.plan import Point
from ..runtime.shipped import shipped_names
from ..runtime.values import counted, plain
from ..store.entries import Section, add_sections, names_with_source
from ..store.merge import merge
from ..store.rules import add_table_rules
from ..store.snapshot import Snapshot
from ..store.store import Store
from ..template.definition import BUILT_INS, load_definition


@dataclass(frozen=True, repr=False)
class Imported:
    """What an import added. Rows that the database already held are not counted."""

    file: str
    format: str
    database: str
    #: The names that the file has results for.
    kernels: tuple[str, ...]
    winners: int
    trials: int
    rules: int
    changed: bool
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"kernels": list(self.kernels), "notes": list(self.notes)}

    def __repr__(self) -> str:
        counts = {"winner": self.winners, "trial": self.trials, "rule": self.rules}
        added = ", ".join(counted(n, noun) for noun, n in counts.items() if n)
        names = ", ".join(self.kernels[:8]) + ", …" * (len(self.kernels) > 8)
        outcome = f"Added {added}, marked as not checked here." if added else "Added its history."
        lines = (
            f"{self.file} is from {ORIGINS[self.format]}, and has {names or 'no kernel'}.",
            outcome if self.changed else f"{self.database} holds all of it already.",
        )
        return "\n".join((*lines, *self.notes))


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
) -> Imported:
    """Add what a file holds to the database, whole or not at all. Its content tells its format.

    It may be a CLBlast database header, CLBlast's tuner JSON, a Kernel Tuner cache, T4 results or
    another `db.sqlite`. `name`, `device` and `at` (sizes and options) say what the file doesn't.
    Unless `rule` is false, CLBlast's table of direct and indirect GEMM becomes `gemm`'s rule.
    """
    file = Path(path).expanduser()
    form, content = imports.read(file)
    if isinstance(content, fields.Reading):
        sections, notes = _completed(content.sections, file, name, device, at or {})
        store = Store(db)
        added, more = _add(store, sections, form, rule)
        kernels, notes = {section.name for section in sections}, [*content.notes, *notes, *more]
    else:
        if name is not None or device is not None or at:
            raise InputError("A database is merged as it is, so it takes no name, device or sizes.")
        store = Store(db)
        with store.writing() as transaction:
            added, notes = merge(transaction, content)
        kernels = _kernels(content)
    return Imported(
        str(file),
        form,
        str(store.path),
        tuple(sorted(kernels)),
        added["winners"],
        added["trials"],
        added["rules"],
        added.total() > 0,
        tuple(notes),
    )


def _kernels(snapshot: Snapshot) -> set[str]:
    return {
        row["name"] for table in ("slots", "studies", "rules") for row in snapshot[table].values()
    }


def _add(
    store: Store, sections: list[Section], form: str, rule: bool
) -> tuple[Counter[str], list[str]]:
    notes = []
    with store.writing() as transaction:
        added = add_sections(transaction, sections, form)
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
    return added, notes
