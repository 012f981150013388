"""What the emulator refuses, what it says, and where it has no place."""

import re

import numpy as np
import pytest

import workbench as wb
from workbench.api.problem import runner_of
from workbench.emulation.compiler import compile_for
from workbench.inspection import nvidia
from workbench.runtime import Database
from workbench.runtime.binding import render
from workbench.runtime.discovery import present_devices
from workbench.runtime.errors import BuildError

COPY = """#pragma wb size n = 4194304
#pragma wb require n % 128 == 0
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch grid = n // 128, block = 128
#pragma wb expect y = x
__global__ void k(const float *x, float *y) {{
    __shared__ float tile[128];
    const int t = threadIdx.x, i = blockIdx.x * 128 + t;
    {}
    y[i] = x[i];
}}"""


def problem(line="", **at):
    return wb.parse(COPY.format(line)).at(at, device="emulator")


def test_a_verdict_has_outputs_and_its_sizes_but_no_time_and_no_winner(tmp_path):
    copying = problem()
    trial = copying.run()
    assert (trial.status, trial.time_ms) == ("ok", None)
    assert "shrunk from n=4194304 to n=65536" in trial.message
    x = np.arange(256, dtype=np.float32)
    given = wb.parse(COPY.format("")).at(n=256, device="emulator", inputs={"x": x})
    assert (given.outputs()["y"] == x).all()
    assert given.check().status == "ok"
    given.tune(seconds=1)
    with pytest.raises(wb.WorkbenchError, match="no winner"):
        Database(tmp_path / "db.sqlite").kernel("k")(x=x)


def test_a_larger_size_that_takes_too_long_here_is_no_finding():
    slow = COPY.format("for (volatile int j = 0; gridDim.x > 4; j = j + 1);")
    check = wb.parse(slow).at(n=512, device="emulator").check(timeout=1)
    assert check.status == "ok", check
    assert "took too long here to be checked" in " ".join(check.notes)


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("if (t < 40) __syncthreads();", "crashed", "divergent barrier: only 40 of the 128"),
        ("if (t % 2) __syncthreads(); else __syncthreads();", "crashed", "divergent barrier"),
        ("if (t < 9) __syncwarp(); __syncthreads();", "crashed", "mask 0xffffffff that never come"),
        ("tile[t + 1] = 0; __syncthreads(); y[i] = tile[t];", "crashed", "out of bounds in shared"),
        ('float v; asm("ex2.approx.f32 %0, %1;" : "=f"(v) : "f"(x[i]));',
         "compile_error", "Inline assembly (ex2.approx.f32) is not"),
        ('asm volatile("membar.gl;");', "compile_error", "Inline assembly (membar.gl) is not"),
        ("y[i] = __fadd_ru(x[i], 1);", "compile_error", "__fadd_ru is not emulated"),
        ("y[i] = misspelt;", "compile_error", '"misspelt" is undefined'),
    ],
)  # fmt: skip
def test_a_fault_or_a_refusal_names_its_line(line, status, words):
    trial = problem(line, n=256).run()
    assert (trial.status, trial.message[:10]) == (status, "<text>:10:"), trial.message
    assert words in trial.message


def test_threads_may_wait_for_a_lock_and_for_the_whole_grid():
    trial = (
        wb.parse("""#pragma wb inout count[1]
    #pragma wb out y[5]
    #pragma wb launch grid = 5, block = 40, cooperative = 1
    #pragma wb expect y = np.full(5, count[0] + 200)
    #pragma wb expect count = count + 200
    #include <cooperative_groups.h>
    __device__ int lock;
    __global__ void k(volatile int *count, int *y) {
        while (atomicCAS(&lock, 0, 1)) {}
        *count = *count + 1;
        __threadfence();
        atomicExch(&lock, 0);
        cooperative_groups::this_grid().sync();
        y[blockIdx.x] = *count;
    }""")
        .at(device="emulator")
        .run()
    )
    assert trial.status == "ok", trial.message


def test_check_finds_a_race_that_spoils_no_result():
    reuse = (
        "tile[t] = x[i]; __syncthreads(); y[i] = tile[127 - t]; {}\ntile[t] = 0; tile[t] += y[i];"
    )
    found = problem(reuse.format(""), n=256).check()
    assert (found.status, found.findings[0].kind) == ("wrong", "race")
    assert re.search(r"(?s):10:.*\[read, thread.*:11:.*\[write, thread", str(found))
    assert problem(reuse.format("__syncthreads();"), n=256).check().status == "ok"
    alike = "tile[0] = 2; __syncthreads(); y[i] = tile[t / 128];"
    assert problem(alike, n=256).check().status == "ok"
    alone = problem(reuse.format(""), n=256).template.check_races(at={"n": 256})
    assert (alone.status, alone.findings[0].kind) == ("wrong", "race")


