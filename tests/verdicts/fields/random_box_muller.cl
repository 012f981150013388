// Right: normal pairs from any random words by Box-Muller, on 24 bits of each.
#pragma wb size n = 16384
#pragma wb arg mu = 0.0, sigma = 1.0
#pragma wb in word[n, 2]
#pragma wb out z[n, 2]
#pragma wb launch global = n
#pragma wb expect z = (lambda u, v: mu + sigma * np.sqrt(-2 * np.log(u))[:, None] \
    * np.c_[np.cos(2 * np.pi * v), np.sin(2 * np.pi * v)])(*(((word >> 8) + 1) / 2 ** 24).T)

__kernel void normals(float mu, float sigma, __global const uint2 *word, __global float2 *z) {
    const int i = get_global_id(0);
    const float2 u = convert_float2((word[i] >> 8) + 1) * 0x1p-24f;
    float c;
    const float s = sincos(2 * M_PI_F * u.y, &c);
    z[i] = mu + sigma * sqrt(-2 * log(u.x)) * (float2)(c, s);
}
