"""A picture of where in an output the wrong elements lie."""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from ..tuning.checking.comparison import mapped_shape

_RIGHT = (128, 128, 128, 40)


def _png(grid: Sequence[Sequence[float]]) -> bytes:
    """A pixel for each cell. One wrong element among thousands must still be plain to see."""
    from PIL import Image

    shares = (share for row in grid for share in row)
    image = Image.new("RGBA", (len(grid[0]), len(grid)))
    image.putdata([(229, 72, 77, 150 + round(105 * s)) if s else _RIGHT for s in shares])
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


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
