// A matrix product through tiles of local memory.
#pragma wb size m = 64, n = 64, k = 64
#pragma wb in A[m, k], B[k, n]
#pragma wb out C[m, n]
#pragma wb launch global = (cdiv(n, 8) * 8, cdiv(m, 8) * 8), local = (8, 8)
#pragma wb expect C = A @ B

__kernel void gemm(int m, int n, int k, __global const float *A, __global const float *B,
                   __global float *C) {
    __local float a[8][8], b[8][8];
    const int x = get_local_id(0), y = get_local_id(1);
    const int col = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int start = 0; start < k; start += 8) {
        a[y][x] = row < m && start + x < k ? A[row * k + start + x] : 0;
        b[y][x] = col < n && start + y < k ? B[(start + y) * n + col] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < 8; j++) sum += a[y][j] * b[j][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < m && col < n) C[row * n + col] = sum;
}
