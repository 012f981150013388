// Row sums of squares by vector loads, with a tail.
#pragma wb size m = 16, n = 256
#pragma wb in x[m, n]
#pragma wb out y[m]
#pragma wb launch global = m
#pragma wb expect y = (x * x).sum(axis=1)

__kernel void squares(int n, __global const float *x, __global float *y) {
    const int row = get_global_id(0);
    float sum = 0;
    int j = 0;
    for (; j + 4 <= n; j += 4) sum += dot(vload4(0, x + row * n + j), vload4(0, x + row * n + j));
    for (; j < n; j++) sum += x[row * n + j] * x[row * n + j];
    y[row] = sum;
}
