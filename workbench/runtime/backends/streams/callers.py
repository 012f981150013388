"""The devices and streams that callers give, as objects of torch, CuPy or a vendor's bindings."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from ...advice import advice
from ...devices import Device
from ...errors import DeviceError, InputError
from ..protocols import Traits, made_by


def driver_of(library: str) -> str:
    """For one that is imported. The builds for ROCm call their devices "cuda" too."""
    module = sys.modules[library]
    is_hip = module.version.hip if library == "torch" else module.cuda.runtime.is_hip
    return "hip" if is_hip else "cuda"


def is_of_rocm(target: object) -> bool:
    """Whether this device or stream is from torch or CuPy, as built for AMD's cards."""
    return any(made_by(target, [name]) and driver_of(name) == "hip" for name in ("torch", "cupy"))


def stream_of(target: Any) -> int | None:
    """The handle of a caller's stream; None if `target` is a device."""
    if hasattr(target, "__cuda_stream__"):
        return int(target.__cuda_stream__()[1])
    handle = getattr(target, "cuda_stream", getattr(target, "ptr", None))
    return None if handle is None else int(handle)


def card_of(
    target: Any, cards: Sequence[Device], traits: Traits, current: Callable[[], int]
) -> Device:
    """That of a caller's device or stream, among all that a driver lists."""
    title = traits.title
    owner = target if hasattr(target, "device_id") else getattr(target, "device", target)
    names = [name for name in ("device_id", "id", "index") if hasattr(owner, name)]
    if not names or hasattr(target, "shape") or getattr(owner, "type", "cuda") != "cuda":
        raise InputError(f"Give a {title} device or stream, not {target!r:.60}.")
    if not cards:
        way_out = advice("Run `workbench doctor` to see why.", traits.advice)
        raise DeviceError(f"No {title} device was found.{way_out}")
    ordinal: int | None = getattr(owner, names[0])
    if ordinal is None or ordinal < 0:  # torch.device("cuda"), or CuPy's null stream
        ordinal = current()
    if ordinal >= len(cards):
        listing = advice("`workbench devices` lists them.", f"The last is {len(cards) - 1}.")
        raise InputError(f"There is no {title} device {ordinal}.{listing}")
    return cards[ordinal]
