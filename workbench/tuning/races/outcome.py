"""What a race check finds."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...runtime.errors import Location
from ...runtime.plan import Scope
from ...runtime.values import Values, describe
from ...template.diagnostics import locate


class Place(NamedTuple):
    """One side of a finding."""

    #: None where the tool can't tell.
    where: Location | None
    #: That line of the source.
    text: str
    #: The work-item that was seen there first.
    who: str

    def to_dict(self) -> dict[str, Any]:
        where = self.where._asdict() if self.where else dict.fromkeys(Location._fields)
        return {**where, "text": self.text, "who": self.who}

    def __str__(self) -> str:
        return f"{self.where or 'unknown line'}: {self.text}  [{self.who}]".removesuffix("  []")


def place_at(scope: Scope, line: int, column: int, who: str) -> Place:
    """From a line of the code that the compiler was given."""
    lines = scope.plan.code.split("\n")
    if not 0 < line <= len(lines):
        return Place(None, "", who)
    return Place(locate(scope, line, max(column, 1)), lines[line - 1].strip(), who)


@dataclass(frozen=True)
class Hazard:
    #: "race", "access" (out of bounds or misaligned), "divergence" or "other".
    kind: str
    message: str
    kernel: str
    places: tuple[Place, ...]
    #: The sizes at which it was seen first.
    sizes: Values
    #: How often the tool reported it.
    count: int = 1

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"places": [place.to_dict() for place in self.places]}

    @property
    def is_global(self) -> bool:
        """Whether it is about the problem's buffers, and not about the inside of a work-group."""
        inside = re.search("(local|private|shared) memory", self.message)
        return self.kind in ("race", "access") and not inside

    @property
    def headline(self) -> str:
        where = next((f"{place.where}: " for place in self.places if place.where), "")
        return f"{where}{self.message}"

    @property
    def circumstances(self) -> str:
        at = self.sizes and f"at {describe(self.sizes)}"
        times = self.count > 1 and f"{self.count:,} times"
        return ", ".join(p for p in (self.kernel and f"in {self.kernel}", at, times) if p)

    def __str__(self) -> str:
        sides = (f"    {place}" for place in self.places)
        return "\n".join([f"{self.headline} ({self.circumstances})", *sides])


@dataclass(frozen=True, repr=False)
class RaceReport:
    config: Values
    #: "ok" only if every run ended and nothing was found; "wrong" if something was; else as for
    #: a trial.
    status: str
    message: str = ""
    #: The sizes of each run that ended.
    sizes: tuple[Values, ...] = ()
    findings: tuple[Hazard, ...] = ()
    #: What the check didn't cover.
    notes: tuple[str, ...] = ()
    #: The compiler's, if the build failed.
    log: str = ""
    #: "oclgrind", "racecheck", "interpreter" or "emulator".
    tool: str = "oclgrind"

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"findings": [finding.to_dict() for finding in self.findings]}

    def __repr__(self) -> str:
        head = " ".join(filter(None, (self.tool.capitalize(), describe(self.config))))
        lines = [*map(str, self.findings), *(f"note: {note}" for note in self.notes)]
        return "\n".join([*lines, f"{head}: {self.status}: {self.message}"])
