"""A picture of where in an output the wrong elements lie."""

import base64
import math
import struct
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from ..tuning.checking.comparison import mapped_shape

_RIGHT = bytes((128, 128, 128, 40))


def _png(grid: Sequence[Sequence[float]]) -> bytes:
    """A pixel for each cell. One wrong element among thousands must still be plain to see."""

    def pixel(share: float) -> bytes:
        return bytes((229, 72, 77, 150 + round(105 * share))) if share else _RIGHT

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(f">I{len(data) + 4}sI", len(data), kind + data, zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", len(grid[0]), len(grid), 8, 6, 0, 0, 0)
    rows = b"".join(b"\0" + b"".join(map(pixel, row)) for row in grid)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + chunks


def error_map(mismatch: Mapping[str, Any]) -> Markup:
    name, shape, grid = mismatch["output"], mismatch["shape"], mismatch["grid"]
    *outer, across = mapped_shape(shape)
    rows, flat = math.prod(outer), len(grid) == 1
    down = "" if flat else f", rows 0 to {rows - 1:,} downwards"
    return Markup(
        '<div class="wb-map"><img alt="Where {name} is wrong" width="{width}" height="{height}" '
        'src="data:image/png;base64,{image}"><div class="wb-map-axis"><span>0</span> '
        "<span>wrong elements of {name}{down}</span> <span>{last}</span></div></div>"
    ).format(
        name=f"{name}[{', '.join(map(str, shape))}]",
        width=384,
        height=20 if flat else 128,
        image=base64.b64encode(_png(grid)).decode(),
        down=down,
        last=f"{across - 1:,}",
    )
