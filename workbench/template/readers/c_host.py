"""Which parts of a CUDA or HIP program its kernels don't need, so that a build can leave them out.

A declaration stays if a kernel that is launched leads to its name. One that is plainly the host's
never stays, since a local variable or a library's function may happen to have that name too.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from ...runtime.comments import blank
from .c_syntax import (
    PREPROCESSOR_LINE,
    WORD,
    Declaration,
    Outline,
    blanked,
    statements,
    without_literals,
)

#: A source with one of these is a whole program, and not only its kernels.
PROGRAM = re.compile(
    r"<<<|\bhipLaunchKernelGGL\b|\bint\s+main\s*\(|\bPYBIND11_MODULE\b"
    r"|\b(?:cuda|hip)(?:Malloc|Free|Memcpy|Memset|Event|DeviceSynchronize|GetErrorString|Launch"
    r"|GetDevice|GetLastError|FuncSet)\w*\s*\(|\bcuTensorMapEncode"
)
#: What no device code holds.
HOSTS = re.compile(
    rf"{PROGRAM.pattern}|\bcu(?:blas|dnn|fft)[A-Z]|\b(?:torch|at)::(?:stable::)?Tensor\b"
    r"|\b(?:fprintf|exit|getenv|s?rand)\s*\(|\bthrust::(?:host|device)_vector\b"
    r"|\bstd::(?:vector|string|cout|cerr|(?:unordered_)?map|\w*stream|runtime_error|chrono)\b"
)
_SPECIFIER = re.compile(
    r"__(?:host|device|global|forceinline|noinline|inline|restrict|shared|constant)__|inline"
    r"|static|extern|constexpr|__attribute__|__launch_bounds__|__align__|alignas"
)
_FOR_DEVICE = {"__device__", "__global__", "__constant__", "__shared__", "__managed__"}
#: The namespaces that a build has without the source.
_TOOLKITS = ("nvcuda", "cooperative_groups", "cub", "cuda", "thrust")
#: What each macro may stand for, in one branch or another.
Macros = Mapping[str, list[str]]


def specifiers_among(macros: Macros) -> set[str]:
    """The macros that stand for words such as `__device__ inline`."""
    found: set[str] = set()
    spelt = [
        (name, words)
        for name, bodies in macros.items()
        for body in bodies
        if (words := WORD.findall(re.sub(r"\(.*\)", "", body))) and not body.startswith("(")
    ]
    while more := {
        name
        for name, words in spelt
        if name not in found and all(w in found or _SPECIFIER.fullmatch(w) for w in words)
    }:
        found |= more
    return found


class _Program:
    def __init__(self, bare: str, macros: Macros) -> None:
        self._macros = macros
        self._code = PREPROCESSOR_LINE.sub(lambda line: blank(line[0]), without_literals(bare))
        outline = Outline(statements(bare, specifiers_among(macros)), macros)
        self._namespaces = outline.namespaces
        #: Each is kept or left out as one. A class's methods for the host are parts of their own.
        self.parts: list[Declaration] = []
        self._texts: dict[Declaration, str] = {}
        self._on_device: set[Declaration] = set()
        self._hosts: set[Declaration] = set()
        for declaration in outline.declarations:
            self._add(declaration)
        self._spread_to_callers()

    def expanded(self, text: str) -> str:
        """With all that its macros may stand for, in no order."""
        seen, texts = set[str](), [" ".join(text.split())]
        for each in texts:
            for word in {w for w in WORD.findall(each) if w in self._macros} - seen:
                seen.add(word)
                texts += self._macros[word]
        return "\n".join(texts)

    def _head(self, part: Declaration) -> set[str]:
        return {*WORD.findall(self.expanded(self._code[part.start : part.body]))}

    def _add(self, part: Declaration) -> None:
        head = self._head(part)
        if part.kind == "function" and part.names & self._macros.keys():
            part = part._replace(names=frozenset(head))  # the macro knows its real name
        methods = [member for member in part.members if member.kind == "function"]
        own = [m for m in methods if not self._head(m) & (_FOR_DEVICE | {"virtual"})]
        for method in own:
            self._add(method)

        def without(members: list[Declaration]) -> str:
            spans = ((member.start - part.start, member.end - part.start) for member in members)
            return self.expanded(blanked(self._code[part.start : part.end], spans))

        self.parts.append(part)
        self._texts[part] = without(own)
        if head & _FOR_DEVICE:
            self._on_device.add(part)
        elif (
            HOSTS.search(without(methods))
            or (part.kind == "function" and "__host__" in head)
            or (part.kind == "variable" and not head & {"const", "constexpr"} and "std" in head)
        ):
            self._hosts.add(part)

    @property
    def kernels(self) -> list[Declaration]:
        return [part for part in self._on_device if "__global__" in self._head(part)]

    def _spread_to_callers(self) -> None:
        """What calls a function that only the host has is the host's too."""
        calls = {
            part: {*re.findall(r"(\w+)\s*[(<]", self._texts[part])}
            for part in self.parts
            if part.kind in ("function", "unclear") and part not in self._on_device
        }
        while True:
            names = {n for part in self._hosts if part.kind == "function" for n in part.names}
            others = [part for part in self.parts if part not in self._hosts]
            announced = {p for p in others if p in calls and p.body == p.end and p.names & names}
            names -= {name for part in others if part not in announced for name in part.names}
            more = {p for p, called in calls.items() if names & (called | p.names)} - self._hosts
            if not more:
                return
            self._hosts |= more

    def _is_root(self, part: Declaration, words: Collection[str]) -> bool:
        """Whether it may matter without being named."""
        if part.kind == "using":
            _, _, first, *rest = WORD.findall(self._code, part.start, part.end)
            known = {*self._namespaces, *words}
            return first in _TOOLKITS or (rest or [first])[-1] in {*known, "std"}
        is_implied = part in self._on_device and bool(part.names & {"begin", "end", "get"})
        return part.kind == "unclear" or "operator" in part.names or is_implied

    def needed(self, launched: Collection[str], used: str, library: str) -> set[Declaration]:
        by_name: dict[str, list[Declaration]] = defaultdict(list)
        for part in (part for part in self.parts if part not in self._hosts):
            for name in part.names:
                by_name[name].append(part)
        kernels = self.kernels
        # Where a launch names none, or one that doesn't exist, all are there to choose from.
        is_open = not launched or {*launched} - {name for k in kernels for name in k.names}
        spaces = WORD.findall(" ".join(re.findall(r"\bnamespace\s+([\w:]+)", library)))
        roots = [part for part in self.parts if self._is_root(part, spaces)]
        found = {*roots, *(kernels if is_open else ())} - self._hosts
        texts = [self.expanded(used), library, *(self._texts[part] for part in found)]
        for text in texts:
            words = {*WORD.findall(text)}
            if text is not library and re.search("##|@", text):  # a name may be pasted together
                starts = tuple(word for word in words if len(word) > 2)
                words |= {name for name in by_name if name.startswith(starts)}
            more = {part for word in words for part in by_name.pop(word, ())} - found
            found |= more
            texts += [self._texts[part] for part in more]
        asserts = (p for p in self.parts if self._texts[p].split()[:1] and not p.names)
        return found | {
            part
            for part in asserts
            if self._texts[part].lstrip().startswith("static_assert")
            and not {*WORD.findall(self._texts[part])} & by_name.keys()
            and part not in self._hosts
        }


def kernel_scopes(bare: str, macros: Macros) -> dict[str, set[str]]:
    """For the name of each kernel, the namespaces that have one."""
    found: dict[str, set[str]] = defaultdict(set)
    for kernel in _Program(bare, macros).kernels:
        for name in kernel.names:
            found[name].add(kernel.scope)
    return dict(found)


def host_spans(
    bare: str,
    libraries: Iterable[tuple[int, int]],
    macros: Macros,
    launched: Collection[str],
    used: str,
) -> list[tuple[int, int]]:
    """The places to leave out. `libraries` stay whole, and `used` has the directives' words."""
    whole = list(libraries)
    program = _Program(blanked(bare, whole), macros)
    needed = program.needed(launched, used, "".join(bare[start:end] for start, end in whole))
    return [(part.start, part.end) for part in program.parts if part not in needed]
