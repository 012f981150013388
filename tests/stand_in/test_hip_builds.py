"""What the real hipRTC makes of our sources. It needs no card."""

import re

import pytest

import workbench as wb
from workbench.runtime.binding import render
from workbench.runtime.errors import BuildError
from workbench.runtime.languages.protocols import CODE_NAME, Build

pytestmark = pytest.mark.stand_in


def built(code, chip="gfx942", flags=(), **more):
    from workbench.runtime.backends.hip.compiler import compile_source

    code = re.sub(r"(?m)^ +", "", code)
    return compile_source(Build(f'#line 1 "{CODE_NAME}"\n{code}', flags, **more), chip)


def default_of(template, chip="gfx942"):
    from workbench.runtime.backends.hip.compiler import compile_source

    problem = template.at(device="hip")
    return compile_source(render(problem._runner.spec.scope(problem.default)), chip)


@pytest.mark.parametrize("name", ["gemv", "hemv", "gemm", "bgmv", "mma_gemm", "mx_flatmm"])
@pytest.mark.parametrize("chip", ["gfx90a", "gfx1100"])
def test_the_built_ins_build_without_a_warning(name, chip):
    compiled = default_of(wb.load(name), chip)
    assert (compiled.log, compiled.binary[:4], compiled.cooperative) == ("", b"\x7fELF", ())
    assert compiled.resources["registers"] > 0


@pytest.mark.parametrize("name", ["mfma_gemm.hip", "gated_activation.cu", "sgemm_tiled.cu"])
def test_other_peoples_files_build(shared, name):
    assert default_of(wb.load(shared / "real-files" / f"tune_{name}")).kernels


def test_types_come_from_the_compiler_and_names_even_from_macros():
    (parameters,) = built("""
        #include <cuda_bf16.h>
        #include <cuda_fp8.h>
        #define LIST const __half *a, __hip_bfloat16 *b, float4 *c, Four *d, __hip_fp8_e4m3_fnuz *e
        typedef _Float16 Four __attribute__((ext_vector_type(4)));
        __global__ void k(LIST, unsigned long long n) {}""").kernels.values()
    assert [(p.name, p.scalar, p.const) for p in parameters] == [
        *[("a", "float16", True), ("b", "bfloat16", False), ("c", "float32", False)],
        *[("d", "float16", False), ("e", "float8_e4m3fnuz", False), ("n", "uint64", False)],
    ]


def test_a_template_is_instantiated_and_a_prototype_does_no_harm():
    code = """template <class T, int N> __global__ void k(T *y);
        template <class T, int N> __global__ void k(T *y) { *y = N; }"""
    compiled = built(code, kernels=("k<long long, (3 > 2)>", "absent"))
    assert compiled.symbols == {"k<long long, (3 > 2)>": "_Z1kIxLi1EEvPT_"}


def test_only_a_kernel_that_waits_for_the_grid_is_cooperative():
    compiled = built(
        """#include <cooperative_groups.h>
        __device__ __noinline__ void tell(int n) { printf("%d", n); }
        __global__ void waits(int *y) { *y = 1; cooperative_groups::this_grid().sync(); ++*y; }
        __global__ void calls(int *y) { tell(*y); cooperative_groups::this_thread_block().sync(); }
    """
    )
    assert compiled.cooperative == ("waits",)


def test_a_constant_is_read_by_the_kernels_that_name_it():
    code = """__constant__ float w[9], set[2] = {1, 2}; __device__ int counter;
        __global__ void reads(float *y) { if (y) { ++counter; } *y = w[3] + set[1]; }
        __global__ void other(float *y) { *y = 1; }"""
    ((symbol, described, readers),) = built(code, filled=("w",)).variables
    assert (symbol, described.scalar, described.nbytes, readers) == ("w", "float32", 36, ("reads",))


@pytest.mark.parametrize(
    ("line", "reason"),
    [("*y = absent;", "undeclared identifier"), ("*y = __shfl_xor_sync(~0u, *y, 1);", "64-bit")],
)
def test_an_error_is_told_at_the_users_line(line, reason):
    with pytest.raises(BuildError, match=rf"\A{CODE_NAME}:2:\d+: error: .*{reason}") as raised:
        built(f"__global__ void k(float *y) {{\n{line}\n}}")
    assert "comgr" not in str(raised.value)


def test_nvidias_flags_are_renamed_or_left_out_with_a_note():
    code = "#ifndef __FAST_MATH__\n#error slow\n#endif\n__global__ void k() {}"
    log = built(code, flags=("--use_fast_math", "--maxrregcount=32", "--std=c++20")).log
    assert log == "NVIDIA's options were not passed on: --maxrregcount=32."
