// y = alpha * x + y. Each work-item updates ITEMS elements, a work-group's width apart.
#pragma wb size n = 1048576
#pragma wb tune WG = 64, 32, 128, 256
#pragma wb tune ITEMS = 1, 2, 4, 8
#pragma wb in x[n]
#pragma wb inout y[n]
#pragma wb arg alpha = 1.5
#pragma wb launch global = cdiv(n, WG * ITEMS) * WG, local = WG
#pragma wb expect y = alpha * x + y
#pragma wb flops 2 * n

__kernel void saxpy(const int n, const float alpha, __global const float *x, __global float *y) {
    const int first = get_group_id(0) * WG * ITEMS + get_local_id(0);
    for (int item = 0; item < ITEMS; ++item) {
        const int i = first + item * WG;
        if (i < n) y[i] += alpha * x[i];
    }
}
