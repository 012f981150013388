"""What is HIP's own, on the cards of the stand-in."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import workbench as wb
from workbench.cli.doctor import matrix_cores
from workbench.runtime.discovery import present_devices

pytestmark = pytest.mark.stand_in
FILLS = """
#pragma wb out y[64]
#pragma wb launch {}
#pragma wb expect y = np.ones(64)
__global__ void __launch_bounds__(64) k(float *y) {{ if (!blockIdx.x) y[threadIdx.x] = 1; }}"""
RACY = """
#pragma wb in x[128]
#pragma wb out y[128]
#pragma wb launch grid = 1, block = 128
#pragma wb expect y = x
__global__ void k(const float *x, float *y) {
    __shared__ float last[64];
    last[threadIdx.x % 64] = x[threadIdx.x];
    y[threadIdx.x] = x[threadIdx.x] + (last[(threadIdx.x + 1) % 64] == 0.123f);
}"""

HABITS = """
#pragma wb in x[64], w[2]
#pragma wb out y[64]
#pragma wb launch grid = 1, block = 64
#pragma wb expect y = w[1] * x.astype(np.float32)
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp8.h>
#include <cstring>
#include <type_traits>
using namespace std;
typedef _Float16 half;
typedef unsigned long uint64_t;
namespace { static __constant__ float w[2]; }
__host__ float read(float a) { return 0; }
__device__ float read(float a) { float b; std::memcpy(&b, &a, 4); return b; }
__global__ void k(const __hip_fp8_e4m3_fnuz *x, float *y) {
    static_assert(HIP_VERSION >= 60000000 && is_same<half, _Float16>::value);
    float2 pair = make_float2(read(float(x[hipThreadIdx_x])), 0);
    pair *= w[1];
    __syncwarp();
    y[hipThreadIdx_x] = pair.x;
}"""


@pytest.mark.parametrize("device", ["hip", "emulator"])
def test_the_habits_of_hips_authors_build_on_both_routes(device):
    trial = wb.parse(HABITS).at(device=device).run()
    assert trial.ok, trial.message


def test_cards_are_named_by_their_chip_and_told_apart():
    first, second = present_devices(["hip"])
    assert (first.name, first.architecture) == ("Stand-in (gfx942, 8 CUs)", "gfx942")
    assert (first.driver, first.limits["warp_size"]) == ("HIP 6.3.42134", 64)
    assert (first.address, second.address) == ("0000:e0", "0000:e1")


def test_the_doctor_builds_and_runs_the_native_matrix_instructions():
    assert [found.level for found in matrix_cores(present_devices(["hip"])[0])] == ["ok"]


@pytest.mark.parametrize(
    ("launch", "outcome"),
    [
        ("grid = 16, block = 64, cooperative = 1", "ok"),
        ("grid = 17, block = 64, cooperative = 1", "the GPU has room for 16"),
        ("grid = 1, block = 128", "launch bounds allow 64 threads"),
        ("grid = 2**26, block = 64", "fewer than 2^32 threads"),
        ("grid = 2, block = 64, cluster = 2", "only NVIDIA's GPUs have clusters"),
    ],
)
def test_hips_limits_are_named(launch, outcome):
    assert outcome in wb.parse(FILLS.format(launch)).at(device="hip").run().outcome()


def test_the_emulator_seeks_the_races_of_a_kernel_on_the_card():
    checked = wb.parse(RACY).at(device="hip").check()
    assert (checked.status, {each.kind for each in checked.findings}) == ("wrong", {"race"})


def test_the_bindings_take_the_runtime_that_torch_brings(tmp_path):
    (folder := tmp_path / "torch" / "lib").mkdir(parents=True)
    (folder.parent / "__init__.py").touch()
    shutil.copy(Path(os.environ["ROCM_PATH"], "lib", "libamdhip64.so"), folder)
    code = """if True:
        from workbench.runtime.discovery import open_queue
        open_queue("hip").allocate(8)
        print(*{line.split()[-1] for line in open("/proc/self/maps") if "amdhip64" in line})"""
    paths = os.environ | {"PYTHONPATH": f"{tmp_path}:{os.environ['PYTHONPATH']}"}
    said = subprocess.run([sys.executable, "-c", code], env=paths, capture_output=True, text=True)
    assert said.stdout.split() == [str(folder / "libamdhip64.so")], said.stderr


def test_the_real_runtime_has_every_function_that_the_stand_in_serves():
    import stand_in_runtime

    real = Path(os.environ["ROCM_PATH"], "lib", "libhiprtc.so").resolve().parent
    code = "import ctypes, sys; [getattr(ctypes.CDLL(sys.argv[1]), name) for name in sys.argv[2:]]"
    names = [name for name in stand_in_runtime.functions if name.startswith("hip")]
    assert subprocess.call([sys.executable, "-c", code, real / "libamdhip64.so", *names]) == 0
