"""Telling C's comments from its code."""

import re

_COMMENT_OR_STRING = re.compile(
    r"""//(?:\\\n|[^\n])*|/\*.*?(?:\*/|\Z)|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')""", re.DOTALL
)


def blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def without_comments(text: str, filler: str = "") -> str:
    """`text` with every comment turned to `filler`, or else to spaces that keep all offsets."""
    return _COMMENT_OR_STRING.sub(lambda match: match[1] or filler or blank(match[0]), text)
