// A matrix times a vector, with one work-group for each row.
#pragma wb size m = 32, n = 512
#pragma wb in A[m, n], x[n]
#pragma wb out y[m]
#pragma wb launch global = m * 32, local = 32
#pragma wb expect y = A @ x

__kernel void gemv(int n, __global const float *A, __global const float *x, __global float *y) {
    __local float part[32];
    const int row = get_group_id(0), lane = get_local_id(0);
    float sum = 0;
    for (int j = lane; j < n; j += 32) sum += A[row * n + j] * x[j];
    part[lane] = sum;
    for (int step = 16; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < step) part[lane] += part[lane + step];
    }
    if (lane == 0) y[row] = part[0];
}
