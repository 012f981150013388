"""One configuration, built for one of AMD's chips and weighed against its launches."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest

from ...runtime.arguments import link
from ...runtime.backends.hip.clang import translated
from ...runtime.backends.protocols import Call, Compiled
from ...runtime.binding import bind, launches, render
from ...runtime.comments import without_comments
from ...runtime.devices import Device
from ...runtime.errors import BuildError, TemplateError
from ...runtime.languages.protocols import PROGRAMS, Build
from ...runtime.plan import Plan, Scope
from ...template.diagnostics import read_log, summarise
from ...tuning.local import LocalRunner
from ...tuning.threads import result_of
from ...tuning.workers.builders import NOW
from ...tuning.workers.device import workers_for
from ...tuning.workers.worker import WorkerLost
from .. import triton
from ..code import Kernel, Place, Program, Room
from ..lines import UNLINKED, link_lines, origins
from ..outcome import Report
from . import listing, usage
from .chips import CHIPS, occupancy
from .clang import find_clang
from .compiler import ChipCompiler
from .refusals import explained

#: All chips share the processes that build.
_ANY_CHIP = Device("clang", "AMD")
_OLD_STANDARD = (
    "AMD's driver builds OpenCL C 1.2 by default, and this is 2.0. "
    "Add: #pragma wb flags -cl-std=CL2.0"
)


def is_hip(plan: Plan) -> bool:
    """CUDA C++ is read as HIP, and so is a header of `__device__` functions without a kernel."""
    if plan.backend != "opencl":
        return plan.backend == "cuda"
    words = set(re.findall(r"\w+", without_comments(plan.code)))
    return "__device__" in words and not words & {"kernel", "__kernel"}


def _calls(scope: Scope, compiled: Compiled, hip: bool) -> list[Call]:
    if not scope.plan.of("launch"):
        return []
    if not hip:
        return link(bind(scope), compiled).calls
    found = []
    for launch in launches(scope):
        if not launch.kernel and len(compiled.kernels) != 1:
            names = ", ".join(map(usage.plain_name, compiled.kernels)) or "none"
            reason = f"Say which kernel to launch, as in 'launch NAME: …'. Found: {names}."
            raise TemplateError(reason, launch.where)
        kernel = launch.kernel or next(iter(compiled.kernels))
        found.append(Call(kernel, launch.global_size, launch.local_size, (), launch.shared_bytes))
    return found


def _weighed(
    chip: str, compiled: Compiled, calls: list[Call], places: list[Place], notes: list[str]
) -> tuple[list[usage.Usage], list[Kernel]]:
    """A row for each launch; without any, for each kernel, or else for each function."""
    functions, rows, kernels = usage.functions(compiled.assembly), [], []
    unlaunched = [Call(symbol, (), None, ()) for symbol in compiled.kernels or functions]
    for call, place in zip_longest(calls or unlaunched, places):
        function = functions[symbol := compiled.symbols.get(call.kernel, call.kernel)]
        used, name = function.usage, usage.plain_name(call.kernel)
        group = math.prod(call.local_size or [function.largest_group or 256])
        lds = used.local_bytes + call.local_bytes
        waves, cause = occupancy(CHIPS[chip], used.vgprs, used.agprs, used.sgprs, lds, group)
        row = replace(used, name=name, local_bytes=lds, occupancy=waves, limited_by=cause)
        if row not in rows:
            rows.append(row)
        buffers = (p for p in compiled.kernels.get(call.kernel, ()) if p.space != "value")
        kernel = Kernel(
            name,
            symbol,
            place,
            threads=math.prod(call.global_size),
            block=group,
            registers=used.vgprs + used.agprs,
            own_shared=used.local_bytes,
            added_shared=call.local_bytes,
            spills=used.spills,
            private_bytes=used.scratch_bytes,
            room=Room(waves, CHIPS[chip].waves, cause, "waves on a SIMD"),
            takes_doubles=any(parameter.scalar == "float64" for parameter in buffers),
        )
        kernels.append(kernel)
        if used.agprs > function.declared_agprs and "#ASMSTART" in compiled.assembly:
            notes.append(
                f"Inline assembly in {name} uses {used.agprs} AGPRs, but the compiler reserves "
                f"{function.declared_agprs}. The figures count them all. List them as clobbers."
            )
    return rows, kernels


def _oversized(compiled: Compiled, calls: list[Call]) -> str:
    """The driver refuses a launch with larger groups than its kernel was compiled for."""
    functions = usage.functions(compiled.assembly)
    for call in calls:
        most = functions[compiled.symbols.get(call.kernel, call.kernel)].largest_group
        if 0 < most < (group := math.prod(call.local_size or ())):
            return (
                f"{usage.plain_name(call.kernel)} is compiled for groups of up to {most}, and "
                f"launched with {group}. State the size with reqd_work_group_size or "
                "__launch_bounds__."
            )
    return ""


def _needs_opencl_2(build: Build, build_with: Callable[[Build], object]) -> bool:
    if not any(flag.startswith("-cl-std=") for flag in build.flags):
        with suppress(BuildError, WorkerLost):
            return bool(build_with(build._replace(flags=(*build.flags, "-cl-std=CL2.0"))))
    return False


def analyse(blank: Report, runner: LocalRunner, with_lines: bool) -> tuple[Report, Program]:
    """Fill in `blank`, which names the target and the configuration."""
    scope = runner.spec.scope(blank.config)
    chip, hip, build = blank.target, is_hip(scope.plan), render(scope)
    flags, notes = translated(build.flags)
    build = Build(build.source, flags, build.kernels)
    is_c = PROGRAMS not in scope.plan.language.features

    def build_for(other: str, build: Build = build) -> Compiled:
        compiler = (
            ChipCompiler(find_clang(other), other, hip) if is_c else triton.ChipCompiler(other)
        )
        builders = workers_for(_ANY_CHIP).builders
        return result_of(
            builders.submit(compiler, build, {}, runner.timeouts, NOW), runner.cancelled
        )

    try:
        compiled = build_for(chip)
    except WorkerLost as lost:
        return replace(blank, status=lost.status, message=str(lost)), Program()
    except BuildError as error:
        log, diagnostics = read_log(str(error), scope)
        message = explained(chip, log, scope.plan, build_for) if is_c else ""
        message = message or summarise(log, diagnostics)
        if is_c and not hip and _needs_opencl_2(build, lambda newer: build_for(chip, newer)):
            message = f"{message.rstrip('.')}. {_OLD_STANDARD}"
        return replace(blank, status="compile_error", message=message, log=log), Program()

    calls = _calls(scope, compiled, hip)
    places = [Place(*launch.where[:2]) for launch in launches(scope)] if calls else []
    rows, kernels = _weighed(chip, compiled, calls, places, notes)
    if not rows:
        reason = "The source has no kernel. Declare one with __kernel or __global__."
        raise TemplateError(reason, scope.plan.locate(1))
    if "WB_FLOAT_TYPE_HPP" in scope.plan.code:
        notes.append("No float_type.hpp of yours was found, so the workbench's stood in for it.")
    if not compiled.kernels:
        notes.append("The source has no kernel, so the figures are those of its functions.")
    if missing := usage.replaced(compiled.assembly):
        notes.append(
            f"The assembly and the figures leave out the code of {', '.join(missing)}, "
            "for want of ROCm's device library."
        )
    if called := usage.undefined(compiled.assembly):
        notes.append(
            f"The figures count the calls to {', '.join(called)}, but not their code, which is "
            "not in the source. ROCm's device library, which has the built-ins', is not used."
        )
    code = listing.read(compiled.assembly) if with_lines else {}
    if with_lines:
        try:
            marked = build._replace(flags=(*flags, "-gline-tables-only"))
            lined = build_for(chip, marked) if is_c else compiled
            link_lines(code, listing.read(lined.assembly), scope.plan)
        except (BuildError, WorkerLost):
            notes.append(UNLINKED)
    fullest = min(rows, key=lambda row: row.occupancy)
    report = replace(
        blank,
        log=read_log(compiled.log, scope)[0],
        assembly=compiled.assembly,
        registers=max(row.vgprs + row.agprs for row in rows),
        local_bytes=max(row.local_bytes for row in rows),
        spills=max(row.spills for row in rows),
        vgprs=max(row.vgprs for row in rows),
        agprs=max(row.agprs for row in rows),
        mfma=usage.matrix_count(compiled.assembly),
        occupancy=fullest.occupancy,
        limited_by=fullest.limited_by,
        assembly_lines=origins(code),
        kernels=tuple(rows),
        dots=triton.dots_of(compiled),
        left_out=tuple(sorted({*missing, *called})),
        notes=tuple(dict.fromkeys(notes)),
    )
    if fullest.local_bytes > (room := CHIPS[chip].lds_bytes):
        message = (
            f"{fullest.name} needs {fullest.local_bytes:,} bytes of LDS, and {chip} has {room:,}."
        )
    else:
        message = _oversized(compiled, calls)
    if message:
        report = replace(report, status="launch_error", message=message)
    return report, Program(kernels, code)
