// HIP's bfloat16, for a build as HIP or as CUDA.
#include <cuda_bf16.h>
#ifndef __HIP__
typedef __nv_bfloat16 __hip_bfloat16, hip_bfloat16;
typedef __nv_bfloat162 __hip_bfloat162;
#endif
