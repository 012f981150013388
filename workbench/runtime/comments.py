"""Telling C's comments from its code."""

import re

_COMMENT_OR_STRING = re.compile(
    r"""//(?:\\\n|[^\n])*|/\*.*?(?:\*/|\Z)|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')""", re.DOTALL
)


def blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def without_comments(text: str) -> str:
    """`text` with every comment turned to spaces, so that offsets stay what they were."""
    return _COMMENT_OR_STRING.sub(lambda match: match[1] or blank(match[0]), text)
