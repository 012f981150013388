"""One rule for each flaw. A rule looks at one launch's plain numbers.

It estimates the share of the time that the flaw takes, mostly as the wasted share of some traffic
times the share of the samples in which warps wait for that traffic. It also names the units whose
work would remain, since the busiest of them limits what a cure can gain.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from .readings import Instruction, Launch, ratio, totals
from .summary import by_line

_SECTOR_BYTES, _WARP = 32, 32
_ON_MEMORY = ("long_scoreboard", "lg_throttle", "drain")
_ON_SHARED = ("short_scoreboard", "mio_throttle")
_ON_ARITHMETIC = (
    *("selected", "not_selected", "wait", "math_pipe_throttle", "dispatch_stall"),
    *("branch_resolving", "no_instructions"),
)
_DOUBLES = ("DADD", "DMUL", "DFMA", "DSETP", "DMNMX")

#: Below this share of its traffic or its lanes, waste is not reported.
_LEAST_WASTE = 0.2
#: Below this share of the samples, waiting for loads is not reported.
_LEAST_WAIT = 0.05
#: From this percentage on, a unit counts as busy.
_BUSY = 60
#: From this percentage on, more warps seldom help.
_ENOUGH_WARPS = 50
#: With the atomic unit of one slice of L2 this busy, all waiting for memory is put down to it.
_CONTENDED = 25
#: Reading each byte this often calls for tiles.
_MANY_READS = 4
#: For a flaw that can only be lessened, the share of its time that a cure is taken to save.
_PARTLY = 0.5


class Known(NamedTuple):
    """What the template and the compiler tell, and the counters don't."""

    #: Of all buffers together. 0 if unknown.
    buffer_bytes: int = 0
    has_spills: bool = False
    has_doubles: bool = False


class Flaw(NamedTuple):
    kind: str
    metric: str
    figure: str
    advice: str
    #: Of the launch's time, if nothing else set a limit.
    share: float
    #: How busy the units are whose work a cure would leave, in percent.
    others: Mapping[str, float]
    place: tuple[str, int] | None = None


class Numbers:
    """A launch, with the sums that the rules share. What wasn't measured counts as 0."""

    def __init__(self, launch: Launch, known: Known) -> None:
        self.launch, self.known = launch, known
        self._counts = totals(launch.instructions)

    def __getitem__(self, key: str) -> float:
        return self.launch.metrics.get(key, self._counts[key])

    def total(self, amount: Callable[[Instruction], float]) -> float:
        return sum(map(amount, self.launch.instructions))

    def waiting(self, *reasons: str) -> float:
        return ratio(sum(self[f"stall_{reason}"] for reason in reasons), self["samples"])

    def worst(self, amount: Callable[[Instruction], float]) -> tuple[str, int] | None:
        """The line with the most, if any has some."""
        lines = by_line([each for each in self.launch.instructions if amount(each)])
        return max(lines, key=lambda place: sum(map(amount, lines[place])), default=None)

    @property
    def on_shared(self) -> float:
        """Warps often wait for shared memory at a barrier, so its own load counts as well."""
        return max(self.waiting(*_ON_SHARED), self["shared_percent"] / 100)

    def units(self, *cured: str) -> dict[str, float]:
        """The load on each, but for the keys that a cure would relieve."""
        titles = {
            "dram_percent": "device memory",
            "issue_percent": "the issue of instructions",
            "tensor_percent": "the tensor pipe",
            "fp64_percent": "the double-precision pipe",
            "shared_percent": "shared memory",
        }
        return {title: self[key] for key, title in titles.items() if key not in cured}

    def units_with(self, needed_bytes: float, *cured: str) -> dict[str, float]:
        """The same, if no more than so many bytes came from device memory."""
        needed = min(ratio(needed_bytes, self["dram_bytes"]) or 1, 1)
        return self.units(*cured) | {"device memory": needed * self["dram_percent"]}


def uncoalesced(n: Numbers) -> Flaw | None:
    wasted, sectors = n["wasted_sectors"], n["sectors"]
    if ratio(wasted, sectors) < _LEAST_WASTE:
        return None
    return Flaw(
        "uncoalesced",
        "wasted_sectors",
        f"Global loads and stores touch {ratio(sectors, sectors - wasted):.1f} times the sectors "
        "that their data needs.",
        "Let neighbouring threads use neighbouring addresses: swap the indices, split an array of "
        "structs, or pass a tile through shared memory.",
        n.waiting(*_ON_MEMORY) * wasted / (sectors + n["local_sectors"]),
        n.units_with(_SECTOR_BYTES * (sectors - wasted)),
        n.worst(lambda each: 0 if each.is_atomic else each.excess("sectors")),
    )


def bank_conflicts(n: Numbers) -> Flaw | None:
    conflicts, wavefronts = n["bank_conflicts"], n["wavefronts"]
    if ratio(conflicts, wavefronts) < _LEAST_WASTE:
        return None
    return Flaw(
        "bank_conflicts",
        "bank_conflicts",
        f"Bank conflicts make shared memory take {ratio(wavefronts, wavefronts - conflicts):.1f} "
        "times the wavefronts that it needs.",
        "Pad each row by the width of one access, or swizzle the columns.",
        n.on_shared * conflicts / wavefronts,
        n.units("shared_percent"),
        n.worst(lambda each: 0 if each.is_atomic else each.excess("wavefronts")),
    )


