"""The scripts and style sheets in `static/`, and BokehJS."""

import posixpath
import re
from functools import cache
from importlib.resources import files
from pathlib import Path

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
