"""Reading PTX."""

import re

from ..code import Formula, Functions, Instruction, Place

_HEAD = re.compile(r"(?:\.\w+ +)*\.(?:entry|func)\s+(?:\.attribute\S+\s+)?(?:\(.*?\)\s*)?([\w$]+)")
_FILE = re.compile(r'(?m)^\s*\.file\s+(\d+) "(.*?)"')
_LOC = re.compile(r"\.loc\s+(\d+ \d+ \d+)(?:.*inlined_at (\d+ \d+ \d+))?")
_LABEL = re.compile(r"([\w$]+):(?!:)")
_STATEMENT = re.compile(r"[{\s]*(?:\.reg[^;]*;\s*)*(@!?%?\w+\s+)?([a-z][\w.:]*)(?:\s+([^;]*)|;|$)")
_REGISTER = re.compile(r"%[\w.]+")
_ARITHMETIC = {"add", "sub", "mul", "fma", "mad", "div", "rcp", "sqrt", "rsqrt", "min", "max"}
_SPACES = {"global": "global", "local": "private", "shared": "shared", "const": "", "param": ""}
#: `sinf` and its kin take a long way, through local memory and doubles, from 105615 upward.
_HUGE_ANGLE = "0f47CE4780"


def _formula(name: str, parts: list[str], given: list[str]) -> Formula | None:
    is_whole = all(not re.fullmatch(r"b?f\d+(x2)?|hi|pred", part) for part in parts)
    match name, given:
        case "mov", [a] if "{" not in a:
            return a
        case "cvt" | "cvta", [a] if is_whole:
            return a
        case "add" | "or" | "mul" | "shl" | "and", [a, b] if is_whole:
            return "add" if name == "or" else name, a, b  # it is used where no bits overlap
        case "sub", [a, b] if is_whole:
            return "add", a, ("mul", b, "-1")
        case "mad", [a, b, c] if is_whole:
            return "add", ("mul", a, b), c
    return None


def _access(instruction: Instruction, name: str, parts: list[str], operands: str) -> None:
    space = next((part.split(":")[0] for part in parts if part.split(":")[0] in _SPACES), "global")
    if not (address := re.search(r"\[([^\]]*)\]", operands)):
        return
    instruction.address = tuple(part.strip() for part in address[1].split("+"))
    if space == "param" and name == "ld":
        instruction.kind = "argument"
    elif _SPACES[space]:
        instruction.kind = "load" if name in ("ld", "ldu") else "store"
        instruction.space = _SPACES[space]
        lanes = next((int(part[1:]) for part in parts if re.fullmatch(r"v\d", part)), 1)
        bits = re.search(r"\d+", parts[-1]) if parts else None
        instruction.width = lanes * int(bits[0]) // 8 if bits else 0


def _instruction(row: int, guard: str, opcode: str, operands: str) -> Instruction:
    name, *parts = opcode.split(".")
    first, *rest = [part.strip() for part in re.findall(r"(?:\{.*?\}|[^,])+", operands)] or [""]
    found = Instruction(row, opcode, continues=bool(guard) or name not in ("bra", "ret", "exit"))
    found.writes = () if "[" in first else tuple(_REGISTER.findall(first))
    found.reads = tuple(_REGISTER.findall(" ".join(rest)))
    found.formula = None if "{" in first else _formula(name, parts, rest)
    if name in ("ld", "ldu", "st", "atom", "red"):
        _access(found, name, parts, operands)
    elif name == "bra":
        found.target = first
    elif name == "cvt" and (parts[-2:].count("f64") == 1):
        found.kind = "narrow" if parts[-1] == "f64" else "widen"
    elif "f64" in parts and name in (*_ARITHMETIC, "setp", "cvt"):
        found.kind = "double"
    elif name in ("mma", "wmma", "wgmma", "tcgen05"):
        found.kind = "matrix"
    elif name in ("bar", "barrier"):
        found.kind = "barrier"
    elif name in ("fma", "call"):
        found.kind = name
    return found


def read(text: str) -> Functions:
    files, lines = dict(_FILE.findall(text)), text.split("\n")
    functions: Functions = {}
    code: list[Instruction] = []
    chains: dict[str, tuple[Place, ...]] = {}
    frames: tuple[Place, ...] = ()
    labels: list[str] = []
    #: Predicates that tell of a huge angle, and whether they are then true.
    huge: dict[str, bool] = {}
    symbol, is_open = "", False
    for row, whole in enumerate(lines, 1):
        line = whole.partition("//")[0].strip()
        if head := _HEAD.match(line):
            symbol, is_open = head[1], False
        elif whole == "{" and symbol:
            functions[symbol] = code = []
            symbol, frames, huge, is_open = "", (), {}, False
        elif loc := _LOC.match(line):
            file, number, _ = loc[1].split()
            frames = (Place(files.get(file, ""), int(number)), *chains.get(loc[2], ()))
            chains[loc[1]] = frames
        elif label := _LABEL.match(line):
            labels.append(label[1])
        elif is_open:  # a call's operands take several lines
            is_open = ";" not in line
        elif not symbol and (statement := _STATEMENT.match(line)):
            guard, opcode, operands = (part or "" for part in statement.groups())
            found = _instruction(row, guard, opcode, operands)
            found.labels, found.frames, labels, is_open = tuple(labels), frames, [], ";" not in line
            if found.kind == "call":
                call = re.sub(r"(?s)\(.*?\)", "", " ".join([operands, *lines[row : row + 2]]))
                found.target = next(iter(re.findall(r"[\w$%]+", call)), "")
            elif _HUGE_ANGLE in operands and opcode.startswith("setp") and found.writes:
                huge[found.writes[0]] = opcode.startswith("setp.g")
            elif found.target and (when := huge.get(guard.strip("@! \t"))) is not None:
                found.rare = "target" if when != ("!" in guard) else "next"
            code.append(found)
    return functions


def stated_block(text: str, symbol: str) -> list[int]:
    """The extents that `__launch_bounds__` or its kin give a kernel, if any."""
    pattern = rf"\.entry {re.escape(symbol)}\([^{{]*?\.(?:max|req)ntid ([\d, ]+)"
    return [int(n) for n in found[1].split(",")] if (found := re.search(pattern, text)) else []