def local_memory(n: Numbers) -> Flaw | None:
    if not (local := n["local_sectors"]):
        return None
    traffic = local / (local + n["sectors"])
    issued = ratio(
        n.total(lambda e: e.of("executed") if e.of("local_sectors") else 0), n["executed"]
    )
    if n.known.has_spills:
        kind, cause = "spill", "Spilled registers"
        advice = (
            f"A thread has {n['registers']:.0f} registers. Allow it more through "
            "__launch_bounds__ or a smaller block, or keep fewer values alive with a smaller tile."
        )
    else:
        kind, cause = "local_array", "Arrays in local memory"
        advice = "Index them only with constants, by unrolling their loops, or use shared memory."
    return Flaw(
        kind,
        "local_sectors",
        f"{cause} make {traffic:.0%} of the traffic through L1.",
        advice,
        max(traffic * n.waiting(*_ON_MEMORY), issued * n["issue_percent"] / 100),
        n.units_with(_SECTOR_BYTES * n["sectors"], "issue_percent"),
        n.worst(lambda each: each.of("local_sectors")),
    )


def _more_warps(n: Numbers) -> str:
    """The advice where a multiprocessor has no room for more."""
    advice = {
        "blocks_by_warps": "Choose a block size that divides a multiprocessor's threads.",
        "blocks_by_slots": f"Blocks of {n['block_size']:.0f} threads are too small. Enlarge them.",
        "blocks_by_registers": f"{n['registers']:.0f} registers a thread set the limit. Use a "
        "smaller tile, or ask for more blocks in __launch_bounds__.",
        "blocks_by_shared": f"{n['shared_bytes']:,.0f} bytes of shared memory a block set the "
        "limit. Use less, or let more threads share it.",
    }
    return advice[min(advice, key=lambda key: n[key] or float("inf"))]


def occupancy(n: Numbers) -> Flaw | None:
    blocks, units = n["blocks"], n["multiprocessors"]
    filled = min(ratio(blocks, units) or 1, 1)
    achieved, possible = n["achieved_occupancy_percent"], n["possible_occupancy_percent"]
    busiest = max(n["memory_percent"], n["compute_percent"], n["atomic_percent"])
    if not 0 < filled * achieved < _ENOUGH_WARPS or busiest >= _BUSY:
        return None
    share = (1 - filled * achieved / _ENOUGH_WARPS) * (1 - busiest / 100)
    limits = (n[f"blocks_by_{limit}"] for limit in ("warps", "slots", "registers", "shared"))
    if blocks < units * min(filter(None, limits), default=1):
        advice = (
            f"The grid has only {blocks:,.0f} block{'s' * (blocks != 1)} for {units:.0f} "
            "multiprocessors. Give each block less of the work, or split a reduction among several."
        )
    elif possible <= _ENOUGH_WARPS:
        advice = _more_warps(n)
    else:
        share *= _PARTLY
        advice = (
            f"There is room for {possible:.0f}%, so warps end very soon or at different times. "
            "Give each more work, and the same amount."
        )
    return Flaw(
        "occupancy",
        "achieved_occupancy_percent",
        f"The GPU holds {filled * achieved:.0f}% of the warps that it could, and no unit is more "
        f"than {busiest:.0f}% busy.",
        advice,
        share,
        n.units(),
    )


def divergence(n: Numbers) -> Flaw | None:
    def idle(each: Instruction) -> float:
        return 1 - each.of("lanes") / each.of("executed") / _WARP if each.of("executed") else 0

    def lost(each: Instruction) -> float:
        return idle(each) * sum(each.of(f"stall_{reason}") for reason in _ON_ARITHMETIC)

    lanes = ratio(n["lanes"], n["executed"])
    if not 0 < lanes <= _WARP * (1 - _LEAST_WASTE):
        return None
    place = n.worst(lambda each: each.of("divergent"))
    advice = "Give the threads of a warp the same branch and the same number of steps."
    if not place and n["block_size"] % _WARP:
        advice = f"A block has {n['block_size']:.0f} threads. Make that a multiple of {_WARP}."
    else:
        place = place or n.worst(lost)
    return Flaw(
        "divergence",
        "active_lanes",
        f"On average only {lanes:.0f} of a warp's {_WARP} threads run each instruction.",
        advice,
        max(ratio(n.total(lost), n["samples"]), (1 - lanes / _WARP) * n["issue_percent"] / 100),
        n.units("issue_percent", "fp64_percent", "shared_percent"),
        place,
    )


