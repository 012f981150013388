"""A program's `__constant__` variables, as its PTX lists them."""

import re
from collections.abc import Collection, Iterable, Iterator

from ...comments import without_comments

_DECLARED = re.compile(r"(?m)^(?:\.(?:visible|weak) )?\.const [^=;]*? ([\w$]+)(?:\[\d+\])?( =|;)")


def _qualified(symbol: str) -> str:
    """A mangled name as a source would write it. Empty for a template's or a function's own."""
    if not symbol.startswith("_Z"):
        return symbol
    parts, rest = [], symbol.removeprefix("_Z").removeprefix("N")
    while length := re.match(r"L?(\d+)", rest):
        parts.append(rest[length.end() :][: int(length[1])])
        rest = rest[length.end() + int(length[1]) :]
    named = (part for part in parts if not part.startswith(("_INTERNAL_", "_GLOBAL__N_")))
    return "::".join(named) if rest in ("", "E") else ""


def type_name(code: str, name: str) -> str:
    """As its declaration writes it."""
    found = re.search(rf"\b__constant__\b[^;]*?([\w:]+)\s+(?:[^;()]*,\s*)?{name}\s*[\[;,=]", code)
    return found[1] if found else name


def declared(ptx: str) -> Iterator[tuple[str, bool]]:
    """Each one's symbol, and whether it has a first value other than zeros."""
    yield from ((symbol, ending != ";") for symbol, ending in _DECLARED.findall(ptx))


def wanted(
    present: Iterable[tuple[str, bool]], source: str, inputs: Collection[str]
) -> dict[str, str]:
    """Qualified names by their symbols: those named as `inputs`, and those with no first value."""
    found, code = {}, without_comments(source) if "__constant__" in source else ""
    for symbol, is_set in present if code else ():
        name = (qualified := _qualified(symbol)).split("::")[-1]
        # PTX doesn't show a first value that is all zeros.
        has_value = is_set or re.search(rf"\b{name}\s*(?:\[[^]]*\]\s*)*[={{]", code)
        is_own = name and re.search(rf"\b{name}\b", code)  # and not one of the toolkit's
        if is_own and (name in inputs or not has_value):
            found[symbol] = qualified
    return found


def is_read(ptx: str, symbol: str, kernel: str) -> bool:
    """By the kernel with this symbol, or by a function that it might call."""
    _, *bodies = re.split(r"(?m)^(?:\.(?:visible|weak) )?(?=\.entry |\.func\b)", ptx)
    own = (b for b in bodies if b.startswith((f".entry {kernel}(", ".func")))
    return any(re.search(rf"[ \[]{re.escape(symbol)}[\];+]", body) for body in own)
