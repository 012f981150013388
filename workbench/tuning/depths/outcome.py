"""What the wide check finds."""

from dataclasses import dataclass, field
from typing import Any

from ...runtime.values import Values, counted, describe
from ..races.outcome import Place

#: Raised whenever the checks grow stricter, so that no trial that weaker ones passed is reused.
CHECKER_REVISION = 2
#: How races were sought, as a winner records it, and in words.
RACE_CHECKS = {
    "oclgrind": "Oclgrind found no race",
    "racecheck": "compute-sanitizer found no race",
    "interpreter": "Triton's interpreter found no race between programs",
    "emulator": "the emulator found no race between waves in shared memory",
    "repeats": "no race checker could run it, but repeated runs beside other work agreed",
    "allowed": "its races are allowed",
}


def advised(message: str, advice: str) -> str:
    """The message with a way out, unless it has one."""
    return message if "#pragma wb" in message else f"{message.rstrip('.')}. {advice}"


def _for_json(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_for_json(item) for item in value]
    return str(value).strip("()") if isinstance(value, complex) else value


@dataclass(frozen=True)
class Finding:
    """One way in which a configuration is wrong, with all that it takes to see that again."""

    #: "values", "repeat", "race", "sizes" or "scalars".
    kind: str
    message: str
    sizes: Values
    #: The kind of inputs that showed it, if they were not the stated ones.
    inputs: str = ""
    #: The scalar arguments that were not at their defaults.
    scalars: dict[str, Any] = field(default_factory=dict)
    #: For what a race checker saw, the lines of the source.
    places: tuple[Place, ...] = ()
    #: As in a trial.
    mismatch: dict[str, Any] | None = None
    #: The command, or else the Python, that repeats it.
    command: str = ""

    @property
    def bars(self) -> bool:
        """Whether it keeps the configuration from winning, and not just from being lent."""
        return self.kind not in ("sizes", "scalars")

    def to_dict(self) -> dict[str, Any]:
        scalars = {name: _for_json(value) for name, value in self.scalars.items()}
        return vars(self) | {"scalars": scalars, "places": [p.to_dict() for p in self.places]}

    def __str__(self) -> str:
        again = [f"    To repeat it: {self.command}"] * bool(self.command)
        return "\n".join(
            [f"{self.kind}: {self.message}", *(f"    {p}" for p in self.places), *again]
        )


@dataclass(frozen=True, repr=False)
class Check:
    """The outcome of the wide check. Its status is "ok" only if nothing was found."""

    config: Values
    #: As for a trial.
    status: str = "ok"
    message: str = ""
    findings: tuple[Finding, ...] = ()
    #: A key of `RACE_CHECKS`; empty if a race was found or the check didn't get that far.
    race_check: str = ""
    #: The other sizes at which it was right.
    other_sizes: tuple[Values, ...] = ()
    #: What the check couldn't cover.
    notes: tuple[str, ...] = ()
    #: As in a trial.
    checked_against: str = "expect"
    #: Why it may not serve other sizes: it failed at some, or couldn't be checked there.
    objection: str = ""

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def bar(self) -> str:
        """Why it can't win, if it can't."""
        barring = next((finding.message for finding in self.findings if finding.bars), "")
        return barring or ("" if self.ok or self.findings else self.message)

    @property
    def fixed_scalars(self) -> tuple[str, ...]:
        """The arguments for which only the default is known to work."""
        return tuple(dict.fromkeys(name for finding in self.findings for name in finding.scalars))

    def to_dict(self) -> dict[str, Any]:
        """The check as plain data for JSON."""
        shown = {name: value for name, value in vars(self).items() if name != "objection"}
        return shown | {"findings": [finding.to_dict() for finding in self.findings]}

    def __str__(self) -> str:
        count = len(self.findings)
        tally = counted(count, "finding") if count else self.message
        notes = (f"note: {note}" for note in self.notes)
        return "\n".join([*map(str, self.findings), *notes, f"{self.status}: {tally}"])

    def __repr__(self) -> str:
        return f"Check of {describe(self.config) or 'the one configuration'}\n{self}"
