"""Triton's own compiler for cards that are absent, and the layouts that it chose for `tl.dot`."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..runtime.backends.protocols import Compiled, Queue, Typedefs
from ..runtime.devices import Device
from ..runtime.languages.protocols import Build
from ..runtime.languages.triton.compilers import require, version
from .outcome import Dot

_LAYOUT = re.compile(r"(?m)^(#\w+) = #ttg\.(?:nvidia_mma|amd_mfma)<\{(.*)\}>")
_DOT = re.compile(
    r"= (?:tt\.dot|ttng\.warp_group_dot) .* : [^<]*<(?:\d+x)+(?P<type>\w+)(?P<a>.*?) \* "
    r".* -> tensor<(?P<shape>(?:\d+x)+)\w+, (?P<layout>#\w+)>"
)
_INSTRUCTION = re.compile(r"\b(?:wgmma\.mma_async|mma\.sync|v_mfma)[\w.]+")
#: What an instruction's name may have for each type of the IR's.
_SPELLINGS = {"f32": "tf32|xf32|f32$", "f8E4M3FN": "e4m3", "f8E5M2": "e5m2", "i8": "[si]8"}


def compiler_name() -> str:
    require()
    return f"Triton {version()}"


class ChipCompiler(NamedTuple):
    """For one of AMD's chips, which need not be here."""

    chip: str

    def identity(self, device: Device) -> str:
        return f"{compiler_name()} for {self.chip}"

    def compile(
        self, build: Build, device: Device, typedefs: Typedefs, queue: Callable[[], Queue]
    ) -> Compiled:
        from ..runtime.languages.triton.builds import compile_for

        return compile_for(build, self.chip)


def _numbers(settings: str, key: str) -> list[int]:
    found = re.search(rf"{key} = \[(.*?)\]", settings)
    return [*map(int, found[1].split(","))] if found else []


def _instruction(names: list[str], settings: str, element: str) -> str:
    """Of those in the assembly, the one with this layout's shape and these operands."""
    m, n, *k = _numbers(settings, "instrShape")[-3 if "Major = 2" not in settings else -2 :]
    shape = rf"_{m}x{n}x{k[0]}\D|^wgmma.*m64n{n}k" if k else rf"^mma.*m{m}n{n}k"
    fitting = [name for name in names if re.search(shape, name)]
    own = rf"[._](?:{_SPELLINGS.get(element, element)})"
    return next((name for name in fitting if re.search(own, name)), next(iter(fitting), ""))


def _dots(module: str, names: list[str]) -> Iterator[Dot]:
    layouts = dict(_LAYOUT.findall(module))
    for dot in _DOT.finditer(module):
        settings = layouts.get(dot["layout"], "")
        if settings and (name := _instruction(names, settings, dot["type"])):
            rows, columns = map(int, dot["shape"].split("x")[-3:-1])
            down, across = _numbers(settings, "warpsPerCTA")[-2:]
            tiles = _numbers(settings, "tilesPerWarp")[-2:] or [1, 1]
            width = re.search(r"kWidth = (\d+)", dot["a"])
            is_transposed = "isTransposed = true" in settings
            own = (down, across), (tiles[0], tiles[1]), is_transposed, int(width[1]) if width else 0
            yield Dot(name, (rows, columns), *own)


def dots_of(compiled: Compiled) -> tuple[Dot, ...]:
    """The products that matrix instructions compute. Each kernel names its layouts anew."""
    names = [*dict.fromkeys(_INSTRUCTION.findall(compiled.assembly))]
    modules = re.split(r"(?m)^\} loc\(.*$", compiled.intermediate)
    return tuple(dict.fromkeys(dot for module in modules for dot in _dots(module, names)))
