"""AMD's assembly and a race check's findings, as HTML. All of the user's text is escaped."""

import re

from markupsafe import Markup

from ..inspection.amd.usage import plain_name
from ..inspection.outcome import Report
from ..tuning.races.outcome import Hazard, RaceReport
from . import listings
from .listings import CODE_BLOCK, aside, clipped, heading, highlighted, resource_figures

_TOKEN = re.compile(
    r"""(?P<comment>;[^\n]*)
    |(?P<string>\bv_s?mfmac?_\w+)
    |(?P<macro>^[\w$.]+:|\.LBB\w+)
    |(?P<keyword>(?<=^[ ]{4})[a-z]\w*)""",
    re.MULTILINE | re.VERBOSE,
)
_CODE = re.compile(r"^([\w$.]+):[ \t]*; @\1\n(.*?)^(?:\.Lfunc_end|\t\.section)", re.M | re.DOTALL)
_LABELS = {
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
_REMARK = Markup('<div class="wb-remark">{}</div>')


def _verdict(status: str, word: str, message: str) -> Markup:
    return _VERDICT.format(status, word or status.replace("_", " ").capitalize(), message)


def _remarks(notes: tuple[str, ...]) -> Markup:
    return Markup().join(map(_REMARK.format, notes))


def _log(log: str) -> Markup:
    return CODE_BLOCK.format(clipped(log)) if log else Markup()


def amd_assembly(report: Report) -> Markup:
    """The functions' code, without the descriptors and the compiler's notes to itself.

    The kernels that are launched come first, the one with most matrix instructions on top.
    """
    rank = {kernel.name: -1 - kernel.mfma for kernel in report.kernels}
    parts = sorted(_CODE.findall(report.assembly), key=lambda p: rank.get(plain_name(p[0]), 0))
    text = "\n".join(f"{symbol}:\n{code}" for symbol, code in parts)
    text = re.sub(r"(?m)^(?:\s*;(?! left out).*|\t\.\w.*)\n|[ \t]+; %.*", "", text)
    return highlighted(text.expandtabs(4), _TOKEN)


def inspection(report: Report) -> Markup:
    if report.status != "ok":
        return _verdict(report.status, "", report.message) + _log(report.log)
    if not report.kernels:
        return listings.inspection(report)
    return Markup().join(
        [
            resource_figures({name: getattr(report, name) for name in _LABELS}, _LABELS),
            *(aside(str(kernel)) for kernel in report.kernels),
            _remarks(report.notes),
            _log(report.log),
            heading(f"Assembly for {report.target}"),
            amd_assembly(report),
        ]
    )


def _finding(finding: Hazard) -> Markup:
    side = Markup('<span class="wb-removed">{}</span>  {}  <span class="wb-comment">{}</span>')
    sides = (side.format(p.where or "unknown line", p.text, p.who) for p in finding.places)
    title = Markup('<div><b>{}</b> <span class="wb-aside">{}</span></div>')
    shown = CODE_BLOCK.format(Markup("\n").join(sides)) if finding.places else ""
    return title.format(finding.message, finding.circumstances) + shown


def races(report: RaceReport) -> Markup:
    word = {"ok": "Clean", "wrong": "Unsafe"}.get(report.status, "")
    count = len(report.findings)
    message = f"{count} finding{'s' * (count > 1)}" if count else report.message
    found = map(_finding, report.findings)
    return Markup().join(
        [_verdict(report.status, word, message), *found, _remarks(report.notes), _log(report.log)]
    )
