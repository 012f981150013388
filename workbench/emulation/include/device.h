// The device side of CUDA and HIP for the emulator. It comes before a source and its knobs' macros.
// hip.h has what needs no more than the compiler. The wb_ functions are those of threads.c.
#define WB_AS_WRITTEN
#define WB_EMULATED
#include "hip.h"

#define __grid_constant__
#define __noinline__
#define __managed__ __device__
#define __maxnreg__(count)
#define __trap __builtin_trap

extern "C" {
__device__ uint wb_index(int kind, int axis) __attribute__((const));
__device__ void wb_returning();
__device__ int wb_barrier(int site, int vote) __attribute__((nomerge));
__device__ uint64_t wb_exchange(int site, uint64_t mask, uint64_t value);
__device__ uint64_t wb_value_of(int lane);
}
#define WB_END do { if (!__builtin_is_constant_evaluated()) wb_returning(); return; } while (0)
// It takes the offset of a field as a constant.
#define __INTADDR__(at) (__builtin_constant_p((long long)(at)) ? (long long)(at) : 0)

namespace wb_opencl {
WB_INLINE size_t local_id(uint axis) { return wb_index(0, axis); }
WB_INLINE size_t group_id(uint axis) { return wb_index(1, axis); }
WB_INLINE size_t local_size(uint axis) { return wb_index(2, axis); }
WB_INLINE size_t num_groups(uint axis) { return wb_index(3, axis); }
WB_INLINE void barrier(uint) { wb_barrier(0, 0); }
}
WB_INLINE int __syncthreads_count(int test) { return wb_barrier(0, test); }
WB_INLINE int __syncthreads_or(int test) { return wb_barrier(0, test) != 0; }
WB_INLINE int __syncthreads_and(int test) { return wb_barrier(0, !test) == 0; }
WB_INLINE void __nanosleep(uint) {}
WB_INLINE void cudaGridDependencySynchronize() {}
WB_INLINE void cudaTriggerProgrammaticLaunchCompletion() {}

WB_VECTORS(longlong, long long) WB_VECTORS(ulonglong, unsigned long long)

#include "functions.h"
#include "small_floats.h"
#include "lanes.h"
#include "amd.h"

#pragma clang force_cuda_host_device begin
#include "standard.h"
#include "groups.h"
#include "wmma.h"
#include "cub.h"
#undef WB_INLINE
// As under NVRTC, a function needs no __device__.
#ifdef WB_MARKED
#pragma clang force_cuda_host_device end
#endif
