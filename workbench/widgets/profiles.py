"""A profile as HTML, and as the heat of a cell's lines."""

import base64
from typing import Any

from markupsafe import Markup

from ..inspection.profiling.outcome import Line
from ..inspection.profiling.profile import Profile, figure, headline, label, place
from ..runtime.plan import Plan
from ..tuning.trial import duration
from . import markup
from .markup import Figure

_MOST_LINES, _MOST_COLUMNS = 12, 6
_FINDING = Markup("<li><b>{}</b> {}</li>")
_FOLDED = Markup("<details><summary>More figures</summary>{}</details>")
_LINK = Markup('<a download="{}.ncu-rep" href="data:application/octet-stream;base64,{}">{}</a>')


def _texts(plan: Plan) -> dict[tuple[str, int], str]:
    lines = enumerate(plan.code.split("\n"), 1)
    return {plan.locate(number)[:2]: text.strip() for number, text in lines if text.strip()}


def _hottest(profile: Profile, plan: Plan) -> Markup:
    if not (lines := sorted(profile.lines, key=lambda line: -line.heat)[:_MOST_LINES]):
        return Markup()
    keys = [*dict.fromkeys(key for line in lines for key, n in line.metrics.items() if n)]
    keys, texts = keys[:_MOST_COLUMNS], _texts(plan)
    source = Markup('<div style="text-align: left"><code>{}</code></div>').format
    rows = (
        (
            *(f"{line.file}:{line.line}", source(texts.get(line[:2], "")[:70]), f"{line.heat:.0%}"),
            *(figure(n) if (n := line.metrics.get(key)) else "" for key in keys),
        )
        for line in sorted(lines)
    )
    share = "share of the samples" if profile.report else "share of the instructions"
    return markup.heading("The hottest lines") + markup.div(
        "wb-wide", markup.table(["line", "", share, *map(label, keys)], rows)
    )


def as_html(profile: Profile, plan: Plan) -> Markup:
    parts = [markup.div("wb-message", f"{profile.status}: {profile.message}")] * (
        profile.status != "ok"
    )
    if profile.findings:
        items = (_FINDING.format(place(each), each.message) for each in profile.findings)
        parts.append(Markup('<ol style="margin: 0">{}</ol>').format(Markup().join(items)))
    elif profile.metrics:
        parts.append(markup.notes(["Nothing was found."]))
    shown = [Figure(duration(profile.time_ms), "time")] if profile.time_ms else []
    every = {key: Figure(figure(value), label(key)) for key, value in profile.metrics.items()}
    parts.append(markup.figures([*shown, *map(every.pop, headline(profile.metrics))]))
    parts += [_FOLDED.format(markup.figures(every.values()))] * bool(every)
    parts.append(markup.notes(profile.comparison()))
    if changes := profile.changes:
        rows = ((label(metric), figure(own), figure(other)) for metric, own, other in changes)
        parts.append(markup.table(["", "this configuration", "the other"], rows))
    parts += [_hottest(profile, plan), *map(markup.aside, profile.missing)]
    if profile.report:
        content = base64.b64encode(profile.report).decode()
        parts.append(_LINK.format(profile.name, content, "Download the report for Nsight Compute"))
    return Markup().join(parts)


def heat_in(profile: Profile, file: str) -> list[dict[str, Any]]:
    """For the editor's gutter: each line of that file with its `heat`, `text` and `finding`."""
    lines = {line.line: line for line in profile.lines if line.file == file}
    found = [finding for finding in profile.findings if finding.file == file and finding.line]
    lines = {f.line or 0: Line(file, f.line or 0, 0.0, {}) for f in found} | lines

    def entry(line: Line) -> dict[str, Any]:
        figures = (f"{label(key)}: {figure(n)}" for key, n in line.metrics.items() if n)
        said = [finding.message for finding in found if finding.line == line.line]
        share = f"{line.heat:.0%} of the {'samples' if profile.report else 'instructions'}"
        text = "\n".join([", ".join([share, *figures]), *said])
        return {"line": line.line, "heat": line.heat, "text": text, "finding": bool(said)}

    return list(map(entry, lines.values()))
