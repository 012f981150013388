"""The OpenCL `Driver`. pyopencl is imported only when it is needed."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ... import forks
from ...advice import IS_BUNDLE, install
from ...devices import Device
from ...errors import DeviceError
from ..protocols import Diagnosis, Queue, Traits, made_by
from .installation import unreachable_gpus

_POCL = "`apt install pocl-opencl-icd`, `conda install -c conda-forge pocl`, or on Linux x86-64"

traits = Traits(
    "OpenCL",
    f"It takes `{install('opencl')}` and a GPU's driver, or PoCL to run kernels on the CPU: "
    f"{_POCL} `{install('opencl', 'pocl')}`."
    if IS_BUNDLE
    else f"Install PoCL to run kernels on the CPU: {_POCL} `pip install pocl-binary-distribution`.",
    libraries=("pyopencl",),
    builder_bytes=2 << 30,  # each holds a context, which takes up to a quarter of that
    submits_late=True,
    environment={"PYOPENCL_NO_CACHE": "1"},
)


def _module(name: str) -> Any:
    forks.use_driver()
    return import_module(f".{name}", __package__)


def devices() -> Sequence[Device]:
    return () if _import_failure() else _module("discovery").devices()


def _import_failure() -> ImportError | None:
    try:
        import_module("pyopencl")
    except ImportError as error:
        return error
    return None


def obstacles() -> Sequence[str]:
    """That pyopencl is installed and broken. Its absence is among the `diagnoses`."""
    error = _import_failure()
    if error is None or (isinstance(error, ModuleNotFoundError) and error.name == "pyopencl"):
        return ()
    command = install("opencl") if IS_BUNDLE else "pip install pyopencl"
    return [f"pyopencl can't be imported: {error}. Uninstall it, and then `{command}`."]


def diagnoses(present: Sequence[Device]) -> Iterator[Diagnosis]:
    if find_spec("pyopencl") is None:
        yield Diagnosis(
            "problem", "pyopencl is not installed.", "Install it: `pip install pyopencl`."
        )
        return
    yield from unreachable_gpus(present)
    if not present:
        text = "No OpenCL driver is registered: the ICD loader lists no device."
        yield Diagnosis("problem", text, traits.advice)


def identify(target: object) -> Device | None:
    return _module("discovery").identify(target) if made_by(target, traits.libraries) else None


def connect(target: object) -> Queue:
    queue: Queue = _module("queue").connect(target)
    return queue


def influences(device: Device) -> list[str]:
    found: list[str] = _module("influences").influences(device)
    return found


def simulated() -> Queue:
    """On Oclgrind. Its reports number a context's buffers, so each queue has a new context."""
    if device := _module("discovery").simulator():
        return connect(device)
    raise DeviceError("Oclgrind is installed, but OpenCL shows no device of it. Reinstall it.")
