"""A text with `@VAR@` placeholders, filled in as CMake's `configure_file(@ONLY)` does it."""

import re
from collections.abc import Mapping

PLACEHOLDER = re.compile(r"@([A-Za-z0-9_/.+-]+)@")
_DEFINE = re.compile(r"(#[ \t]*)cmakedefine[ \t]+(\w*)", re.ASCII)
_DEFINE_01 = re.compile(r"(#[ \t]*)cmakedefine01[ \t]+(\w*)", re.ASCII)
_OFF = ("", "0", "OFF", "NO", "FALSE", "N", "IGNORE")


def _is_on(value: str) -> bool:
    return not (value.upper() in _OFF or value == "NOTFOUND" or value.endswith("-NOTFOUND"))


class Form:
    def __init__(self, text: str) -> None:
        #: CMake ends every line, the last one too, with a bare line feed.
        self._lines = [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")]
        if not text:
            self._lines = []
        #: The placeholders, and the names that `#cmakedefine` tests, each with its first line.
        self.names: dict[str, int] = {}
        for number, line in enumerate(self._lines, 1):
            tested = _DEFINE.search(line) or _DEFINE_01.search(line)
            for name in filter(None, (tested and tested[2], *PLACEHOLDER.findall(line))):
                self.names.setdefault(name, number)

    def decided(self, values: Mapping[str, str]) -> str:
        """The text with each `#cmakedefine` settled. A name without a value counts as off."""
        lines = []
        for line in self._lines:
            if match := _DEFINE.search(line):
                on = _is_on(values.get(match[2], ""))
                line = line.replace(f"{match[1]}cmakedefine", f"{match[1]}define")
                line = line if on else f"/* #undef {match[2]} */"
            elif match := _DEFINE_01.search(line):
                line = line.replace(f"{match[1]}cmakedefine01", f"{match[1]}define")
                line += f" {int(_is_on(values.get(match[2], '')))}"
            lines.append(f"{line}\n")
        return "".join(lines)


def missing(text: str, values: Mapping[str, str]) -> list[str]:
    return [name for name in dict.fromkeys(PLACEHOLDER.findall(text)) if name not in values]


def fill(text: str, values: Mapping[str, str]) -> str:
    """In one pass, so that a value is never taken for a placeholder."""
    return PLACEHOLDER.sub(lambda match: values[match[1]], text)
