"""The outcome of trying one configuration."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from statistics import median
from typing import Any

from ..runtime.values import Values, describe
from ..template.diagnostics import Diagnostic
from .measuring.sampling import spread

STATUSES = ("ok", "invalid", "compile_error", "launch_error", "wrong", "timeout", "crashed")


def duration(ms: float) -> str:
    """A time in the unit that suits it."""
    value, unit = (ms * 1000, "µs") if ms < 1 else (ms, "ms") if ms < 1000 else (ms / 1000, "s")
    return f"{value:.{2 if value < 10 else 1}f} {unit}"


def rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True, repr=False)
class Trial:
    """The outcome of building, checking and timing one configuration.

    Only a trial whose status is "ok" has a time. It too has none if the device's timer can't be
    believed, and its message then says so.

    Attributes:
        config: Each knob's value.
        status: The verdict: "ok", "invalid", "compile_error", "launch_error", "wrong", "timeout" or
            "crashed".
        message: Why it failed.
        samples: The measured times, in milliseconds for one run.
        checked_against: "expect", or "default" if some output was only compared with that of the
            default configuration.
        cache: Whether it was timed with "cold" or "hot" caches.
        batch: The number of runs of which each sample is the mean.
        flops, bytes: The operations and the memory traffic of one run, or None.
        flags: The compiler's options.
        resources: `registers`, `local_bytes` and `spills`, where the driver tells them.
        diagnostics: The compiler's messages, with their places in the source.
        log: The compiler's log.
        output: What the kernel printed in its first run.
        mismatch: For a wrong result, the `output`'s name and `shape`, the `count` of wrong values,
            and a coarse `grid` with the share of wrong elements in each cell.
        fingerprint: A hash that is equal for configurations that launch the same binary in the same
            way.
        reused: Whether it was read from the database instead of being measured now.
        depth: How far its check went: "quick", "full" or "wide".
        launches: Each launch's `kernel` and `time_ms`. A search doesn't time them.

    Example:
        >>> trial = problem.run(WG=64)
        >>> trial.ok, trial.config, trial.depth
        (True, {'WG': 64}, 'full')
    """

    config: Values
    status: str
    message: str = ""
    samples: tuple[float, ...] = ()
    checked_against: str = "expect"
    cache: str = "cold"
    batch: int = 1
    flops: float | None = None
    bytes: float | None = None
    flags: tuple[str, ...] = ()
    resources: dict[str, int] = field(default_factory=dict)
    diagnostics: tuple[Diagnostic, ...] = ()
    log: str = ""
    output: str = ""
    mismatch: dict[str, Any] | None = None
    fingerprint: str = ""
    reused: bool = False
    depth: str = "quick"
    launches: tuple[dict[str, Any], ...] = ()

    @property
    def ok(self) -> bool:
        """Whether the status is "ok"."""
        return self.status == "ok"

    @property
    def time_ms(self) -> float | None:
        """The median of the samples, or None."""
        return median(self.samples) if self.ok and self.samples else None

    @property
    def spread_ms(self) -> float | None:
        """Half the distance between the quartiles of the samples, or None."""
        return spread(self.samples) if self.ok and self.samples else None

    @property
    def gb_per_s(self) -> float | None:
        """The rate of memory traffic that `bytes` and the time give, or None."""
        return self.bytes / self.time_ms / 1e6 if self.bytes and self.time_ms else None

    @property
    def gflop_per_s(self) -> float | None:
        """The rate of arithmetic that `flops` and the time give, or None."""
        return self.flops / self.time_ms / 1e6 if self.flops and self.time_ms else None

    def to_dict(self) -> dict[str, Any]:
        """Return the trial as plain data for JSON.

        Example:
            >>> study.best.to_dict()["checked_against"]
            'expect'
        """
        derived = ("time_ms", "spread_ms", "gb_per_s", "gflop_per_s")
        names = ("status", "config", *derived, *(spec.name for spec in fields(self)))
        data = {name: getattr(self, name) for name in names}
        return data | {"diagnostics": [diagnostic.to_dict() for diagnostic in self.diagnostics]}

    def outcome(self) -> str:
        """Return the time and the rates, or the failure, in one line.

        Example:
            >>> print(study.best.outcome())
            ok: ... ± ... GB/s
        """
        if self.time_ms is None:
            return f"{self.status}: {self.message}"
        parts = [f"{duration(self.time_ms)} ± {duration(self.spread_ms or 0)}"]
        rates = {"GB/s": self.gb_per_s, "GFLOP/s": self.gflop_per_s}
        parts += [f"{rate(value)} {unit}" for unit, value in rates.items() if value]
        if self.cache == "hot":
            parts.append("hot cache")
        if self.checked_against == "default":
            parts.append("no expect: compared with the default configuration only")
        return f"ok: {', '.join(parts)}"

    def __repr__(self) -> str:
        return f"<Trial {describe(self.config) or '(no knobs)'} | {self.outcome()}>"


def launch_times(trial: Trial) -> str:
    """In one line. Nothing, unless there are several."""
    times = (f"{each['kernel']} {duration(each['time_ms'])}" for each in trial.launches)
    return f"Launches: {', '.join(times)}" if trial.launches[1:] else ""


def why_no_winner(trials: Sequence[Trial]) -> str:
    """For a search that ended with these trials and without a best one."""
    if right := next((trial for trial in trials if trial.ok and not trial.samples), None):
        return f"{describe(right.config) or 'The kernel'} was right. {right.message}"
    first = f" The first ended as {trials[0].outcome()}" if trials else ""
    return f"No configuration was right.{first}"


def shared_with(measured: Trial, twin: Trial) -> Trial:
    """One outcome, for another configuration that has the same fingerprint."""
    return replace(measured, config=twin.config, flops=twin.flops, bytes=twin.bytes, reused=False)


def rejected(trial: Trial, message: str, depth: str) -> Trial:
    """The same trial without its time, after a deeper check has shown it wrong."""
    return replace(
        trial, status="wrong", message=message, samples=(), depth=depth, reused=False, launches=()
    )
