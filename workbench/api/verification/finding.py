"""What `verify` says of one winner."""

from dataclasses import asdict, dataclass
from typing import Any

from ...runtime.values import Values, describe


@dataclass(frozen=True)
class Finding:
    """What became of one winner."""

    #: Its number in `workbench winners`. None for a line of a text export that had no check.
    id: int | None
    name: str
    options: Values
    sizes: Values
    config: Values
    device: str
    backend: str
    #: The driver and the time that it was stored with.
    stored_driver: str
    stored_ms: float | None
    #: "ok", "partial", "slower", "edited", "unchecked", "skipped", or a failed trial's status.
    status: str
    message: str = ""
    driver: str | None = None
    time_ms: float | None = None
    #: Where its device is absent: what was done instead, and what that leaves out.
    done: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()

    @property
    def failed(self) -> bool:
        return self.status not in ("ok", "partial", "skipped")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def problem(self) -> str:
        return describe(self.options | self.sizes)
