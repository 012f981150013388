"""Telling C's comments from its code."""

import re

_COMMENT_OR_CODE = re.compile(
    r"""//(?:\\\n|[^\n])*|/\*.*?(?:\*/|\Z)"""
    r"""|((?:[^/"']++|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')++)""",
    re.DOTALL,
)


def blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def without_comments(text: str, filler: str = "") -> str:
    """`text` with every comment turned to `filler`, or else to spaces that keep all offsets."""
    if "//" not in text and "/*" not in text:
        return text
    return _COMMENT_OR_CODE.sub(lambda match: match[1] or filler or blank(match[0]), text)
