"""The pieces of HTML that the style sheets know. Whatever is not `Markup` already is escaped."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from markupsafe import Markup


class Figure(NamedTuple):
    value: str
    label: str
    #: "better", "worse", or "level" within the noise.
    tone: str = "level"


def div(name: str, *content: str) -> Markup:
    return Markup('<div class="{}">{}</div>').format(name, Markup().join(content))


aside = partial(div, "wb-aside")
heading = partial(div, "wb-heading")
placeholder = partial(div, "wb-empty")
scrolling = Markup('<div class="wb-scroll" tabindex="0">{}</div>').format
code_block = Markup('<pre class="wb-code">{}</pre>').format


def title(name: str, rest: str, hint: str = "") -> Markup:
    return div("wb-title", Markup('<b>{}</b> <span title="{}">{}</span>').format(name, hint, rest))


def notes(lines: Iterable[str]) -> Markup:
    return Markup().join(div("wb-note", line) for line in lines)


def cautions(lines: Iterable[str]) -> Markup:
    return Markup().join(div("wb-remark", line) for line in lines)


def figures(items: Iterable[Figure]) -> Markup:
    cell = Markup(
        '<div class="wb-figure wb-{0.tone}"><b>{0.value}</b> <span>{0.label}</span></div>'
    )
    return div("wb-figures", *map(cell.format, items))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Markup:
    def row(cell: str, values: Sequence[object]) -> Markup:
        cells = (Markup("<{0}>{1}</{0}>").format(cell, value) for value in values)
        return Markup("<tr>{}</tr>").format(Markup().join(cells))

    lines = [row("th", headings), *(row("td", values) for values in rows)]
    return Markup('<table class="wb-table">{}</table>').format(Markup().join(lines))
