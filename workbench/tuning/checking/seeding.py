"""Lending torch's global random generators to the user's code, with a seed of ours."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from .tensors import load_torch

#: A user's functions may not be safe to run beside each other, and torch's generators aren't.
calling = threading.RLock()


@contextmanager
def seeded(seed: Sequence[int], names_torch: bool) -> Iterator[None]:
    """Afterwards they are as they were. Only code that `names_torch` has it imported."""
    torch = load_torch() if names_torch or "torch" in sys.modules else None
    if torch is None:
        yield
        return
    number = int(np.random.SeedSequence(seed).generate_state(1)[0])
    gpus = torch.get_device_module() if hasattr(torch, "get_device_module") else torch.cpu
    has_gpus = hasattr(gpus, "manual_seed_all") and (names_torch or gpus.is_initialized())
    with calling:
        own = torch.get_rng_state()
        theirs = [gpus.get_rng_state(n) for n in range(gpus.device_count() if has_gpus else 0)]
        try:
            torch.default_generator.manual_seed(number)
            if theirs:
                gpus.manual_seed_all(number)
            yield
        finally:
            torch.set_rng_state(own)
            for index, state in enumerate(theirs):
                gpus.set_rng_state(state, index)
