// The roofline's top for matrix units: products of halves, by waves that wait for nothing.
//
// Each wave keeps eight independent sums, enough to fill a pipeline. Every element of both factors
// is 1, so each instruction adds its depth of 16 to each sum, and the result is exact.
#pragma wb option UNIT = mma, mfma
#pragma wb size n = 256, steps = 4
#pragma wb let IS_MFMA = UNIT == mfma
#pragma wb require n % 256 == 0
#pragma wb in one[1]
#pragma wb out y[n]
#pragma wb init one = 1
#pragma wb launch global = n, local = 256
#pragma wb expect y = 8 * 4 * 16 * steps * one[0] ** 2
#pragma wb flops 2 * 8 * 4 * 16 * steps * n
#include <workbench/mfma.h>
#include <workbench/mma.h>

__kernel void matrix(const int steps, __global const float *one, __global float *y) {
    WB_WAVE(wave, 256);
    const uint bits = wb_to_half(one[0]);
    wb_f32x4 sums[8];
    for (int i = 0; i < 8; ++i) sums[i] = (float)i;  // unequal, or a compiler would keep only one
#if IS_MFMA
    const wb_u16x4 a = bits;
#else
    const wb_u32x4 a = bits << 16 | bits;
    const wb_u32x2 b = bits << 16 | bits;
#endif
    for (int step = 0; step < steps; ++step) {
        #pragma unroll
        for (int i = 0; i < 8; ++i) {
#if IS_MFMA
            sums[i] = wb_mfma_f32_16x16x16f16(a, a, sums[i], 0, 0, 0, wave);
#else
            sums[i] = wb_mma_m16n8k16_f16(a, b, sums[i], wave);
#endif
        }
    }
    float total = 0;
    for (int i = 0; i < 8; ++i) total += sums[i][0] + sums[i][1] + sums[i][2] + sums[i][3] - 4 * i;
    y[get_global_id(0)] = total;
}
