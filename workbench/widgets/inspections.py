"""Assembly and a race check's findings, as HTML. All of the user's text is escaped."""

import re
from collections import Counter

from markupsafe import Markup

from ..inspection.amd.usage import plain_name
from ..inspection.outcome import Report
from ..runtime.values import counted
from ..tuning.races.outcome import Hazard, RaceReport
from .listings import RESOURCES, clipped, highlighted, resource_figures
from .markup import aside, cautions, code_block, heading

_PTX_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*)
    |(?P<macro>(?<![\w.])\.\w+|\$L\w+)
    |(?P<keyword>(?<=^[ ]{4})[a-z][\w.:]*|\bbra(?:\.uni)?\b)""",
    re.MULTILINE | re.VERBOSE,
)
#: A variable outside any function, such as the headers' constants.
_PTX_VARIABLE = re.compile(r"^\.global .* ([\w$]+)(?:\[\d+\])?(?: = .*)?;\n", re.MULTILINE)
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


def ptx(assembly: str) -> Markup:
    """Highlighted, and without the banner and unused variables that would fill the first page."""
    text = re.sub(
        r"(?m)^(?://.*|\t// (?:\.globl|begin inline asm|end inline asm).*)\n", "", assembly
    )
    uses = Counter(re.findall(r"[\w$]+", text))
    text = _PTX_VARIABLE.sub(lambda found: found[0] if uses[found[1]] > 1 else "", text)
    return highlighted(text.expandtabs(4), _PTX_TOKEN)


def amd_assembly(report: Report) -> Markup:
    """The functions' code, without the descriptors and the compiler's notes to itself.

    The kernels that are launched come first, the one with most matrix instructions on top.
    """
    rank = {kernel.name: -1 - kernel.mfma for kernel in report.kernels}
    parts = sorted(_AMD_CODE.findall(report.assembly), key=lambda p: rank.get(plain_name(p[0]), 0))
    text = "\n".join(f"{symbol}:\n{code}" for symbol, code in parts)
    text = re.sub(r"(?m)^(?:\s*;(?! left out).*|\t\.\w.*)\n|[ \t]+; %.*", "", text)
    return highlighted(text.expandtabs(4), _AMD_TOKEN)


def inspection(report: Report) -> Markup:
    if report.status != "ok":
        return _verdict(report.status, "", report.message) + _log(report.log)
    labels = _AMD_LABELS if report.kernels else _PTX_LABELS
    used = resource_figures({name: getattr(report, name) for name in labels}, labels)
    if not report.kernels:
        return used + heading("PTX") + ptx(report.assembly)
    return Markup().join(
        [
            used,
            *(aside(str(kernel)) for kernel in report.kernels),
            cautions(report.notes),
            _log(report.log),
            heading(f"Assembly for {report.target}"),
            amd_assembly(report),
        ]
    )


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
