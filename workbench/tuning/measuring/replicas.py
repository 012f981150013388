"""Further copies of a buffer, so that each run of a timed batch has its own."""

from ...runtime.backends.protocols import Memory, Queue
from ..checking.comparison import POISON
from .guarded import GUARD_BYTES

#: No device asks for more of the start of a buffer.
_ALIGNMENT = 4096


class Replicas:
    """They lie in one allocation, so that one fill poisons them all. Nothing inspects them."""

    def __init__(self, queue: Queue, original: Memory, nbytes: int, count: int) -> None:
        self._queue = queue
        self._stride = -(-nbytes // _ALIGNMENT) * _ALIGNMENT
        # A kernel that has passed its check may still read a little way beyond a buffer.
        self._whole = queue.allocate(count * self._stride + 2 * GUARD_BYTES)
        starts = (GUARD_BYTES + index * self._stride for index in range(count))
        self.memories = [queue.view(self._whole, start, nbytes) for start in starts]
        self.nbytes = count * self._stride
        for memory in self.memories:
            queue.copy(memory, original, nbytes)

    def poison(self, count: int) -> None:
        self._queue.fill(self._whole, POISON, GUARD_BYTES + count * self._stride)
