"""Users' text, spelled so that it stays text in the languages that exports are written in."""

import re


def one_line(text: str) -> str:
    """For a comment that ends with its line. What can't be seen is written as an escape."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def c_comment(text: str) -> str:
    """A whole `/* … */` on one line. Nothing in it closes it, nests, or is a trigraph."""
    inside = re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)", r"\g<0> ", one_line(text))
    return f"/* {inside} */"


def c_string(text: str) -> str:
    """A string literal of `text`'s UTF-8, in ASCII. Octal escapes, unlike hex, have an end."""
    plain = {ord('"'): r"\"", ord("\\"): r"\\", ord("?"): r"\?", ord("\n"): r"\n"}
    spelled = (
        plain.get(byte) or (chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}")
        for byte in text.encode(errors="surrogateescape")
    )
    return f'"{"".join(spelled)}"'
