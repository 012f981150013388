"""Assembly and a race check's findings, as HTML. All of the user's text is escaped."""

import re
from collections import Counter

from markupsafe import Markup

from ..inspection.amd.usage import plain_name
from ..inspection.lines import source_lines
from ..inspection.outcome import Report
from ..runtime.plan import Plan
from ..runtime.values import counted
from ..tuning.races.outcome import Hazard, RaceReport
from .linked import Row, side_by_side
from .listings import RESOURCES, clipped
from .markup import Figure, aside, cautions, code_block, figures, scrolling

_PTX_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*)
    |(?P<macro>(?<![\w.])\.\w+|\$L\w+)
    |(?P<keyword>(?<=^[ ]{4})[a-z][\w.:]*|\bbra(?:\.uni)?\b)""",
    re.MULTILINE | re.VERBOSE,
)
#: A variable outside any function, such as the headers' constants.
_PTX_VARIABLE = re.compile(r"^\.global .* ([\w$]+)(?:\[\d+\])?(?: = .*)?;$")
_PTX_NOISE = re.compile(r"//| +// (?:\.globl|begin inline asm|end inline asm)")
_SASS_ROW = re.compile(r"(?!\.text\.)([\w$.]+:)$|\s*/\*[\da-f]+\*/\s+(?!NOP\b|\s)(.*?)\s*;")
_SASS_TOKEN = re.compile(
    r"""(?P<comment>\(\*.*?\*\))
    |(?P<string>\b[A-Z]+MMA\b[\w.]*)
    |(?P<macro>^[\w$.]+:|\.L_\w+|@!?U?P\w)
    |(?P<keyword>(?:(?<=^[ ]{4})|(?<=P\d[ ]))[A-Z][\w.]*)""",
    re.MULTILINE | re.VERBOSE,
)
#: In PTX, "local" is a thread's own memory.
_PTX_LABELS = RESOURCES | {"local_bytes": "bytes of shared memory"}
_AMD_TOKEN = re.compile(
    r"""(?P<comment>;[^\n]*)
    |(?P<string>\bv_s?mfmac?_\w+)
    |(?P<macro>^[\w$.]+:|\.LBB\w+)
    |(?P<keyword>(?<=^[ ]{4})[a-z]\w*)""",
    re.MULTILINE | re.VERBOSE,
)
_AMD_CODE = re.compile(
    r"^([\w$.]+):[ \t]*; @\1\n(.*?)^(?:\.Lfunc_end|\t\.section)", re.M | re.DOTALL
)
_AMD_LABELS = {
    "mfma": "MFMA instructions",
    "vgprs": "VGPRs",
    "agprs": "AGPRs",
    "local_bytes": "bytes of LDS",
    "spills": "bytes spilled",
    "occupancy": "waves a SIMD",
}
_VERDICT = Markup(
    '<div class="wb-headline" data-status="{}"><div class="wb-message">'
    '<b class="wb-badge">{}</b>{}</div></div>'
)


def _verdict(status: str, word: str, message: str) -> Markup:
    return _VERDICT.format(status, word or status.replace("_", " ").capitalize(), message)


def _log(log: str) -> Markup:
    return code_block(clipped(log)) if log else Markup()


def _rows(text: str) -> list[Row]:
    return [(n, line.expandtabs(4)) for n, line in enumerate(text.split("\n"), 1) if line.strip()]


def ptx_rows(assembly: str) -> list[Row]:
    """Without the banner and unused variables that would fill the first page."""
    rows = [row for row in _rows(assembly) if not _PTX_NOISE.match(row[1])]
    uses = Counter(word for _, text in rows for word in re.findall(r"[\w$]+", text))
    variables = ((row, _PTX_VARIABLE.match(row[1])) for row in rows)
    return [row for row, found in variables if not found or uses[found[1]] > 1]


def _sass_rows(sass: str) -> list[Row]:
    """The labels and the instructions, without their addresses and the padding."""
    found = ((number, _SASS_ROW.match(text)) for number, text in _rows(sass))
    return [(number, row[1] or f"    {row[2]}") for number, row in found if row]


def _amd_rows(report: Report) -> list[Row]:
    """The functions' code, without the descriptors and the compiler's notes to itself.

    The kernels that are launched come first, the one with most matrix instructions on top.
    """
    rank, rows = {kernel.name: -1 - kernel.mfma for kernel in report.kernels}, []
    parts = _AMD_CODE.finditer(report.assembly)
    for part in sorted(parts, key=lambda part: rank.get(plain_name(part[1]), 0)):
        first = report.assembly.count("\n", 0, part.start()) + 1
        rows.append((first, f"{part[1]}:"))
        rows += (
            (first + number, re.sub(r" +; %.*", "", text))
            for number, text in _rows(part[2])
            if not re.match(r"\s*;(?! left out)| +\.\w", text)
        )
    return rows


def _figures(report: Report) -> Markup:
    labels = _AMD_LABELS if report.kernels else _PTX_LABELS
    shown = [Figure(f"{getattr(report, name):,}", label) for name, label in labels.items()]
    if report.warps is not None:
        limit = f"occupancy: {counted(report.warps, 'warp')}, limited by {report.limited_by}"
        shown.append(Figure(f"{report.occupancy:.0%}", limit))
    return figures(shown)


def inspection(report: Report, plan: Plan, wants_sass: bool) -> Markup:
    if report.status != "ok":
        return scrolling(_verdict(report.status, "", report.message) + _log(report.log))
    origins = report.assembly_lines
    if report.kernels:
        title, rows, tokens = f"Assembly for {report.target}", _amd_rows(report), _AMD_TOKEN
    elif wants_sass and report.sass:
        title, rows, tokens = f"SASS for {report.target}", _sass_rows(report.sass), _SASS_TOKEN
        origins = report.sass_lines
    else:
        title, rows, tokens = "PTX", ptx_rows(report.assembly), _PTX_TOKEN
    about = [
        _figures(report),
        *(aside(str(kernel)) for kernel in report.kernels),
        cautions(report.notes),
        _log(report.log if report.kernels else ""),
    ]
    listings = side_by_side(source_lines(plan), title, rows, tokens, origins)
    return scrolling(Markup().join(about)) + listings


def _finding(finding: Hazard) -> Markup:
    side = Markup('<span class="wb-removed">{}</span>  {}  <span class="wb-comment">{}</span>')
    sides = (side.format(p.where or "unknown line", p.text, p.who) for p in finding.places)
    title = Markup('<div><b>{}</b> <span class="wb-aside">{}</span></div>')
    shown = code_block(Markup("\n").join(sides)) if finding.places else ""
    return title.format(finding.message, finding.circumstances) + shown


def races(report: RaceReport) -> Markup:
    word = {"ok": "Clean", "wrong": "Unsafe"}.get(report.status, "")
    message = counted(len(report.findings), "finding") if report.findings else report.message
    found = map(_finding, report.findings)
    return Markup().join(
        [_verdict(report.status, word, message), *found, cautions(report.notes), _log(report.log)]
    )
