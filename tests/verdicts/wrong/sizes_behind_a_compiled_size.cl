// No awkward width builds, which must not hide that the last rows have no guard.
#pragma wb size rows = 64, width = 64
#pragma wb tune BUG = 1, 0
#pragma wb in x[rows, width]
#pragma wb out y[rows]
#pragma wb launch global = cdiv(rows, 16) * 16, local = 16
#pragma wb expect y = x.sum(1)
#if @width@ != 64
#error "the width is 64"
#endif

__kernel void row_sums(const int rows, __global const float *x, __global float *y) {
    const int row = get_global_id(0);
    if (!BUG && row >= rows) return;
    float sum = 0;
    for (int j = 0; j < @width@; j++) sum += x[row * @width@ + j];
    y[row] = sum;
}
