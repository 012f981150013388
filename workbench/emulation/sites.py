"""Rewriting a kernel's functions so that threads.c sees each access, barrier and exchange."""

import re
from collections.abc import Sequence

from ..inspection.amd.chips import CHIPS
from ..runtime.errors import BuildError, InputError
from ..runtime.languages.protocols import CODE_NAME
from . import products
from .flow import Loop, blocks_in, ordered
from .ir import NAME, Module, leading_type, split

_WRITES, _POLLS = 1, 2
_ACCESS = re.compile(
    rf"\s*((?:%{NAME} = )?(load|store|atomicrmw|cmpxchg)((?: (?:atomic|volatile|weak))*) )(.*)"
)
_CALL = re.compile(rf"\s*((?:%{NAME} = )?)(?:\w*tail )?call ([^@]*)@({NAME})\((.*)")
_ASSEMBLY = re.compile(
    rf'\s*((?:%{NAME} = )?)(?:tail )?call [^@]*?\basm [a-z ]*"([^"]*)", "([^"]*)"\((.*)'
)
#: They take a site as their first argument.
_WAITING = ("wb_barrier", "wb_exchange")
#: Private and constant memory are not watched.
_UNWATCHED = re.compile(r"ptr addrspace\([45]\)")
_MAY_WAIT = re.compile(
    r"@(?:wb_barrier|wb_exchange|llvm\.amdgcn|llvm\.mem(?:cpy|set|move)\.p[013]|_Z)"
    r"|\b(?:atomic|volatile|atomicrmw|cmpxchg)\b|\bstore .*, ptr (?!addrspace\(5\))"
)


def refusal(place: str, what: str, why: str = "") -> BuildError:
    said = f"{what} is not emulated, so this kernel has no verdict without a GPU. {why}"
    return BuildError(f"{place or f'{CODE_NAME}:1:1'}: error: {said.rstrip('. ')}")


