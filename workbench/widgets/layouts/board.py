"""The Bokeh figure on which the viewer draws. `static/layouts/board.js` fills its sources."""

from typing import Any

from ..charts.chart import Canvas

_BOX = {"left": "left", "right": "right", "top": "top", "bottom": "bottom"}
_IMAGE = {"image": "image", "x": "x", "y": "y", "dw": "dw", "dh": "dh"}
_TEXT = {"x": "x", "y": "y", "text": "text", "text_font_size": "size"}
_SEGMENT = {"x0": "x0", "y0": "y0", "x1": "x1", "y1": "y1"}
_COLUMNS = {
    **dict.fromkeys(("cells", "veil"), _IMAGE),
    **dict.fromkeys(("regions", "dashes"), _BOX | {"line_color": "colour"}),
    "focus": _BOX | {"line_color": "colour", "line_width": "width", "fill_color": "fill"},
    "lines": _SEGMENT | {"line_color": "colour"},
    **dict.fromkeys(("labels", "focus_labels"), _TEXT | {"text_color": "colour"}),
    "captions": _TEXT | {"text_color": "colour", "text_align": "align", "text_font_style": "style"},
}


def board() -> Any:
    """Its coordinates are pixels from the top left corner, until it is zoomed."""
    from bokeh.embed import json_item

    data: Any = {source: columns.values() for source, columns in _COLUMNS.items()}
    canvas = Canvas(data, zoom=False, x_range=(0, 1), y_range=(1, 0))
    figure, models = canvas.figure, canvas.models
    figure.update(sizing_mode="fixed", width=300, min_border=0, min_border_left=0, min_border_top=0)
    figure.update(left=[], below=[], center=[])
    zoom = models.BoxZoomTool(match_aspect=True)
    figure.add_tools(zoom)
    figure.toolbar.active_drag = zoom

    def draw(glyph: str, source: str, **style: Any) -> None:
        canvas.draw(glyph, source, **_COLUMNS[source], **style)

    text = {"text_baseline": "middle", "text_font": {"value": "system-ui, sans-serif"}}
    draw("image_rgba", "cells", level="glyph")
    draw("segment", "lines", line_alpha=0.3)
    draw("quad", "regions", fill_color=None)
    draw("text", "labels", text_align="center", text_line_height=1.0, **text)
    draw("text", "captions", **text)
    draw("quad", "dashes", fill_color=None, line_dash=[4, 3], line_width=1.5)
    # Hovering paints only these, and so costs the same however many labels there are.
    draw("image_rgba", "veil", level="overlay")
    draw("quad", "focus", level="overlay")
    draw("text", "focus_labels", text_align="center", level="overlay", **text)
    return json_item(figure)
