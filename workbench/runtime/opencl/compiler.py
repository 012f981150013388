"""Building OpenCL C, and asking the compiler what the kernels' parameters are.

The driver reports a parameter's type as it was written, so `real` stays `real`. To see through
a typedef, a second build adds a line for each built-in type that is an error if the name stands
for it. That build ends before the optimiser, and its log has the answer. Later builds of the
template only assert it; if a knob has changed the type, the question is asked again.
"""

import re
from collections.abc import Mapping
from itertools import product
from typing import Any

import pyopencl as cl

from .. import structs
from ..backend import Compiled, Parameter, Typedefs
from ..binding import CODE_NAME, Build
from ..errors import BuildError

_SCALARS = {
    "char": "int8",
    "uchar": "uint8",
    "short": "int16",
    "ushort": "uint16",
    "int": "int32",
    "uint": "uint32",
    "long": "int64",
    "ulong": "uint64",
    "half": "float16",
    "float": "float32",
    "double": "float64",
}
#: How <workbench/portable.h> declares the one type that OpenCL lacks.
_BFLOAT16 = "struct wb_bfloat16"
_NUMPY_NAMES = _SCALARS | {_BFLOAT16: "bfloat16"}
_LANES = ("", "2", "3", "4", "8", "16")
_BUILT_IN = re.compile(rf"({'|'.join(_NUMPY_NAMES)})(2|3|4|8|16)?")
_ADDED = "wb_types"
#: Clang gives up at twenty.
_MOST_ERRORS = 16
_NOISE = re.compile(r"overriding noinline|^Device .* failed to build the program")
_SPACES = {
    cl.kernel_arg_address_qualifier.GLOBAL: "global",
    cl.kernel_arg_address_qualifier.CONSTANT: "constant",
    cl.kernel_arg_address_qualifier.LOCAL: "local",
    cl.kernel_arg_address_qualifier.PRIVATE: "value",
}


def is_pocl(device: Any) -> bool:
    return bool(device.platform.name == "Portable Computing Language")


def build_program(context: Any, device: Any, build: Build, binary: bytes | None = None) -> Any:
    """A built program, or `BuildError`.

    This goes below `pyopencl.Program`, which adds options of its own and from the environment,
    keeps a second cache, and leaves a temporary file behind for each failed build.
    """
    program: Any
    if binary is None:
        program = cl._cl._Program(context, build.source)
    else:
        program = cl._cl._Program(context, [device], [binary])
    try:
        program._build(options=" ".join(build.flags).encode(), devices=[device])
    except cl.Error as error:
        raise BuildError(
            _log(program, device, build.source) or f"{error} (flags: {' '.join(build.flags)})"
        ) from None
    return program


def _log(program: Any, device: Any, source: str) -> str:
    def obey_line_marks(match: re.Match[str]) -> str:
        """NVIDIA's compiler and Oclgrind count lines from the top, whatever `#line` says."""
        lines = source.split("\n")[: int(match[1]) - 1]
        for distance, line in enumerate(reversed(lines), 1):
            if line in (f'#line 1 "{CODE_NAME}"', f'#line 1 "{_ADDED}"'):
                return f"{line.split()[-1][1:-1]}:{distance}:"
        return match[0]

    log = program.get_build_info(device, cl.program_build_info.LOG)
    lines = re.sub(r"(?:<kernel>|input\.cl):(\d+):", obey_line_marks, log).splitlines()
    return "\n".join(line for line in lines if not _NOISE.search(line)).strip()


def _extended(build: Build, text: str) -> Build:
    return build._replace(source=f'{build.source}\n#line 1 "{_ADDED}"\n{text}')


def _assertions(typedefs: Typedefs) -> str:
    return "".join(
        f"typedef char wb_is_{index}[__builtin_types_compatible_p({name}, {meaning}) ? 1 : -1];\n"
        for index, (name, meaning) in enumerate(typedefs.items())
        if meaning
    )


def _candidates(device: Any) -> tuple[list[tuple[str, str]], list[str]]:
    """Every built-in scalar and vector type, and lines that declare them as `wb_t0` and so on."""
    candidates = [
        (scalar, lanes)
        for scalar in _SCALARS
        for lanes in _LANES
        if scalar != "double" or "cl_khr_fp64" in device.extensions
    ]
    candidates.append((_BFLOAT16, ""))
    lines = []
    for number, (scalar, lanes) in enumerate(candidates):
        # Declared here, because half2 and its kin exist only where cl_khr_fp16 does.
        vector = f" __attribute__((ext_vector_type({lanes})))" if lanes else ""
        lines.append(f"typedef {scalar} wb_t{number}{vector};")
    return candidates, lines


def _resolve(context: Any, device: Any, build: Build, names: list[str]) -> dict[str, str]:
    """The built-in type behind each name, or "" where there is none."""
    candidates, lines = _candidates(device)
    claims = {}
    for name, (number, candidate) in product(names, enumerate(candidates)):
        test = f"__builtin_types_compatible_p({name}, wb_t{number})"
        lines.append(f"typedef char wb_probe{len(lines)}[{test} ? -1 : 1];")
        claims[len(lines)] = {name: "".join(candidate)}
    meanings = dict.fromkeys(names, "")
    try:
        build_program(
            context, device, _extended(build, "\n".join([*lines, "typedef char wb_stop[-1];"]))
        )
    except BuildError as error:
        for line in re.findall(rf"{_ADDED}:(\d+):.*negative", str(error)):
            meanings |= claims.get(int(line), {})
    return meanings


