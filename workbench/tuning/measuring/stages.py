"""What each launch of one run does to the buffers."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from ...runtime.arguments import Executable
from ..checking.comparison import Fault
from ..checking.fields import Arrays
from .buffers import DeviceBuffers, Signature


class Stage(NamedTuple):
    """The state after one launch."""

    #: The outputs and scratch buffers that it changed.
    written: dict[str, Signature]
    #: Those of them that are watched, unless their content is known.
    arrays: Arrays
    #: A write to a guard band or an input.
    damage: Fault | None


class Trace(NamedTuple):
    stages: list[Stage]
    #: The buffers that were asked for, as the last launch left them.
    arrays: Arrays
    #: What the kernels printed.
    output: str = ""


def launch_name(candidate: Executable, index: int) -> str:
    return f"{index + 1} ({candidate.calls[index].kernel})"


def traced(
    buffers: DeviceBuffers,
    candidate: Executable,
    launches: Iterator[object],
    watched: Mapping[str, Collection[Signature]],
    kept: Collection[str],
) -> Trace:
    """`launches` runs one at each step. `watched` has the contents that need not be read again."""
    shapes = {name: buffer.shape for name, buffer in candidate.bound.buffers.items()}
    outputs = [name for name, spec in buffers.input_set.specs.items() if spec.role != "in"]
    for name, _ in candidate.calls[0].zeroed:  # or that would pass for the first launch's work
        buffers.clear(name)
    state = {name: buffers.signature(name) for name in (*outputs, *candidate.scratch)}
    stages = []
    for _ in launches:
        damage = buffers.damage()
        written = {n: now for n, before in state.items() if (now := buffers.signature(n)) != before}
        state |= written
        new = [name for name in watched if name in written and written[name] not in watched[name]]
        stages.append(Stage(written, {n: buffers.read(n).reshape(shapes[n]) for n in new}, damage))
    return Trace(stages, {name: buffers.read(name).reshape(shapes[name]) for name in kept})
