// What a source finds under NVRTC or through its usual headers, and hipRTC's own header lacks.
#pragma once
#define std wb_std  // hipRTC's own has a few traits, with which ours would be ambiguous
#define WB_INLINE __device__ __forceinline__
#define __grid_constant__
#undef __local  // which hipRTC's header leaves behind
#define __INTADDR__(at) (__builtin_constant_p((long long)(at)) ? (long long)(at) : 0)
#define __isGlobal(at) (!__builtin_amdgcn_is_shared(at) && !__builtin_amdgcn_is_private(at))
#ifndef HIP_VERSION
#define HIP_VERSION (HIP_VERSION_MAJOR * 10000000 + HIP_VERSION_MINOR * 100000 + HIP_VERSION_PATCH)
#endif
#ifndef assert
#ifdef NDEBUG
#define assert(test) (void)0
#else
#define assert(test) ((test) ? (void)0 : __builtin_trap())
#endif
#endif
#ifndef INFINITY
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#endif
#include "../../cuda/include/math.h"
#include "indices.h"

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef __UINTPTR_TYPE__ uintptr_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
#define WB_INTEGERS(bits)                               \
    typedef __hip_internal::int##bits##_t int##bits##_t; \
    typedef __hip_internal::uint##bits##_t uint##bits##_t;
WB_INTEGERS(8) WB_INTEGERS(16) WB_INTEGERS(32) WB_INTEGERS(64)

// A template, so that ROCm 7's own is preferred.
template <int = 0> WB_INLINE void __syncwarp(unsigned long long = 0) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
