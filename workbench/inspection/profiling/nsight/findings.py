"""The flaws of all launches, as findings in the order of their cost."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..outcome import Finding
from .flaws import RULES, Flaw, Known, Numbers
from .readings import Launch, shares_of_time

MOST_FINDINGS = 5
#: Of a run's time. A flaw that takes less is not reported.
_LEAST_SHARE = 0.05
#: The percentage of its peak that a unit can keep up.
_ATTAINABLE = 90
#: Good kernels have these too, so they are reported only while a cure would gain something.
_ORDINARY = ("rereads", "shared_traffic", "barriers", "exposed_loads")


class _Seen(NamedTuple):
    flaw: Flaw
    kernel: str
    #: Its launch's share of the time.
    weight: float

    @property
    def share(self) -> float:
        return self.weight * min(self.flaw.share, 1)

    @property
    def cost(self) -> float:
        """A launch can get faster only until the busiest other unit is at its limit."""
        room = 1 - max(self.flaw.others.values()) / _ATTAINABLE
        return min(self.share, self.weight * max(room, 0))


def _finding(seen: Sequence[_Seen], names_kernel: bool) -> Finding:
    flaw, kernel, _ = max(seen, key=lambda each: (each.cost, each.share))
    cost = sum(each.cost for each in seen)
    if cost >= _LEAST_SHARE:
        price = f"That costs about {cost:.0%} of the time."
    else:
        unit = max(flaw.others, key=flaw.others.__getitem__)
        price = f"That costs little for now, since {unit} is {flaw.others[unit]:.0f}% busy."
    message = f"{f'In {kernel}: ' * names_kernel}{flaw.figure} {price} {flaw.advice}"
    file, line = flaw.place or (None, None)
    return Finding(flaw.kind, message, file, line, cost, flaw.metric)


def findings_of(launches: Sequence[Launch], known: Known) -> list[Finding]:
    """A flaw that several launches have on one line is reported once."""
    alike = defaultdict(list)
    for launch, weight in zip(launches, shares_of_time(launches), strict=True):
        numbers = Numbers(launch, known)
        for flaw in filter(None, (rule(numbers) for rule in RULES)):
            alike[flaw.kind, flaw.place or launch.kernel].append(_Seen(flaw, launch.kernel, weight))
    shares = {key: sum(each.share for each in seen) for key, seen in alike.items()}
    notable = [
        key for key in sorted(shares, key=lambda k: -shares[k]) if shares[key] >= _LEAST_SHARE
    ]
    names_kernel = len({launch.kernel for launch in launches}) > 1
    findings = [_finding(alike[key], names_kernel) for key in notable]
    findings = [f for f in findings if f.kind not in _ORDINARY or f.cost >= _LEAST_SHARE]
    return sorted(findings, key=lambda finding: -finding.cost)[:MOST_FINDINGS]
