"""One configuration, built for one of NVIDIA's cards and weighed against its launches."""

import io
import math
import re
from dataclasses import replace

from ...runtime.arguments import link
from ...runtime.backends.protocols import Call, Compiled
from ...runtime.backends.streams.grids import geometry, misfit
from ...runtime.binding import bind, render
from ...runtime.errors import BuildError, DeviceError
from ...tuning.local import LocalRunner
from ...tuning.threads import result_of
from ...tuning.workers.builders import NOW
from ...tuning.workers.worker import WorkerLost
from ..code import Kernel, Place, Program
from ..lines import UNLINKED, link_lines, origins
from ..outcome import Report
from ..triton import dots_of
from . import ptx, sass
from .occupancy import MULTIPROCESSORS, occupancy

#: For a kernel that has neither a launch nor launch bounds.
_USUAL_BLOCK = 256


def _kernel(target: str, compiled: Compiled, call: Call, launch: Place | None) -> Kernel:
    symbol = compiled.symbols.get(call.kernel, call.kernel)
    said = compiled.log.partition(f"entry function '{symbol}'")[2].partition("Compiling entry")[0]

    def figure(pattern: str) -> int:
        return max(map(int, re.findall(pattern, said)), default=0)

    stated = ptx.stated_block(compiled.assembly, symbol) or [_USUAL_BLOCK]
    block = math.prod(geometry(call)[1] if launch else stated)
    registers, own = figure(r"Used (\d+) registers"), figure(r"(\d+) bytes smem")
    spills, private = (
        figure(r"(\d+) bytes spill stores"),
        figure(r"(\d+) bytes (?:stack frame|cumulative stack)"),
    )
    if entry := compiled.entries.get(call.kernel):
        registers, spills, private = entry.registers, entry.stack_bytes, entry.stack_bytes
    barriers, buffers = figure(r"used (\d+) barriers"), compiled.kernels.get(call.kernel, ())
    return Kernel(
        call.kernel,
        symbol,
        launch,
        threads=math.prod(call.global_size),
        block=block,
        registers=registers,
        own_shared=own,
        added_shared=call.local_bytes,
        spills=spills,
        private_bytes=private,
        room=occupancy(MULTIPROCESSORS[target], registers, own + call.local_bytes, block, barriers),
        takes_doubles=any(p.scalar == "float64" and p.space != "value" for p in buffers),
    )


def _machine_code(cubin: bytes) -> dict[str, bytes]:
    from elftools.elf.elffile import ELFFile

    sections = ELFFile(io.BytesIO(cubin)).iter_sections()
    return {each.name: each.data() for each in sections if each.name.startswith(".text.")}


def _disassembled(plain: bytes, lined: bytes, seconds: float) -> tuple[str, str]:
    """The SASS of both. Nearly always they hold the same code, and one run of nvdisasm will do."""
    marked = sass.disassemble(lined, seconds)
    is_same = _machine_code(plain) == _machine_code(lined)
    return sass.without_lines(marked if is_same else sass.disassemble(plain, seconds)), marked


def _with_lines(
    report: Report, program: Program, compiled: Compiled, runner: LocalRunner
) -> tuple[Report, Program]:
    scope, notes = runner.spec.scope(report.config), list(report.notes)
    build = (plain := render(scope))._replace(flags=(*plain.flags, "-lineinfo"))
    lined = compiled
    asking = {"-G", "-lineinfo", "--generate-line-info", "--device-debug"} & set(plain.flags)
    if not (asking or compiled.entries):  # Triton's builds always have their lines
        builders = runner.workers.builders
        future = builders.submit(runner.spec.compiler, build, {}, runner.timeouts, NOW)
        try:
            lined = result_of(future, runner.cancelled)
        except (BuildError, WorkerLost):
            notes.append(UNLINKED)
    try:
        binaries = compiled.binary or b"", lined.binary or b""
        spans = [slice(*entry.span) for entry in compiled.entries.values()] or [slice(None)]
        parts = [
            _disassembled(binaries[0][s], binaries[1][s], runner.timeouts.build) for s in spans
        ]
        text, marked = map("".join, zip(*parts, strict=True))
    except DeviceError as error:
        text = marked = ""
        notes.append(f"There is no SASS, since {error}")
    virtual = link_lines(ptx.read(compiled.assembly), ptx.read(lined.assembly), scope.plan)
    real = link_lines(sass.read(text), sass.read(marked), scope.plan)
    report = replace(
        report,
        sass=text,
        assembly_lines=origins(virtual),
        sass_lines=origins(real),
        notes=tuple(notes),
    )
    return report, replace(program, assembly=virtual, sass=real)


def analyse(blank: Report, runner: LocalRunner, with_lines: bool) -> tuple[Report, Program]:
    """Fill in `blank`, which names the target and the configuration."""
    trial, compiled = runner.compiled(blank.config)
    if compiled is None:
        return replace(blank, status=trial.status, message=trial.message, log=trial.log), Program()
    scope, used = runner.spec.scope(blank.config), compiled.resources
    executable = link(bind(scope), compiled) if scope.plan.of("launch") else None
    kernels = []
    if executable:
        for call, launch in zip(executable.calls, executable.bound.launches, strict=True):
            if reason := misfit(*geometry(call)):
                blank = replace(blank, status="invalid", message=f"{launch.where}: {reason}")
            kernels.append(_kernel(blank.target, compiled, call, Place(*launch.where[:2])))
    else:
        unlaunched = (Call(name, (), None, ()) for name in compiled.kernels)
        kernels += (_kernel(blank.target, compiled, call, None) for call in unlaunched)
    report = replace(
        blank,
        log=trial.log,
        assembly=compiled.assembly,
        registers=used["registers"],
        local_bytes=executable.local_bytes if executable else used["local_bytes"],
        spills=used["spills"],
        dots=dots_of(compiled),
    )
    if kernels:
        room = (fullest := min(kernels, key=lambda kernel: kernel.room.held)).room
        unfit = f"Not one block of {fullest.name} fits, for its {room.limited_by}. It can't launch."
        report = replace(report, occupancy=room.share, warps=room.held, limited_by=room.limited_by)
        if not room.held and fullest.launch and report.status == "ok":
            report = replace(report, status="launch_error", message=unfit)
        elif not room.held:
            report = replace(report, notes=(unfit,))
    program = Program(kernels, double_ratio=MULTIPROCESSORS[blank.target].double_ratio)
    return _with_lines(report, program, compiled, runner) if with_lines else (report, program)
