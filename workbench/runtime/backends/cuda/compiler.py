"""Building CUDA C++ with NVRTC. It needs neither a device nor a driver."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from cuda.bindings import nvrtc
from cuda.core import Program, ProgramOptions
from cuda.pathfinder import find_nvidia_header_directory

from ...devices import Device
from ...errors import BuildError
from ...languages.protocols import CODE_NAME, Build
from ..protocols import Compiled, Typedefs
from . import describing, nvcc, signature, variables

_ENTRY = re.compile(
    r"^(\S.*)\((\d+)\): (?:catastrophic )?(error|warning|note)[^:\n]*: (.*)\n"
    r"(?:(  .*)\n  (\s*)\^$)?",
    re.MULTILINE,
)
_INCLUDE_OR_BRANCH = re.compile(
    r"(?m)^(?:(#include <.*)|[ \t]*#[ \t]*(?:endif|else|elif)\b[^\\/\n]*$)"
)
_ERROR = re.compile(r"(?m)^(\S.*?):(\d+):\d+: error: (.*)")
_NO_CURAND = re.compile(r'open source file "curand\w*\.h"')
_NOISE = re.compile(
    r"^(?:Remark: The warnings can|\d+ .*errors? detected in|Compilation terminated"
    r"|ptxas info +: (?:Compile time|\d+ bytes gmem)).*\n?",
    re.MULTILINE,
)


@dataclass
class _Options(ProgramOptions):  # type: ignore[misc]
    """Takes a template's `flags` as they are written."""

    flags: tuple[str, ...] = ()

    def as_bytes(self, *arguments: Any) -> list[bytes]:
        return [*super().as_bytes(*arguments), *(flag.encode() for flag in self.flags)]


class _Output(NamedTuple):
    cubin: bytes
    ptx: str
    symbols: dict[str, str]
    log: str


def target_of(architecture: str) -> str:
    """`sm_90a` for SM9.0: code for one card may use all that the card has."""
    number = int(architecture.removeprefix("SM").replace(".", ""))
    return f"sm_{number}{'a' * (number >= 90)}"


@cache
def _folders() -> list[str]:
    toolkit = (find_nvidia_header_directory(part) for part in ("cudart", "cccl", "curand"))
    return [str(Path(__file__).parent / "include"), *filter(None, toolkit)]


def _in_clang_form(log: str) -> str:
    """NVRTC gives a column only as a caret, and counts it in bytes."""

    def rewrite(match: re.Match[str]) -> str:
        file, line, severity, message, echo, indent = match.groups()
        shown = f"{echo}\n  {indent}^" if echo else ""
        return f"{file}:{line}:{len(indent or '') + 1}: {severity}: {message}\n{shown}"

    return _NOISE.sub("", _ENTRY.sub(rewrite, log.replace("\0", ""))).strip()


def _shielded(source: str) -> str:
    """Hide the knobs from the toolkit's headers, which have their own uses for T and N."""
    head, mark, code = source.partition(f'#line 1 "{CODE_NAME}"\n')
    hide = re.sub(r"(?m)^#define (\w+).*", r"#undef \1", head)
    number, position = 1, 0

    def rewrite(line: re.Match[str]) -> str:
        nonlocal number, position
        number, position = number + code.count("\n", position, line.start()), line.start()
        shielded = f"{hide}#line {number}\n{line[0]}\n{head}" if line[1] else f"{line[0]}\n"
        return f"{shielded}#line {number + 1}"  # a branch that is skipped skips its #line too

    return head + mark + _INCLUDE_OR_BRANCH.sub(rewrite, code)


def _with_nvrtc(source: str, target: str, flags: Sequence[str], names: Sequence[str]) -> _Output:
    options = _Options(
        name="kernel.cu",
        arch=target,
        std=None if any(flag.lstrip("-").startswith("std") for flag in flags) else "c++17",
        include_path=_folders(),
        device_as_default_execution_space=True,
        no_cache=True,  # what comes from NVRTC's cache lacks the log that tells the resources
        flags=tuple(flags),
    )
    program = Program(source, "c++", options)
    log = io.StringIO()
    try:
        code = program.compile("cubin", [*names], logs=log)
    except Exception as error:
        if "NVRTC" not in type(error).__name__:
            raise
        raise BuildError(str(error).split("log:\n")[-1]) from None
    ptx = bytearray(nvrtc.nvrtcGetPTXSize(program.handle)[1])
    nvrtc.nvrtcGetPTX(program.handle, ptx)
    symbols = {name: symbol.decode() for name, symbol in code.symbol_mapping.items()}
    return _Output(bytes(code.code), ptx.decode().rstrip("\0"), symbols, log.getvalue())


@cache
def _objection(include: str, target: str) -> str:
    """Why NVRTC can't build one of the toolkit's headers, even by itself. Empty if it can."""
    try:
        _with_nvrtc(include + "\n", target, (), ())
    except BuildError as error:
        found = _ERROR.search(_in_clang_form(f"{error}\n"))
        return found[3] if found else ""
    return ""


def _beyond_nvrtc(build: Build, target: str, log: str) -> tuple[str, str] | None:
    """If the first error lies in a header of that kind: the place of its line, and the reason."""
    if not (first := _ERROR.search(log)) or first[1] in (CODE_NAME, "__nv_name_map"):
        return None
    code = build.source.partition(f'#line 1 "{CODE_NAME}"\n')[2]
    for number, line in enumerate(code.split("\n"), 1):
        reason = _objection(line, target) if line.startswith("#include <") else ""
        if reason and f'"{line[10:-1]}"' not in reason:  # an absent one is in an idle branch
            return f"{CODE_NAME}:{number}:1", f"NVRTC can't build {line[9:]} ({reason})"
    return None


