// Right: a COO matrix times a vector, added up with compare-and-swap in whatever order comes.
#pragma wb size m = 500, n = 700, entries = 10000
#pragma wb in row[entries], column[entries], value[entries], x[n]
#pragma wb out y[m]
#pragma wb init row = rng.integers(0, m, entries)
#pragma wb init column = rng.integers(0, n, entries)
#pragma wb init y = 0
#pragma wb launch global = entries
#pragma wb expect y = np.bincount(row, value * x[column], m)

__kernel void coo_product(__global const int *row, __global const int *column,
                          __global const float *value, __global const float *x,
                          __global float *y) {
    const int e = get_global_id(0);
    const float term = value[e] * x[column[e]];
    volatile __global uint *cell = (volatile __global uint *)(y + row[e]);
    uint assumed, seen = 0;
    do {
        assumed = seen;
        seen = atomic_cmpxchg(cell, assumed, as_uint(as_float(assumed) + term));
    } while (seen != assumed);
}
