"""The viewer as one HTML page, with every instruction and the tiles of the one that it opens at."""

import base64
import gzip
import json
from collections.abc import Mapping
from pathlib import Path

from markupsafe import Markup

from ...exchange.writing import write_text
from ...matrix import instructions
from .. import assets
from ..report import inline_script
from .board import board
from .spec import Subject, describe, instruction_of, menu, offered_tiles


def render_page(subject: Subject, modifiers: Mapping[str, int]) -> str:
    first, one = describe(subject, modifiers), instruction_of(subject)
    offered: list[Subject] = [*instructions(), *offered_tiles(one)]
    others = [describe(each, {}) for each in offered]
    data = json.dumps({"board": board(), "menu": menu(), "specs": [first, *others]})
    packed = base64.b64encode(gzip.compress(data.encode(), 6, mtime=0)).decode()
    return str(
        Markup(assets.text("report.html")).format(
            title=f"{one.name}: lanes and registers",
            styles=Markup(
                assets.text("summary.css", "panel.css", "report.css", "layouts/viewer.css")
            ),
            opening="",
            sections=Markup('<main class="wb-layout-page"></main>'),
            figures=Markup(json.dumps(packed)),
            bokeh=inline_script(assets.bokeh_js().decode()),
            script=inline_script(assets.script("layouts/page.js")),
        )
    )


def write_page(subject: Subject, modifiers: Mapping[str, int], path: Path, force: bool) -> None:
    page = render_page(subject, modifiers)
    write_text(page, path, "viewer", force)
