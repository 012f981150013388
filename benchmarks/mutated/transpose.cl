// A transpose through a padded tile.
#pragma wb size m = 64, n = 64
#pragma wb in A[m, n]
#pragma wb out B[n, m]
#pragma wb launch global = (cdiv(n, 8) * 8, cdiv(m, 8) * 8), local = (8, 8)
#pragma wb expect B = A.T

__kernel void transpose(int m, int n, __global const float *A, __global float *B) {
    __local float tile[8][9];
    const int x = get_local_id(0), y = get_local_id(1);
    const int left = get_group_id(0) * 8, top = get_group_id(1) * 8;
    if (top + y < m && left + x < n) tile[y][x] = A[(top + y) * n + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (left + y < n && top + x < m) B[(left + y) * m + top + x] = tile[x][y];
}
