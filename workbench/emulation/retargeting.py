"""From the IR of a card's kernels to IR that the host can run."""

import re
from collections.abc import Collection
from typing import NamedTuple

from ..inspection.amd.chips import CHIPS
from .ir import NAME, Module, leading_type, split
from .sites import Sites
from .toolchain import FOLDER

#: As in threads.h.
SHARED_START = 1 << 24
#: Before and after each shared variable. Reading there gives NaN, and writing is an error.
MARGIN = 1024
_VARIABLE = re.compile(r"(.*?)\b(?:global|constant) (.*)")
#: What only a card understands, and what would promise more than the rewritten code keeps.
_DROPPED = re.compile(
    r'(c"[^"]*")|,? addrspace\(\d+\)| syncscope\("[^"]*"\)|,? ![\w.]+ !\d+| #\d+\b'
    r"|,? comdat(?:\([^)]*\))?(?=[ ,\n])|(?<= )(?:amdgpu_kernel|protected|hidden|dso_local|noalias"
    r"|inreg|readonly|writeonly|readnone|nnan|ninf|afn|(?:captures|byref|initializes)"
    r"\((?:[^()]|\([^()]*\))*\)|dereferenceable\w*\(\d+\)) "
)
_TO_INTEGER = re.compile(r"= (fpto[su]i) (half|float|double) (\S+) to (i32|i64)")
_SHIFT = re.compile(rf"(%{NAME}) = (shl|lshr)(?: nuw| nsw| exact)* i(32|64) (\S+), (%{NAME})")


class Layout(NamedTuple):
    """What a launch must know of a build, as plain JSON."""

    #: Each site's place in the user's code.
    places: list[str]
    #: The offset and the size of each shared variable.
    shared: list[tuple[int, int]]
    #: The offset of dynamic shared memory.
    dynamic: int
    #: By its symbol, the most threads that a block of each kernel may have.
    bounds: dict[str, int]
    target: str


class Retargeted(NamedTuple):
    text: str
    layout: Layout
    #: The most static shared memory of any kernel.
    local_bytes: int
    warnings: list[str]


def _entry(symbol: str, function: str) -> str:
    """A function that takes the kernel's arguments as an array of their addresses."""
    lines, passed = [], []
    for n, parameter in enumerate(split(function.partition(f"@{symbol}(")[2].split("\n")[0])):
        lines += [f"%at{n} = getelementptr ptr, ptr %all, i32 {n}", f"%p{n} = load ptr, ptr %at{n}"]
        kind = leading_type(parameter)
        is_address = "byref(" in parameter
        lines += [f"%v{n} = load {kind}, ptr %p{n}"] * (not is_address)
        extension = "".join(re.findall(r" (?:signext|zeroext)\b", parameter))
        passed.append(f"ptr %p{n}" if is_address else f"{kind}{extension} %v{n}")
    lines += [f"call void @{symbol}({', '.join(passed)})", "ret void", "}"]
    return "\n".join([f"define void @wb.enter.{symbol}(ptr %all) {{", *lines])


def _as_on_a_card(text: str, target: str) -> str:
    """A conversion to an integer saturates. On NVIDIA, a shift by the whole width gives 0."""

    def shift(match: re.Match[str]) -> str:
        name, operation, width, value, count = match.groups()
        own = f"%wb.shift{match.start()}"
        return (
            f"{own} = {operation} i{width} {value}, {count}\n"
            f"{own}.fits = icmp ult i{width} {count}, {width}\n"
            f"{name} = select i1 {own}.fits, i{width} {own}, i{width} 0"
        )

    text = _TO_INTEGER.sub(r"= call \4 @llvm.\1.sat(\2 \3)", text)
    return text if target in CHIPS else _SHIFT.sub(shift, text)


def retargeted(module: Module, kernels: Collection[str], target: str) -> Retargeted:
    """Only what these kernels use is kept, so nothing else can be refused."""
    used, sites = module.reached(kernels), Sites(module, target)
    shared: dict[str, tuple[int, int]] = {}
    parts, end = [f"{name} = type {kind}" for name, kind in module.types.items()], MARGIN
    variables = {name: text for name, text in module.variables.items() if name in used}
    for name, text in variables.items():
        head, rest = _VARIABLE.findall(text)[0] if " alias " not in text else ("", "")
        if "addrspace(3)" in head and "external" not in head:
            shared[name] = end, (size := module.measure(leading_type(rest))[0])
            end += size + -size % MARGIN + MARGIN
        elif "addrspace(3)" not in head:
            parts.append(f"@{name} = global {rest}" if rest else f"@{name} = {text}")
    for name, text in module.variables.items():  # an input may fill one that no kernel reads
        if name not in used and "addrspace(4) externally_initialized" in text and "@" not in text:
            parts.append(f"@{name} = global {_VARIABLE.findall(text)[0][1]}")
    for name in sorted(used & module.functions.keys(), key=lambda name: (name in kernels, name)):
        parts.append(sites.rewritten(module.functions[name]))
    parts += [_entry(symbol, module.functions[symbol]) for symbol in kernels]
    declared = (name for name in sorted(used & module.declarations.keys()))
    parts += [module.declarations[name] for name in declared if not name.startswith("llvm.")]
    offsets = {name: end for name, text in variables.items() if "addrspace(3) global" in text}
    offsets |= {name: offset for name, (offset, _) in shared.items()}

    def address(match: re.Match[str]) -> str:
        if match[1] in offsets:
            return f"inttoptr (i64 {SHARED_START + offsets[match[1]]} to ptr)"
        if match[1] in module.functions:  # a kernel may have the name of one of libc's functions
            return match[0] if match[1][0] == '"' else f"@wb.own.{match[1]}"
        return match[0].replace("@libc.", "@").replace("@wb_printf", "@printf")

    text = _DROPPED.sub(lambda match: match[1] or "", "\n".join([*parts, ""]))
    text = re.sub(rf"@({NAME})", address, re.sub(r"\baddrspacecast\b", "bitcast", text))
    text = "\n".join(
        [_as_on_a_card(text, target), *sites.definitions, (FOLDER / "calls.ll").read_text()]
    )
    each = ([shared[name][1] for name in module.reached([k]) & shared.keys()] for k in kernels)
    layout = Layout(
        sites.places, [*shared.values()], end, {k: module.bound(k) for k in kernels}, target
    )
    return Retargeted(text, layout, max(map(sum, each), default=0), [*sites.warnings])
