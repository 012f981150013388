"""What each kernel uses, read from its assembly."""

import re
from collections import Counter
from dataclasses import dataclass, field

_FUNCTION = re.compile(
    r"^(?P<symbol>[\w$.]+):[ \t]*; @(?P=symbol)\n(?P<code>.*?)^\.Lfunc_end\d+:"
    r".*?^; (?:Kernel|Function) info:\n(?P<info>(?:;[^\n]*\n)*)",
    re.MULTILINE | re.DOTALL,
)
_MATRIX = re.compile(r"(?m)^\s*(v_s?mfmac?_\w+)")
#: What a stand-in of library.h leaves, and a call to what isn't in the file.
_LEFT_OUT = re.compile(r"; left out: (\w+)")
_CALL = re.compile(r"([\w$.]+)@(?:gotpc)?rel32@lo")
#: Comments, directives and symbols. A kernel or a variable may be named like a register.
_NO_OPERANDS = re.compile(r"(?m);.*|^\s*\.\w+[ \t].*|[\w$.]+@")


@dataclass(frozen=True)
class Usage:
    """One kernel. Registers and scratch memory are counted for one lane."""

    name: str
    vgprs: int
    agprs: int
    sgprs: int
    #: LDS, with what the launch adds.
    local_bytes: int
    #: Bytes of vector registers that are spilled.
    spills: int
    #: Private memory: spills, and arrays that don't stay in registers.
    scratch_bytes: int
    #: How often each matrix instruction stands in the code.
    matrix_instructions: dict[str, int] = field(default_factory=dict)
    #: Waves on one SIMD, and what keeps them from being more.
    occupancy: int = 0
    limited_by: str = ""

    @property
    def mfma(self) -> int:
        return sum(self.matrix_instructions.values())

    def __str__(self) -> str:
        kinds = ", ".join(f"{count} × {name}" for name, count in self.matrix_instructions.items())
        scratch = f", {self.scratch_bytes:,} of scratch" * bool(self.scratch_bytes)
        limit = f" (limited by {self.limited_by})" * bool(self.limited_by)
        return (
            f"{self.name}: {kinds or 'no MFMA'}, {self.vgprs} VGPRs, {self.agprs} AGPRs, "
            f"{self.sgprs} SGPRs, {self.local_bytes:,} bytes of LDS, {self.spills:,} spilled"
            f"{scratch}, occupancy {self.occupancy}{limit}"
        )


@dataclass(frozen=True)
class Function:
    usage: Usage
    #: The largest work-group that it was compiled for; 0 if it is no kernel.
    largest_group: int
    #: What the compiler believes, which is too few if inline assembly names others.
    declared_agprs: int


def _highest(code: str, file: str) -> int:
    """How many registers the code reaches into: `a7`, `a[0:15]`, or by hand `a[32:32+31]`."""
    named = re.findall(rf"(?<![\w.$]){file}(?:(\d+)\b|\[(?:[^\]:]*:)?([\dx\s+*a-f-]+)\])", code)
    return max((_sum(single or last) + 1 for single, last in named), default=0)


def _sum(text: str) -> int:
    total = 0
    for term in re.findall(r"-?[^+-]+", re.sub(r"\s", "", text)):
        product = 1
        for factor in re.findall(r"-?(?:0x[\da-f]+|\d+)", term):
            product *= int(factor, 16 if "x" in factor else 10)
        total += product
    return total


def _number(text: str, key: str) -> int:
    """0 where the figure is a formula, as it is after a call to an unknown function."""
    found = re.search(rf"(?m){key}: +(\d+)\b", text)
    return int(found[1]) if found else 0


def functions(assembly: str) -> dict[str, Function]:
    """Each function by its symbol. Its registers and instructions include those that it calls."""
    parts = {match["symbol"]: match for match in _FUNCTION.finditer(assembly)}
    entries = re.split(r"(?m)^  - ", assembly.partition("amdhsa.kernels:")[2])
    metadata = {m[1]: e for e in entries if (m := re.search(r"\.symbol: +'?(\S+)\.kd", e))}
    found = {}
    for symbol, part in parts.items():
        reached = [symbol]
        for caller in reached:
            reached += (set(_CALL.findall(parts[caller]["code"])) & parts.keys()) - set(reached)
        code = _NO_OPERANDS.sub("", "".join(parts[name]["code"] for name in reached))
        info, entry = part["info"], metadata.get(symbol, "")
        declared = _number(info, "; NumAgprs")
        usage = Usage(
            symbol,
            vgprs=max(_number(info, "; NumVgprs"), _highest(code, "v")),
            agprs=max(declared, _highest(code, "a")),
            sgprs=max(_number(info, "; (?:Total)?NumSgprs"), _highest(code, "s")),
            local_bytes=_number(info, "; LDSByteSize"),
            spills=4 * _number(entry, r"\.vgpr_spill_count"),
            scratch_bytes=_number(info, "; ScratchSize"),
            matrix_instructions=dict(Counter(_MATRIX.findall(code))),
        )
        found[symbol] = Function(usage, _number(entry, r"\.max_flat_workgroup_size"), declared)
    return found


def plain_name(symbol: str) -> str:
    """`ck::run<64>` for `_ZN2ck3runILi64EEEvPf`: enough to tell which function is meant."""
    if not (head := re.match(r"_Z(N?)L?", symbol)):
        return symbol
    names: list[str] = []
    rest = symbol[head.end() :]
    while (length := re.match(r"\d+", rest)) and (head[1] or not names):
        end = length.end() + int(length[0])
        names.append(rest[length.end() : end])
        rest = rest[end:]
    numbers = re.match(r"I((?:L[a-z]\d+E)+)E", rest)
    arguments = "<{}>".format(", ".join(re.findall(r"\d+", numbers[1]))) if numbers else ""
    return "::".join(names) + arguments or symbol


def replaced(assembly: str) -> list[str]:
    """The built-in functions in whose place there is only a comment."""
    return sorted(set(_LEFT_OUT.findall(assembly)))


def undefined(assembly: str) -> list[str]:
    """The functions that are called, and whose code isn't there."""
    labels = re.findall(r"(?m)^([\w$.]+):|^\s*\.(?:set|comm)\s+([\w$.]+),", assembly)
    calls = set(_CALL.findall(assembly)) - {label or other for label, other in labels}
    return sorted({"printf" if "printf" in name else plain_name(name) for name in calls})


def matrix_count(assembly: str) -> int:
    return len(_MATRIX.findall(assembly))
