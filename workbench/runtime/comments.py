"""Telling C's comments and conditions from its code, and where a block of it ends."""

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


def without_conditions(code: str) -> str:
    """With all branches in a row, to find a declaration that an `#if` interrupts.

    Any other directive gets a semicolon, so that no declaration seems to begin in it.
    """
    code = re.sub(r"(?m)^[ \t]*#[ \t]*(?:if|el|endif)(?:.*\\\n)*.*", "", code)
    return re.sub(r"(?m)^[ \t]*#(?:.*\\\n)*.*", r"\g<0>;", code)


def end_of_body(code: str, start: int) -> int:
    """The place of the brace that closes the block which is open at `start`, or else the end."""
    depth = 1
    for brace in re.compile("[{}]").finditer(code, start):
        if not (depth := depth + (1 if brace[0] == "{" else -1)):
            return brace.start()
    return len(code)
