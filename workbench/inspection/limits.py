"""What a template may read of a card that is absent."""


def card_limits(
    local_bytes: int, memory_gib: int, units: int, warp: int, capability: int
) -> dict[str, int]:
    return {
        "max_work_group_size": 1024,
        "local_mem_size": local_bytes,
        "global_mem_size": memory_gib << 30,
        "max_mem_alloc_size": memory_gib << 30,
        "max_compute_units": units,
        "warp_size": warp,
        "is_gpu": 1,
        "compute_capability": capability,
    }
