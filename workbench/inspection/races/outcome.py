"""What a race check finds."""

from dataclasses import dataclass
from typing import Any

from ...runtime.values import Values, describe
from .findings import Finding


@dataclass(frozen=True, repr=False)
class RaceReport:
    config: Values
    #: "ok" only if every run ended and nothing was found; "wrong" if something was; else as for
    #: a trial.
    status: str
    message: str = ""
    #: The sizes of each run that ended.
    sizes: tuple[Values, ...] = ()
    findings: tuple[Finding, ...] = ()
    #: What the check didn't cover.
    notes: tuple[str, ...] = ()
    #: The compiler's, if the build failed.
    log: str = ""

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"findings": [finding.to_dict() for finding in self.findings]}

    def __str__(self) -> str:
        head = " ".join(filter(None, ("Oclgrind", describe(self.config))))
        lines = [*map(str, self.findings), *(f"note: {note}" for note in self.notes)]
        return "\n".join([*lines, f"{head}: {self.status}: {self.message}"])

    def __repr__(self) -> str:
        return str(self)
