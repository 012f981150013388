"""A configuration's profile: all that could be found out here, and the few things to try next."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ...runtime.errors import NotFoundError
from ...runtime.values import Values, describe
from ...tuning.edits import ratio_in_words
from ...tuning.trial import duration
from .outcome import Finding, Line, Metrics

#: A metric that differs by less than this share is taken to be the same.
_LEAST_CHANGE = 0.05
_HEADLINE = (
    *("memory_percent", "compute_percent", "tensor_percent", "achieved_occupancy_percent"),
    *("occupancy_percent", "registers", "shared_bytes", "spill_bytes"),
)


class Change(NamedTuple):
    metric: str
    this: float
    against: float

    def __str__(self) -> str:
        return f"{label(self.metric)}: {figure(self.this)}, against {figure(self.against)}"


def headline(metrics: Metrics) -> Metrics:
    """The few that are worth a look in any kernel."""
    return {key: metrics[key] for key in _HEADLINE if key in metrics}


def label(metric: str) -> str:
    return metric.replace("_percent", " (%)").replace("_", " ")


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.3g}"


def place(finding: Finding) -> str:
    return f"{finding.file}:{finding.line}" if finding.line else "the whole kernel"


@dataclass(frozen=True, repr=False)
class Profile:
    """Made by `profile`."""

    name: str
    config: Values
    #: What was compiled for, and the device that ran it. Either may be None.
    target: str | None
    device: str | None
    #: As for a trial.
    status: str = "ok"
    message: str = ""
    #: From runs without the profiler.
    time_ms: float | None = None
    #: The costliest first.
    findings: tuple[Finding, ...] = ()
    metrics: Metrics = field(default_factory=dict)
    lines: tuple[Line, ...] = ()
    missing: tuple[str, ...] = ()
    against: "Profile | None" = None
    #: The profiler's own file. Empty if none ran.
    report: bytes = b""

    @property
    def changes(self) -> list[Change]:
        """The metrics that differ from the configuration `against`, the most different first."""
        other = self.against.metrics if self.against else {}
        found = [Change(key, own, other[key]) for key, own in self.metrics.items() if key in other]

        def share(change: Change) -> float:
            least = 10.0 if change.metric.endswith("_percent") else 1.0  # or noise would lead
            return abs(change.this - change.against) / max(*map(abs, change[1:]), least)

        return sorted((each for each in found if share(each) >= _LEAST_CHANGE), key=share)[::-1]

    def comparison(self) -> list[str]:
        """Sentences on the configuration `against`, without the `changes`."""
        if (other := self.against) is None:
            return []
        differing = describe({k: v for k, v in other.config.items() if v != self.config[k]})
        said = [f"Against {differing or 'the same configuration'}"]
        if other.status != "ok":
            said[0] += f", which ends as {other.status}: {other.message}".rstrip(".")
        elif self.time_ms and other.time_ms:
            ratio = ratio_in_words(other.time_ms / self.time_ms)
            said[0] += f" ({duration(other.time_ms)}), it is {ratio}"
        said[0] += "." if self.changes else ". No metric differs by 5% or more."
        own = {finding.kind for finding in self.findings}
        only = (finding for finding in other.findings if finding.kind not in own)
        return said + [f"Only that one has, at {place(each)}: {each.message}" for each in only]

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Write the report for the profiler's viewer. Only a report is replaced, unless `force`."""
        from ...exchange.request import Output
        from ...exchange.writing import write  # and with it SQLAlchemy

        if not self.report:
            raise NotFoundError(f"No profiler ran, so there is no report. {' '.join(self.missing)}")
        write(Output(Path(path).name, self.report, kind="profile"), Path(path).expanduser(), force)
        return Path(path)

    def to_dict(self) -> dict[str, Any]:
        """The profile as plain data for JSON."""
        plain = ("name", "config", "target", "device", "status", "message", "time_ms", "metrics")
        return {key: getattr(self, key) for key in plain} | {
            "findings": [finding._asdict() for finding in self.findings],
            "lines": [line._asdict() for line in self.lines],
            "missing": list(self.missing),
            "against": self.against and self.against.to_dict(),
            "changes": [change._asdict() for change in self.changes],
        }

    def __repr__(self) -> str:
        where = " on ".join(filter(None, (self.name, self.device or self.target)))
        time = duration(self.time_ms) if self.time_ms else ""
        said = [": ".join(filter(None, (f"Profile of {where}", describe(self.config), time)))]
        said += [f"{self.status}: {self.message}"] * (self.status != "ok")
        said += (
            f"  {label(key)}: {figure(value)}" for key, value in headline(self.metrics).items()
        )
        said += (f"{n}. {place(f)}: {f.message}" for n, f in enumerate(self.findings, 1))
        said += ["Nothing was found."] * bool(self.metrics and not self.findings)
        said += [*self.comparison(), *(f"  {change}" for change in self.changes)]
        return "\n".join([*said, *(f"missing: {text}" for text in self.missing)])
