// The roofline's top: how many multiply-adds this device does when it waits for nothing.
//
// Each work-item runs eight independent chains, enough to fill a pipeline. The factor is an
// argument, so that the compiler can't fold a chain away, and all values are small whole numbers,
// so that the result is exact.
//
//   VECTOR  numbers per chain: one for a GPU, a register's width for a CPU
#pragma wb option T = float, double
#pragma wb size n = 65536
#pragma wb tune VECTOR = 1, 8, 16 if !is_gpu
#pragma wb let STEPS = 1024
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb init x = rng.integers(0, 16, n)
#pragma wb arg factor = 1.0, term = 1.0
#pragma wb launch global = n // VECTOR, local = 64
#pragma wb expect y = 8 * (x + STEPS) + 28
#pragma wb flops 2 * 8 * STEPS * n
#include <workbench/portable.h>

#if VECTOR == 1
#define vector T
#else
#define vector @T@@VECTOR@
#endif
#define EACH(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7)
#define START(i) vector chain##i = start + i;
#define STEP(i) chain##i = chain##i * factor + term;
#define PLUS(i) + chain##i

__kernel void arithmetic(const T factor, const T term, __global const vector *x,
                         __global vector *y) {
    const vector start = x[get_global_id(0)];
    EACH(START)
    #pragma unroll 16
    for (int step = 0; step < STEPS; ++step) { EACH(STEP) }
    y[get_global_id(0)] = EACH(PLUS);
}
