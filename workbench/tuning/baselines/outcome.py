"""What became of a baseline."""

from dataclasses import dataclass
from typing import Any

from ..edits import ratio_in_words
from ..trial import Trial, duration


@dataclass(frozen=True, repr=False)
class Baseline:
    """Only one whose status is "ok" has a time."""

    name: str
    #: "numpy", "torch" or "cupy".
    library: str
    #: Its status may also be "skipped", or "error" if it raised.
    trial: Trial

    @property
    def status(self) -> str:
        return self.trial.status

    @property
    def message(self) -> str:
        """Why it has no time, or what to know about its time."""
        return self.trial.message

    @property
    def time_ms(self) -> float | None:
        return self.trial.time_ms

    def speedup(self, ours: Trial | None) -> float | None:
        """Its time over that of a trial."""
        return self.time_ms / ours.time_ms if self.time_ms and ours and ours.time_ms else None

    def to_dict(self, ours: Trial | None = None) -> dict[str, Any]:
        """The baseline as plain data for JSON, with its `speedup` beside that trial."""
        shown = ("status", "message", "time_ms", "spread_ms", "samples", "batch", "cache")
        own = {"name": self.name, "library": self.library, "speedup": self.speedup(ours)}
        return own | {key: getattr(self.trial, key) for key in shown}

    def beside(self, ours: Trial | None) -> str:
        """In one line."""
        if not self.time_ms:
            return f"Baseline {self.name}: {self.status}: {self.message}"
        gain = self.speedup(ours)
        ratio = f", so the kernel is {ratio_in_words(gain)}" if gain else ""
        return f"Baseline {self.name}: {duration(self.time_ms)}{ratio}. {self.message}".rstrip()

    def __repr__(self) -> str:
        return f"<{self.beside(None).removesuffix('.')}>"
