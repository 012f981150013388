// y = alpha x + beta y.
#pragma wb size n = 4096
#pragma wb arg alpha = 1.0, beta = 0.0
#pragma wb in x[n]
#pragma wb inout y[n]
#pragma wb launch global = cdiv(n, 64) * 64, local = 64
#pragma wb expect y = alpha * x + beta * y

__kernel void axpby(int n, float alpha, float beta, __global const float *x, __global float *y) {
    const int i = get_global_id(0);
    if (i < n) y[i] = alpha * x[i] + beta * y[i];
}
