"""Launching from C and C++ on the first OpenCL device."""

import re
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.runtime.devices import Device, with_chip
from workbench.runtime.discovery import find_device
from workbench.store.rules import Rule, add_table_rules
from workbench.store.store import Store

MIXED = r"""
#pragma wb size n = 100
#pragma wb tune WG = 8, 16
#pragma wb let WIDE = n > 1000, BROKEN = n == 13
#pragma wb arg alpha = 1.5, offset = -7 // 2, steps = (1, 2, 3), small = 200, length = n
#pragma wb flags -DTWICE=@WG@*2
#pragma wb in x[n]
#pragma wb in unused[n] if n == 1
#pragma wb out y[n]
#pragma wb init y = 0
#pragma wb scratch tile[WG]
#pragma wb launch global = cdiv(n, WG) * WG, local = WG
#pragma wb expect y = alpha * x + offset + 3 + small + 7 + (n == 1)
// "quotes", ??/ a trigraph, */ and é
#if BROKEN
#error thirteen
#elif WIDE
typedef double real;
#else
typedef float real;
#endif
__kernel void mixed(int length, real alpha, long offset, int3 steps, unsigned char small,
                    __global const real *x, __global const int *unused, __global real *y,
                    __local real *tile) {
    const int i = get_global_id(0), l = get_local_id(0);
    if (i >= length) return;
    tile[l] = alpha * x[i];
    y[i] += tile[l] + offset + steps.z + small + (sizeof "\"\\*/" + TWICE / WG) + (unused != 0);
}
"""
PAIRED = """
#pragma wb tune WG = 1
#pragma wb arg p = (3, 0.5)
#pragma wb out y[1]
#pragma wb init y = 0
#pragma wb launch global = 1, local = WG
#pragma wb expect y = [1.5]
typedef struct { char count; float each; } pair;
__kernel void paired(pair p, __global float *y) { y[0] += p.count * p.each; }
"""


@pytest.fixture(scope="module")
def launch(_opencl_for_c, tmp_path_factory, header, build):
    folder, device = tmp_path_factory.mktemp("opencl"), find_device("opencl")
    db = folder / "db.sqlite"
    wb.parse(MIXED).at(device=device).save({"WG": 16}, db=db)
    gemm = wb.load("gemm")._definition
    rule = Rule("m * n * k", 0, {"ROUTE": "direct"}, {"ROUTE": "indirect"})
    with Store(db).writing() as transaction:
        options = gemm.plan.point({"T": "complex64"}).options
        add_table_rules(transaction, gemm, [(options, Device(), rule)], "clblast-header")
    for name in "mixed", "gemm":
        header(folder / f"{name}.h", name, db)
    (folder / "kernels.h").write_text('#include "mixed.h"\n#include "gemm.h"\n')
    return build(folder, "launch.c", "another.c", language="c++", flags=["-lOpenCL"])


@pytest.mark.usefixtures("_opencl_for_c")
def test_the_manuals_example_runs(header, build, tmp_path):
    manual = (Path(__file__).parents[3] / "docs/how-to/header.md").read_text()
    Path("example.c").write_text(re.search(r"```c\n(.*?)```", manual, re.DOTALL)[1])
    header("gemv.h", "gemv")
    run = build(tmp_path, tmp_path / "example.c", flags=["-lOpenCL"])
    assert run() == ["y = 10000 20000 30000"]


def test_the_export_warns_of_a_struct_and_a_bundle_runs_it(python):
    wb.parse(PAIRED).at(device="opencl").save({})
    with pytest.warns(UserWarning, match="takes a struct"):
        wb.export("paired", "header", "kernels.h")
    wb.export("paired", "bundle", ".")
    code = "import paired_kernels as k; run = k.kernel('paired'); print(run(), run(p=(2, 4)))"
    assert python("-c", code) == "[1.5] [8.]\n"


def test_a_tuned_kernel_gets_each_kind_of_argument(launch):
    narrow, wide = np.arange(100, dtype=np.float32), np.arange(1001, dtype=np.float64) / 3
    narrow.tofile("x.0")
    narrow.tofile("y.0")  # which `init y = 0` must clear
    narrow[:77].tofile("x.1")
    wide.tofile("x.2")  # of a type that was never tuned, so the compiler must be asked
    lines = launch("mixed", "", "", "n=77", "alpha=-2, steps=(0, 0, 9), small=0", "n=1001", "")
    assert [line.split(": ")[1] for line in lines] == ["mixed, tile 0"] * 3
    assert [line.split(":")[0].split()[1] for line in lines] == ["exact", "nearest", "any"]
    np.testing.assert_array_equal(np.fromfile("y.0", np.float32), 1.5 * narrow + 206)
    np.testing.assert_array_equal(np.fromfile("y.1", np.float32), -2 * narrow[:77] + 12)
    np.testing.assert_allclose(np.fromfile("y.2"), 1.5 * wide + 206, rtol=1e-15)


def test_a_failure_is_named_and_leaves_the_program_usable(launch):
    scalars = "small=256", "offset=0.5", "alpha=1e39", "alpha=2j", "steps=(1, 2)"
    lines = launch("mixed", "n=13", "", *(part for text in scalars for part in ("", text)), "", "")
    assert re.match("The kernel doesn't build: .*thirteen", lines[0])
    assert all("doesn't fit its type" in line for line in lines[1:-1])
    assert lines[-1].endswith("exact: mixed, tile 0")
    assert len(lines) == 7


def test_a_built_in_runs_its_launches_through_scratch_as_a_rule_says(launch):
    rng = np.random.default_rng(0)
    a, b, c = (
        (rng.integers(-4, 5, shape) + 1j * rng.integers(-4, 5, shape)).astype(np.complex64)
        for shape in ((70, 33), (33, 50), (70, 50))
    )
    for name, array in zip("ABC", (a, b, c), strict=True):
        array.tofile(f"{name}.0")
    lines = launch("gemm", "m=70, n=50, k=33, T=complex64", "alpha=1-2j, beta=0.5")
    assert lines == ["default any: pack pack gemm, packed_a 40960, packed_b 20480"]
    found = np.fromfile("C.0", np.complex64).reshape(c.shape)
    np.testing.assert_array_equal(found, (1 - 2j) * (a @ b) + 0.5 * c)


@pytest.mark.usefixtures("_opencl_for_c")
def test_c_names_a_chip_and_reads_its_limit_as_python_does(stock, header, build):
    amd = Device(with_chip("AMD Radeon Graphics", "gfx942", 96), "AMD", "gfx942", "GPU", "opencl")
    stock(512, amd)  # above the size that the driver prefers
    stock(64, Device(with_chip("Intel(R) Graphics", "0x7d67", 96), "Intel", "", "GPU", "opencl"))
    header("kernels.h")
    run = build(".", "vendors.c", flags=["-lOpenCL"])
    assert run() == run("intel") == ["device"]
