// A softmax of each row, with two reductions in one array.
#pragma wb size m = 16, n = 256
#pragma wb in x[m, n]
#pragma wb out y[m, n]
#pragma wb launch global = m * 16, local = 16
#pragma wb expect y = (e := np.exp(x - x.max(axis=1, keepdims=True))) / e.sum(axis=1, keepdims=True)

__kernel void softmax(int n, __global const float *x, __global float *y) {
    __local float part[16];
    const int row = get_group_id(0), lane = get_local_id(0);
    float top = -INFINITY, sum = 0;
    for (int j = lane; j < n; j += 16) top = fmax(top, x[row * n + j]);
    part[lane] = top;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = 0; j < 16; j++) top = fmax(top, part[j]);
    for (int j = lane; j < n; j += 16) sum += exp(x[row * n + j] - top);
    barrier(CLK_LOCAL_MEM_FENCE);
    part[lane] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    float total = 0;
    for (int j = 0; j < 16; j++) total += part[j];
    for (int j = lane; j < n; j += 16) y[row * n + j] = exp(x[row * n + j] - top) / total;
}
