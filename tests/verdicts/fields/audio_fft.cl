// Right: a radix-2 transform of 256 points a frame, in local memory.
#pragma wb size frames = 32
#pragma wb in x[frames, 256]: complex64
#pragma wb out spectrum[frames, 256]: complex64
#pragma wb launch global = frames * 128, local = 128
#pragma wb expect spectrum = np.fft.fft(x, axis=1)

int reversed(int i) {
    int r = 0;
    for (int bit = 0; bit < 8; bit++) r |= (i >> bit & 1) << (7 - bit);
    return r;
}

__kernel void fft256(__global const float2 *x, __global float2 *spectrum) {
    __local float2 v[256];
    const int lane = get_local_id(0), first = get_group_id(0) * 256;
    for (int i = lane; i < 256; i += 128) v[reversed(i)] = x[first + i];
    for (int span = 1; span < 256; span *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const int k = lane % span, i = 2 * (lane - k) + k;
        float c;
        const float s = sincos(-M_PI_F * k / span, &c);
        const float2 a = v[i], b = v[i + span];
        const float2 t = (float2)(c * b.x - s * b.y, c * b.y + s * b.x);
        v[i] = a + t;
        v[i + span] = a - t;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = lane; i < 256; i += 128) spectrum[first + i] = v[i];
}
