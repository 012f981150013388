"""A device's memory bandwidth and arithmetic rate, measured as any kernel is."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..api.problem import runner_of
from ..api.template import load
from ..runtime.devices import Device
from ..runtime.errors import DeviceError
from ..tuning.local import LocalRunner
from ..tuning.trial import Trial

_PROBES = Path(__file__).parent / "probes"
_BLOCK_BYTES = 16 * 1024 * 4


class Ceilings(NamedTuple):
    gb_per_s: float
    #: In fp32, without matrix instructions.
    gflop_per_s: float

    def limit(self, intensity: float) -> float:
        """The most GFLOP/s at this many operations a byte."""
        return min(self.gb_per_s * intensity, self.gflop_per_s)


#: What has been measured in this process.
known: dict[Device, Ceilings] = {}


def _peak(
    name: str, device: Device, cancelled: Callable[[], bool], **sizes: int
) -> tuple[Trial, float]:
    """A probe's best trial, and its shortest run in nanoseconds: noise only ever slows one."""
    runner = runner_of(load(_PROBES / f"{name}.cl").at(sizes, device=device)).until(cancelled)
    trials = [runner.call(LocalRunner.run, config) for config in runner.spec.space]
    if not (right := [trial for trial in trials if trial.time_ms]):
        raise DeviceError(f"The kernel that measures {name} ended as {trials[0].outcome()}")
    best = min(right, key=lambda trial: min(trial.samples))
    return best, min(best.samples) * 1e6


def measure(device: Device, cancelled: Callable[[], bool]) -> Ceilings:
    """Sized so that a run lasts long enough for its launch not to count."""
    large = device.type != "CPU"
    nbytes = min(1 << (29 if large else 26), device.limits["global_mem_size"] // 16)
    streamed, stream_ns = _peak("bandwidth", device, cancelled, blocks=nbytes // _BLOCK_BYTES)
    items = device.limits["max_compute_units"] << (15 if large else 14)
    summed, sum_ns = _peak("arithmetic", device, cancelled, n=items)
    known[device] = Ceilings((streamed.bytes or 0) / stream_ns, (summed.flops or 0) / sum_ns)
    return known[device]
