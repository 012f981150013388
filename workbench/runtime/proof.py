"""A small case with known results, which a device must pass before it runs a new configuration.

A proof is plain data, and all in it is bytes. So it needs no `expect`, and knows no element type.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arguments import Executable
from .backends.protocols import Queue
from .staging import Staging
from .values import Values

#: What an output holds before the run: NaN in the usual float formats.
_POISON = 0xFF


def packed(array: NDArray[Any]) -> str:
    return b64encode(array.tobytes()).decode()


def drawn(name: str, stock: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """`stock` itself if it fills the shape, else its elements in an order that `name` seeds."""
    count = int(np.prod(shape))
    if stock.size == count:
        return stock.reshape(shape).copy()
    mixed = np.arange(count, dtype=np.uint32) + np.uint32(zlib.crc32(name.encode()))
    for _ in range(2):
        mixed *= np.uint32(0x9E3779B1)
        mixed ^= mixed >> np.uint32(15)
    return stock.take(mixed.reshape(shape) % np.uint32(stock.size))


def ranks(array: NDArray[Any], offsets: NDArray[Any], width: int, is_float: bool) -> NDArray[Any]:
    """The words at these byte offsets, as unsigned numbers that wrap but keep the words' order."""
    places = offsets.astype(np.int64)[:, None] + np.arange(width)
    words = array.reshape(-1).view(np.uint8)[places].view(f"<u{width}").reshape(-1)
    sign = words.dtype.type(1 << (8 * width - 1))
    return np.asarray(np.where(words >= sign, sign - words, words) if is_float else words)


class Samples(NamedTuple):
    """Bounds for some words of one output. The arrays are little-endian, in base 64."""

    buffer: str
    width: int
    is_float: bool
    #: 32-bit byte offsets.
    offsets: str
    #: The lowest right rank of each word, and how far above it the highest lies.
    lows: str
    spans: str

    def wrong(self, output: NDArray[Any]) -> NDArray[np.uint32]:
        """The offsets of the words that are out of bounds."""
        offsets = np.frombuffer(b64decode(self.offsets), "<u4")
        lows, spans = (np.frombuffer(b64decode(t), f"<u{self.width}") for t in self[-2:])
        return np.asarray(offsets[ranks(output, offsets, self.width, self.is_float) - lows > spans])


class Proof(NamedTuple):
    sizes: Values
    #: For each input, the elements that it is `drawn` from, in base 64.
    inputs: dict[str, str]
    samples: list[Samples]

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Proof":
        return cls(data["sizes"], data["inputs"], [Samples(*each) for each in data["samples"]])

    def failure(self, queue: Queue, program: Any, executable: Executable) -> str | None:
        """Run it, and say what was wrong."""
        arrays: dict[str, Any] = {}
        for name, (role, shape, _, _) in executable.bound.buffers.items():
            if role in ("in", "inout"):
                stock = np.frombuffer(b64decode(self.inputs[name]), np.uint8)
                arrays[name] = drawn(name, stock.view(executable.types[name]), shape)
        memory: dict[str, Any] = {}
        staging = Staging(queue, executable, arrays, memory, ())
        staging.fill_outputs(_POISON)
        executable.enqueue(queue, program, memory)
        staging.read_back()
        for samples in self.samples:
            output = arrays[samples.buffer]
            if (wrong := samples.wrong(output)).size:
                index = np.unravel_index(wrong[0] // output.itemsize, output.shape)
                return f"{samples.buffer}[{', '.join(map(str, index))}] was wrong: {output[index]}"
        return None
