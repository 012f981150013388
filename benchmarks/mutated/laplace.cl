// A five-point stencil, with zeros beyond the edges.
#pragma wb size m = 48, n = 48
#pragma wb in u[m, n]
#pragma wb out v[m, n]
#pragma wb launch global = (n, m)
#pragma wb expect v = (p := np.pad(u, 1))[:-2, 1:-1] + p[2:, 1:-1] \
    + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u

__kernel void laplace(int m, int n, __global const float *u, __global float *v) {
    const int col = get_global_id(0), row = get_global_id(1), i = row * n + col;
    float sum = -4 * u[i];
    if (col > 0) sum += u[i - 1];
    if (col < n - 1) sum += u[i + 1];
    if (row > 0) sum += u[i - n];
    if (row < m - 1) sum += u[i + n];
    v[i] = sum;
}
