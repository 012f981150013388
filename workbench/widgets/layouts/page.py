"""The viewer as one HTML page, with every instruction and the tiles of the one that it opens at."""

import base64
import gzip
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from markupsafe import Markup

from ...exchange.writing import write_text
from ...matrix import instructions
from ...matrix.architectures import WGMMA
from ...matrix.tiles import instruction_of
from .. import assets
from .board import board
from .spec import Subject, describe, menu, offered_tiles


def render_page(subject: Subject, modifiers: Mapping[str, int], **shown: Any) -> str:
    """`shown` has a kernel's `slabs` and the viewer's `state`, with which the page then opens."""
    first, one = describe(subject, modifiers) | shown, instruction_of(subject)
    offered: list[Subject] = [*instructions(), *instructions(WGMMA), *offered_tiles(subject)]
    others = [describe(each, {}) for each in offered]
    data = json.dumps({"board": board(), "menu": menu(), "specs": [first, *others]})
    packed = base64.b64encode(gzip.compress(data.encode(), 6, mtime=0)).decode()
    title, main = f"{one.name}: lanes and registers", Markup('<main class="wb-layout-page"></main>')
    return assets.page(title, "", main, packed, "layouts/page.js", "layouts/viewer.css")


def write_page(subject: Subject, modifiers: Mapping[str, int], path: Path, force: bool) -> None:
    write_text(render_page(subject, modifiers), path, "viewer", force)
