"""The process in which Oclgrind is loaded. Its jobs and their answers are files in its folder."""

import math
import os
import pickle
import re
import resource
import sys
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ...runtime.arguments import link
from ...runtime.backend import Backend, Compiled, Typedefs, open_backend
from ...runtime.binding import Binding, Build
from ...runtime.errors import DeviceError, WorkbenchError
from ...runtime.opencl.discovery import simulator
from ...tuning.processes.child import die_with
from ...tuning.reference import specs_of
from .findings import Buffer
from .sizes import Step

#: What Oclgrind says once it has had enough.
SILENCE = r"Oclgrind: \d+ errors generated.*"


class Simulation(NamedTuple):
    step: Step
    binding: Binding
    inputs: dict[str, NDArray[Any]]


def _backend() -> Backend:
    """A new context each time."""
    if device := simulator():
        return open_backend(device)
    raise DeviceError("Oclgrind is installed, but OpenCL shows no device of it. Reinstall it.")


def build(source: Build, typedefs: Typedefs) -> Compiled:
    return _backend().compile(source, typedefs)


def _run(simulation: Simulation, compiled: Compiled, index: int) -> float:
    """Seconds taken. What Oclgrind says goes to a file at once, and so outlives a timeout."""
    executable = link(simulation.binding, compiled)
    backend, types = _backend(), executable.types
    sizes = {name: spec.nbytes for name, spec in specs_of(executable).items()} | executable.scratch
    # Oclgrind numbers a context's buffers from 1, and a program takes numbers too.
    memory = {name: backend.allocate(nbytes) for name, nbytes in sizes.items()}
    numbered = [Buffer(n, sizes[n] // types[n].itemsize, types[n].itemsize) for n in memory]
    Path(f"{index}.buffers").write_bytes(pickle.dumps(dict(enumerate(numbered, 1))))
    program = backend.load(executable.compiled)
    for name, nbytes in sizes.items():
        if name in simulation.inputs:
            backend.write(memory[name], simulation.inputs[name])
        else:
            backend.fill(memory[name], 0, nbytes)
    began, usual = time.monotonic(), os.dup(2)
    with open(f"{index}.log", "w") as log:
        os.dup2(log.fileno(), 2)
    for call in executable.calls:
        backend.launch(program, call, memory)
    backend.finish()
    os.dup2(usual, 2)  # the next build's chatter is no finding
    os.close(usual)
    Path(f"{index}.ended").touch()
    return time.monotonic() - began


def simulate(
    simulations: dict[int, Simulation], built: dict[Build, Compiled], seconds: float
) -> None:
    """Run the first, and each other that promises to end in a fraction of the time that is left."""
    deadline = time.monotonic() + seconds
    taken: dict[int | None, float] = {}
    for index, simulation in simulations.items():
        _, after, growth = simulation.step
        # Each size's first step finds the most, so it may take longer.
        share = 1 / 2 if after == 0 else 1 / 12
        if taken and taken.get(after, math.inf) * growth > share * (deadline - time.monotonic()):
            continue
        if (source := simulation.binding.build) not in built:
            built[source] = build(source, next(iter(built.values())).typedefs)
        taken[index] = _run(simulation, built[source], index)
        if re.search(f"{SILENCE}|FATAL ERROR", Path(f"{index}.log").read_text(errors="replace")):
            return


def main(parent: int) -> None:
    threading.Thread(target=die_with, args=(parent,), daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # a kernel's printf
    job, arguments = pickle.loads(Path("job").read_bytes())
    try:
        answer = job(*arguments)
    except WorkbenchError as error:
        answer = error
    Path("answer").write_bytes(pickle.dumps(answer))
    os._exit(0)
