// A sparse matrix in compressed rows, times a vector.
#pragma wb size m = 128, n = 96, per_row = 6
#pragma wb in start[m + 1], column[m * per_row], value[m * per_row], x[n]
#pragma wb out y[m]
#pragma wb init start = np.r_[0, np.sort(rng.integers(0, m * per_row, m - 1)), m * per_row]
#pragma wb init column = rng.integers(0, n, m * per_row)
#pragma wb launch global = m
#pragma wb expect y = np.bincount(np.repeat(np.arange(m), np.diff(start)), value * x[column], m)

__kernel void spmv(__global const int *start, __global const int *column,
                   __global const float *value, __global const float *x, __global float *y) {
    const int row = get_global_id(0);
    float sum = 0;
    for (int j = start[row]; j < start[row + 1]; j++) sum += value[j] * x[column[j]];
    y[row] = sum;
}
