"""What a profile finds, whether in machine code or in a card's counters."""

from dataclasses import dataclass, field
from typing import NamedTuple

#: By a name of ours, such as "registers" or "memory_percent".
Metrics = dict[str, float]


class Finding(NamedTuple):
    #: Such as "spill", "local_array", "narrow_loads", "double_precision", "occupancy",
    #: "uncoalesced", "bank_conflicts", "divergence" or "atomics".
    kind: str
    #: The figure, what it costs, and what to try.
    message: str
    #: In the user's own files. None if it is about the whole kernel.
    file: str | None
    line: int | None
    #: The share of the time that it is estimated to cost, by which findings are ranked.
    cost: float
    #: The key of the metric that shows it, and that a knob may move.
    metric: str = ""


class Line(NamedTuple):
    """One of the user's source lines."""

    file: str
    line: int
    #: Its share of the kernel's samples or, without a card, of its instructions.
    heat: float
    metrics: Metrics


@dataclass
class Evidence:
    """What one way of looking has found."""

    findings: list[Finding] = field(default_factory=list)
    metrics: Metrics = field(default_factory=dict)
    lines: list[Line] = field(default_factory=list)
    #: Each says what couldn't be measured here, why, and how to get it.
    missing: list[str] = field(default_factory=list)
    #: The profiler's own file, for its viewer.
    report: bytes = b""
