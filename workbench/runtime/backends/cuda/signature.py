"""A CUDA kernel's parameters: their types from the compiler, and their names from the text.

NVRTC tells nothing of a kernel but its mangled name. So `signature.h` turns each parameter's type
into a number, and those numbers are read from the mangled name of a variable that takes them as
template arguments. No name survives mangling. Where the text leaves no doubt they are read from
it, and otherwise from the debugging information of a second build.
"""

import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ... import structs
from ...comments import without_comments, without_conditions
from ..protocols import Parameter

_VECTORS = {
    "char": "int8",
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "longlong": "int64",
    "uchar": "uint8",
    "ushort": "uint16",
    "uint": "uint32",
    "ulong": "uint64",
    "ulonglong": "uint64",
    "float": "float32",
    "double": "float64",
}
_SCALARS = {
    "char": "int8",
    "signed char": "int8",
    "unsigned char": "uint8",
    "bool": "uint8",
    "short": "int16",
    "unsigned short": "uint16",
    "int": "int32",
    "unsigned": "uint32",
    "long": "int64",
    "unsigned long": "uint64",
    "long long": "int64",
    "unsigned long long": "uint64",
    "float": "float32",
    "double": "float64",
}
#: Each type that the compiler may name, with its scalar type and lanes. Its place is its number.
TYPES = [
    ("void", "", 1),
    *((name, scalar, 1) for name, scalar in _SCALARS.items()),
    *((f"struct {name}{n}", s, n) for name, s in _VECTORS.items() for n in (1, 2, 3, 4)),
    *(("struct __half", "float16", 1), ("struct __half2", "float16", 2)),
    *(("struct __nv_bfloat16", "bfloat16", 1), ("struct __nv_bfloat162", "bfloat16", 2)),
    *(
        (f"struct __nv_fp8{suffix}_{form}", scalar, lanes)
        for form, scalar in (("e4m3", "float8_e4m3fn"), ("e5m2", "float8_e5m2"))
        for suffix, lanes in (("", 1), ("x2", 2), ("x4", 4))
    ),
    *((f"struct __hip_fp8_{form}_fnuz", f"float8_{form}fnuz", 1) for form in ("e4m3", "e5m2")),
    (_EMPTY := "wb_empty", "", 1),
]
TEMPLATES = Path(__file__).with_suffix(".h").read_text()
#: Put before a source, so that `question` can be asked of it, and it has nvcc's functions.
PROBE = TEMPLATES + "".join(
    f"WB_NUMBER({name}, {number})\n" for number, (name, _, _) in enumerate(TYPES) if number
)
PROBE += "".join(
    Path(__file__).with_name(n).read_text() for n in ("promotions.h", "dependencies.h")
)
_KERNEL = re.compile(
    r"(template\s*<[^;{]*?>\s*)?(?:extern\s*\"C\"\s*|static\s+)?(?:void\s+)?"
    r"\b(?:__global__|__kernel)\b[^{;#]*?\b(\w+)\s*\((?:[^(){};]|\([^(){};]*\))*\)\s*\{"
)
_QUALIFIERS = r"\b(?:const|volatile|restrict|struct|__restrict(?:__)?|__global|__constant)\b|[*&]"


def question(kernel: str) -> str:
    """A name expression whose mangled form spells out the kernel's parameters."""
    return f"&wb_answer<decltype(wb_describe({kernel}))>"


def _asking(numbers: Iterable[str]) -> str:
    return f"&wb_answer<wb_codes<{', '.join(numbers)}>>"


def _code(value: str) -> str:
    return f"(long long)sizeof({value}) * 100000 + wb_member<decltype({value})>::value"


def held_by(kernel: str, index: int) -> str:
    """The type that a parameter holds or points to."""
    return f"decltype(wb_held<{index}>({kernel}))"


def variable_question(name: str) -> str:
    """Its answer is a code as for a parameter."""
    return _asking([_code(name)])


def members_question(held: str, paths: Sequence[str]) -> str:
    """An offset and a code for each of these fields."""
    values = (f"(*({held} *)0).{path}" for path in paths)
    pairs = (f"(long long)__INTADDR__(&{value}), {_code(value)}" for value in values)
    return _asking(pairs)


def members(paths: Sequence[str], answer: str) -> str:
    """As `Parameter.members` has them."""
    numbers = codes(answer)
    rows = zip(paths, numbers[::2], numbers[1::2], strict=True)
    found = [(offset, *parameter(code, path, path)) for path, offset, code in rows]
    return json.dumps(found)


