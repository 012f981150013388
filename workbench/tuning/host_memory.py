"""Telling a host that is short of memory from a bad kernel, or from a fault of our own."""

import errno
import re
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..runtime.errors import BuildError, DeviceError, HostMemoryError

#: How Python, the loader, C++, LLVM and drivers say it, where they have no exception for it.
_SIGNS = re.compile(
    "MemoryError|can't start new thread|failed to map segment|Cannot allocate memory|bad_alloc"
    "|LLVM ERROR: out of memory|OUT_OF_HOST_MEMORY"
)
_COUNTERS = "/proc/vmstat"
#: A container's own limit, in both versions of control groups.
_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def shortage(detail: str) -> HostMemoryError:
    limits = {"-v": resource.RLIMIT_AS, "-d": resource.RLIMIT_DATA}
    ways = (
        f"raise `ulimit {flag}`, which is {limit / 1e9:,.1f} GB"
        for flag, kind in limits.items()
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY
    )
    cause = f": {detail.rstrip('. ')}" if detail else ""
    return HostMemoryError(
        f"The host has too little memory{cause}. Choose smaller sizes or files, or "
        f"{next(ways, 'free some memory')}."
    )


def sign_of_shortage(text: str) -> str | None:
    """The last line of a message or a log that tells of one."""
    return next((line for line in reversed(text.splitlines()) if _SIGNS.search(line)), None)


def is_shortage(error: BaseException) -> bool:
    if isinstance(error, OSError) and error.errno == errno.ENOMEM:
        return True
    if isinstance(error, BuildError):  # its log quotes the user's text
        return bool(re.search(r"(?m)': Cannot allocate memory$|OUT_OF_HOST_MEMORY$", str(error)))
    is_vague = isinstance(error, (RuntimeError, ImportError, DeviceError))
    return isinstance(error, MemoryError) or (is_vague and bool(sign_of_shortage(str(error))))


@contextmanager
def explaining_shortage() -> Iterator[None]:
    """Raise `HostMemoryError` in place of the many ways in which a shortage shows."""
    try:
        yield
    except Exception as error:
        if isinstance(error, HostMemoryError) or not is_shortage(error):
            raise
        raise shortage(sign_of_shortage(str(error)) or str(error)) from None


def kills_for_memory() -> int:
    """How many processes Linux has killed for want of memory since it started."""
    with suppress(OSError):
        if found := re.search(r"(?m)^oom_kill (\d+)", Path(_COUNTERS).read_text()):
            return int(found[1])
    return 0


def _available() -> float:
    """At most this many bytes can still be had."""
    bounds = [float("inf")]
    with suppress(OSError):
        text = Path("/proc/meminfo").read_text()
        if len(found := re.findall(r"(?:MemAvailable|SwapFree): +(\d+)", text)) == 2:
            bounds.append(1024 * sum(map(int, found)))
    for file in _GROUP_LIMITS:
        with suppress(OSError, ValueError):  # it may say "max"
            bounds.append(int(Path(file).read_text()))
    return min(bounds)


def check_available(nbytes: int) -> None:
    """Linux grants more than it has, and later kills the process that uses it, without a word."""
    if nbytes > (available := _available()):
        raise shortage(
            f"checking this problem takes more than {nbytes / 1e9:,.1f} GB, and "
            f"{available / 1e9:,.1f} GB are available"
        )
