"""The process in which Oclgrind is loaded. Its jobs and their answers are files in its folder."""

import os
import pickle
import resource
import sys
import threading
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ...runtime.arguments import Executable
from ...runtime.backend import Backend, Compiled, open_backend, present_devices
from ...runtime.binding import Build
from ...runtime.errors import DeviceError, WorkbenchError
from ...tuning.processes.child import _die_with


class Simulation(NamedTuple):
    executable: Executable
    #: Each buffer's bytes. Oclgrind numbers them from 1 in this order.
    buffers: dict[str, int]
    inputs: dict[str, NDArray[Any]]


def is_oclgrind(name: str) -> bool:
    return "oclgrind" in name.lower()


def _backend() -> Backend:
    """A new context each time."""
    for device in present_devices(["opencl"]):
        if is_oclgrind(device.name):
            return open_backend(device)
    raise DeviceError("Oclgrind is installed, but OpenCL shows no device of it. Reinstall it.")


def build(builds: list[Build]) -> dict[Build, Compiled]:
    backend = _backend()
    return {each: backend.compile(each, {}) for each in dict.fromkeys(builds)}


def simulate(simulations: list[Simulation]) -> None:
    """What Oclgrind says of each goes to a file of its own, which outlives a timeout."""
    for index, (executable, buffers, inputs) in enumerate(simulations):
        backend = _backend()
        memory = {name: backend.allocate(nbytes) for name, nbytes in buffers.items()}
        program = backend.load(executable.compiled)
        for name, nbytes in buffers.items():
            if name in inputs:
                backend.write(memory[name], inputs[name])
            else:
                backend.fill(memory[name], 0, nbytes)
        with open(f"{index}.log", "w") as log:
            os.dup2(log.fileno(), 2)
        for call in executable.calls:
            backend.launch(program, call, memory)
        backend.finish()


def main(parent: int) -> None:
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # a kernel's printf
    job, argument = pickle.loads(Path("job").read_bytes())
    try:
        answer = job(argument)
    except WorkbenchError as error:
        answer = error
    Path("answer").write_bytes(pickle.dumps(answer))
    os._exit(0)
