"""What `verify` found, in the forms that a CI service shows."""

import re
from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from ...runtime.values import describe
from ...tuning.trial import duration
from .finding import Finding

HEADINGS = (
    "ID",
    "Kernel",
    "Device",
    "Problem",
    "Configuration",
    "Stored",
    "Now",
    "Status",
    "Notes",
)
#: GitHub refuses a summary of over 1 MiB.
_MOST_ROWS, _LONGEST_CELL = 200, 600
_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def cells(finding: Finding) -> tuple[object, ...]:
    """Under `HEADINGS`."""
    times = (duration(ms) if ms else "" for ms in (finding.stored_ms, finding.time_ms))
    what = finding.name, finding.device, finding.problem, describe(finding.config)
    return finding.id or "", *what, *times, finding.status, finding.message


def tally(found: Sequence[Finding]) -> str:
    counts = Counter(finding.status for finding in found).most_common()
    return ", ".join(f"{count} {status}" for status, count in counts) + "."


def as_junit(found: Sequence[Finding], error: str) -> str:
    """A test for each winner. What was left out of one is a further test, which is skipped."""
    root = ElementTree.Element("testsuites", name="workbench verify")
    suite = ElementTree.SubElement(root, "testsuite", name="workbench verify")

    def add(group: str, name: str, outcome: str, kind: str, message: str) -> None:
        case = ElementTree.SubElement(suite, "testcase", classname=group, name=name)
        if outcome == "system-out":
            ElementTree.SubElement(case, outcome).text = message
        else:
            ElementTree.SubElement(case, outcome, type=kind, message=message).text = message

    for each in found:
        group = f"{each.name} on {each.device} ({each.backend})"
        name = (each.problem or "its one problem") + ", unchecked line" * (each.id is None)
        outcome = (
            "failure" if each.failed else "skipped" if each.status == "skipped" else "system-out"
        )
        add(group, name, outcome, each.status, each.message or duration(each.time_ms or 0))
        if each.status == "partial":
            add(group, f"{name}, on the device", "skipped", each.status, "; ".join(each.left_out))
    if error:
        add("workbench", "verify", "error", "error", error)
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, suite):
        element.attrib |= {key: str(len(root.findall(f".//{tag}"))) for key, tag in tags.items()}
    ElementTree.indent(root)
    text = ElementTree.tostring(root, "unicode")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{_NOT_IN_XML.sub("?", text)}\n'


def _plain(value: object) -> str:
    """As text that Markdown leaves alone, in one line."""
    text = " ".join(_NOT_IN_XML.sub("?", str(value)).split())
    text = text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
    return re.sub(r"[\\`*_\[\]<>|&~$#@]", r"\\\g<0>", text)


def as_markdown(found: Sequence[Finding], error: str, subject: str) -> str:
    """The failures come first."""
    verdict = "failed" if error or any(finding.failed for finding in found) else "passed"
    is_whole = all(finding.status == "ok" for finding in found)
    verdict += ", in part" * (verdict == "passed" and not is_whole)
    lines = ["<!-- workbench verify -->", f"### Verifying {_plain(subject)}: {verdict}", ""]
    lines += [_plain(error), ""] * bool(error)
    if found:
        ranked = sorted(found, key=lambda finding: (not finding.failed, finding.status == "ok"))
        rows = [HEADINGS, ["---"] * len(HEADINGS), *map(cells, ranked[:_MOST_ROWS])]
        lines += [tally(found), "", *(f"| {' | '.join(map(_plain, row))} |" for row in rows), ""]
        lines += [f"{len(found) - _MOST_ROWS:,} more are not shown.", ""] * (
            len(found) > _MOST_ROWS
        )
    return "\n".join(lines)
