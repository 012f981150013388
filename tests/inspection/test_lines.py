"""SASS, NVIDIA's occupancy, and the source line of each instruction."""

import itertools
import json
import shutil
import subprocess
from importlib.util import find_spec

import pytest
from typer.testing import CliRunner

import workbench as wb
from workbench.api.template import definition_of
from workbench.cli import app
from workbench.inspection.nvidia.occupancy import MULTIPROCESSORS, occupancy
from workbench.inspection.report import inspect
from workbench.tuning.workers.worker import Timeouts

pytestmark = pytest.mark.skipif(find_spec("cuda") is None, reason="NVRTC is not installed")
MAIN = """\
#pragma wb size n = 4096
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch f: grid = n // 128, block = 128, shared = 40000
#include <cuda_fp16.h>
#include "root.h"
__global__ void f(const __half *x, float *y) {
    int i = blockIdx.x * 128 + threadIdx.x;
    float v = __half2float(x[i]);
    y[i] = root(v);
}"""
HEADER = "__device__ float root(float v) {\n    return sqrtf(v);\n}\n"
CALCULATOR = """
#include <cstdio>
#include <cuda_occupancy.h>
int main() {
    cudaOccDeviceProp p; cudaOccFuncAttributes f; cudaOccDeviceState s; cudaOccResult r;
    p.maxThreadsPerBlock = f.maxThreadsPerBlock = 1024; p.warpSize = 32; p.numSms = 1;
    p.regsPerBlock = p.regsPerMultiprocessor = 65536; p.sharedMemPerBlock = 49152;
    f.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    int sm, block;
    while (scanf("%d %d %zu %zu %d %zu %d %d", &sm, &p.maxThreadsPerMultiprocessor,
                 &p.sharedMemPerMultiprocessor, &p.reservedSharedMemPerBlock, &f.numRegs,
                 &f.maxDynamicSharedSizeBytes, &block, &f.numBlockBarriers) == 8) {
        p.computeMajor = sm / 10; p.computeMinor = sm % 10;
        p.sharedMemPerBlockOptin = p.sharedMemPerMultiprocessor - p.reservedSharedMemPerBlock;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&r, &p, &f, &s, block,
                                                    f.maxDynamicSharedSizeBytes)) return 1;
        printf("%d %u\\n", r.activeBlocksPerMultiprocessor, r.limitingFactors);
    }
}"""
FACTORS = {"warp limit": 1, "block size": 1, "registers": 2, "shared memory": 4}
FACTORS |= {"block limit": 8, "barriers": 16}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "root.h").write_text(HEADER)
    (tmp_path / "main.cu").write_text(MAIN)
    return tmp_path / "main.cu"


@pytest.mark.parametrize(
    ("target", "listing", "conversion", "root"),
    [
        ("sm_90", "sass", "HADD2.F32", "MUFU.RSQ"),
        ("sm_90", "assembly", "cvt.f32.f16", "sqrt.rn"),
        ("gfx942", "assembly", "v_cvt_f32_f16", "v_rsq_f32"),
    ],
)
def test_inlined_code_goes_to_the_users_innermost_line(path, target, listing, conversion, root):
    done = CliRunner().invoke(app, ["inspect", str(path), "--target", target, "--json"])
    report = json.loads(done.stdout)
    rows, origins = report[listing].split("\n"), report[f"{listing}_lines"]
    code = {(o["file"], o["line"]): "".join(rows[n - 1] for n in o["rows"]) for o in origins}
    assert {file for file, _ in code} == {"main.cu", "root.h"}
    assert conversion in code["main.cu", 9]
    assert root in code["root.h", 2]
    assert "//## File" not in report[listing]


@pytest.mark.parametrize(
    ("target", "held", "limit"), [("sm_90", 20 / 64, "shared memory"), ("gfx942", 1, "LDS")]
)
def test_lines_change_neither_the_code_nor_the_figures(path, target, held, limit):
    definition = definition_of(wb.load(path))
    asked = definition, target, definition.plan.point({}), {}, Timeouts()
    lined, plain = inspect(*asked), inspect(*asked, with_lines=False)
    assert lined.assembly == plain.assembly
    assert (lined.occupancy, lined.limited_by) == (plain.occupancy, plain.limited_by)
    assert (lined.occupancy, lined.limited_by) == (held, limit)


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")
def test_occupancy_agrees_with_nvidias_calculator(tmp_path):
    from cuda.pathfinder import find_nvidia_header_directory

    build = ["g++", "-xc++", "-", "-I", find_nvidia_header_directory("cudart"), "-o", "calculate"]
    subprocess.run(build, input=CALCULATOR, text=True, cwd=tmp_path, check=True)
    shared = 0, 1, 2200, 7000, 16384, 32768, 49152, 65536, 101376, 101377, 166912, 232448
    blocks = 1, 32, 33, 64, 96, 128, 160, 256, 384, 640, 768, 1024
    cases = list(itertools.product(MULTIPROCESSORS, range(8, 256, 13), shared, blocks, (0, 1, 5)))
    lines = (
        [target[3:], unit.warps * 32, unit.shared_kib << 10, unit.reserve, *rest]
        for target, *rest in cases
        for unit in [MULTIPROCESSORS[target]]
    )
    asked = "\n".join(" ".join(map(str, line)) for line in lines)
    answers = subprocess.check_output(tmp_path / "calculate", input=asked, text=True).splitlines()
    for (target, *case), answer in zip(cases, answers, strict=True):
        room, (count, factors) = occupancy(MULTIPROCESSORS[target], *case), map(int, answer.split())
        assert room.held == count * -(-case[2] // 32), (target, case)
        assert FACTORS[room.limited_by] & factors, (target, case)
