// The roofline's slope: how fast this device streams from its memory.
//
// Each work-item adds up sixteen vectors, so nearly all traffic is reads, as it is in the kernels
// that come closest to a memory's limit.
//
//   VECTOR  floats per load: GPUs want neighbours to share a line, and CPUs a line each
#pragma wb size blocks = 1024
#pragma wb tune VECTOR = 4, 16
#pragma wb in x[blocks, 16, 1024]
#pragma wb out y[blocks, 1024]
#pragma wb launch global = blocks * 1024 // VECTOR, local = min(1024 // VECTOR, max_work_group_size)
#pragma wb expect y = x.sum(axis=1)
#include <workbench/portable.h>

__kernel void bandwidth(__global const float *restrict x, __global float *restrict y) {
    const size_t first = get_global_id(0) * VECTOR;
    x += first / 1024 * 16 * 1024 + first % 1024;
    float sum[VECTOR] = {0}, part[VECTOR];
    #pragma unroll
    for (int i = 0; i < 16; ++i) {
        wb_load(VECTOR, part, x + i * 1024);
        #pragma unroll
        for (int v = 0; v < VECTOR; ++v) sum[v] += part[v];
    }
    wb_store(VECTOR, y + first, sum);
}
