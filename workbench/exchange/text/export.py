"""Writing a text export. What its folder holds of other people's work is merged, not replaced."""

from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy.orm import Session

from ...runtime.devices import Device
from ...runtime.errors import InputError, NotFoundError
from ...runtime.plan import Point
from ...runtime.sources import read_source, same_source
from ...runtime.values import counted
from ...store.merge import merge
from ...store.models import after
from ...store.names import overlapping
from ...store.portions import Fields, Portion, Portions, effect, essence, proof_digests, source_keys
from ...store.proposals import open_proposals, replace_proposals
from ...store.shared import rows
from ...store.snapshot import read_snapshot
from ...store.store import scratch_copy
from ...template.text import trimmed
from ..records import asks_for, kernel_names, nothing_found, records, wanted
from ..request import Output, Request
from ..sqlite_file import database
from . import files
from .files import CHECKS
from .reading import KernelFolder, is_kernels, snapshot_of


def _path_of(portion: Portion) -> str:
    return f"{CHECKS}/{files.stem(files.subject(portion))}.b64"


class _Kernel:
    """One kernel's new files, from a database into which its `old` ones were merged."""

    def __init__(
        self, request: Request, transaction: Session, name: str, old: KernelFolder | None
    ) -> None:
        self._request, self._name, self._old = request, name, old
        self._stored = Portions(transaction, name)
        self._open = {proposal.slot for proposal in open_proposals(transaction, name)}
        self.files: dict[str, bytes] = dict([files.ATTRIBUTES])
        self.notes: list[str] = []
        self.has_any = False

    def _is_wanted(self, portion: Portion) -> bool:
        about, device = files.subject(portion), Device.stored(portion["devices"][0])
        if "sizes" in about:
            return asks_for(self._request, device, Point(about["options"], about["sizes"]))
        at = self._request.at
        fits = all(at.get(name, value) == value for name, value in about["options"].items())
        return fits and (not device.name or wanted(self._request, device))

    def _portions(self) -> dict[str, Portion]:
        """By path. The folder's stays unless the database has something new to say of it."""
        own = {_path_of(p): p for p in (*self._stored.of_problems(), *self._stored.of_rules())}
        own = {path: portion for path, portion in own.items() if self._is_wanted(portion)}
        self.has_any = bool(own)
        earlier = list(self._old.shown()) if self._old else []
        for portion in (portion for portion in earlier if "variants" not in portion):
            new = own.get(path := _path_of(portion), {})
            is_lacked = "slots" in portion and "slots" not in new
            if (
                is_lacked
                or not self._is_wanted(portion)
                or (new and effect(new) == effect(portion))
            ):
                own[path] = portion
        defaults = [portion for portion in earlier if "variants" in portion]
        known = {effect(portion): portion for portion in defaults}
        kept = [portion for portion in defaults if not self._is_wanted(portion)]
        for new in filter(self._is_wanted, self._stored.of_defaults(own.values())):
            kept.append(known.get(effect(new), new))
        return own | {f"{CHECKS}/defaults/{essence(portion)}.b64": portion for portion in kept}

    def _put(self, path: str, content: object) -> None:
        if self._old and self._old.checks.get(path) == content:
            self._keep(path)
        else:
            self.files[path] = files.packed(self._name, content)

    def _keep(self, path: str) -> None:
        """With the line ends and the format that it has."""
        assert self._old is not None
        self.files[path] = (self._old.path / path).read_bytes()

    def _put_lines(self, portions: dict[str, Portion]) -> None:
        lines: dict[str, list[Fields]] = {}
        unchecked = set()
        for path, listed in self._old.unchecked.items() if self._old else ():
            for line, proposal in listed:
                if proposal.slot in self._open:
                    lines.setdefault(path, []).append(line.said)
                    unchecked.add(files.stem(line.said))
        for portion in portions.values():
            if (said := files.line_of(portion)) and (stem := files.stem(said)) not in unchecked:
                lines.setdefault(f"{stem}.json", []).insert(0, said)
        for path, listed_now in lines.items():
            if self._old and [line.said for line in self._old.lines.get(path, ())] == listed_now:
                self._keep(path)
            else:
                self.files[path] = files.spelled(listed_now)
        if unchecked:
            self.notes.append(
                f"'{self._name}' has {counted(len(unchecked), 'unchecked line')} there, left as it "
                "is. Import the folder, run `workbench verify`, and export again."
            )
        if self._old:
            stems = {files.stem(said) for listed_now in lines.values() for said in listed_now}
            gone = [line.where for stem, line in self._old.stems.items() if stem not in stems]
            back = [said for said in self._old.deleted if files.stem(said) in stems]
            if gone:
                self.notes.append(
                    f"{counted(len(gone), 'line')} went, since the database has retired, withdrawn "
                    f"or replaced what it said: {', '.join(gone[:3])}{', …' * (len(gone) > 3)}."
                )
            if back:
                self.notes.append(
                    f"{counted(len(back), 'deleted line')} of '{self._name}' came back from the "
                    "database. To end a winner, use `workbench winners --retire`, and export again."
                )

    def _put_sources(self, current: Sequence[str]) -> None:
        old = self._old
        for source in map(self._stored.sources.__getitem__, current):
            self.files[name := files.source_name(self._name, source)] = source["text"].encode()
            if old and name in old.current and (old.path / name).exists():
                is_same = trimmed(files.read_text(old.path / name)) == source["text"]
                if is_same or (name in old.reworded and old.sources[old.current[name]] == source):
                    self._keep(name)
                elif not same_source(
                    *map(read_source, (source, was := old.sources[old.current[name]]))
                ):
                    self.notes.append(
                        f"{old.path / name} is now the source {source['hash'][:8]}, in place of "
                        f"{was['hash'][:8]}."
                    )

    def _ancestors(self, current: Sequence[str]) -> dict[str, str]:
        """Raises unless each source of the folder's is current, or was left for one that is."""
        ours = [read_source(self._stored.sources[key]) for key in current]
        found, old = self._stored.ancestors(), self._old
        texts = {self._stored.sources[key]["text"] for key in current}
        for name, key in old.current.items() if old else ():
            assert old is not None
            # Git may have merged two edits into the very text that has since been tuned here.
            is_merged = name in old.edited and old.texts.get(name) in texts
            for theirs in map(
                read_source, old.sources.values() if is_merged else [old.sources[key]]
            ):
                for rival in ours:
                    they_left = old.ancestors.get(rival.plan.identity, "")
                    if (
                        same_source(rival, theirs)
                        or not overlapping([rival], theirs)
                        or found.get(theirs.plan.identity, "") > they_left
                        or (theirs.is_packaged and rival.is_packaged)
                    ):
                        continue
                    if not (is_merged or self._request.force):
                        raise InputError(
                            f"{old.path} has the source {theirs.hash[:8]}, from which the "
                            f"database's {rival.hash[:8]} doesn't descend, so nothing was written. "
                            f"Look at {name} there. If yours is to replace it, use "
                            "`workbench export --force`: its lines then wait for a sweep. "
                            "If not, tune that source here."
                        )
                    found[theirs.plan.identity] = after(they_left, *found.values())
        for identity, moment in old.ancestors.items() if old else ():
            found[identity] = max(moment, found.get(identity, ""))
        return {i: moment for i, moment in found.items() if all(s.plan.identity != i for s in ours)}

    def make(self) -> None:
        portions, current = self._portions(), self._stored.current()
        for identity, moment in self._ancestors(current).items():
            digits = "".join(filter(str.isdigit, moment[:23]))
            self._put(f"{CHECKS}/ancestors/{identity[:16]}-{digits}.b64", [identity, moment])
        sources = (self._old.sources if self._old else {}) | self._stored.sources
        for key in {*current}.union(*map(source_keys, portions.values())) & sources.keys():
            self._put(f"{CHECKS}/sources/{key}.b64", sources[key])
        for digest in set().union(*map(proof_digests, portions.values())):
            if proof := self._stored.proof(digest):
                self._put(f"{CHECKS}/proofs/{digest}.b64", proof)
        for path, portion in portions.items():
            self._put(path, portion)
        self._put_lines(portions)
        self._put_sources(current)
        if self._old and (self._old.path / files.ATTRIBUTES[0]).is_file():
            self._keep(files.ATTRIBUTES[0])


