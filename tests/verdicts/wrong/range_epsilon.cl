// The epsilon is added after the root, which shows only on small inputs.
#pragma wb size m = 64, n = 128
#pragma wb tune BUG = 1, 0
#pragma wb in x[m, n]: float16
#pragma wb out y[m, n]: float16
#pragma wb launch global = m
#pragma wb expect y = x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5)
__kernel void range_epsilon(int n, __global const half *x, __global half *y) {
    const int row = get_global_id(0) * n;
    float sum = 0;
    for (int j = 0; j < n; j++) sum += pown(vload_half(row + j, x), 2);
    const float scale = BUG ? 1 / (sqrt(sum / n) + 1e-5f) : rsqrt(sum / n + 1e-5f);
    for (int j = 0; j < n; j++) vstore_half(vload_half(row + j, x) * scale, row + j, y);
}
