"""Source files from a user's `@VAR@` template, one for each distinct winner, with a CMake list.

The files are exactly what CMake would make, so where each came from is told in the list.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

from ...runtime.errors import InputError, suggest
from ...runtime.plan import Scope
from ...runtime.values import c_text, describe
from ..json_list import dump, fields
from ..quoting import one_line
from ..records import Record, for_code, provenance, value_names, values_of
from ..request import Output, Request, identifier
from .combinations import combinations
from .configure import PLACEHOLDER, Form, fill, missing

MOST_FILES = 10_000
_LONGEST_NAME = 150


@dataclass
class _Instance:
    values: dict[str, str]
    #: Those that it serves. A combination may have none.
    winners: list[Record] = field(default_factory=list)


class _Filler:
    """The template, and the values that the user gave for it."""

    def __init__(self, file: str, text: str, given: Mapping[str, Sequence[str]]) -> None:
        if "\0" in text:
            raise InputError(f"{file} is not a text file. Save it as UTF-8.")
        self.file, self.form, self.given = file, Form(text), given
        #: All names that count: the template's own, and those inside the values given for them.
        self.names = list(self.form.names)
        for name in self.names:
            inner = (found for value in given.get(name, ()) for found in PLACEHOLDER.findall(value))
            self.names += [other for other in dict.fromkeys(inner) if other not in self.names]
        #: Those that are read from a winner. `--set WG=@WG@u` reads the one that it replaces.
        self.read = [
            name
            for name in self.names
            if name not in given or any(f"@{name}@" in value for value in given[name])
        ]
        self._texts: dict[tuple[tuple[str, str], ...], str] = {}

    def instances(self, winner: Record, scope: Scope) -> Iterator[tuple[str, dict[str, str]]]:
        """The text and the values, for each choice among the names that were given several."""
        known = set(value_names(winner))
        found = ((name, scope.find(name)) for name in self.read if name in known)
        own = {name: c_text(value) for name, value in found if value is not None}
        given = {name: self.given[name] for name in self.names if name in self.given}
        for choice in itertools.product(*given.values()):
            chosen = dict(zip(given, choice, strict=True))
            values = {
                name: self._resolved([name], chosen, own, winner) if name in chosen else own[name]
                for name in self.form.names
                if name in chosen or name in own
            }
            if (key := tuple(values.items())) not in self._texts:
                text = self.form.decided(values)
                if lacking := missing(text, values):
                    raise self._refusal(lacking, winner)
                self._texts[key] = fill(text, values)
            yield self._texts[key], values

    def _resolved(
        self, chain: list[str], chosen: Mapping[str, str], own: Mapping[str, str], winner: Record
    ) -> str:
        """A given value may hold placeholders too."""
        values = dict(own)
        for name in PLACEHOLDER.findall(text := chosen[chain[-1]]):
            if name in chosen and name != chain[-1]:
                if name in chain:
                    raise InputError(f"The values of {', '.join(chain)} refer to each other.")
                values[name] = self._resolved([*chain, name], chosen, own, winner)
        if lacking := missing(text, values):
            raise self._refusal(lacking, winner)
        return fill(text, values)

    def _refusal(self, lacking: Sequence[str], winner: Record) -> InputError:
        lines = self.form.names
        places = ", ".join(
            f"@{name}@ ({f'{self.file}:{lines[name]}' if name in lines else 'in a --set value'})"
            for name in lacking
        )
        hint = suggest(lacking[0], {*value_names(winner), *self.given} - set(lines) - {*lacking})
        return InputError(
            f"{winner.name} has no value for {places}. Set one, as in {lacking[0]}=VALUE (--set). "
            f"{hint if hint.startswith('Did') else ''}".strip()
        )


def _collect(request: Request, filler: _Filler, winners: Sequence[Record]) -> dict[str, _Instance]:
    found: dict[str, _Instance] = {}

    def add(text: str, values: dict[str, str]) -> _Instance:
        if len(found) == MOST_FILES and text not in found:
            raise InputError(
                f"That would be over {MOST_FILES:,} files. Narrow it with --set, --at or --device."
            )
        return found.setdefault(text, _Instance(values))

    for winner in winners:
        for text, values in dict(filler.instances(winner, values_of(winner))).items():
            add(text, values).winners.append(winner)
    done: set[object] = set()
    for winner in winners if request.combinations else ():
        for scope in combinations(winner, filler.read, done):
            for text, values in filler.instances(winner, scope):
                add(text, values)
    return found


def _file_names(filler: _Filler, stem: str, ending: str, found: dict[str, _Instance]) -> list[str]:
    """From the values, so that a file keeps its name when others come and go."""
    telling = [
        n for n in filler.form.names if len(filler.given.get(n, ())) != 1 or n in filler.read
    ]
    names = []
    for instance in found.values():
        words = (instance.values.get(name, "") for name in telling)
        name = re.sub(r"[^a-z0-9]+", "_", "_".join([stem, *words]).lower()).rstrip("_")
        names.append(name[:_LONGEST_NAME])
    counts = Counter(names)
    return [
        f"{name}_{sha256(_bytes(text)).hexdigest()[:12]}{ending}"
        if counts[name] > 1 or ending in (".json", ".cmake")
        else f"{name}{ending}"
        for name, text in zip(names, found, strict=True)
    ]


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _cmake_list(stem: str, instances: Mapping[str, _Instance]) -> bytes:
    lines = [
        "# Written by `workbench export --format instances`. include() it to get this list.",
        f"set({stem.upper()}_SOURCES",
    ]
    for name, instance in instances.items():
        comments = [describe(instance.values)] if instance.values else []
        comments += (f"{winner.name}: {provenance(winner)}" for winner in instance.winners)
        lines += (f"  # {one_line(comment)}" for comment in comments)
        lines.append(f'  "${{CMAKE_CURRENT_LIST_DIR}}/{name}"')
    return "\n".join([*lines, ")\n"]).encode()


def _notes(filler: _Filler, winners: Sequence[Record]) -> Iterator[str]:
    own = {name for winner in winners for name in value_names(winner)}
    for name, values in filler.given.items():
        if name not in filler.names:
            yield f"{filler.file} has no @{name}@, so its value was not used."
        elif name in own and name not in filler.read:
            yield f"{name} was set, so the files may differ in it from what was measured."
        if any(re.search(r",\s*\w+=(?!=)", value) for value in values):
            yield f"The value of {name} runs on past its comma. Give each name its own --set."


def render(request: Request) -> Output:
    if request.template is None:
        raise InputError("instances needs a file with @VAR@ placeholders: give it as --template.")
    filler = _Filler(*request.template, request.values)
    winners, notes = for_code(request)
    found = _collect(request, filler, winners)

    bare = re.sub(r"\.in$", "", filler.file)
    ending = match[0] if (match := re.search(r"\.[A-Za-z0-9+]{1,10}$", bare)) else ""
    stem = identifier(bare.removesuffix(ending)).lower()
    if request.stem.lower() not in stem and request.name:  # a template may serve several kernels
        stem = f"{request.stem.lower()}_{stem}"
    texts = dict(sorted(zip(_file_names(filler, stem, ending, found), found, strict=True)))
    instances = {name: found[text] for name, text in texts.items()}
    index = [
        {"file": name, "values": instance.values, "winners": list(map(fields, instance.winners))}
        for name, instance in instances.items()
    ]
    files = {name: _bytes(text) for name, text in texts.items()}
    files[f"{stem}.cmake"] = _cmake_list(stem, instances)
    files[f"{stem}.json"] = dump({"instances": index})
    return Output(stem, files, (*notes, *_notes(filler, winners)))
