"""A report as plain numbers, under the keys of `names.py`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

_ATOMICS = ("ATOM", "ATOMG", "ATOMS", "RED", "REDG")


class Instruction(NamedTuple):
    #: Without its modifiers, as "LDG".
    opcode: str
    #: None where the report can't tell.
    file: str | None
    line: int | None
    #: Zeros are left out. Its samples in each state are under "stall_" and the reason.
    counts: Mapping[str, float]
    #: In bytes, from the start of the kernel.
    offset: int = 0

    @property
    def is_atomic(self) -> bool:
        return self.opcode in _ATOMICS

    def of(self, key: str) -> float:
        return self.counts.get(key, 0)

    def excess(self, key: str) -> float:
        """Its "sectors" or "wavefronts" beyond the fewest that could have carried the data."""
        return max(self.of(key) - self.of(f"ideal_{key}"), 0)


class Launch(NamedTuple):
    kernel: str
    metrics: Mapping[str, float]
    instructions: Sequence[Instruction]
    #: The kernel's mangled name.
    symbol: str = ""


def totals(instructions: Iterable[Instruction]) -> dict[str, float]:
    """The sums of their counts, with "wasted_sectors" and "bank_conflicts". Absent keys give 0."""
    sums: dict[str, float] = defaultdict(float)
    for each in instructions:
        for key, value in each.counts.items():
            sums[key] += value
        if each.is_atomic:  # a conflict between atomics is contention, which no layout cures
            sums["atomics"] += each.of("lanes")
        else:
            sums["wasted_sectors"] += each.excess("sectors")
            sums["bank_conflicts"] += each.excess("wavefronts")
    return sums


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def shares_of_time(launches: Sequence[Launch]) -> list[float]:
    times = [launch.metrics.get("nanoseconds") or 1 for launch in launches]
    return [time / sum(times) for time in times]
