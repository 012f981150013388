"""The figures of a whole run and of each source line, from those of its launches."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ..outcome import Line, Metrics
from .readings import Instruction, Launch, ratio, shares_of_time, totals

#: With fewer, a share of the samples is mostly noise.
_FEW_SAMPLES = 200
_SUMS = ("sectors", "wasted_sectors", "local_sectors", "wavefronts", "bank_conflicts", "atomics")
#: In these states a warp is ready, and so not stalled.
_READY = ("stall_selected", "stall_not_selected")


def _sums(counts: Mapping[str, float]) -> Metrics:
    return {
        "executed_instructions": counts["executed"],
        "active_lanes": ratio(counts["lanes"], counts["executed"]),
        **{key: counts[key] for key in _SUMS},
    }


def _add_stalls(metrics: Metrics, counts: Mapping[str, float], weight: float) -> None:
    for key, samples in counts.items():
        if key.startswith("stall_") and key not in _READY:
            for name in (f"{key}_percent", "stalled_percent"):
                metrics[name] = metrics.get(name, 0) + 100 * weight * samples


def metrics_of(launches: Sequence[Launch]) -> Metrics:
    """Counts are added up, and percentages are weighted by each launch's share of the time."""
    metrics = _sums(totals(each for launch in launches for each in launch.instructions))
    for launch, share in zip(launches, shares_of_time(launches), strict=True):
        for key, value in launch.metrics.items():
            if key.endswith("_percent"):
                metrics[key] = metrics.get(key, 0) + share * value
            elif key in ("dram_bytes", "l2_bytes"):
                metrics[key] = metrics.get(key, 0) + value
        counts = totals(launch.instructions)
        _add_stalls(metrics, counts, ratio(share, counts["samples"]))
    return metrics


def by_line(instructions: Sequence[Instruction]) -> dict[tuple[str, int], list[Instruction]]:
    found = defaultdict(list)
    for each in instructions:
        if each.file and each.line:
            found[each.file, each.line].append(each)
    return found


def lines_of(launches: Sequence[Launch]) -> list[Line]:
    """A line's stalls are percentages of the whole run, so that they add up to the run's."""
    heats: dict[tuple[str, int], float] = defaultdict(float)
    stalls: dict[tuple[str, int], Metrics] = defaultdict(dict)
    for launch, share in zip(launches, shares_of_time(launches), strict=True):
        whole = totals(launch.instructions)
        measure = "samples" if whole["samples"] else "executed"
        for place, instructions in by_line(launch.instructions).items():
            counts = totals(instructions)
            heats[place] += share * ratio(counts[measure], whole[measure])
            _add_stalls(stalls[place], counts, ratio(share, whole["samples"]))
    lines = by_line([each for launch in launches for each in launch.instructions])
    return [
        Line(*place, heats[place], _sums(totals(instructions)) | stalls[place])
        for place, instructions in sorted(lines.items())
    ]


def remarks_on(launches: Sequence[Launch], expected: int) -> list[str]:
    """What the report lacks."""
    remarks = []
    counts = totals(each for launch in launches for each in launch.instructions)
    if len(launches) != expected:
        remarks.append(
            f"The template has {expected} launches, but the report has {len(launches)}, so its "
            "figures are not those of one run. NVIDIA's viewer shows which they are."
        )
    if not any(by_line(launch.instructions) for launch in launches):
        remarks.append(
            "The report has no counters for source lines. Look at its Source page in NVIDIA's "
            "viewer, or try a newer Nsight Compute."
        )
    elif counts["samples"] < _FEW_SAMPLES:
        remarks.append(
            f"The kernel is so short that its warps were sampled only {counts['samples']:.0f} "
            "times, so stalls and costs are rough. Give larger sizes."
        )
    return remarks