def struct_question(held: str, fields: Sequence[structs.Field]) -> str:
    """The same for the layout of a struct."""

    def asked(subject: str, path: str) -> str:
        value = f"(*({held} *)0){path}"
        return {
            "offset": f"(long long)__INTADDR__(&{value})",
            "type": f"wb_field<decltype({value})>::value",
            "size": f"sizeof({value})",
            "alignment": f"alignof({held})",
        }[subject]

    return _asking(asked(*each) for each in structs.questions(fields))


def struct_layout(fields: Sequence[structs.Field], answer: str) -> str:
    return structs.layout(fields, codes(answer), lambda number: TYPES[number][1:])


def defined_kernels(source: str) -> dict[str, bool]:
    """The kernels that the text appears to define, and whether each is a function template."""
    code = re.sub(r"#\s*define\s+\w+\s[^\n\\{]*\n", "\n", without_comments(source))
    return {match[2]: bool(match[1]) for match in _KERNEL.finditer(without_conditions(code))}


def parameter_lists(source: str, kernel: str) -> Iterator[list[str]]:
    name = re.split(r"\s*<", kernel)[0].split("::")[-1]
    pattern = rf"\b{re.escape(name)}\s*\(((?:[^(){{}};]|\([^(){{}};]*\))*)\)\s*\{{"
    for match in re.finditer(pattern, without_comments(source)):
        text = re.sub(r"<[^<>]*>|\([^()]*\)", lambda m: m[0].replace(",", " "), match[1])
        yield [item for item in text.split(",") if item.strip() not in ("", "void")]


def written(source: str, kernel: str, count: int) -> list[tuple[str, str]] | None:
    """Each parameter's name and type as written; None if the preprocessor may have had a say."""
    macros = set(re.findall(r"#\s*define\s+(\w+)", source))
    found = []
    for items in parameter_lists(source, kernel):
        # One word alone is the type of a parameter that has no name.
        named = (f"{item} _" if item.isidentifier() else item for item in map(str.strip, items))
        parts = [re.fullmatch(r"([^#=]*[\s*&])(\w+)\s*(?:\[[^]]*\]\s*)*", item) for item in named]
        found.append(
            [
                (part[2], " ".join(re.sub(_QUALIFIERS, " ", part[1]).split()))
                for part in parts
                if part and part[1 if part[2] == "_" else 2].strip() not in macros
            ]
        )
        if not len(items) == len(found[-1]) == count or found[-1] != found[0]:
            return None
    return found[0] if found else None


def debugged(binary: bytes, symbol: str) -> list[tuple[str, str]]:
    """The same from a binary that was built with debugging information."""
    from elftools.elf.elffile import ELFFile

    def text(entry: Any, attribute: str) -> str:
        found = entry.attributes.get(attribute)
        return found.value.decode() if found else ""

    def linked_as(entry: Any) -> str:
        names = (text(entry, f"DW_AT_{n}") for n in ("MIPS_linkage_name", "linkage_name", "name"))
        return next(filter(None, names), "")

    def type_name(entry: Any) -> str:
        while "DW_AT_type" in entry.attributes:
            entry = entry.get_DIE_from_attribute("DW_AT_type")
            if name := text(entry, "DW_AT_name"):
                return name
        return ""

    information = ELFFile(io.BytesIO(binary)).get_dwarf_info(relocate_dwarf_sections=False)
    return [
        (text(child, "DW_AT_name"), type_name(child))
        for unit in information.iter_CUs()
        for entry in unit.iter_DIEs()
        if entry.tag == "DW_TAG_subprogram" and linked_as(entry) == symbol
        for child in entry.iter_children()
        if child.tag == "DW_TAG_formal_parameter"
    ]


def codes(answer: str) -> list[int]:
    return [int(code) for code in re.findall(r"Lx(\d+)E", answer)]


def parameter(code: int, name: str, type_name: str) -> Parameter:
    """Undo what `wb_parameter` in `signature.h` packs."""
    nbytes, depth, const, number = (
        code // 100_000,
        code // 10_000 % 10,
        code // 1000 % 10,
        code % 1000,
    )
    kind, scalar, lanes = TYPES[number]
    space = ("value", "global", "table")[min(depth, 2)]
    return Parameter(
        name,
        space,
        type_name,
        scalar if depth < 3 else "",
        lanes,
        bool(const),
        nbytes,
        "",
        "[]" * (kind == _EMPTY),
    )