def global_atomics(n: Numbers) -> Flaw | None:
    def lanes(each: Instruction) -> float:
        return each.of("lanes") if each.is_atomic and not each.of("wavefronts") else 0

    if not (atomics := n.total(lanes)):
        return None
    plain = n.total(lambda e: e.of("lanes") if e.of("sectors") and not e.is_atomic else 0)
    blame = min(max(n["atomic_percent"] / _CONTENDED, atomics / (atomics + plain)), 1)
    if blame < _LEAST_WASTE:
        return None
    return Flaw(
        "atomics",
        "atomics",
        f"Threads make {atomics:,.0f} atomic updates of global memory, which keep the busiest "
        f"slice of L2 {n['atomic_percent']:.0f}% busy.",
        "Combine the values in each warp and block first, or spread them over several copies.",
        blame * n.waiting(*_ON_MEMORY, "mio_throttle", "membar"),
        n.units(),
        n.worst(lanes),
    )


def shared_atomics(n: Numbers) -> Flaw | None:
    def repeats(each: Instruction) -> float:
        return each.excess("wavefronts") if each.is_atomic else 0

    if (wasted := ratio(n.total(repeats), n["wavefronts"])) < _LEAST_WASTE:
        return None
    return Flaw(
        "atomics",
        "atomics",
        f"Atomic updates that collide take {wasted:.0%} of shared memory's wavefronts.",
        "Combine the values in each warp first, or spread them over several copies.",
        wasted * n.on_shared,
        n.units("shared_percent"),
        n.worst(repeats),
    )


def double_precision(n: Numbers) -> Flaw | None:
    if n.known.has_doubles or n["fp64_percent"] < _BUSY:
        return None
    return Flaw(
        "double_precision",
        "fp64_percent",
        f"The double-precision pipe is {n['fp64_percent']:.0f}% busy, though no buffer holds "
        "doubles.",
        "Write constants as 0.5f, and keep variables and functions in float.",
        n["fp64_percent"] / 100,
        n.units("fp64_percent"),
        n.worst(lambda each: each.of("executed") if each.opcode in _DOUBLES else 0),
    )


def rereads(n: Numbers) -> Flaw | None:
    def needed(each: Instruction) -> float:
        return 0 if each.is_atomic else each.of("ideal_sectors")

    reads = ratio(_SECTOR_BYTES * n.total(needed), n.known.buffer_bytes)
    if reads < _MANY_READS:
        return None
    return Flaw(
        "rereads",
        "sectors",
        f"Global loads and stores move {reads:,.0f} times as many bytes as the buffers hold.",
        "Keep a tile in shared memory or in registers, or enlarge the one that you have.",
        _PARTLY
        * n.waiting(*_ON_MEMORY)
        * ratio(n.total(needed), n["sectors"] + n["local_sectors"]),
        n.units_with(n.known.buffer_bytes),
        n.worst(needed),
    )


def shared_traffic(n: Numbers) -> Flaw | None:
    needed = n["shared_percent"] * min(ratio(n["ideal_wavefronts"], n["wavefronts"]), 1)
    if needed < _BUSY:
        return None
    return Flaw(
        "shared_traffic",
        "wavefronts",
        f"Even without conflicts, shared memory would be {needed:.0f}% busy.",
        "Let each thread work out several results from the values that it loads, and load "
        "16 bytes at a time.",
        _PARTLY * needed / 100,
        n.units("shared_percent"),
        n.worst(lambda each: each.of("ideal_wavefronts")),
    )


def barriers(n: Numbers) -> Flaw | None:
    if (waiting := n.waiting("barrier")) < _LEAST_WASTE:
        return None
    # A warp is sampled at the instruction that it can't yet issue, which follows the barrier.
    instructions = n.launch.instructions
    last = max(range(len(instructions)), key=lambda at: instructions[at].of("stall_barrier"))
    barrier = next((each for each in instructions[last::-1] if each.opcode == "BAR"), None)
    return Flaw(
        "barriers",
        "stall_barrier_percent",
        f"Warps spend {waiting:.0%} of their time at barriers.",
        "Do more work between barriers, share it evenly among the warps, or load the next tile "
        "into a second buffer meanwhile.",
        _PARTLY * waiting,
        n.units(),
        n.worst(lambda each: each is barrier),
    )


def exposed_loads(n: Numbers) -> Flaw | None:
    """The cycles in which nothing is issued are shared out among the reasons for waiting."""
    has_few_warps = n["achieved_occupancy_percent"] < _ENOUGH_WARPS
    loads = n.waiting("long_scoreboard")
    if not has_few_warps or n["issue_percent"] < _BUSY or loads < _LEAST_WAIT:
        return None
    stalled = 1 - n.waiting("selected", "not_selected")
    return Flaw(
        "exposed_loads",
        "stall_long_scoreboard_percent",
        f"Warps wait for global loads {loads:.0%} of their time, and there are too few others to "
        "fill the gap.",
        "Ask for the next step's values before working on this step's.",
        # The others wait at the next barrier for the warp whose load comes last.
        (1 - n["issue_percent"] / 100) * (loads + min(n.waiting("barrier"), loads)) / stalled,
        n.units(),
        n.worst(lambda each: each.of("stall_long_scoreboard")),
    )


RULES = (
    *(uncoalesced, bank_conflicts, local_memory, occupancy, divergence, global_atomics),
    *(shared_atomics, double_precision, rereads, shared_traffic, barriers, exposed_loads),
)
