// The nearest centre of each point in the plane.
#pragma wb size n = 512, k = 16
#pragma wb in point[n, 2], centre[k, 2]
#pragma wb out label[n]
#pragma wb launch global = n
#pragma wb expect label = ((point[:, None] - centre) ** 2).sum(axis=2).argmin(axis=1)

__kernel void nearest(int k, __global const float *point, __global const float *centre,
                      __global int *label) {
    const int i = get_global_id(0);
    float least = INFINITY;
    int best = 0;
    for (int j = 0; j < k; j++) {
        const float dx = point[2 * i] - centre[2 * j], dy = point[2 * i + 1] - centre[2 * j + 1];
        const float far = dx * dx + dy * dy;
        if (far < least) {
            least = far;
            best = j;
        }
    }
    label[i] = best;
}
