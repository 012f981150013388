"""Building, checking, timing and searching. It emits trials, and knows neither storage nor UI."""

from ..runtime.errors import DeviceError

try:
    import fcntl  # noqa: F401
except ImportError:
    raise DeviceError(
        "The workbench needs Linux, for its worker processes and their locks. On Windows, install "
        "and run it inside WSL 2. Only workbench.runtime and exported files work without it."
    ) from None
