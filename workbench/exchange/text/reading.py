"""A text export as it stands on disk, after whatever git and people have done to it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...runtime.errors import InputError, WorkbenchError, suggest
from ...runtime.sources import read_source, same_source
from ...runtime.values import counted
from ...store.portions import Fields, Portion, implied_defaults, joined, proof_digests, source_keys
from ...store.proposals import Proposal
from ...store.snapshot import Snapshot, checked_snapshot
from ...template.definition import define
from ...template.readers.source import File
from ...template.text import trimmed
from ..imports import fields
from . import files
from .files import CHECKS, Line

_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, StopIteration)
_SUBJECT = ("name", "backend", "device", "options", "sizes")
_KEYS = (*_SUBJECT, "config", "time_ms", "cache", "pinned", "source")


class KernelFolder:
    """One kernel's. Paths are relative to it."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, ""
        self.lines = {
            self._relative(file): list(files.read_lines(file))
            for file in sorted(path.glob("*/*.json"))
        }
        #: The content of each file in `CHECKS`.
        self.checks: dict[str, Any] = {}
        self.sources: dict[str, Fields] = {}
        self.proofs: dict[str, str] = {}
        self.ancestors: dict[str, str] = {}
        self.portions: dict[str, Portion] = {}
        self._read_checks()
        #: By source file, the key of the source that it stands for.
        self.current: dict[str, str] = {}
        #: The source files whose comments were edited, and those in which more was.
        self.reworded: set[str] = set()
        self.edited: set[str] = set()
        self.texts: dict[str, str] = {}
        self._read_sources()
        #: By file, the lines that no check stands behind.
        self.unchecked: dict[str, list[tuple[Line, Proposal]]] = {}
        #: Every line, by the stem of its problem.
        self.stems: dict[str, Line] = {}
        self._read_lines()

    def _relative(self, file: Path) -> str:
        return file.relative_to(self.path).as_posix()

    @property
    def paths(self) -> set[str]:
        return {*self.lines, *self.checks, *self.current, files.ATTRIBUTES[0]}

    def _read_checks(self) -> None:
        for file in sorted(self.path.glob(f"{CHECKS}/*/*.b64")):
            name, content = files.unpacked(file)
            if name != (self.name or name):
                raise InputError(f"{file}:1: It is about '{name}', and not '{self.name}'. Move it.")
            self.name, self.checks[self._relative(file)] = name, content
            try:
                if file.parent.name == "sources":
                    read_source(content), trimmed(content["text"])
                    self.sources[file.stem] = content
                elif file.parent.name == "proofs":
                    self.proofs[file.stem] = content
                elif file.parent.name == "ancestors":
                    identity, moment = content
                    self.ancestors[identity] = max(moment, self.ancestors.get(identity, ""))
                else:
                    joined([content], dict.fromkeys(source_keys(content), {}))  # noqa: RUF024
                    files.line_of(content)
                    if files.subject(content)["name"] != name:
                        raise ValueError
                    self.portions[self._relative(file)] = content
            except _MALFORMED:
                raise files.damaged(file) from None

    def _read_sources(self) -> None:
        """An edit may be in an include alone, and leave two sources with the same text."""
        by_file: dict[str, list[str]] = {}
        for key, source in self.sources.items():
            if source["text"]:
                by_file.setdefault(files.source_name(self.name, source), []).append(key)
        for name, keys in by_file.items():
            if len(keys) > 1:
                keys.sort(
                    key=lambda key: self.ancestors.get(self._identity(key), "9"), reverse=True
                )
            if not (file := self.path / name).exists():
                if self._identity(keys[0]) not in self.ancestors and self._has_winner(keys[0]):
                    self.current[name] = keys[0]
                    self.edited.add(name)
                continue
            text = self.texts[name] = trimmed(files.read_text(file))
            same = [key for key in keys if self.sources[key]["text"] == text]
            self.current[name] = (same or keys)[0]
            if not same:
                (self.reworded if self._means(file, text, keys[0]) else self.edited).add(name)

    def _identity(self, key: str) -> str:
        return read_source(self.sources[key]).plan.identity

    def _has_winner(self, key: str) -> bool:
        return any("slots" in p and key in source_keys(p) for p in self.portions.values())

    def _means(self, file: Path, text: str, key: str) -> bool:
        with suppress(WorkbenchError):  # such as an include that isn't beside it
            read = define(File(file.name, text, file.parent), self.name)
            return same_source(read, read_source(self.sources[key]))
        return False

    def is_whole(self, portion: Portion) -> bool:
        """A merge may bring one whose source has meanwhile been replaced, and is gone."""
        return source_keys(portion) <= self.sources.keys()

    def _read_lines(self) -> None:
        backed = {
            files.stem(said): said
            for portion in filter(self.is_whole, self.portions.values())
            if (said := files.line_of(portion))
        }
        orphans = [files.line_of(p) for p in self.portions.values() if not self.is_whole(p)]
        for path, lines in self.lines.items():
            for line in lines:
                try:
                    stem = files.stem(line.said)
                except _MALFORMED:
                    stem = ""
                if line.said != backed.get(stem) and not (
                    "sizes" not in line.said and line.said in orphans
                ):
                    self.unchecked.setdefault(path, []).append((line, self._proposal(line)))
                if (other := self.stems.setdefault(stem, line)) is not line:
                    raise InputError(
                        f"{line.where}: {other.where} has a winner for this problem too. Keep one."
                    )

    def _proposal(self, line: Line) -> Proposal:
        said = line.said
        try:
            if "threshold" in said or said.get("backend") == "":
                raise InputError(
                    "This line was edited, and `workbench verify` can check only the winner of a "
                    "template. Restore it with git."
                )
            for key in said.keys() - {*_KEYS}:
                raise InputError(f"Unknown key '{key}'. {suggest(key, _KEYS)}")
            if said.get("name") != self.name:
                raise fields.wrong("name", f"'{self.name}' in this folder", said.get("name"))
            sizes = fields.typed(said.get("sizes"), dict, "sizes")
            return Proposal(
                self.name,
                fields.values(said.get("options"), "options"),
                {name: fields.size(size, name) for name, size in sizes.items()},
                fields.word(said.get("backend"), "backend"),
                fields.word(said.get("device"), "device"),
                fields.values(said.get("config"), "config"),
                fields.typed(said.get("pinned", False), bool, "pinned"),
            )
        except InputError as error:
            raise InputError(f"{line.where}: {error}") from None

    @property
    def proposals(self) -> list[tuple[Proposal, str]]:
        """Each with the time of the last event that the folder has for its problem."""
        histories = (portion for portion in self.portions.values() if "events" in portion)
        latest = {files.stem(files.subject(p)): p["events"][-1]["created_at"] for p in histories}
        listed = (each for lines in self.unchecked.values() for each in lines)
        return [(proposal, latest.get(files.stem(line.said), "")) for line, proposal in listed]

    @property
    def deleted(self) -> list[Fields]:
        """The lines that are gone, although their checks are there."""
        lines = filter(None, map(files.line_of, self.portions.values()))
        return [line for line in lines if files.stem(line) not in self.stems]

    def shown(self) -> Iterator[Portion]:
        """All but those of deleted lines."""
        for portion in self.portions.values():
            if not (line := files.line_of(portion)) or files.stem(line) in self.stems:
                yield portion

    def remarks(self) -> Iterator[str]:
        """For an import."""
        if deleted := self.deleted:
            yield (
                f"{counted(len(deleted), 'line')} of '{self.name}' had been deleted, such as "
                f"{files.stem(deleted[0])}.json. That takes nothing from a database which has it. "
                "To end a winner, use `workbench winners --retire`, and export."
            )
        whole = filter(self.is_whole, self.portions.values())
        if lacking := set().union(*map(proof_digests, whole)) - self.proofs.keys():
            yield (
                f"{self.path / CHECKS} lacks {counted(len(lacking), 'proof')}, so those winners "
                "will be refused under another driver. Restore them with git."
            )

    def is_current(self, key: str) -> bool:
        own = read_source(self.sources[key])
        return any(same_source(own, read_source(self.sources[k])) for k in self.current.values())

    def check_sources(self) -> None:
        for name in sorted(self.edited):
            what = (
                "was edited after it was exported" if (self.path / name).exists() else "is missing"
            )
            raise InputError(
                f"{self.path / name} {what}, so the winners beside it are for another text. "
                "Restore it with git. If that text is meant, as when git has merged two edits, "
                "tune it and export again."
            )


