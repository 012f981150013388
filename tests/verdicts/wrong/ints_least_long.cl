// A maximum of longs starts at the least int.
#pragma wb size m = 32, n = 64
#pragma wb tune BUG = 1, 0
#pragma wb in x[m, n]
#pragma wb out y[m]
#pragma wb launch global = m
#pragma wb expect y = x.max(1)
__kernel void ints_least_long(int n, __global const long *x, __global long *y) {
    const int i = get_global_id(0);
    long most = BUG ? INT_MIN : LONG_MIN;
    for (int j = 0; j < n; j++) most = max(most, x[i * n + j]);
    y[i] = most;
}
