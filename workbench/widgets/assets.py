"""The scripts and style sheets in `static/`, and BokehJS."""

import re
from functools import cache
from importlib.resources import files
from pathlib import Path

_STATIC = Path(__file__).parent / "static"
_IMPORT = re.compile(r'^import \{.*\} from "\./(.+)";$', re.MULTILINE)


@cache
def script(name: str) -> str:
    """A module with those that it imports written into it, since it is loaded without a URL."""
    return _IMPORT.sub(lambda match: script(match[1]), (_STATIC / name).read_text("utf-8"))


@cache
def text(*names: str) -> str:
    return "\n".join((_STATIC / name).read_text("utf-8") for name in names)


def bokeh_js() -> bytes:
    return (files("bokeh") / "server" / "static" / "js" / "bokeh.min.js").read_bytes()