def test_a_kernel_may_wait_for_the_launch_before_it():
    calls = "cudaGridDependencySynchronize(); cudaTriggerProgrammaticLaunchCompletion();"
    waiting = problem(calls, n=256)
    assert waiting.run().status == "ok"
    assert "griddepcontrol.wait" in waiting.template.inspect("sm_90").assembly


def test_a_source_may_define_what_our_headers_have_and_is_held_to_its_launch_bounds():
    text = "typedef unsigned long long uint64_t;\n" + COPY.format("")
    bounded = wb.parse(text.replace("void k", "void __launch_bounds__(64) k"))
    trial = bounded.at(n=256, device="emulator").run()
    assert (trial.status, "bounds allow 64" in trial.message) == ("launch_error", True)


def test_without_nvrtc_clang_alone_tells_errors_from_refusals(monkeypatch):
    monkeypatch.setattr(nvidia, "is_installed", lambda: False)

    def built(line):
        spec = runner_of(problem(line, n=256)).spec
        return compile_for(render(spec.scope({})), spec.device, {}, None)

    assert [parameter.name for parameter in built("").kernels["k"]] == ["x", "y"]
    with pytest.raises(BuildError, match="undeclared identifier 'misspelt'"):
        built("y[i] = misspelt;")
    with pytest.raises(BuildError, match="__fadd_ru is not emulated"):
        built("y[i] = __fadd_ru(1, 1);")


def test_it_is_no_device_for_other_sources_or_for_production():
    assert "emulator" not in {device.backend for device in present_devices()}
    with pytest.raises(wb.InputError, match="only gives verdicts"):
        wb.load("gemv").at(device="emulator")
    with pytest.raises(wb.InputError, match="only gives verdicts"):
        Database().kernel("gemv", "emulator")


@pytest.mark.slow
def test_real_files_get_their_verdicts(shared):
    found = {}
    for path in (shared / "real-files").glob("tune_*"):
        if path.suffix != ".cl" and "unfilled" not in path.name:
            trial = wb.load(path).at(device="emulator").run()
            found[path.stem] = trial.status if trial.ok else trial.message
    assert "is not emulated" in found.pop("tune_tma_gemv")
    assert (len(found), {*found.values()}) == (8, {"ok"}), found


@pytest.mark.parametrize(
    ("grid", "head", "length"),
    [
        ("rows", "", "4096"),
        ("(rows, cdiv(columns, 8192))", "", "4096"),
        ("rows", "constexpr int TILE = 512;", "columns / TILE * TILE"),
    ],
)
def test_shrinking_keeps_what_only_the_source_knows_of_a_size(grid, head, length):
    template = wb.parse(f"""\
#pragma wb size rows = {512 if head else 64}, columns = 4096
#pragma wb require rows >= {512 if head else 1}
#pragma wb in x[rows, columns]
#pragma wb out y[rows]
#pragma wb launch grid = {grid}, block = 1
#pragma wb expect y = x.sum(1)
{head}
__global__ void sums(const float *x, float *y{", int columns" * bool(head)}) {{
    float sum = 0;
    for (int j = 0; j < {length}; j++) sum += x[blockIdx.x * ({length}) + j];
    y[blockIdx.x] = sum;
}}""")
    trial = template.at(device="emulator").run()
    assert (trial.status, "were shrunk" in trial.message) == ("ok", True)


def test_a_sweep_tells_what_was_right_from_what_failed():
    template = wb.parse("""
#pragma wb size n = 32
#pragma wb out y[n]
#pragma wb launch grid = 1, block = 32
#pragma wb expect y = np.ones(n)
__global__ void k(float *y) { y[threadIdx.x] = 1; }""")
    swept = template.sweep(n=[32, 64], device="emulator")
    assert {r.sizes["n"]: r.state for r in swept.results} == {32: "checked", 64: "failed"}


def test_dynamic_shared_memory_without_room_is_named():
    text = COPY.format("tile[t] = 0;").replace(
        "__shared__ float tile[128]", "extern __shared__ float tile[]"
    )
    assert "add shared = BYTES" in wb.parse(text).at(n=256, device="emulator").run().message
    with pytest.raises(wb.TemplateError, match="block = 64, shared = "):
        wb.parse(re.sub("#pragma wb launch.*", "", text)).at(device="emulator").run()
