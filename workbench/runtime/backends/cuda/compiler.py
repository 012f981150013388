"""Building CUDA C++ with NVRTC. It needs neither a device nor a driver."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from cuda.bindings import nvrtc
from cuda.core import Program, ProgramOptions
from cuda.pathfinder import find_nvidia_header_directory

from ... import structs
from ...devices import Device
from ...errors import BuildError
from ...languages.protocols import CODE_NAME, Build
from ..protocols import Compiled, Parameter, Typedefs
from . import signature

_ENTRY = re.compile(
    r"^(\S.*)\((\d+)\): (?:catastrophic )?(error|warning|note)[^:\n]*: (.*)\n"
    r"(?:(  .*)\n  (\s*)\^$)?",
    re.MULTILINE,
)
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
    toolkit = (find_nvidia_header_directory(part) for part in ("cudart", "cccl"))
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
    lines = code.split("\n")
    for index, line in enumerate(lines):
        if line.startswith("#include <"):
            lines[index] = f"{hide}#line {index + 1}\n{line}\n{head}#line {index + 2}"
        elif re.match(r"\s*#\s*(?:endif|else|elif)\b[^\\/]*$", line):
            lines[index] += f"\n#line {index + 2}"  # a branch that is skipped skips its #line too
    return head + mark + "\n".join(lines)


def _run(
    build: Build, target: str, kernels: list[str], *more: str, asking: Sequence[str] = ()
) -> _Output:
    flags = [*build.flags, *more]
    options = _Options(
        name="kernel.cu",
        arch=target,
        std=None if any(flag.lstrip("-").startswith("std") for flag in flags) else "c++17",
        include_path=_folders(),
        device_as_default_execution_space=True,
        flags=("--ptxas-options=-v", *flags),
    )
    program = Program(signature.PROBE + _shielded(build.source), "c++", options)
    log = io.StringIO()
    try:
        code = program.compile(
            "cubin", [*kernels, *map(signature.question, kernels), *asking], logs=log
        )
    except Exception as error:
        if "NVRTC" not in type(error).__name__:
            raise
        raise BuildError(_in_clang_form(str(error).split("log:\n")[-1] + "\n")) from None
    ptx = bytearray(nvrtc.nvrtcGetPTXSize(program.handle)[1])
    nvrtc.nvrtcGetPTX(program.handle, ptx)
    symbols = {name: symbol.decode() for name, symbol in code.symbol_mapping.items()}
    text = re.sub(r"(?m)^.*wb_answer.*\n", "", ptx.decode().rstrip("\0"))
    return _Output(bytes(code.code), text, symbols, _in_clang_form(log.getvalue()))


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
        if not absent & set(kernels):
            reason = in_names[0].splitlines()[0].partition("error: ")[2]
            if "wb_describe" in reason:
                reason = "no single kernel matches it"
            raise BuildError(
                f"error: can't launch {', '.join(build.kernels)}: {reason}. "
                "A launch names one kernel, with all its template arguments: launch name<A, B>: …"
            )
        kernels = [name for name in kernels if name not in absent]


def _with_layouts(
    build: Build, target: str, signatures: dict[str, tuple[Parameter, ...]]
) -> dict[str, tuple[Parameter, ...]]:
    """Where a parameter is a struct, one more build asks for the layouts."""
    asked = {
        (kernel, index): (fields, signature.struct_question(kernel, index, fields))
        for kernel, parameters in signatures.items()
        for index, parameter in enumerate(parameters)
        if not (parameter.scalar or parameter.is_tensor_map)
        and (fields := structs.fields_of(build.source, parameter.type_name))
    }
    found = {kernel: list(parameters) for kernel, parameters in signatures.items()}
    if asked:
        with suppress(BuildError):  # a field that the text has misled about; `link` will say so
            answers = _run(build, target, [], asking=[text for _, text in asked.values()]).symbols
            for (kernel, index), (fields, text) in asked.items():
                layout = signature.struct_layout(fields, answers[text])
                found[kernel][index] = found[kernel][index]._replace(layout=layout)
    return {kernel: tuple(parameters) for kernel, parameters in found.items()}


def compile_source(build: Build, architecture: str) -> Compiled:
    target = target_of(architecture)
    kernels, output = _with_kernels(build, target)
    defined = signature.defined_kernels(build.source)
    if not kernels and not build.kernels and (name := next(filter(defined.get, defined), "")):
        raise BuildError(
            f"error: {name} is a function template, so its launch must give the "
            f"arguments: #pragma wb launch {name}<A, B>: grid = …, block = …"
        )
    debug: _Output | None = None
    signatures = {}
    for kernel in kernels:
        codes = signature.codes(output.symbols[signature.question(kernel)])
        if (names := signature.written(build.source, kernel, len(codes))) is None:
            debug = debug or _run(build, target, kernels, "-G")
            names = signature.debugged(debug.cubin, debug.symbols[kernel])
        if len(names) != len(codes):
            raise BuildError(f"error: give each parameter of {kernel} a name.")
        signatures[kernel] = tuple(
            signature.parameter(code, *name) for code, name in zip(codes, names, strict=True)
        )
    signatures = _with_layouts(build, target, signatures)
    symbols = {kernel: output.symbols[kernel] for kernel in kernels}
    resources = _resources(output.log)
    return Compiled(build, output.cubin, signatures, {}, output.log, resources, output.ptx, symbols)


def compile_for(build: Build, device: Device, typedefs: Typedefs, queue: object) -> Compiled:
    return compile_source(build, device.architecture)