def _names(request: Request) -> list[str]:
    """With those whose last winner is gone, since their lines must go too."""
    sql = "SELECT name FROM slots UNION SELECT name FROM rules"
    with request.store.reading() as transaction:
        known = [row[0] for row in rows(transaction, sql) if request.name in (None, row[0])]
    return known or kernel_names(request)


def _earlier(request: Request, name: str) -> tuple[KernelFolder | None, dict[str, bool]]:
    """What the folder has of a kernel, and its files, each with whether it may be replaced."""
    if not (request.folder and is_kernels(folder := request.folder / files.file_name(name))):
        return None, {}
    try:
        old = KernelFolder(folder)
        if old.name != name:
            raise InputError(f"{folder} holds '{old.name}', not '{name}'. Move it.")
    except InputError as error:
        if not request.force:
            raise InputError(f"Nothing was written. {error}") from None
        found = (*folder.glob("*/*.json"), *folder.glob(f"{CHECKS}/*/*.b64"))
        return None, {path.relative_to(folder).as_posix(): True for path in found}
    return old, {p: p not in old.edited for p in old.paths if (folder / p).exists()}


def _merge_into(transaction: Session, request: Request, old: Sequence[KernelFolder]) -> list[str]:
    """Shipped winners too, if they are asked for. Returns notes."""
    if request.shipped or (request.name and not old):
        with suppress(NotFoundError):
            if shipped := [record for record in records(request) if record.shipped]:
                content = database(request, shipped, [])
                merge(transaction, read_snapshot(request.store.path, content))
    if not old:
        return []
    added = merge(transaction, snapshot_of(old)).added
    proposals = [] if request.force else [each for kernel in old for each in kernel.proposals]
    replace_proposals(transaction, [kernel.name for kernel in old], proposals)
    return [
        f"{request.folder} has winners or history that the database lacks. They stay there, and "
        f"`workbench import {request.folder}` brings them here."
    ] * bool(added["events"] or added["rules"])


def render(request: Request) -> Output:
    earlier = {name: _earlier(request, name) for name in _names(request)}
    merged = [old for old, _ in earlier.values() if old]
    content: dict[str, bytes] = {}
    owned: dict[str, bool] = {}
    with scratch_copy(request.store.path) as store, store.writing() as transaction:
        notes = _merge_into(transaction, request, merged)
        for name, (old, paths) in earlier.items():
            new = _Kernel(request, transaction, name, old)
            new.make()
            if new.has_any:
                prefix = files.file_name(name)
                content |= {f"{prefix}/{path}": data for path, data in new.files.items()}
                owned |= {f"{prefix}/{path}": is_ours for path, is_ours in paths.items()}
                notes += new.notes
    if not content:
        raise nothing_found(request)
    return Output(request.stem, content, tuple(notes), owned=owned)
