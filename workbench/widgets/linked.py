"""Source and assembly side by side, where pointing at one marks the other."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import anywidget
from markupsafe import Markup, escape

from ..inspection.code import Place
from ..inspection.outcome import Origin
from . import assets
from .listings import tokens_of
from .markup import code_block, div, heading

#: A line of a listing: its number there, and its text.
Row = tuple[int, str]
#: A page grows sluggish beyond this many lines in one pane.
_MOST_ROWS = 6000
#: Source lines that are shown around each one that has instructions.
_CONTEXT = 12
_SPAN = Markup('<span class="wb-{}">{}</span>')


class Linker(anywidget.AnyWidget):
    """Unseen. It brings the script and the styles for the listings among its siblings."""

    _esm = assets.script("linked.js")
    _css = assets.text("linked.css")


def _coloured(lines: Sequence[str], tokens: re.Pattern[str]) -> list[Markup]:
    """A token that takes several lines is closed on each."""
    text, parts, done = "\n".join(lines), [], 0
    for token in tokens.finditer(text):
        pieces = (_SPAN.format(token.lastgroup, piece) for piece in token[0].split("\n"))
        parts += [escape(text[done : token.start()]), Markup("\n").join(pieces)]
        done = token.end()
    return list(Markup().join([*parts, text[done:]]).split("\n")) if lines else []


def _link(key: int | None) -> Markup:
    return Markup() if key is None else Markup(' data-line="{}" tabindex="-1"').format(key)


def _pane(rows: Iterator[Markup]) -> Markup:
    """The Tab key stops once in it, and the arrow keys do the rest."""
    html = str(Markup().join(rows)).replace('tabindex="-1"', 'tabindex="0"', 1)
    return code_block(Markup(html))


def _source(source: Mapping[Place, str], keys: Mapping[Place, int]) -> Iterator[Markup]:
    near = {(file, line + n) for file, line in keys for n in range(-_CONTEXT, _CONTEXT + 1)}
    for file in dict.fromkeys(place.file for place in keys):
        places = sorted(place for place in source if place.file == file)
        texts = [source[place].expandtabs(4) for place in places]
        lines = _coloured(texts, tokens_of("\n".join(texts)))
        yield Markup("<b>{}</b>").format(file)
        for place, line in zip(places, lines, strict=True):
            if place in near and source[place].strip():
                link = _link(keys.get(place))
                yield Markup('<span data-number="{}"{}>{}</span>').format(place.line, link, line)


def _listing(rows: list[Row], tokens: re.Pattern[str], keys: Mapping[int, int]) -> Iterator[Markup]:
    shown = rows[:_MOST_ROWS]
    lines = zip(shown, _coloured([text for _, text in shown], tokens), strict=True)
    for key, run in groupby(lines, lambda pair: keys.get(pair[0][0])):
        text = Markup("\n").join(line for _, line in run)
        yield Markup("<span{}>{}</span>").format(_link(key), text)
    if more := len(rows) - len(shown):
        yield Markup("<span>… and {:,} more lines</span>").format(more)


def side_by_side(
    source: Mapping[Place, str],
    title: str,
    rows: list[Row],
    tokens: re.Pattern[str],
    origins: Sequence[Origin],
) -> Markup:
    by_place = {Place(origin.file, origin.line): key for key, origin in enumerate(origins)}
    by_row = {row: key for key, origin in enumerate(origins) for row in origin.rows}
    left, right = _pane(_source(source, by_place)), _pane(_listing(rows, tokens, by_row))
    return div("wb-linked", heading("Source"), left, heading(title), right)
