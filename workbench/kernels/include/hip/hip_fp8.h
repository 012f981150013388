// HIP's 8-bit floats, for a build as HIP or as CUDA. Only AMD's cards have the fnuz types.
#include <cuda_fp8.h>
#ifndef __HIP__
typedef __nv_fp8_e4m3 __hip_fp8_e4m3;
typedef __nv_fp8_e5m2 __hip_fp8_e5m2;
#endif
