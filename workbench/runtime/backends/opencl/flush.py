"""How much to read so that a device's caches hold nothing else.

A driver's own figure is often that of one small cache. An H100 says 4 MB and has 50, and AMD's
cards give their first level.
"""

from contextlib import suppress
from pathlib import Path

from ...devices import Device

_MIB = 1 << 20
#: The largest cache among a vendor's GPUs, and among all others'. AMD's is the L3 of an MI300X.
_GPU_CACHES, _OTHER_GPU_CACHE = {"AMD": 256 * _MIB}, 128 * _MIB
_LEAST_CPU_CACHE = 16 * _MIB
_HOST_CACHES = Path("/sys/devices/system/cpu/cpu0/cache")


def _host_cache() -> int:
    sizes = [_LEAST_CPU_CACHE]
    with suppress(OSError, ValueError):
        sizes += (int(f.read_text().rstrip("K\n")) << 10 for f in _HOST_CACHES.glob("*/size"))
    return max(sizes)


def flush_bytes(device: Device, reported_cache: int) -> int:
    """Twice the largest cache, since none replaces strictly its oldest line."""
    on_host = device.type == "CPU"
    known = _host_cache() if on_host else _GPU_CACHES.get(device.vendor, _OTHER_GPU_CACHE)
    room = device.limits["max_mem_alloc_size"] // 2
    return min(2 * max(known, reported_cache), room) // _MIB * _MIB
