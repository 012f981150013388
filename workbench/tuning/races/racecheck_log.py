"""The reports of compute-sanitizer's racecheck, retold in the user's own files."""

import re

from ...runtime.languages.protocols import CODE_NAME
from ...runtime.plan import Scope
from ...runtime.values import Values
from .outcome import Hazard, Place, place_at

#: The name of a kernel with a race, which is launched last.
MARKER = "wb_last_report"
_REPORT = re.compile(r"Race reported between .*(?:\n=+ +and .*)*")
_ACCESS = re.compile(
    rf"(?P<how>\w+) access at .*?(?: in \S*{CODE_NAME}:(?P<line>\d+))?"
    r"(?: \[(?P<count>\d+) hazards?\])?$",
    re.MULTILINE,
)


def is_complete(log: str) -> bool:
    return bool(re.search(rf"{MARKER}.*hazards?\]\n=+ *\n", log))


def hazards(log: str, scope: Scope, sizes: Values) -> list[Hazard]:
    """A report has one access, and then each other that it races with."""
    found = []
    for report in _REPORT.findall(log):
        first, *others = _ACCESS.finditer(report)
        for other in others if MARKER not in report else ():
            sides = sorted((first, other), key=lambda side: side["how"])
            places: list[Place] = [
                place_at(scope, int(side["line"] or 0), 1, side["how"].lower()) for side in sides
            ]
            message = f"{sides[0]['how']}-{sides[1]['how'].lower()} data race in shared memory"
            found.append(
                Hazard("race", message, "", tuple(places), sizes, int(other["count"] or 1))
            )
    return found
