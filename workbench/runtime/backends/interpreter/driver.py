"""The `Driver` of Triton's interpreter. It has a device wherever Triton is installed."""

import os
from collections.abc import Iterator, Sequence

from ...devices import Device
from ...languages.triton.compilers import MISSING, version
from ..protocols import Diagnosis, Queue, Traits

traits = Traits(
    "Triton's interpreter",
    MISSING,
    untimed="Triton's interpreter ran it on the CPU, so it has no time and can't win.",
)


def devices() -> Sequence[Device]:
    if not version():
        return ()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = {
        "max_work_group_size": 1024,
        "local_mem_size": 227 << 10,
        "global_mem_size": memory,
        "max_mem_alloc_size": memory // 4,
        "max_compute_units": 4,
        "warp_size": 32,
        "is_gpu": 0,
        "compute_capability": 90,
    }
    return (Device(traits.title, "Triton", "", "CPU", "interpreter", version(), limits, "triton"),)


def obstacles() -> Sequence[str]:
    return ()


def diagnoses(present: Sequence[Device]) -> Iterator[Diagnosis]:
    if version():
        said = (
            f"Triton {version()} is installed. Without a GPU, its interpreter checks its kernels."
        )
        yield Diagnosis("note", said)


def identify(target: object) -> Device | None:
    return None


def connect(target: object) -> Queue:
    from .queue import InterpreterQueue

    assert isinstance(target, Device)
    return InterpreterQueue(target)
