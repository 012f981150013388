// A 16-bit index, which overflows only when both sizes grow.
#pragma wb size m = 64, n = 64
#pragma wb tune BUG = 1, 0
#pragma wb in x[m, n]
#pragma wb out y[m, n]
#pragma wb launch global = m * n
#pragma wb expect y = -x
__kernel void sizes_short_index(__global const float *x, __global float *y) {
    const int i = get_global_id(0);
    y[i] = -x[BUG ? (ushort)i : i];
}
