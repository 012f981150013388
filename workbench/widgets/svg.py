"""The pieces of a small plot that needs no script. Places are in pixels."""

import base64
import math
from collections.abc import Iterable

from markupsafe import Markup

from . import palette

WIDTH = 640


def log_place(value: float, low: float, high: float, start: int, end: int) -> int:
    return round(start + (end - start) * math.log(value / low) / (math.log(high / low) or 1))


def text(x: int, y: int, words: str, anchor: str = "end", colour: str = palette.QUIET) -> Markup:
    label = Markup('<text x="{}" y="{}" text-anchor="{}" fill="{}">{}</text>')
    return label.format(x, y, anchor, colour, words)


def line(points: list[tuple[int, int]], colour: str, style: str = 'stroke-width="2"') -> Markup:
    path = " ".join(f"{x},{y}" for x, y in points)
    return Markup(f'<polyline points="{path}" fill="none" stroke="{colour}" {style}/>')


def dot(x: int, y: int, colour: str, radius: float = 3.5) -> Markup:
    return Markup('<circle cx="{}" cy="{}" r="{}" fill="{}"/>').format(x, y, radius, colour)


def document(height: int, parts: Iterable[Markup]) -> str:
    """`exchange.kinds` knows a saved plot by this start."""
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'font-family="sans-serif" font-size="11">{"".join(parts)}</svg>'
    )


def as_image(svg: str, alt: str) -> Markup:
    """Viewers that strip scripts and SVG from a notebook still show an image."""
    image = Markup('<img class="wb-sketch" alt="{}" src="data:image/svg+xml;base64,{}">')
    return image.format(alt, base64.b64encode(svg.encode()).decode())
