"""Exports in the hands of programs that pip must fetch first."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

import workbench as wb

pytestmark = pytest.mark.install
SERVICE = """
from importlib.metadata import distributions
from importlib.util import find_spec
import numpy as np
import tuned_kernels

assert not any(map(find_spec, ("workbench", "sqlalchemy", "ml_dtypes")))
a, x = np.random.rand(60, 64).astype("f"), np.random.rand(64).astype("f")
for name in tuned_kernels.KERNELS:
    run = tuned_kernels.kernel(name, "cpu")
    np.testing.assert_allclose(run(A=a, x=x), a @ x, rtol=1e-4)
    print(name, run.selection.config["WG"], run.selection.size_match)
print(tuned_kernels.lookup("gemv", "vendor=NVIDIA,type=GPU", m=8192, n=8192).size_match)
"""


def test_a_bundle_runs_in_a_fresh_environment_without_the_workbench(shared, cpu):
    for template in (shared / "inputs" / "matvec.cl", "gemv"):
        wb.load(template).at(m=64, n=64, device=cpu).save({"WG": 128})
    wb.export(None, "bundle", "bundle.zip")
    os.remove("db.sqlite")
    subprocess.run([sys.executable, "-m", "venv", "venv"], check=True)
    subprocess.run(["venv/bin/pip", "install", "--quiet", "./bundle.zip[pocl]"], check=True)
    output = subprocess.check_output(["venv/bin/python", "-I", "-c", SERVICE], text=True)
    assert output.splitlines() == ["gemv 128 nearest", "matvec 128 nearest", "exact"]


def test_t4_meets_the_schema_that_kernel_tuner_ships(shared, cpu):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target=peer"]
    subprocess.run([*pip, "kernel_tuner==1.5.0"], check=True)
    schema = json.loads(Path("peer/kernel_tuner/schema/T4/1.0.0/results-schema.json").read_text())
    wb.load(shared / "inputs" / "faults.cl").at(device=cpu).tune(timeout=2)
    tried, shipped = (
        json.loads(wb.export(name, "t4", "out", shipped=True, at=at).read_text())
        for name, at in (("faults", {}), ("gemv", {"m": 8192}))
    )
    jsonschema.validate(tried, schema)
    jsonschema.validate(shipped, schema)
    kinds = {result["invalidity"] for result in tried["results"]}
    assert kinds == {"correct", "compile", "runtime", "timeout", "correctness"}
