"""Building OpenCL C, and reading the kernels' parameters."""

import re
from collections.abc import Callable
from typing import Any

import pyopencl as cl

from ...devices import Device
from ...errors import BuildError, DeviceError
from ...languages.protocols import CODE_NAME, Build
from ..protocols import Compiled, Parameter, Typedefs
from . import types
from .pocl import CACHE_OPTION, is_pocl
from .types import ADDED

_NOISE = re.compile(r"overriding noinline|^Device .* failed to build the program")
_SPACES = {
    cl.kernel_arg_address_qualifier.GLOBAL: "global",
    cl.kernel_arg_address_qualifier.CONSTANT: "constant",
    cl.kernel_arg_address_qualifier.LOCAL: "local",
    cl.kernel_arg_address_qualifier.PRIVATE: "value",
}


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
    options = [*build.flags, *[CACHE_OPTION] * is_pocl(device)]
    try:
        program._build(options=" ".join(options).encode(), devices=[device])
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
            if line in (f'#line 1 "{CODE_NAME}"', f'#line 1 "{ADDED}"'):
                return f"{line.split()[-1][1:-1]}:{distance}:"
        return match[0]

    log = program.get_build_info(device, cl.program_build_info.LOG)
    lines = re.sub(r"(?:<kernel>|input\.cl):(\d+):", obey_line_marks, log).splitlines()
    return "\n".join(line for line in lines if not _NOISE.search(line)).strip()


def _extended(build: Build, lines: list[str]) -> Build:
    return build._replace(source="\n".join([build.source, f'#line 1 "{ADDED}"', *lines, ""]))


def _type_name(kernel: Any, index: int) -> str:
    written = kernel.get_arg_info(index, cl.kernel_arg_info.TYPE_NAME).rstrip("* \0")
    return re.sub(r"^unsigned (?=char|short|int|long)", "u", written).removeprefix("signed ")


def _parameter(kernel: Any, index: int, source: str, typedefs: Typedefs) -> Parameter:
    info = cl.kernel_arg_info
    written = _type_name(kernel, index)
    meaning = typedefs.get(written, written)
    space = _SPACES[kernel.get_arg_info(index, info.ADDRESS_QUALIFIER)]
    const = kernel.get_arg_info(index, info.TYPE_QUALIFIER) & cl.kernel_arg_type_qualifier.CONST
    return Parameter(
        # PoCL renames whatever is called like a built-in function, such as `length`.
        kernel.get_arg_info(index, info.NAME).removeprefix("_cl_"),
        space,
        written,
        *types.built_in_type(meaning),
        bool(const) or space == "constant",
        layout=types.layout(source, written, meaning),
    )


def _resources(kernels: list[Any], device: Any, log: str) -> dict[str, int]:
    query = cl.kernel_work_group_info.LOCAL_MEM_SIZE
    found = {"local_bytes": [kernel.get_work_group_info(query, device) for kernel in kernels]}
    # NVIDIA's -cl-nv-verbose puts ptxas's report in the log.
    found["registers"] = re.findall(r"Used (\d+) registers", log)
    found["spills"] = re.findall(r"(\d+) bytes spill stores", log)
    return {name: max(map(int, values)) for name, values in found.items() if values}


def compile_for(
    build: Build, device: Device, typedefs: Typedefs, queue: Callable[[], Any]
) -> Compiled:
    """In the queue's own context, since a second one costs a GPU's time and memory."""
    opened = queue()
    try:
        return _compile(opened.context, opened.handle, build, typedefs)
    except cl.Error as error:
        raise DeviceError(f"Building: {error}") from None


def _compile(context: Any, device: Any, build: Build, guesses: Typedefs) -> Compiled:
    flags = ["-cl-kernel-arg-info", *build.flags]
    if "cl_nv_compiler_options" in device.extensions:
        flags.append("-cl-nv-verbose")
    plain = build._replace(flags=tuple(flags))

    def ask(lines: list[str]) -> str:
        try:
            build_program(context, device, _extended(plain, lines))
        except BuildError as error:
            return str(error)
        return ""

    built = _extended(plain, types.assertions(build.source, guesses))
    try:
        program = build_program(context, device, built)
    except BuildError as error:
        if not guesses or ADDED not in str(error):
            raise
        return _compile(context, device, build, {})

    listed = program.get_info(cl.program_info.KERNEL_NAMES).split(";")
    kernels = [cl.Kernel(program, name) for name in listed if name]
    written = {_type_name(kernel, index) for kernel in kernels for index in range(kernel.num_args)}
    doubles = "cl_khr_fp64" in device.extensions
    typedefs = types.resolve(build.source, written, guesses, doubles, ask)
    log = _log(program, device, built.source)
    # For a binary, PoCL compiles each kernel for any work-group size, which takes longer than
    # the build and is thrown away at the first launch.
    binary = None if is_pocl(device) else bytes(program.get_info(cl.program_info.BINARIES)[0])
    signature = {
        kernel.function_name: tuple(
            _parameter(kernel, i, build.source, typedefs) for i in range(kernel.num_args)
        )
        for kernel in kernels
    }
    # NVIDIA's "binary" is PTX.
    assembly = binary.decode().rstrip("\0") if binary and binary.startswith(b"//") else ""
    resources = _resources(kernels, device, log)
    return Compiled(built, binary, signature, typedefs, log, resources, assembly)
