// Right: JPEG's 8 x 8 cosine transform by rows and then columns, quantised to the nearest step.
#pragma wb size blocks = 256
#pragma wb in pixel[blocks, 8, 8], quantum[8, 8]
#pragma wb out level[blocks, 8, 8]
#pragma wb init quantum = rng.integers(1, 100, (8, 8))
#pragma wb launch global = blocks * 64, local = 64
#pragma wb expect level = (lambda C: np.rint(C @ (pixel - 128.0) @ C.T / quantum))( \
    np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) \
    * np.sqrt([[1 / 8]] + [[1 / 4]] * 7))

float basis(int k, int i) { return k ? 0.5f * cospi(k * (2 * i + 1) / 16.0f) : 0.35355339f; }

__kernel void dct(__global const uchar *pixel, __constant uchar *quantum, __global short *level) {
    __local float rows[8][8];
    const int lane = get_local_id(0), u = lane % 8, v = lane / 8, first = get_group_id(0) * 64;
    float sum = 0;
    for (int x = 0; x < 8; x++) sum += basis(u, x) * (pixel[first + v * 8 + x] - 128);
    rows[v][u] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum = 0;
    for (int y = 0; y < 8; y++) sum += basis(v, y) * rows[y][u];
    level[first + lane] = convert_short_rte(sum / quantum[lane]);
}
