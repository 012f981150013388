"""LoRA's batched gather matrix-vector product."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def indices(rng: np.random.Generator, batch: int, adapters: int) -> NDArray[np.int64]:
    """Each adapter equally often, in random order. With too few to go round, one row is skipped."""
    found = rng.permutation(batch) % adapters
    if batch > adapters:
        found[found.argmin()] = -1
    return found


def bgmv(
    y: NDArray[Any],
    x: NDArray[Any],
    weights: NDArray[Any],
    chosen: NDArray[np.int64],
    y_offset: int = 0,
    layer_idx: int = 0,
    scale: float = 1.0,
) -> NDArray[Any]:
    result = y.copy()
    for adapter, layers in enumerate(weights):
        rows, matrix = chosen == adapter, layers[layer_idx]
        result[rows, y_offset : y_offset + len(matrix)] += scale * (x[rows] @ matrix.T)
    return result


def gathered(
    torch: Any, y: Any, x: Any, weights: Any, chosen: Any, y_offset: int, layer: int, scale: float
) -> Any:
    """The same in place, as torch would do it: each row gets a copy of its matrix."""
    part = y[:, y_offset : y_offset + weights.shape[2], None]
    own = weights[chosen.clamp(min=0), layer]
    added = torch.baddbmm(part, own, x[:, :, None], alpha=scale)
    part.copy_(torch.where(chosen[:, None, None] < 0, part, added))
    return y
