"""What a format's module is given, and what it gives back.

Each module has one function, `render(request: Request) -> Output`. It writes nothing, and equal
winners must give equal bytes: no date, row number or path of this machine.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..runtime.errors import InputError, suggest
from ..runtime.values import Values
from ..store.store import Store


@dataclass(frozen=True)
class Request:
    store: Store
    #: One kernel, or None for all that the database holds.
    name: str | None = None
    #: Part of a device's name, a driver, or a description such as "vendor=ARM,type=GPU".
    device: str | None = None
    #: The sizes and options that a problem must have.
    at: Values = field(default_factory=dict)
    #: Whether a built-in's shipped winners are wanted. None leaves it to the format.
    shipped: bool | None = None
    #: The name and the text of a user's `@VAR@` template.
    template: tuple[str, str] | None = None
    #: What `--set NAME=VALUE` gave. A name that is given again has several values.
    values: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: Whether to write every combination, and not only those that won.
    combinations: bool = False
    #: Where it will be written, for a format that goes on from what is there, unless `force`.
    folder: Path | None = None
    force: bool = False

    @property
    def stem(self) -> str:
        """A name for the export that is safe as a file's name and as an identifier."""
        return identifier(self.name or "winners")

    def settings(self, *known: str) -> dict[str, str]:
        """`values`, for a format that takes these names, each at most once."""
        for name, given in self.values.items():
            if name not in known:
                raise InputError(f"This format has no setting '{name}'. {suggest(name, known)}")
            if len(given) > 1:
                raise InputError(f"'{name}' is given twice.")
        return {name: given[0] for name, given in self.values.items()}


class Output(NamedTuple):
    #: The name of the file, or of the folder, where the user gives none.
    name: str
    #: One file, or a folder's files by their relative paths.
    content: bytes | Mapping[str, bytes]
    #: Sentences for the user, on what was left out or not checked.
    notes: tuple[str, ...] = ()
    #: The kind of file that it may replace. A format's module leaves this out.
    kind: str = ""
    #: From a format that reads its folder: its earlier files, each with whether it is intact.
    owned: Mapping[str, bool] | None = None


def identifier(name: str) -> str:
    """`name` in letters, digits and underscores, with a letter first."""
    word = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:80]
    return word if word[:1].isalpha() else f"kernel_{word}".rstrip("_")
