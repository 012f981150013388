// The largest of each window of 3 by 3, with a stride of two.
#pragma wb size m = 32, n = 32
#pragma wb in x[2 * m + 1, 2 * n + 1]
#pragma wb out y[m, n]
#pragma wb launch global = (n, m)
#pragma wb expect y = np.lib.stride_tricks.sliding_window_view(x, (3, 3))[::2, ::2].max(axis=(2, 3))

__kernel void max_pool(int n, __global const float *x, __global float *y) {
    const int col = get_global_id(0), row = get_global_id(1), pitch = 2 * n + 1;
    float top = -INFINITY;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) top = fmax(top, x[(2 * row + i) * pitch + 2 * col + j]);
    y[row * n + col] = top;
}
