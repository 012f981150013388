"""Reading AMD's assembly, instruction by instruction."""

import re

from ..code import Formula, Functions, Instruction, Place

_HEAD = re.compile(r"([\w$.]+):[ \t]*; @\1$")
_FILE = re.compile(r'(?m)^\s*\.file\s+(\d+) (?:"[^"]*" )?"([^"]*)"')
_LOC = re.compile(r"\s*\.loc\s+(\d+) (\d+)")
#: Recent releases of clang tell in a comment where a function was inlined.
_CALLER = re.compile(r"@\[ (.+?):(\d+)")
_LABEL = re.compile(r"\s*([\w$.]+):")
_INSTRUCTION = re.compile(r"\s*((?:[sv]|ds|global|flat|scratch|t?buffer|image)_\w+)([^;]*)(.*)")
_REGISTERS = re.compile(r"[-|]*([vsa])(?:(\d+)|\[(\d+):(\d+)\])\|?$")
_MEMORY = re.compile(r"(global|flat|scratch|buffer|ds)_(load|read|store|write|atomic|add)")
_WIDTHS = {"byte": 1, "short": 2, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16}
_NO_RESULT = re.compile(r"s_(?:cmp|bitcmp|c?branch|waitcnt|nop|set)|\w+_(?:store|write|atomic)")
_WITH_CARRY = re.compile(r"v_(?:\w+_co_|mad_[ui]64|div_scale)")
_KINDS = {
    "matrix": r"v_s?mfma",
    "widen": r"v_cvt_f64_",
    "narrow": r"v_cvt_\w+_f64",
    "double": r"v_\w+_f64",
    "fma": r"v_(?:pk_)?(?:fma|mac|mad_f|dot)",
    "barrier": r"s_barrier",
    "argument": r"s_load_",
}
_KIND = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()))


def _registers(operand: str) -> list[str]:
    if not (found := _REGISTERS.match(operand)):
        return []
    file, only, first, last = found.groups()
    return [f"{file}{n}" for n in range(int(only or first), int(only or last) + 1)]


def _low(operand: str) -> str:
    """Addresses are followed in their low 32 bits."""
    return next(iter(_registers(operand)), operand)


def _formula(opcode: str, operands: list[str]) -> Formula | None:
    if not (typed := re.fullmatch(r"[sv]_(\w+?)(?:_[biu]\d\d)+(?:_e32|_e64)?", opcode)):
        return None
    match typed[1], [*map(_low, operands)]:
        case "mov" | "movk" | "readfirstlane" | "accvgpr_read" | "accvgpr_write", [a]:
            return a
        case "add" | "add_co" | "or", [a, b]:  # `or` is used where no bits overlap
            return "add", a, b
        case "sub" | "sub_co", [a, b]:
            return "add", a, ("mul", b, "-1")
        case "add3" | "or3", [a, b, c]:
            return "add", ("add", a, b), c
        case "mul" | "mul_lo", [a, b]:
            return "mul", a, b
        case "mad", [a, b, c]:
            return "add", ("mul", a, b), c
        case ("lshl", [a, b]) | ("lshlrev", [b, a]):
            return "shl", a, b
        case "lshl_add" | "lshl_or", [a, b, c]:
            return "add", ("shl", a, b), c
        case "add_lshl", [a, b, c]:
            return "shl", ("add", a, b), c
        case "and", [a, b]:
            return "and", a, b
        case "and_or", [a, b, c]:
            return "add", ("and", a, b), c
        case "ashrrev", [a, _] if "i64" in opcode and a.isdecimal() and 26 < int(a) <= 32:
            index = _registers(operands[1])[-1:]  # in the high half, so that its sign is extended
            return ("shl", index[0], str(32 - int(a))) if index else None
        case "bfe", ["v0", "10" | "20" as shift, "10"]:
            return f"id{shift}"  # the work-item's second or third index, packed beside the first
    return None


def _access(found: Instruction, family: str, operands: list[str], rest: str, stack: bool) -> None:
    is_private = family == "scratch" or (family == "buffer" and stack)
    found.space = "private" if is_private else "shared" if family == "ds" else "global"
    sizes = (width for word, width in _WIDTHS.items() if word in found.opcode)
    found.width = next(sizes, 2 if "d16" in found.opcode else 4)
    data = 0 if found.kind == "load" or family == "buffer" else 1
    others = [each for index, each in enumerate(operands) if index != data and each != "off"]
    if family == "buffer" and is_private:
        others = [each for each in others if len(_registers(each)) != 4]
    found.address = (*map(_low, others), *re.findall(r"\boffset:(-?\w+)", rest))
    found.reads = tuple(_registers(operands[data])) if found.kind == "store" else ()


def _instruction(row: int, opcode: str, rest: str, comment: str, stack: bool) -> Instruction:
    operands = [part.split()[0] for part in rest.split(",") if part.strip()] or [""]
    kind = _KIND.match(opcode)
    found = Instruction(row, opcode, kind=kind.lastgroup or "" if kind else "")
    found.continues = opcode not in ("s_branch", "s_endpgm")
    given = operands
    if not _NO_RESULT.match(opcode):
        found.writes = tuple(_registers(operands[0]))
        given = operands[2 if _WITH_CARRY.match(opcode) else 1 :]
    found.reads = tuple(_low(each) for each in given if _registers(each))
    found.formula = _formula(opcode, given)
    if (memory := _MEMORY.match(opcode)) and len(operands) > 1:
        found.kind = "load" if memory[2] in ("load", "read") else "store"
        _access(found, memory[1], operands, rest, stack)
        found.is_spill = "Folded" in comment
    elif found.kind == "argument":
        found.address = tuple(map(_low, given))
    elif "branch" in opcode:
        found.target = operands[0]
    elif called := re.search(r"([\w$.]+)@(?:gotpc)?rel32@lo", rest):
        found.kind, found.target = "call", called[1]
    return found


def read(text: str) -> Functions:
    files = dict(_FILE.findall(text))
    #: Before gfx942, a thread's own memory is reached by buffer instructions.
    stack = bool(re.search(r"--gfx90[8a]", text) and re.search(r"; ScratchSize: [1-9]", text))
    functions: Functions = {}
    code: list[Instruction] = []
    frames: tuple[Place, ...] = ()
    labels: list[str] = []
    for row, line in enumerate(text.split("\n"), 1):
        if match := _INSTRUCTION.match(line):
            code.append(found := _instruction(row, match[1], match[2], match[3], stack))
            found.labels, found.frames, labels = tuple(labels), frames, []
        elif loc := _LOC.match(line):
            callers = (Place(file, int(number)) for file, number in _CALLER.findall(line))
            frames = (Place(files.get(loc[1], ""), int(loc[2])), *callers)
        elif head := _HEAD.match(line):
            functions[head[1]] = code = []
            frames, labels = (), []
        elif label := _LABEL.match(line):
            labels.append(label[1])
    return functions
