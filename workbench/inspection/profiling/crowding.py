"""The finding for low occupancy, on the line that asks for what runs out."""

import re
from collections.abc import Mapping

from ...runtime.comments import blank, end_of_body, without_comments
from ...runtime.languages.protocols import PROGRAMS
from ...runtime.plan import Plan
from ..code import Kernel, Place
from .outcome import Finding
from .workload import Workload

#: At this share of the warps or below, memory's latency begins to show.
_LOW = 1 / 3
#: Larger blocks cost nothing, so small ones are told of sooner.
_LOW_FOR_SMALL_BLOCKS = 1 / 2
#: Tiled kernels that give this share of their time to multiplying hide latency within a thread.
_DENSE = 0.25
_ATTRIBUTE = re.compile(r"\b(?:__align__|alignas|__attribute__)\s*\([^;{]*?\)(?!\s*\))")
_SHARED = re.compile(r"\b(?:__shared__|__local|local)\b(?![^;\[=]*[*)])[^;]*;")


def _place(plan: Plan, code: str, offset: int) -> Place:
    return Place(*plan.locate(code.count("\n", 0, offset) + 1)[:2])


def _plain_name(kernel: Kernel) -> str:
    return kernel.name.partition("<")[0].split("::")[-1]


def _head(name: str, code: str) -> re.Match[str] | None:
    return re.search(rf"\b{re.escape(name)}\s*\([^;{{]*\{{", code)


def declaration(kernel: Kernel, plan: Plan) -> Place | None:
    head = _head(_plain_name(kernel), code := without_comments(plan.code))
    return _place(plan, code, head.start()) if head else kernel.launch


def _elements(declarations: str, plan: Plan, structs: Mapping[str, str]) -> int:
    """As far as their extents are plain numbers. `structs` has the bodies of types by name."""
    total = 0
    for one in filter(str.strip, declarations.split(";")):
        name = next((word for word in re.findall(r"\w+", one) if word in structs), "")
        inner = {other: body for other, body in structs.items() if other != name}
        elements = _elements(structs[name], plan, inner) if name else 1
        for extent in re.findall(r"\[(.*?)\]", one):
            for factor in map(str.strip, extent.split("*")):
                value = plan.constants.get(factor, factor)
                elements *= int(value) if str(value).isdecimal() else 64
        total += elements
    return total


def _shared_array(kernel: Kernel, plan: Plan) -> Place | None:
    """The largest that lies in no other kernel."""
    code = _ATTRIBUTE.sub(lambda found: blank(found[0]), without_comments(plan.code))
    others = {*plan.language.kernel_names(code)} - {_plain_name(kernel)}
    heads = (head.end() for name in others if (head := _head(name, code)))
    foreign = [range(start, end_of_body(code, start)) for start in heads]
    types = re.finditer(r"\b(?:struct|union)\s+(\w+)\s*\{", code)
    structs = {each[1]: code[each.end() : end_of_body(code, each.end())] for each in types}
    arrays = [a for a in _SHARED.finditer(code) if not any(a.start() in body for body in foreign)]
    largest = max(arrays, key=lambda array: _elements(array[0], plan, structs), default=None)
    return largest and _place(plan, code, largest.start())


def _cause(kernel: Kernel, plan: Plan) -> tuple[str, str, Place | None]:
    """What is asked for, what to try, and where."""
    limit, whole = kernel.room.limited_by, declaration(kernel, plan)
    if limit in ("shared memory", "LDS"):
        is_added = kernel.added_shared > kernel.own_shared
        return (
            f"each block of {kernel.block} threads takes "
            f"{kernel.own_shared + kernel.added_shared:,} bytes of {limit}",
            "Try a smaller tile, or more threads in a block to share it",
            kernel.launch if is_added else _shared_array(kernel, plan) or whole,
        )
    if limit == "registers":
        advice = "Try less work or less unrolling for each thread, or launch bounds"
        return f"each thread takes {kernel.registers} registers", advice, whole
    if limit in ("barriers", "SGPRs"):
        return f"it runs out of {limit}", "Try using fewer", whole
    advice = "Try num_warps = 4 or 8" if PROGRAMS in plan.language.features else "Try 128 or 256"
    return f"its blocks have {kernel.block} threads", advice, kernel.launch or whole


def low_occupancy(kernel: Kernel, work: Workload, plan: Plan, part: float) -> Finding | None:
    """`part` is the kernel's share of the whole run."""
    room = kernel.room
    is_dense = room.limited_by == "registers" and work.share(work.of("fma")) >= _DENSE
    is_tiled = work.of("matrix") or (is_dense and kernel.own_shared + kernel.added_shared)
    low = _LOW_FOR_SMALL_BLOCKS if room.limited_by == "block limit" else _LOW
    if room.share > low or (is_tiled and room.held):
        return None
    because, advice, place = _cause(kernel, plan)
    cost = part * (0.6 - room.share if room.held else 1)
    effect = (
        f"So few can't hide memory's latency, which may cost {cost:.0%} of the time"
        if room.held
        else "It can't be launched"
    )
    message = (
        f"{kernel.name} has an occupancy of {room.share:.0%}, {room.held} of {room.most} "
        f"{room.unit}, because {because}. {effect}. {advice}."
    )
    file, line = place or (None, None)
    return Finding("occupancy", message, file, line, cost, "occupancy_percent")