def _layout(context: Any, device: Any, build: Build, name: str) -> str:
    """A struct's layout. The answers are the extents in a type that an error message spells out."""
    if not (fields := structs.fields_of(build.source, name)):
        return ""
    candidates, lines = _candidates(device)

    def asked(subject: str, path: str) -> str:
        if subject == "offset":
            return f"__builtin_offsetof({name}, {path[1:]})"
        if subject == "type":  # the comma drops the address space
            test = f"__builtin_types_compatible_p(__typeof__((0, wb_v{path})), wb_t{{}})"
            return " + ".join(f"{n + 1} * {test.format(n)}" for n in range(len(candidates)))
        return f"{'sizeof' if subject == 'size' else '__alignof__'}(wb_v{path})"

    def meaning(number: int) -> tuple[str, int]:
        scalar, lanes = candidates[number - 1]
        return (_NUMPY_NAMES[scalar], int(lanes or 1)) if number else ("", 1)

    extents = ",\n".join(f"char (*)[1 + {asked(*q)}]" for q in structs.questions(fields))
    lines.append(f"void wb_ask(void) {{ {name} wb_v;")
    lines.append(f"typedef void wb_answer({extents});\ntypedef int wb_answer; }}")
    answers = []
    try:
        build_program(context, device, _extended(build, "\n".join(lines)))
    except BuildError as error:
        if told := re.search(r"redefinition with different types.*?'void \(([^']*)'", str(error)):
            answers = [int(extent) - 1 for extent in re.findall(r"\[(\d+)\]", told[1])]
    return structs.layout(fields, answers, meaning)


def _type_name(kernel: Any, index: int) -> str:
    written = kernel.get_arg_info(index, cl.kernel_arg_info.TYPE_NAME).rstrip("* \0")
    return re.sub(r"^unsigned (?=char|short|int|long)", "u", written).removeprefix("signed ")


def _parameter(
    kernel: Any, index: int, typedefs: Typedefs, layouts: Mapping[str, str]
) -> Parameter:
    info = cl.kernel_arg_info
    written = _type_name(kernel, index)
    match = _BUILT_IN.fullmatch(typedefs.get(written, written))
    space = _SPACES[kernel.get_arg_info(index, info.ADDRESS_QUALIFIER)]
    const = kernel.get_arg_info(index, info.TYPE_QUALIFIER) & cl.kernel_arg_type_qualifier.CONST
    return Parameter(
        # PoCL renames whatever is called like a built-in function, such as `length`.
        kernel.get_arg_info(index, info.NAME).removeprefix("_cl_"),
        space,
        written,
        _NUMPY_NAMES[match[1]] if match else "",
        int(match[2] or 1) if match else 1,
        bool(const) or space == "constant",
        layout=layouts.get(written, ""),
    )


def _resources(kernels: list[Any], device: Any, log: str) -> dict[str, int]:
    query = cl.kernel_work_group_info.LOCAL_MEM_SIZE
    found = {"local_bytes": [kernel.get_work_group_info(query, device) for kernel in kernels]}
    # NVIDIA's -cl-nv-verbose puts ptxas's report in the log.
    found["registers"] = re.findall(r"Used (\d+) registers", log)
    found["spills"] = re.findall(r"(\d+) bytes spill stores", log)
    return {name: max(map(int, values)) for name, values in found.items() if values}


def compile_source(context: Any, device: Any, build: Build, guesses: Typedefs) -> Compiled:
    flags = ["-cl-kernel-arg-info", *build.flags]
    if "cl_nv_compiler_options" in device.extensions:
        flags.append("-cl-nv-verbose")
    plain = build._replace(flags=tuple(flags))
    built = _extended(plain, _assertions(guesses))
    try:
        program = build_program(context, device, built)
    except BuildError as error:
        if not guesses or _ADDED not in str(error):
            raise
        return compile_source(context, device, build, {})

    listed = program.get_info(cl.program_info.KERNEL_NAMES).split(";")
    kernels = [cl.Kernel(program, name) for name in listed if name]
    written = {_type_name(kernel, index) for kernel in kernels for index in range(kernel.num_args)}
    names = sorted(name for name in written if not _BUILT_IN.fullmatch(name))
    typedefs = {name: guesses[name] for name in names if name in guesses}
    while unknown := [name for name in names if name not in typedefs]:
        typedefs |= _resolve(context, device, plain, unknown[:_MOST_ERRORS])
    layouts = {n: _layout(context, device, plain, n) for n in names if not typedefs[n]}
    log = _log(program, device, built.source)
    # For a binary, PoCL compiles each kernel for any work-group size, which takes longer than
    # the build and is thrown away at the first launch.
    binary = None if is_pocl(device) else bytes(program.get_info(cl.program_info.BINARIES)[0])
    signature = {
        kernel.function_name: tuple(
            _parameter(kernel, i, typedefs, layouts) for i in range(kernel.num_args)
        )
        for kernel in kernels
    }
    # NVIDIA's "binary" is PTX.
    assembly = binary.decode().rstrip("\0") if binary and binary.startswith(b"//") else ""
    resources = _resources(kernels, device, log)
    return Compiled(built, binary, signature, typedefs, log, resources, assembly)