def read_folder(path: Path) -> list[KernelFolder]:
    """Each kernel's in an export, or the one that `path` is."""
    found = []
    for folder in [path] if is_kernels(path) else sorted(path.glob("*/")):
        if is_kernels(folder):
            found.append(KernelFolder(folder))
        elif any(folder.glob("*/*.json")) and any(folder.glob(f"{folder.name}.*")):
            raise InputError(f"{folder} lacks {CHECKS}/sources. Commit that too, or restore it.")
    if not found:
        raise InputError("It is a folder, but not one that `export --format text` wrote.")
    return found


def is_kernels(folder: Path) -> bool:
    return any(folder.glob(f"{CHECKS}/sources/*.b64"))


def snapshot_of(kernels: Sequence[KernelFolder]) -> Snapshot:
    """As if they were one database, in which each name has the source that its folder shows."""
    portions: list[Portion] = []
    try:
        for kernel in kernels:
            current = set(filter(kernel.is_current, kernel.sources))
            own = [
                p
                for p in filter(kernel.is_whole, kernel.shown())
                if "variants" not in p or source_keys(p) <= current
            ]
            portions += [*implied_defaults(own, current.__contains__), *own]
            left = ({"identity": i, "created_at": moment} for i, moment in kernel.ancestors.items())
            proofs = ({"digest": d, "data": data} for d, data in kernel.proofs.items())
            portions.append(
                {"ancestors": [row | {"name": kernel.name} for row in left], "proofs": [*proofs]}
            )
        sources = {key: row for kernel in kernels for key, row in kernel.sources.items()}
        return checked_snapshot(joined(portions, sources))
    except InputError:
        raise
    except _MALFORMED:
        raise InputError(f"Its {CHECKS} are not as they were exported. Restore them.") from None
