"""A family of small kernels, and ways to tune and call them as a user does."""

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database

SCALE = """
#pragma wb size n = 64
#pragma wb tune WG = 16, 32
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = cdiv(n, WG) * WG, local = WG
#pragma wb expect y = {expect} * x
__kernel void scale(int n, __global const float *x, __global float *y) {{
    const int i = get_global_id(0);
    if (i < n) y[i] = ({code}) * x[i];
}}
"""


@pytest.fixture(scope="session")
def scale():
    """The text of y = code × x. `expect` is what it is held to: by default the same, or False."""

    def text(code=2, expect=None):
        whole = SCALE.format(code=code, expect=code if expect is None else expect)
        return whole.replace("#pragma wb expect y = False * x", "")

    return text


@pytest.fixture(scope="session")
def tune(cpu):
    def run(text, db=None, evals=None, **at):
        return (
            wb.parse(text, name="k").at(device=cpu, **at).tune(db=db, evals=evals, progress=False)
        )

    return run


@pytest.fixture(scope="session")
def factor(cpu):
    """What production multiplies n ones by."""

    def call(n, db="db.sqlite", **scalars):
        with Database(db) as database:
            y = database.kernel("k", cpu)(x=np.ones(n, np.float32), **scalars)
        (value,) = set(y)
        return value

    return call
