"""Definitions for the built-in functions that a source calls, in place of ROCm's device library.

OpenCL has tens of thousands of overloads, so only those that a build asks for are written. Each
is named by its mangled symbol, which spells its parameters; include/library.h has the bodies.
"""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

HEADERS = Path(__file__).parent / "include"

_SCALARS = {
    "c": "char",
    "h": "uchar",
    "s": "short",
    "t": "ushort",
    "i": "int",
    "j": "uint",
    "l": "long",
    "m": "ulong",
    "Dh": "half",
    "f": "float",
    "d": "double",
    "b": "bool",
}
NUMBERS = tuple(
    f"{scalar}{lanes}"
    for scalar in _SCALARS.values()
    for lanes in ("", 2, 3, 4, 8, 16)
    if scalar != "bool"
)
_SPACES = {"": "", "0": "", "1": "__global", "3": "__local", "4": "__constant", "5": "__private"}
_NAMED = {"9ocl_event": "event_t", "12memory_order": "memory_order"}
_NAMED |= {"12memory_scope": "memory_scope"}
_PART = re.compile(
    rf"(?P<scalar>{'|'.join(_SCALARS)})|(?P<named>{'|'.join(_NAMED)})|Dv(?P<lanes>\d+)_"
    r"|(?P<pointer>P)|(?P<atomic>U7_Atomic)|S(?P<seen>\d?)_"
    r"|(?=U3AS|V|K)(?:U3AS(?P<space>[01345]))?(?P<volatile>V)?(?P<const>K)?"
)
#: Names that carry settings: convert_int4_sat_rte, vloada_half3, vstore8.
_FAMILY = re.compile(
    r"(?P<family>convert|v(?:load|store)(?P<aligned>a)?(?:_half)?)(?:_[a-z]+)?(?P<width>\d*)"
    r"(?P<saturated>_sat)?(?:_(?P<rounding>rt[eznp]))?"
)


class _Type(NamedTuple):
    text: str
    #: The scalar that it holds or points to; empty if it is no number.
    element: str = ""
    #: 0 for what isn't a plain number or a vector of them.
    lanes: int = 0


def _parameters(code: str) -> list[_Type]:
    """Read Itanium's mangling, as far as OpenCL's built-ins use it. `LookupError` beyond that."""
    seen: list[_Type] = []
    position = 0

    def read() -> _Type:
        nonlocal position
        if not (part := _PART.match(code, position)) or not part[0]:
            raise LookupError(code)
        position = part.end()
        if part["scalar"]:
            return _Type(_SCALARS[part[0]], _SCALARS[part[0]], 1)
        if part["seen"] is not None:
            return seen[int(part["seen"] or -1) + 1]
        inner = _Type(_NAMED[part[0]]) if part["named"] else read()
        if part["lanes"]:
            inner = _Type(inner.text + part["lanes"], inner.element, int(part["lanes"]))
        elif part["pointer"]:
            if code[part.end()] not in "VK" and not code.startswith("U3AS", part.end()):
                seen.append(inner)  # the generic address space isn't spelled, but is counted
            inner = _Type(f"{inner.text} *", inner.element)
        elif part["atomic"]:
            inner = _Type(f"atomic_{inner.text}", inner.element)
        elif not part["named"]:
            words = [_SPACES[part["space"] or ""], *(w for w in ("volatile", "const") if part[w])]
            inner = inner._replace(text=" ".join([*words, inner.text]).strip())
        seen.append(inner)
        return inner

    found = []
    while position < len(code) and code != "v":
        found.append(read())
    return found


@cache
def _bodies() -> dict[str, str]:
    """Each function that the header knows, and the kind of its macro."""
    text = (HEADERS / "library.h").read_text()
    return {name: kind for kind, name in re.findall(r"#define (LANE|WHOLE|VOID)_(\w+)", text)}


def _definition(symbol: str) -> str:
    """Empty for a function that is left to be called."""
    if not (head := re.fullmatch(r"_Z(\d+)(.*)", symbol)):
        return ""
    name, code = head[2][: int(head[1])], head[2][int(head[1]) :]
    try:
        types = _parameters(code)
    except LookupError:
        return ""
    key = re.sub(r"^atom_", "atomic_", re.sub(r"^half_", "native_", name.removesuffix("_explicit")))
    settings = ""
    if family := _FAMILY.fullmatch(name):
        key, width = family["family"].replace("a_half", "_half"), int(family["width"] or 1)
        settings = (
            f"WIDTH = {width}, STRIDE = {4 if family['aligned'] and width == 3 else width}, "
            f"SATURATED = {int(bool(family['saturated']))}, ROUNDING = {family['rounding'] or 0}"
        )
    kind = _bodies().get(key)
    if kind is None and not (types and all(t.lanes for t in types) and name in _math()):
        return ""
    letters = "abcdef"[: len(types)]
    lanes = max((t.lanes for t in types), default=0)
    each = ", ".join(f"{x}[i]" if t.lanes > 1 else x for x, t in zip(letters, types, strict=True))
    if kind == "VOID":
        body = f"VOID_{key}({', '.join(letters)});"
    elif kind == "WHOLE":
        body = f"return WHOLE_{key}({', '.join(letters)});"
    else:
        value = f"LANE_{key}({each})" if kind else f"LEFT_OUT({each})"
        body = f"{'BY_LANES' if lanes > 1 else 'ALONE'}({value});"
    samples = ", ".join(f"*(__typeof__(({t.text})0) *)0" for t in types)
    result = f"__typeof__({name}({samples}))"
    signature = ", ".join(f"{t.text} {x}" for x, t in zip(letters, types, strict=True)) or "void"
    element = next((t.element for t in types if t.element), "int")
    return (
        f'#undef NAME\n#define NAME "{name}"\n'
        f'{result} wb{symbol}({signature}) __asm__("{symbol}");\n'
        f"__attribute__((always_inline)) {result} wb{symbol}({signature}) {{\n"
        f"    typedef {result} R; typedef {element} E; enum {{ N = {lanes}, {settings} }};\n"
        f"    {body}\n}}\n"
    )


@cache
def _math() -> set[str]:
    """The functions that the header lists as too long to write out."""
    listed = re.findall(r"(?m)^// Left out: (.*)", (HEADERS / "library.h").read_text())
    return set(" ".join(listed).split())


def source_for(symbols: Iterable[str]) -> str:
    """OpenCL C that defines as many of these as can be."""
    return '#include "library.h"\n' + "".join(map(_definition, symbols))
