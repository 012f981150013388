// Wrong: the maximum starts at 0, so a row of logits below -104 gives minus infinity.
#pragma wb size m = 8, n = 128
#pragma wb tune BUG = 1, 0
#pragma wb in x[m, n]
#pragma wb out y[m]
#pragma wb launch global = m
#pragma wb expect y = np.logaddexp.reduce(x, axis=1)

__kernel void log_sum_exp(int n, __global const half *x, __global float *y) {
    x += get_global_id(0) * n;
    float top = BUG ? 0 : -INFINITY, sum = 0;
    for (int j = 0; j < n; j++) top = fmax(top, vload_half(j, x));
    for (int j = 0; j < n; j++) sum += exp(vload_half(j, x) - top);
    y[get_global_id(0)] = top + log(sum);
}
