// What a source finds under NVRTC or through its usual headers, and hipRTC's own header lacks.
#pragma once
#define WB_INLINE __device__ __forceinline__
#define __grid_constant__
#undef __local  // which hipRTC's header leaves behind
#define __INTADDR__(at) (__builtin_constant_p((long long)(at)) ? (long long)(at) : 0)
#define __isGlobal(at) (!__builtin_amdgcn_is_shared(at) && !__builtin_amdgcn_is_private(at))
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

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef __UINTPTR_TYPE__ uintptr_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
using __hip_internal::int8_t, __hip_internal::int16_t, __hip_internal::int32_t;
using __hip_internal::uint8_t, __hip_internal::uint16_t, __hip_internal::uint32_t;
using __hip_internal::int64_t, __hip_internal::uint64_t;
