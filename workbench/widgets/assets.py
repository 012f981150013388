"""The scripts and style sheets in `static/`."""

import re
from functools import cache
from pathlib import Path

_STATIC = Path(__file__).parent / "static"
_IMPORT = re.compile(r'^import \{.*\} from "\./(.+)";$', re.MULTILINE)


@cache
def script(name: str) -> str:
    """A module with those that it imports written into it, since it is loaded without a URL."""
    return _IMPORT.sub(lambda match: script(match[1]), (_STATIC / name).read_text("utf-8"))


@cache
def styles(*names: str) -> str:
    return "\n".join((_STATIC / name).read_text("utf-8") for name in names)
