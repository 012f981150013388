"""The instructions that show each flaw. docs/how-to/inspect.md states these rules."""

from collections import defaultdict
from collections.abc import Iterator

from ..code import Kernel
from .addresses import Step
from .workload import Workload

_WIDEST = 16
#: What points to a function's own frame.
_FRAME = ("__local_depot", "s32", "s33")


def spills(kernel: Kernel, machine: Workload) -> list[Step]:
    """Those that the listing marks or, if it marks none, those at fixed places of the stack."""
    private = [step for step in machine.steps if step.instruction.space == "private"]
    marked = [step for step in private if step.instruction.is_spill]
    fixed = [step for step in private if step.instruction.address[:1] == ("R1",)]
    return marked or (fixed if kernel.spills else [])


def _is_indexed(step: Step) -> bool:
    terms = (term for term, _ in step.address.terms)
    return any(term.source != "given" or not term.name.startswith(_FRAME) for term in terms)


def local_arrays(kernel: Kernel, work: Workload) -> tuple[list[Step], list[Step]]:
    """The accesses to arrays in a thread's own memory, and those that keep the arrays there.

    Memory that is only used at fixed places, as for the arguments of `printf`, is no such array.
    """
    private = [s for s in work.steps if s.instruction.space == "private" and s.instruction.place]
    accesses = [step for step in private if not step.instruction.is_spill]
    indexed = [step for step in accesses if _is_indexed(step)]
    if accesses and not indexed:
        # On AMD, a function that is handed the array reaches it by a flat address.
        flat = (step for step in work.steps if step.instruction.opcode.startswith("flat_"))
        indexed = [step for step in flat if not step.address.buffers]
    if not (kernel.private_bytes and indexed):
        return [], []
    # A loop's counter can be unrolled away, but an index that comes from data can't.
    from_data = [step for step in indexed if step.address.is_data]
    uncounted = [step for step in indexed if not step.address.has("loop")]
    return accesses, from_data or uncounted or indexed


def _runs(loads: list[Step]) -> Iterator[list[Step]]:
    """Those that follow one another in memory without a gap."""
    by_offset = {step.address.constant: step for step in loads}
    run: list[Step] = []
    for offset, step in sorted(by_offset.items()):
        if run and offset != run[-1].address.constant + run[-1].instruction.width:
            yield run
            run = []
        run.append(step)
    yield run


def _possible_width(run: list[Step]) -> int:
    """Bytes that one load could bring in place of each of these."""
    address, width = run[0].address, run[0].instruction.width
    vector = _WIDEST
    while vector > width and (vector > width * len(run) or address.stride % vector):
        vector //= 2
    if width < 4 and vector < 4 and 0 < address.stride <= 4 and not address.is_data:
        return 4  # a thread could take its neighbour's elements too
    return vector


def narrow_loads(work: Workload) -> dict[Step, int]:
    """Each load that could be wider, and the bytes that it could have."""
    loads = [s for s in work.of("load") if s.instruction.space == "global" and s.address.varies]
    widest: dict[str, int] = defaultdict(int)
    groups: dict[object, list[Step]] = defaultdict(list)
    for step in loads:
        for buffer in step.address.buffers:
            widest[buffer] = max(widest[buffer], step.instruction.width)
        groups[step.stretch, step.address.terms, step.instruction.width].append(step)
    found: dict[Step, int] = {}
    for group in groups.values():
        width = group[0].instruction.width
        is_tail = any(widest[buffer] > width for buffer in group[0].address.buffers)
        if is_tail or not 0 < width <= 8 or "volatile" in group[0].instruction.opcode:
            continue
        for run in _runs(group):
            if (possible := _possible_width(run)) > width and (width < 8 or _is_scalar(run[0])):
                found |= dict.fromkeys(run, possible)
    return found


def _is_scalar(step: Step) -> bool:
    return len(step.instruction.writes) == 1


def _keeps_doubles(work: Workload) -> bool:
    """Whether doubles come from a buffer or go to one, also where the parameters don't tell."""
    stores = (s for s in work.of("store") if s.instruction.space == "global" and s.address.buffers)
    return any(
        value.has("load") for step in work.of("double", "narrow") for value in step.inputs
    ) or any(value.has("double") or value.has("widen") for step in stores for value in step.inputs)


def doubles(kernel: Kernel, work: Workload) -> list[Step]:
    """Work on doubles in a kernel without a buffer of them. `printf` only widens, and is let be."""
    if kernel.takes_doubles or _keeps_doubles(work) or not work.of("double", "narrow"):
        return []
    return work.of("double", "widen", "narrow")
