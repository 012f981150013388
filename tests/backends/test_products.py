"""The products in double precision that a device makes for a large reference."""

import ml_dtypes
import numpy as np
import pytest

from workbench.tuning.products import on_device


@pytest.mark.parametrize(
    ("kinds", "orders"),
    [
        ((np.float16, ml_dtypes.bfloat16), "CC"),
        ((np.float32, np.float64), "FF"),
        ((np.float64, np.float16), "CF"),
    ],
)
def test_rows_of_a_product_are_numpys(device, kinds, orders):
    rng = np.random.default_rng(0)
    a, b = (
        rng.standard_normal(shape).astype(kind, order)
        for shape, kind, order in zip(((150, 37), (37, 70)), kinds, orders, strict=True)
    )
    for left in (a, a[::2]):
        with on_device(device, left, b) as rows_of:
            found = np.vstack([rows_of(slice(0, 3)).copy(), rows_of(slice(3, len(left)))])
        np.testing.assert_allclose(found, left.astype(float) @ b.astype(float), 0, 1e-13)
