"""The directive lines among a Python file's comments."""

import io
import re
import tokenize
from collections.abc import Iterator
from itertools import accumulate

from ..source import File, Span

_DIRECTIVE = re.compile(r"#\s*pragma\s+((?i:wb))\b")
_WITHOUT_WB = re.compile(
    r"#\s*pragma\s+(?:(?:size|tune|let|arg|expect|init|launch)\s+\w+\s*[=:]|(?:in|out|inout)\s+\w+\[)"
)
_QUOTED = r"""("[^"]*"|'[^']*')"""


def _in_our_words(text: str) -> str:
    """Python's spellings. None and Triton's types are words, and truth values are numbers."""

    def replaced(pattern: str, how: str) -> str:
        return re.sub(f"{_QUOTED}|{pattern}", lambda m: m[1] or m.expand(how), text)

    if re.match(r"\s*(?:tune|option)\b", text):
        text = replaced(r"\bTrue\b", "1   ")
        return replaced(r"\bFalse\b", "0    ")
    if re.match(r"\s*(?:let|arg|launch|require|size|scratch|in|out|inout)\b", text):
        text = replaced(r"\btriton\.(?=cdiv|next_power_of_2)", " " * len("triton."))
        return replaced(r"\b(None|tl\.\w+)\b", r"'\2'")
    return text


def directive_lines(file: File) -> Iterator[Span]:
    """What follows `#pragma wb`. A line that ends in a backslash goes on in the next comment."""
    starts = [0, *accumulate(len(line) + 1 for line in file.text.split("\n"))]
    for token in tokenize.generate_tokens(io.StringIO(file.text).readline):
        if token.type != tokenize.COMMENT:
            continue
        start = starts[token.start[0] - 1] + token.start[1]
        comment = Span(token.string, file, start)
        if _WITHOUT_WB.match(token.string):
            raise comment.error("Write #pragma wb, or this is ignored.")
        if not (pragma := _DIRECTIVE.match(token.string)):
            continue
        if pragma[1] != "wb":
            raise comment.error("Write #pragma wb in lower case.", pragma.start(1))
        whole = re.compile(r"(?:.*\\[ \t]*\n[ \t]*#)*.*").match(file.text, start + pragma.end())
        assert whole is not None
        text = re.sub(r"\\[ \t]*\n[ \t]*#|[^\S \t\n]", lambda m: " " * len(m[0]), whole[0])
        text = re.sub(rf"{_QUOTED}|#.*", lambda m: m[1] or "", text)
        yield Span(_in_our_words(text), file, whole.start()).cut(0)
