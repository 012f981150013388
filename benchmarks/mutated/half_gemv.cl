// A long product of halves, summed in float and rounded once.
#pragma wb size m = 16, n = 8192
#pragma wb in A[m, n]: float16, x[n]: float16, bias[m]: float16
#pragma wb out y[m]: float16
#pragma wb launch global = m
#pragma wb expect y = A @ x + bias

__kernel void gemv(int n, __global const half *A, __global const half *x,
                   __global const half *bias, __global half *y) {
    const int row = get_global_id(0);
    float sum = 0;
    for (int j = 0; j < n; j++) sum += vload_half(row * n + j, A) * vload_half(j, x);
    vstore_half(sum + vload_half(row, bias), row, y);
}
