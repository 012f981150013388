"""The headers of a CUDA or HIP source that aren't the user's, and what stands in for them."""

import re
from collections.abc import Collection

#: In the code, it begins the line that stands for a header that was not found.
NOT_FOUND = "// wb: not found: "
#: The CUDA toolkit's headers are left to NVRTC, whose version is part of a device's identity.
_TOOLKIT = re.compile(
    r"cuda_\w+\.h|(?:cuda|cub|thrust|cooperative_groups|nv)/[\w/]+(?:\.c?u?h)?"
    r"|(?:mma|cooperative_groups|cuComplex|math_constants|vector_types|vector_functions)\.h"
    r"|(?:curand_kernel|driver_types|builtin_types|sm_\d+_\w+)\.h"
)
#: Of the driver's header, a kernel can use only this type.
_TENSOR_MAP = """#if defined(__CUDACC_RTC__) && !defined(WB_TENSOR_MAP)
#define WB_TENSOR_MAP
typedef struct alignas(128) CUtensorMap_st { unsigned long long opaque[16]; } CUtensorMap;
#endif"""
#: Host headers that CUDA sources include by habit, and what stands in for each under NVRTC.
_HABITUAL = {
    **dict.fromkeys(("stdint.h", "cstdint"), "#include <cuda/std/cstdint>"),
    **dict.fromkeys(("math.h", "cmath", "float.h", "cfloat"), "#include <math.h>"),
    **dict.fromkeys(("stdio.h", "cstdio", "stddef.h", "cstddef", "assert.h", "cassert"), ""),
    **dict.fromkeys(("cuda_runtime.h", "device_launch_parameters.h"), ""),
    "cuda.h": _TENSOR_MAP,
}
#: Standard headers of which device code uses a part. `supplies` makes up for them.
_SHARED = re.compile(
    r"type_traits|limits|utility|algorithm|array|tuple|bit|initializer_list|climits|limits\.h"
    r"|stdbool\.h|cinttypes|inttypes\.h|cstring|string\.h|device_functions\.h|cub/cub\.cuh"
)
#: Those of C, C++ and POSIX, of the vendors' libraries, and of torch and its bindings.
_HOSTS = re.compile(
    r"[a-z_]+|(?:std\w+|time|unistd|errno|fcntl|signal|ctype|dirent|dlfcn|getopt|malloc|memory"
    r"|pthread|omp|mpi|Python|nccl|nvml|nvrtc|nvToolsExt|curand|cudaTypedefs|windows"
    r"|cu(?:blas|dnn|fft|sparse|solver|tensor)\w*|cuda_(?:profiler_api|gl_interop|occupancy))\.h"
    r"|(?:sys|bits|arpa|netinet|nvtx3|torch|ATen|c10|THC|pybind11|nanobind|gtest|cub/device"
    r"|hipblas\w*|rocblas|rccl|roctracer)/.+|hip/hip_(?:runtime_api|ext|common)\.h"
    r"|thrust/(?:host|device|universal)_vector\.h"
)
_CUB = {
    "block": "Reduce Scan Load Store Exchange RadixSort RadixRank MergeSort Histogram Shuffle "
    "Discontinuity AdjacentDifference RunLengthDecode",
    "warp": "Reduce Scan Load Store Exchange MergeSort",
}
_VERSION = """#if defined(__CUDACC_RTC__) && !defined(CUDA_VERSION)
#define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)
#endif"""
#: For the words that a host's header would have brought along, the lines that bring them here.
_BY_WORD = {
    r"u?int(?:\d+|ptr|_\w+)_t|U?INT\d+_M(?:AX|IN)|SIZE_MAX": "#include <cuda/std/cstdint>",
    r"(?:U?INT|U?L?LONG|U?SHRT|[SU]?CHAR)_M(?:AX|IN)|CHAR_BIT": "#include <cuda/std/climits>",
    r"_*half2?": "#include <cuda_fp16.h>",
    r"_*nv_bfloat162?": "#include <cuda_bf16.h>",
    r"__nv_fp8\w*": "#include <cuda_fp8.h>",
    r"uint|ushort|ulong": "typedef unsigned uint; typedef unsigned short ushort;"
    " typedef unsigned long ulong;",
    r"ssize_t": "typedef long ssize_t;",
    r"CUDA_KERNEL_ASSERT": "#define CUDA_KERNEL_ASSERT(test) assert(test)",
    r"CUtensorMap": _TENSOR_MAP,
    r"CUDA_VERSION": _VERSION,
}
#: The same for names in `std`. Each costs a build up to a second, so only those in use come in.
_STANDARD = {
    r"numeric_limits": "limits",
    r"u?int\w+_t": "cstdint",
    r"size_t|ptrdiff_t|nullptr_t|byte": "cstddef",
    r"\w+_(?:v|t|type|constant)|(?:is|remove|add|make)_(?!pair|tuple)\w+|enable_if|conditional"
    r"|decay|conjunction|disjunction|negation": "type_traits",
    r"(?:make_)?pair|swap|declval|exchange|\w+_sequence(?:_for)?": "utility",
    r"array": "array",
    r"(?:make_)?tuple\w*|tie|get|apply": "tuple",
    r"min": "__algorithm/min.h",
    r"max": "__algorithm/max.h",
    r"clamp": "__algorithm/clamp.h",
    r"bit_cast|popcount|count[lr]_zero": "bit",
}
_MATHEMATICS = re.compile(r"(?:FLT|DBL|M)_[A-Z12_]+|INFINITY|NAN|HUGE_VALF?|std")
_ANY_STANDARD = re.compile(r"(?<![\w:])(?:::)?std\s*::\s*(\w+)")
_OPENS_STANDARD = re.compile(r"\busing\s+namespace\s+std\s*;")


