"""What `ncu` is asked to collect, and our keys for NVIDIA's names."""

_OF_PEAK = ".avg.pct_of_peak_sustained_elapsed"

#: A section leaves out what a chip lacks, and gives NVIDIA's viewer a page to show.
SECTIONS = ("SpeedOfLight", "LaunchStats", "Occupancy", "SourceCounters")
#: Of a whole launch.
_IN_SECTIONS = {
    "nanoseconds": "gpu__time_duration.sum",
    "memory_percent": f"gpu__compute_memory_throughput{_OF_PEAK}",
    "compute_percent": f"sm__throughput{_OF_PEAK}",
    "dram_percent": f"gpu__dram_throughput{_OF_PEAK}",
    "l2_percent": f"lts__throughput{_OF_PEAK}",
    "achieved_occupancy_percent": "sm__warps_active.avg.pct_of_peak_sustained_active",
    "possible_occupancy_percent": "sm__maximum_warps_per_active_cycle_pct",
    "blocks": "launch__grid_size",
    "block_size": "launch__block_size",
    "multiprocessors": "device__attribute_multiprocessor_count",
    "registers": "launch__registers_per_thread",
    "shared_bytes": "launch__shared_mem_per_block",
    "blocks_by_registers": "launch__occupancy_limit_registers",
    "blocks_by_shared": "launch__occupancy_limit_shared_mem",
    "blocks_by_warps": "launch__occupancy_limit_warps",
    "blocks_by_slots": "launch__occupancy_limit_blocks",
}
_FURTHER = {
    "tensor_percent": f"sm__pipe_tensor_cycles_active{_OF_PEAK}",
    "fp64_percent": f"sm__pipe_fp64_cycles_active{_OF_PEAK}",
    "issue_percent": f"sm__issue_active{_OF_PEAK}",
    "shared_percent": f"l1tex__data_pipe_lsu_wavefronts_mem_shared{_OF_PEAK}",
    # One address belongs to one slice of L2, so contention hardly shows in the average.
    "atomic_percent": "lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed",
    "dram_bytes": "dram__bytes.sum",
    "l2_bytes": "lts__t_bytes.sum",
}
#: These chips share the host's memory, and have no counters for it.
_WITHOUT_DRAM = ("SM8.7", "SM11.0", "SM12.1")

#: Of each instruction.
BY_INSTRUCTION = {
    "executed": "inst_executed",
    "lanes": "thread_inst_executed",
    "samples": "smsp__pcsamp_sample_count",
    "sectors": "memory_l2_theoretical_sectors_global",
    "ideal_sectors": "memory_l2_theoretical_sectors_global_ideal",
    "local_sectors": "memory_l2_theoretical_sectors_local",
    "wavefronts": "memory_l1_wavefronts_shared",
    "ideal_wavefronts": "memory_l1_wavefronts_shared_ideal",
    "divergent": "smsp__branch_targets_threads_divergent",
}
#: The reason follows. Which reasons there are depends on the chip.
STALLED = "smsp__pcsamp_warps_issue_stalled_"


def further(architecture: str) -> dict[str, str]:
    """Those that no section has. Asking for one that the chip lacks is an error."""
    names = dict(_FURTHER)
    if architecture == "SM8.9":
        names["tensor_percent"] = f"sm__pipe_tensor_cycles_active_v2{_OF_PEAK}"
    if architecture in _WITHOUT_DRAM:
        del names["dram_bytes"]
    return names


def by_launch(architecture: str) -> dict[str, str]:
    return _IN_SECTIONS | further(architecture)