class Sites:
    """Of one module. Sites are numbered as its functions are rewritten, so callees come first."""

    def __init__(self, module: Module, target: str) -> None:
        self._module, self._target = module, target
        #: The place of each in the user's code.
        self.places: list[str] = []
        self.definitions: list[str] = []
        self.warnings: dict[str, None] = {}
        self._products: dict[tuple[str, ...], str] = {}
        #: The last site that writes, and the last at which all lanes that get here have waited.
        self._written = self._joined = -1

    def _site(self, instruction: str) -> int:
        self.places.append(self._module.place(instruction) or "".join(self.places[-1:]))
        return len(self.places) - 1

    def _join(self) -> list[str]:
        """Before a load, lanes wait for the stores that other lanes have yet to make."""
        if self._joined > self._written:
            return []
        self._joined = self._site("")
        return [f"call void @wb_join(i32 {self._joined})"]

    def _watched(
        self, lines: list[str], line: str, pointer: str, size: str, alignment: int, how: int
    ) -> str:
        """Add the call that checks an access, and give the pointer to use in its place."""
        if _UNWATCHED.match(pointer):
            return pointer
        lines += [] if how else self._join()
        site = self._site(line)
        self._written = site if how & _WRITES else self._written
        needed = 1 if self._target in CHIPS else min(alignment, 16)  # AMD's cards take any address
        pointer = re.sub(r"\b(?:align \d+|dereferenceable\w*\(\d+\)) ", "", pointer)
        arguments = f"i32 {site}, {pointer}, {size}, i32 {needed}, i32 {how}"
        lines.append(f"%wb.{site} = call ptr @wb_{'access' if how else 'load'}({arguments})")
        return f"ptr %wb.{site}"

    def _access(self, access: re.Match[str]) -> list[str]:
        head, kind, manner, rest = access.groups()
        if kind == "atomicrmw":
            operation, _, rest = rest.partition(" ")
            head += f"{operation} "
        lines: list[str] = []
        operands, at = split(rest), int(kind in ("load", "store"))
        size = self._module.measure(leading_type(operands[1 - at]))[0]
        how = _WRITES * (kind != "load") | _POLLS * bool(manner or not at)
        alignment = next(int(each[6:]) for each in operands if each.startswith("align "))
        pointer, order = re.findall(
            r"(.*?)( (?:syncscope.*|monotonic|acquire|release|seq_cst))?$", operands[at]
        )[0]
        watched = self._watched(lines, access[0], pointer, f"i64 {size}", alignment, how)
        operands[at] = watched + order
        if at and "atomic" not in manner:
            operands = [*operands[:2], "align 1"]
        return [*lines, head + ", ".join(operands)]

    def _copy(self, line: str, name: str, arguments: list[str]) -> list[str]:
        lines: list[str] = []
        kind, size = name.split(".")[1], arguments[2]
        if not size.startswith("i64"):
            lines.append(f"%wb.size{self._site(line)} = zext {size} to i64")
            size = f"i64 {lines[0].split()[0]}"
        for index, how in ((1, 0), (0, _WRITES))[kind == "memset" :]:
            alignment = (
                int(found[1]) if (found := re.search(r"align (\d+)", arguments[index])) else 1
            )
            arguments[index] = self._watched(lines, line, arguments[index], size, alignment, how)
        spaces = "p0" if kind == "memset" else "p0.p0"
        given = re.sub(r"\balign \d+ ", "", ", ".join(arguments[:2]))
        return [*lines, f"call void @llvm.{kind}.{spaces}.i64({given}, {size}, i1 false)"]

    def _product(self, line: str, name: str, arguments: list[str]) -> str:
        """The function that stands for a matrix instruction."""
        place, plain = self._module.place(line), products.plain(name)
        chips = (chip for chip in (self._target, *CHIPS) if chip in CHIPS)
        if not (chip := next((c for c in chips if plain in products.builtins_of(c)), "")):
            raise refusal(place, name)
        instruction = products.builtins_of(chip)[plain]
        if self._target not in CHIPS:
            raise BuildError(f"{place}: error: {self._target} has no {instruction.name}")
        if chip != self._target:
            said = f"{self._target} has no {instruction.name}, so it is emulated as on {chip}"
            self.warnings[f"{place}: warning: {said}"] = None
        if (key := (name, *arguments[3:])) not in self._products:
            own = self._products[key] = f"wb.product{len(self._products)}"
            try:
                self.definitions.append(products.definition(own, instruction, arguments))
            except InputError as error:
                raise refusal(place, instruction.name, str(error)) from None
        return self._products[key]

    def _assembly(self, assembly: re.Match[str]) -> list[str]:
        """It is refused, unless it is empty and only restrains the compiler."""
        result, text, constraints, rest = assembly.groups()
        bare = re.sub(r"\\\w\w|\.reg[^;]*", " ", text)
        if not bare.strip() and "=" not in constraints:
            return []
        if not bare.strip() and re.fullmatch(r"=\w+,0(?:,~.*)?", constraints):
            return [f"{result}freeze {split(rest)[0]}"]
        named = re.search(r"(?<![\w%$.])[a-z][\w.:]+", bare)
        what = "Inline assembly" + (f" ({named[0]})" if named else "")
        raise refusal(self._module.place(assembly[0]), what)

    def _instruction(self, line: str) -> list[str]:
        if access := _ACCESS.match(line):
            return self._access(access)
        if assembly := _ASSEMBLY.match(line):
            return self._assembly(assembly)
        if not (call := _CALL.match(line)):
            return [line]
        result, kind, name, rest = call.groups()
        if name.startswith(("llvm.memcpy", "llvm.memmove", "llvm.memset")):
            return self._copy(line, name, split(rest))
        if name.startswith(("llvm.lifetime", "llvm.assume", "llvm.invariant", "llvm.experimental")):
            return []
        if name.startswith(("llvm.amdgcn.mfma", "llvm.amdgcn.smfmac")):
            own = self._product(line, name, arguments := split(rest))
            given = ", ".join([f"i32 {self._site(line)}", *arguments[:3]])
            return [f"{result}call {kind}@{own}({given})"]
        if name in (*_WAITING, "llvm.trap"):
            site = self._site(line)
            self._joined = site if name == "wb_barrier" else self._joined
            given = ", ".join([f"i32 {site}", *split(rest)[1:]])
            return [f"{result}call {kind}@{name.replace('llvm.', 'wb_')}({given})"]
        if name in self._module.functions:  # a recursive one, which may write
            self._written = self._site(line)
        elif name.startswith("llvm.amdgcn") or not name.startswith(("llvm.", "wb_", "libc.")):
            raise refusal(self._module.place(line), name)
        return [line]

    def rewritten(self, function: str) -> str:
        head, _, body = re.sub(r"(?m)^\s*#dbg_.*\n| +; preds = .*", "", function).partition("\n")
        _, *pieces = re.split(rf"(?m)^({NAME}):\n", body.removesuffix("}"))
        texts = dict(zip(pieces[::2], pieces[1::2], strict=True))
        edges = {name: re.findall(rf"label %({NAME})", text) for name, text in texts.items()}
        sources: dict[str, list[str]] = {name: [] for name in texts}
        for name, targets in edges.items():
            for target in targets:
                sources[target].append(name)
        done: dict[str, list[str]] = {}
        joined: dict[str, int] = {}

        def rewrite(parts: Sequence[str | Loop], has_join: bool = False) -> None:
            for part in parts:
                if isinstance(part, Loop):
                    enter(part)
                    continue
                earlier = (joined[source] for source in sources[part] if source in joined)
                is_level = not done or (has_join and part == parts[0])
                self._joined = self._site("") if is_level else min(earlier)
                lines = texts[part].strip("\n").split("\n")
                done[part] = [new for line in lines for new in self._instruction(line)]
                joined[part] = self._joined

        def enter(loop: Loop) -> None:
            """Lanes wait for each other once a round, or else once before the loop."""
            if not any(_MAY_WAIT.search(texts[block]) for block in blocks_in(loop.body)):
                for source in [source for source in sources[loop.header] if source in done]:
                    if done[source][-1].lstrip().startswith("br "):
                        self._joined = joined[source]
                        done[source][-1:-1] = self._join()
                        joined[source] = self._joined
                return rewrite(loop.body)
            before = self._written
            rewrite(loop.body, has_join=True)
            lines, last = (
                done[loop.header],
                self._site(""),
            )  # so that those still in the round go first
            lines.insert(
                sum(" = phi " in line for line in lines), f"call void @wb_join(i32 {last})"
            )
            self._written = last if self._written != before else before

        rewrite(ordered(edges, sources, pieces[0], {*texts}))
        blocks = (f"{name}:\n" + "\n".join(done.get(name, [text])) for name, text in texts.items())
        return "\n".join([head, *blocks, "}"])
