"""Reading a report, in a worker: `ncu_report` is native code, and a process can load only one."""

import math
import re
import sys
from collections import defaultdict
from importlib import import_module
from typing import Any

from ....tuning.workers.jobs import WorkerState
from . import names
from .program import Unavailable
from .readings import Instruction, Launch

_OPCODE = re.compile(r"\s*(?:@\S+\s+)?(\w*)")


def _whole(action: Any) -> dict[str, float]:
    def value(name: str) -> Any:
        metric = action.metric_by_name(name)
        return None if metric is None else metric.value()

    major, minor = (value(f"device__attribute_compute_capability_{n}") for n in ("major", "minor"))
    values = {key: value(name) for key, name in names.by_launch(f"SM{major}.{minor}").items()}
    return {
        k: float(v) for k, v in values.items() if isinstance(v, int | float) and math.isfinite(v)
    }


def _counts(action: Any) -> dict[int, dict[str, float]]:
    """By the address of each instruction."""
    keys = {name: key for key, name in names.BY_INSTRUCTION.items()}
    for name in action.metric_names():
        if name.startswith(names.STALLED) and not name.endswith("_not_issued"):
            keys[name] = f"stall_{name.removeprefix(names.STALLED)}"
    found: dict[int, dict[str, float]] = defaultdict(dict)
    for name, key in keys.items():
        if (metric := action.metric_by_name(name)) is not None and metric.has_correlation_ids():
            addresses = metric.correlation_ids()
            for index in range(metric.num_instances()):
                if value := metric.as_double(index):
                    found[addresses.as_uint64(index)][key] = value
    return found


def _launch(action: Any) -> Launch:
    counts, starts = _counts(action), action.metric_by_name("launch__function_pcs")
    is_stated = starts is not None and starts.num_instances()
    start = starts.as_uint64(0) if is_stated else min(counts, default=0)
    instructions = []
    for address in sorted(counts):
        opcode, source = _OPCODE.findall(action.sass_by_pc(address))[0], action.source_info(address)
        file, line = (None, None) if source is None else (source.file_name(), source.line())
        instructions.append(Instruction(opcode, file, line, counts[address], address - start))
    return Launch(action.name(), _whole(action), instructions, action.name(action.NameBase_MANGLED))


def read_report(worker: WorkerState, path: str, folder: str) -> list[Launch]:
    """With the `ncu_report` in `folder`, or else the one from PyPI."""
    worker.announce("build")
    sys.path[:0] = filter(None, [folder])
    remedy = "Install Nsight Compute anew" if folder else "Run `pip install -U ncu-report`"
    way_out = f"{remedy}, or open the report in NVIDIA's viewer."
    try:
        report = import_module("ncu_report").load_report(path)
        ranges = [report.range_by_idx(index) for index in range(report.num_ranges())]
        actions = [each.action_by_idx(at) for each in ranges for at in range(each.num_actions())]
    except Exception as error:
        raise Unavailable(f"The report can't be read ({error}). {way_out}") from None
    if not actions:  # which is also what the reader makes of a file that it doesn't know
        raise Unavailable(f"No launch can be read from the report. {way_out}")
    return [_launch(action) for action in actions]
