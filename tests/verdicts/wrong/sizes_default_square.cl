// Right only while n keeps its default, which a caller need not.
#pragma wb size m = 64, n = m
#pragma wb tune BUG = 1, 0
#pragma wb in x[m, n]
#pragma wb out y[n, m]
#pragma wb launch global = m * n
#pragma wb expect y = x.T
__kernel void sizes_default_square(int m, int n, __global const float *x, __global float *y) {
    const int i = get_global_id(0);
    y[i] = x[i % m * (BUG ? m : n) + i / m];
}