def _at_own_line(log: str) -> str:
    """An error inside one of the toolkit's templates is told at the line that instantiates it."""
    first, places = _ERROR.search(log), re.finditer(rf"at line (\d+) of {CODE_NAME}", log)
    if first and first[1] not in (CODE_NAME, "__nv_name_map") and (place := next(places, None)):
        where = f"{Path(first[1]).name}:{first[2]}"
        return f"{CODE_NAME}:{place[1]}:1: error: {first[3]} (in {where})\n{log}"
    return log


def _run(
    build: Build, target: str, kernels: list[str], *more: str, asking: Sequence[str] = ()
) -> _Output:
    names = [*kernels, *map(signature.question, kernels), *asking]
    source, flags = signature.PROBE + _shielded(build.source), ["--ptxas-options=-v", *build.flags]
    note = ""
    try:
        try:
            output = _with_nvrtc(source, target, [*flags, *more], names)
        except BuildError as error:
            if not (obstacle := _beyond_nvrtc(build, target, _in_clang_form(f"{error}\n"))):
                raise
            place, reason = obstacle
            if (program := nvcc.find()) is None:
                way_out = "Install nvcc and put it on the PATH, or do without this header"
                raise BuildError(f"{place}: error: {reason}. {way_out}") from None
            note = f"{place}: warning: {reason}, so {program} builds this, in production too\n"
            output = _Output(*nvcc.build(program, source, target, [*flags, *more], names))
    except BuildError as error:
        log = _at_own_line(_in_clang_form(f"{note}{error}\n"))
        raise BuildError(
            _NO_CURAND.sub(r"\g<0>, which the package nvidia-curand has", log)
        ) from None
    ptx = re.sub(r"(?m)^.*wb_answer.*\n", "", output.ptx)
    return output._replace(ptx=ptx, log=_in_clang_form(note + output.log))


def _resources(log: str) -> dict[str, int]:
    patterns = {
        "registers": r"Used (\d+) registers",
        "local_bytes": r"(\d+) bytes smem",
        "spills": r"(\d+) bytes spill stores",
    }
    return {name: max(map(int, re.findall(p, log)), default=0) for name, p in patterns.items()}


def _with_kernels(build: Build, target: str) -> tuple[list[str], _Output]:
    """Build with the kernels that launches name, and those that the text seems to define."""
    defined = signature.defined_kernels(build.source)
    plain = [name for name, is_template in defined.items() if not is_template]
    kernels = list(dict.fromkeys([*plain, *build.kernels]))
    while True:
        try:
            return kernels, _run(build, target, kernels)
        except BuildError as error:
            log = str(error)
        # A name that doesn't exist is for `link` to report, since it can suggest another.
        absent = set(re.findall(r'(?m)^__nv_name_map.*identifier "(\w+)" is undefined', log))
        own, *in_names = re.split(r"(?m)^__nv_name_map", log)
        if ": error: " in own or not in_names:
            raise BuildError(re.sub(r" at line \d+ of __nv_name_map", "", own).strip())
        if not absent & set(kernels) and build.kernels and len(kernels) > len(build.kernels):
            absent = {*kernels} - {*build.kernels}  # the text may have misled about another
        if not absent & set(kernels):
            reason = in_names[0].splitlines()[0].partition("error: ")[2]
            if "wb_describe" in reason:
                reason = "no single kernel matches it"
            raise BuildError(
                f"error: can't launch {', '.join(build.kernels)}: {reason}. "
                "A launch names one kernel, with all its template arguments: launch name<A, B>: …"
            )
        kernels = [name for name in kernels if name not in absent]


def _waits_for_the_grid(ptx: str, symbol: str) -> bool:
    """Only a cooperative launch puts that barrier's address in the registers that are sought."""
    body = ptx.partition(f".entry {symbol}(")[2] if "%envreg" in ptx else ""
    return bool(re.search(r"%envreg[12]\b", body.partition(".entry ")[0]))


def compile_source(build: Build, architecture: str) -> Compiled:
    target = target_of(architecture)
    kernels, output = _with_kernels(build, target)
    debug = cache(lambda: _run(build, target, kernels, "-G"))

    def ask(questions: Sequence[str]) -> dict[str, str]:
        return _run(build, target, [], asking=questions).symbols

    def debugged(kernel: str) -> list[tuple[str, str]]:
        return signature.debugged(debug().cubin, debug().symbols[kernel])

    def readers(symbol: str) -> tuple[str, ...]:
        return tuple(k for k in kernels if variables.is_read(output.ptx, symbol, symbols[k]))

    signatures = describing.signatures(build, kernels, output.symbols, ask, debugged)
    symbols = {kernel: output.symbols[kernel] for kernel in kernels}
    resources = _resources(output.log)
    names = variables.wanted(variables.declared(output.ptx), build.source, build.filled)
    filled = describing.filled_variables(build, names, ask, readers)
    cooperative = tuple(k for k in kernels if _waits_for_the_grid(output.ptx, symbols[k]))
    rest = resources, output.ptx, symbols, filled
    return Compiled(build, output.cubin, signatures, {}, output.log, *rest, cooperative=cooperative)


def compile_for(build: Build, device: Device, typedefs: Typedefs, queue: object) -> Compiled:
    return compile_source(build, device.architecture)
