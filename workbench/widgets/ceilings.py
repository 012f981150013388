"""A device's memory bandwidth and arithmetic rate, measured as any kernel is."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from ..api.problem import runner_of
from ..api.template import load
from ..inspection.amd.chips import CHIPS
from ..runtime.devices import Device
from ..runtime.errors import DeviceError
from ..runtime.values import Values
from ..tuning.local import LocalRunner
from ..tuning.trial import Trial
from .layouts.uses import mentions
from .scene import Scene

_PROBES = Path(__file__).parent / "probes"
_BLOCK_BYTES = 16 * 1024 * 4


#: Instructions in PTX, and among them those for other types than 16-bit ones, with their pace.
_MATRIX = re.compile(r"\b(?:wgmma\.mma_async|wmma\.mma|mma)\.[\w.:]+")
_PACES = {"e4m3|e5m2": ("fp8", 2.0), r"\.[su]8": ("int8", 2.0), "tf32": ("tf32", 0.5)}
#: Hopper's `wgmma` does this many products of halves in the time of one in fp32.
_WGMMA_PACE = 16.0
_MATRIX_STEPS = 4096


class Ceilings(NamedTuple):
    gb_per_s: float
    gflop_per_s: float
    #: Whose arithmetic that is.
    unit: str = "fp32"

    def limit(self, intensity: float) -> float:
        """The most GFLOP/s at this many operations a byte."""
        return min(self.gb_per_s * intensity, self.gflop_per_s)


class Unit(NamedTuple):
    """What a configuration computes with. Its rate is that of a probe, times its pace."""

    name: str
    #: "float", "double", "mma" or "mfma".
    probe: str
    pace: float = 1.0


#: What has been measured in this process, by device: "bandwidth", and the probes of units.
known: dict[Device, dict[str, float]] = {}


def unit_for(assembly: str, has_mfma: bool, types: Collection[str]) -> Unit:
    """`types` are the names of its buffers' types. 16-bit ones are taken to be summed in fp32."""
    if has_mfma:
        return Unit("fp16 matrix cores", "mfma")
    instructions = " ".join(_MATRIX.findall(assembly))
    if instructions and ".f64" not in instructions:
        paces = (found for mark, found in _PACES.items() if re.search(mark, instructions))
        kind, pace = next(paces, ("16-bit", 1.0))
        if "wgmma" in instructions:
            return Unit(f"{kind} wgmma", "float", pace * _WGMMA_PACE)
        return Unit(f"{kind} mma", "mma", pace)
    is_double = not {"float64", "complex128"}.isdisjoint(types)
    return Unit("fp64", "double") if is_double else Unit("fp32", "float")


def _unit_of(runner: LocalRunner, config: Values) -> Unit:
    if (candidate := runner.built(config)[1]) is None:
        return Unit("fp32", "float")
    has_mfma = runner.spec.device.architecture in CHIPS and mentions(runner.spec.plan, "mfma")
    types = [dtype.name for dtype in candidate.types.values()]
    return unit_for(candidate.compiled.assembly, bool(has_mfma), types)


def unit_of(scene: Scene) -> Unit:
    """From the configuration's build, which is at hand once it has a trial."""
    return runner_of(scene.problem).call(_unit_of, scene.config)


def measured(device: Device, unit: Unit) -> Ceilings | None:
    rates = known.get(device, {})
    if not {"bandwidth", unit.probe} <= rates.keys():
        return None
    return Ceilings(rates["bandwidth"], rates[unit.probe] * unit.pace, unit.name)


def _peak(
    name: str, device: Device, cancelled: Callable[[], bool], **sizes: object
) -> tuple[Trial, float]:
    """A probe's best trial, and its shortest run in nanoseconds: noise only ever slows one."""
    runner = runner_of(load(_PROBES / f"{name}.cl").at(sizes, device=device)).until(cancelled)
    trials = [runner.call(LocalRunner.run, config) for config in runner.spec.space]
    if not (right := [trial for trial in trials if trial.time_ms]):
        raise DeviceError(f"The kernel that measures {name} ended as {trials[0].outcome()}")
    best = min(right, key=lambda trial: min(trial.samples))
    return best, min(best.samples) * 1e6


def measure(device: Device, unit: Unit, cancelled: Callable[[], bool]) -> None:
    """Sized so that a run lasts long enough for its launch not to count."""
    large = device.type != "CPU"
    nbytes = min(1 << (29 if large else 26), device.limits["global_mem_size"] // 16)
    streamed, stream_ns = _peak("bandwidth", device, cancelled, blocks=nbytes // _BLOCK_BYTES)
    units = device.limits["max_compute_units"]
    if unit.probe in ("float", "double"):
        items = units << (15 if large else 14)
        summed, sum_ns = _peak("arithmetic", device, cancelled, T=unit.probe, n=items)
    else:
        sizes = {"n": units * 2048, "steps": _MATRIX_STEPS}
        summed, sum_ns = _peak("matrix", device, cancelled, UNIT=unit.probe, **sizes)
    rates = {
        "bandwidth": (streamed.bytes or 0) / stream_ns,
        unit.probe: (summed.flops or 0) / sum_ns,
    }
    known.setdefault(device, {}).update(rates)
