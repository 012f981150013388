"""What it takes to build our CUDA dialect as HIP. hipRTC, `inspect` and the emulator use clang."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from ...errors import BuildError
from ...languages.protocols import CODE_NAME, Build
from ..cuda import signature

HEADERS = Path(__file__).parent / "include"
#: What clang says of a kernel's prototype, if unmarked functions are made the device's.
_PROTOTYPE = "'global' and 'host' attributes"
ERROR = re.compile(r"(?m)^(\S+?:\d+:\d+): (?:fatal )?error: (.*)")
#: The file under which a log reports the lines of `naming`.
_NAMES = "<launch>"
#: How the headers of <workbench/…> serve HIP. Stored sources hold them as they were expanded.
_PORTED = {
    "#ifdef __CUDACC__\n#define WB_CUDA 1\n#define WB_NVIDIA 1\n": (
        "#ifdef __HIP__\n#define WB_CUDA 1\n#define WB_NVIDIA 0\n"
    ),
    "#define WB_SM (__CUDA_ARCH__ / 10)\n": "#define WB_SM 0\n",
    # The matrix builtins take clang's own vectors.
    "typedef wb_vector<element, count> name\n": (
        "typedef element name __attribute__((ext_vector_type(count)))\n"
    ),
    "WB_REGISTERS(wb_native_f16x4, half, 4);": "WB_REGISTERS(wb_native_f16x4, _Float16, 4);",
    **{
        f"__builtin_astype(v_, wb_native_{kind})": f"__builtin_bit_cast(wb_native_{kind}, v_)"
        for kind in ("f16x4", "i16x2", "i16x4")
    },
}
#: Options of NVIDIA's compilers that clang has under another name, or has no use for.
_RENAMED = {"use_fast_math": "-ffast-math"}
_NVIDIA_ONLY = re.compile(
    r"-cl-nv-|-G$|--?(?:maxrregcount|ptxas-options|Xptxas|fmad|ftz|prec-|extra-device|expt-|restrict"
    r"|lineinfo|generate-line-info|device-|dopt|arch|gpu-arch|diag-)"
)
#: A source's own definition of a name that a header of the build has too, such as `uint64_t`.
_CLASH = re.compile(
    rf"{CODE_NAME}:(\d+):(\d+): error: .*redefinition.*\n(?:\s.*\n)*(?!{CODE_NAME})\S"
)
#: A buffer of one of clang's vector types holds that type's elements.
_VECTORS = """
template <class T> struct wb_lane { static const int value = 0; };
template <class T, int N> struct wb_lane<T __attribute__((ext_vector_type(N)))> : wb_number<T> {};
template <class T, int N> struct wb_lane<T __attribute__((vector_size(N)))> : wb_number<T> {};
template <class T> struct wb_number<T, false> : wb_lane<T> {};
"""
Output = TypeVar("Output")


def ported(source: str) -> str:
    for theirs, ours in _PORTED.items():
        source = source.replace(theirs, ours)
    return source


def with_reachable_constants(build: Build) -> str:
    """Its source, in which the variables that inputs fill have names that the host can look up."""
    source, within = build.source, r"[^;(){}]*"
    for name in build.filled:
        declared = rf"\b(?:static\s+(?:\w+\s+)*)?__constant__\b{within}\b{re.escape(name)}\b"
        if found := re.search(declared, source):
            public = re.sub(r"\bstatic\b", " " * 6, found[0])
            source = source[: found.start()] + public + source[found.end() :]
            source = re.sub(r"\bnamespace(?=\s*\{)", "inline namespace wb_unnamed", source)
    return source


def needs_marks(log: str, source: str) -> bool:
    """Whether it failed because functions without a mark were made the device's."""
    return _PROTOTYPE in log or ("error: redefinition" in log and "__host__" in source)


def renamings(log: str, source: str) -> str:
    """Lines for the source's top, which end the clashes that this log reports."""
    lines = source.partition(f'#line 1 "{CODE_NAME}"\n')[2].split("\n")
    places = (lines[int(line) - 1][int(column) - 1 :] for line, column in _CLASH.findall(log))
    words = {word for place in places for word in re.findall(r"^\w+", place)}
    return "".join(line for w in sorted(words) if (line := f"#define {w} wb_{w}\n") not in source)


def translated(flags: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    """A template's flags as clang takes them, and a note if some were left out."""
    dropped = [flag for flag in flags if _NVIDIA_ONLY.match(flag)]
    notes = [f"NVIDIA's options were not passed on: {' '.join(dropped)}."] if dropped else []
    return tuple(_RENAMED.get(f.lstrip("-"), f) for f in flags if f not in dropped), notes


def probe(names: Iterable[tuple[str, str]]) -> str:
    """As `signature.PROBE`, for these types. Each comes with the one of CUDA's that it is like."""
    numbers = {name: number for number, (name, _, _) in enumerate(signature.TYPES)}
    lines = "".join(f"WB_NUMBER({name}, {numbers[like]})\n" for name, like in names)
    return signature.TEMPLATES + lines + _VECTORS


def naming(names: Sequence[str], space: str = "__device__") -> str:
    """Lines for a source's end. Each instantiates one of these, and keeps it as `wb_name0` on."""
    line = 'extern "C" {{ {} void *wb_name{} = (void *){}; }}\n'
    lines = (line.format(space, *each) for each in enumerate(names))
    return f'\n#line 1 "{_NAMES}"\n' + "".join(lines)


def with_kernels(
    build: Build, compile_named: Callable[[Sequence[str]], Output]
) -> tuple[list[str], Output]:
    """A name that doesn't exist is left for `link` to report, since it can suggest another."""
    defined = signature.defined_kernels(build.source)
    plain = [name for name, is_template in defined.items() if not is_template]
    kernels = list(dict.fromkeys([*plain, *build.kernels]))
    while True:
        try:
            return kernels, compile_named([*kernels, *map(signature.question, kernels)])
        except BuildError as error:
            first = ERROR.search(str(error))
            if not (first and first[1].startswith(_NAMES)):
                raise
        name = kernels[(int(first[1].split(":")[1]) - 1) % len(kernels)]
        if name in build.kernels and f"undeclared identifier '{name}'" not in first[2]:
            raise BuildError(
                f"error: can't launch {name}: {first[2]}. "
                "A launch names one kernel, with all its template arguments: launch name<A, B>: …"
            )
        kernels.remove(name)
