"""Stands in for NVIDIA's reader. Its numbers are invented, and are the same for every report."""

import os
import signal
from types import SimpleNamespace

START = 0x7F0000000200
#: A load on line 8 of the code, and its use on line 9.
SASS = {START: "@!P0 LDG.E R2, [R2.64]", START + 16: "      FADD R2, R2, R2"}
VALUES = {
    "gpu__time_duration.sum": 1000.0,
    "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed": 20.0,
    "sm__throughput.avg.pct_of_peak_sustained_elapsed": float("nan"),
    "inst_executed": [100, 100],
    "thread_inst_executed": [3200, 3200],
    "memory_l2_theoretical_sectors_global": [3200],
    "memory_l2_theoretical_sectors_global_ideal": [400],
    "smsp__pcsamp_sample_count": [100, 900],
    "smsp__pcsamp_warps_issue_stalled_long_scoreboard": [0, 900],
    "smsp__pcsamp_warps_issue_stalled_long_scoreboard_not_issued": [0, 800],
}


def metric(name):
    if (value := VALUES.get(name)) is None:
        return None
    return SimpleNamespace(
        value=lambda: value,
        has_correlation_ids=lambda: isinstance(value, list),
        correlation_ids=lambda: SimpleNamespace(as_uint64=list(SASS).__getitem__),
        num_instances=lambda: len(value),
        as_double=lambda index: float(value[index]),
    )


def load_report(path):
    if os.environ.get("STAND_IN") == "reader crashes":
        os.kill(os.getpid(), signal.SIGSEGV)
    action = SimpleNamespace(
        NameBase_MANGLED=2,
        name=lambda base=0: "twice",
        metric_names=lambda: list(VALUES),
        metric_by_name=metric,
        sass_by_pc=SASS.get,
        source_info=lambda address: SimpleNamespace(
            file_name=lambda: "/somewhere/wb_source", line=lambda: 8 + (address - START) // 16
        ),
    )
    actions = SimpleNamespace(num_actions=lambda: 1, action_by_idx=lambda index: action)
    return SimpleNamespace(num_ranges=lambda: 1, range_by_idx=lambda index: actions)
