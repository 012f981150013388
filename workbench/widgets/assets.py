"""The scripts and style sheets in `static/`, BokehJS, and a page that holds them."""

import json
import posixpath
import re
from functools import cache
from importlib.resources import files
from pathlib import Path

from markupsafe import Markup

_STATIC = Path(__file__).parent / "static"
_IMPORT = re.compile(r'^import \{.*\} from "(.+)";$', re.MULTILINE)


@cache
def script(name: str) -> str:
    """A module with those that it imports written into it, since it is loaded without a URL.

    Each comes once, before those that import it. They share one scope.
    """
    seen = set()

    def written(name: str) -> str:
        if (name := posixpath.normpath(name)) in seen:
            return ""
        seen.add(name)
        folder = posixpath.dirname(name)
        return _IMPORT.sub(lambda found: written(posixpath.join(folder, found[1])), text(name))

    return written(name)


@cache
def text(*names: str) -> str:
    return "\n".join((_STATIC / name).read_text("utf-8") for name in names)


def bokeh_js() -> bytes:
    return (files("bokeh") / "server" / "static" / "js" / "bokeh.min.js").read_bytes()


def _inline(script: str) -> Markup:
    """Script text that can't end its own element."""
    return Markup(re.sub(r"<(?=/script|!--)", r"\\x3C", script, flags=re.IGNORECASE))


def page(title: str, opening: str, sections: str, data: object, module: str, *sheets: str) -> str:
    """HTML that needs neither a kernel nor a network. The script `module` draws its `data`."""
    return Markup(text("report.html")).format(
        title=title,
        styles=Markup(text("summary.css", "panel.css", "report.css", *sheets)),
        opening=opening,
        sections=sections,
        figures=Markup(json.dumps(data).replace("<", "\\u003c")),
        bokeh=_inline(bokeh_js().decode()),
        script=_inline(script(module)),
    )