def stand_in(name: str) -> str | None:
    """The lines for a header that a build has in some form."""
    if name in _HABITUAL:
        return _HABITUAL[name]
    is_served = _TOOLKIT.fullmatch(name) and not (is_shared(name) or is_hosts(name))
    return f"#include <{name}>" if is_served else None


def is_shared(name: str) -> bool:
    return bool(_SHARED.fullmatch(name))


def is_hosts(name: str) -> bool:
    return bool(_HOSTS.fullmatch(name)) and name not in _HABITUAL and not is_shared(name)


def uses_standard(bare: str) -> bool:
    return bool(_ANY_STANDARD.search(bare) or _OPENS_STANDARD.search(bare))


def supplies(bare: str, lacking: Collection[str]) -> list[str]:
    """The lines that give this code what it takes from the headers that it is `lacking`."""
    words = {*re.findall(r"\b[A-Za-z_]\w*", bare)}
    own = {*re.findall(r"\b(?:typedef\b[^;]*?(\w+)\s*;|(?:using|struct|define)\s+(\w+))", bare)}
    free = words - {name for pair in own for name in pair}
    lines = [
        line for pattern, line in _BY_WORD.items() if any(map(re.compile(pattern).fullmatch, free))
    ]
    names = {*_ANY_STANDARD.findall(bare)}
    if _OPENS_STANDARD.search(bare):  # only templates, since CUDA has the usual functions itself
        names |= free & {*re.findall(r"(\w+)<", bare)}
    parts = [part for key, part in _STANDARD.items() if any(map(re.compile(key).fullmatch, names))]
    lines += [f"#include <cuda/std/{part}>" for part in parts]
    lines += ["namespace std { using namespace ::cuda::std; }"] * bool(parts)
    if any(map(_MATHEMATICS.fullmatch, free)):  # after libcu++, which defines some of the same
        lines.append("#include <math.h>")
    if "cub/cub.cuh" in lacking:
        lines += ["#include <cub/thread/thread_operators.cuh>", "#include <cub/util_ptx.cuh>"]
        lines += [
            f"#include <cub/{level}/{level}{re.sub('(?=[A-Z])', '_', tool).lower()}.cuh>"
            for level, tools in _CUB.items()
            for tool in tools.split()
            if level.title() + tool in words
        ]
    return "\n".join(lines).split("\n") if lines else []
