"""What a trace says of a sweep's problems, and what was left out."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ....runtime.values import counted

_OF = {
    "device": "the trace's time in kernels",
    "host": "the trace's time on the host",
    "calls": "their calls, since the trace has no times",
}


class Weight(NamedTuple):
    calls: int
    #: Of the time of all the sweep's problems.
    share: float


class Skipped(NamedTuple):
    reason: str
    calls: int
    #: Of the trace's time.
    share: float
    #: The heaviest of these calls.
    example: str

    def __str__(self) -> str:
        return (
            f"Skipped {counted(self.calls, 'call')} {self.reason}, such as {self.example}: "
            f"{self.share:.1%} of the time."
        )


@dataclass(frozen=True)
class Workload:
    file: str
    operators: list[str]
    #: Why these operators were taken.
    reason: str
    #: What the shares are shares of: "device" or "host" time, or "calls".
    clock: str
    #: Those that were taken, and their share of the trace's time.
    calls: int
    share: float
    #: One for each problem, the heaviest first.
    weights: list[Weight]
    skipped: list[Skipped]
    remarks: list[str]

    def summary(self) -> list[str]:
        *most, last = self.operators
        names = f"{', '.join(most)} and {last}" if most else last
        taken = (
            f"From {self.file}: {counted(self.calls, 'call')} of {names}, {self.reason}. They give "
            f"{counted(len(self.weights), 'problem')}, and {self.share:.1%} of {_OF[self.clock]}."
        )
        return [taken, *map(str, self.skipped), *self.remarks]

    def to_dict(self) -> dict[str, Any]:
        plain = ("file", "operators", "clock", "calls", "share")
        skipped = [each._asdict() for each in self.skipped]
        return {name: getattr(self, name) for name in plain} | {"skipped": skipped}
