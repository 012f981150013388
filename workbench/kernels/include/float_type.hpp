// The types that Composable Kernel's amd_xdlops.hpp expects of the header of this name.
// It is found last, so a float_type.hpp of your own comes first.
#ifndef WB_FLOAT_TYPE_HPP
#define WB_FLOAT_TYPE_HPP
#include <hip/hip_fp16.h>

namespace ck {
using index_t = int;

template <class Scalar_, index_t lanes_> struct vector_type {
    typedef Scalar_ MemoryType __attribute__((ext_vector_type(lanes_)));
};
// The number counts lanes, not bits.
using float4_t = vector_type<float, 4>::MemoryType;
using float16_t = vector_type<float, 16>::MemoryType;
using float32_t = vector_type<float, 32>::MemoryType;
using half2_t = vector_type<half, 2>::MemoryType;
using half4_t = vector_type<half, 4>::MemoryType;
using ushort2_t = vector_type<ushort, 2>::MemoryType;
using ushort4_t = vector_type<ushort, 4>::MemoryType;
}
#endif
