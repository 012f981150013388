// Right: the power of each beam in decibels over a noise floor, from complex weights and samples.
#pragma wb size beams = 16, antennas = 24, n = 512
#pragma wb in weight[beams, antennas]: complex64
#pragma wb in echo[antennas, n]: complex64
#pragma wb out db[beams, n]
#pragma wb launch global = (n, beams)
#pragma wb expect db = 10 * np.log10(np.abs(weight.conj() @ echo) ** 2 + 1e-6)

__kernel void beamform(int antennas, int n, __global const float2 *weight,
                       __global const float2 *echo, __global float *db) {
    const int t = get_global_id(0), beam = get_global_id(1);
    float2 sum = 0;
    for (int a = 0; a < antennas; a++) {
        const float2 w = weight[beam * antennas + a], e = echo[a * n + t];
        sum += (float2)(w.x * e.x + w.y * e.y, w.x * e.y - w.y * e.x);
    }
    db[beam * n + t] = 20 * log10(hypot(hypot(sum.x, sum.y), 1e-3f));
}
