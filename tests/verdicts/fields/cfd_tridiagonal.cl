// Right: the Thomas algorithm on diagonally dominant systems, for any right-hand side.
#pragma wb size systems = 64, n = 48
#pragma wb in lower[systems, n], middle[systems, n], upper[systems, n], rhs[systems, n]
#pragma wb out x[systems, n]
#pragma wb scratch ratio[systems, n]
#pragma wb init lower = rng.uniform(-1, 0, (systems, n))
#pragma wb init upper = rng.uniform(-1, 0, (systems, n))
#pragma wb init middle = rng.uniform(2.1, 3, (systems, n))
#pragma wb launch global = systems
#pragma wb expect x = np.array([np.linalg.solve(np.diag(a[1:], -1) + np.diag(b) \
    + np.diag(c[:-1], 1), d) for a, b, c, d in zip(lower, middle, upper, rhs)])

__kernel void thomas(int n, __global const float *lower, __global const float *middle,
                     __global const float *upper, __global const float *rhs,
                     __global float *ratio, __global float *x) {
    const int first = get_global_id(0) * n;
    ratio[first] = upper[first] / middle[first];
    x[first] = rhs[first] / middle[first];
    for (int i = first + 1; i < first + n; i++) {
        const float pivot = middle[i] - lower[i] * ratio[i - 1];
        ratio[i] = upper[i] / pivot;
        x[i] = (rhs[i] - lower[i] * x[i - 1]) / pivot;
    }
    for (int i = first + n - 2; i >= first; i--) x[i] -= ratio[i] * x[i + 1];
}
