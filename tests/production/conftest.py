"""A family of small kernels, and ways to tune and call them as a user does."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database
from workbench.runtime.backends.opencl.discovery import handle_of

SERVICE = Path(__file__).with_name("service.py")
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


class Served(NamedTuple):
    #: For each step: its value, and how often PoCL compiled a source or made machine code.
    values: list
    builds: list[int]
    log: str


@pytest.fixture
def serve(cpu, tmp_path):
    """Run steps in a new process. The test's services share a build cache, but none of PoCL's."""
    if "pocl" not in handle_of(cpu).platform.version.lower():
        pytest.skip("the CPU device is not PoCL's")

    def run(*steps, kernel="'k'", device=cpu.name, fixed="", **environment):
        own = {"POCL_CACHE_DIR": tempfile.mkdtemp(dir=tmp_path), "POCL_DEBUG": "general"}
        own["WORKBENCH_CACHE"] = tmp_path / "cache"
        whole = {k: str(v) for k, v in (os.environ | own | environment).items() if v is not None}
        command = [sys.executable, SERVICE, f"db.kernel({kernel}, {device!r}, {fixed})", *steps]
        done = subprocess.run(command, env=whole, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr[-3000:]
        builds = [part.count("Built a ") for part in done.stderr.split("Next step")[1:]]
        return Served([*map(json.loads, done.stdout.splitlines())], builds, done.stderr)

    return run
