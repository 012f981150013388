"""What the deeper checks keep, so that nothing is made or tried twice."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

from ...runtime.values import Values, canonical
from ..checking.case import CaseMaker
from ..races.outcome import Hazard
from ..spec import ProblemSpec
from .outcome import Finding

#: The parts of the wide check that a configuration has passed, each with a remark.
Passed = dict[str, str]


class Races(NamedTuple):
    """What came of a search for races."""

    #: The race checker's name, or "repeats" if none could run the kernel.
    tool: str
    #: Each with whether it showed only at uneven sizes.
    hazards: list[tuple[Hazard, bool]]
    #: Why none could, or how far it got if that was short of the stated sizes.
    note: str


@dataclass
class Checked:
    """What the deeper checks have made and found. Problems with the same data may share it."""

    #: The most recently used comes last.
    cases: dict[str, CaseMaker] = field(default_factory=dict)
    #: By problem and configuration: the full check's finding, and the sizes that it used.
    full: dict[str, tuple[Finding | None, Values]] = field(default_factory=dict)
    #: By configuration and source. They may be running yet.
    races: dict[str, Future[Races]] = field(default_factory=dict)
    #: By `config_key`.
    passed: dict[str, Passed] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


def config_key(spec: ProblemSpec, config: Values) -> str:
    """The same for this configuration at any sizes."""
    return canonical([spec.device.backend, spec.device.name, spec.point.options, config])
