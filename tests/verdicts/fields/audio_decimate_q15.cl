// Right: a Q15 FIR filter that keeps every third sample, summed in 64 bits, rounded and saturated.
#pragma wb size n = 4000, taps = 31
#pragma wb in pcm[3 * (n - 1) + taps], h[taps]
#pragma wb out y[n]
#pragma wb launch global = n
#pragma wb expect y = np.clip(np.floor(np.convolve(pcm.astype(float), h.astype(float), \
    "valid")[::3] / 32768 + 0.5), -32768, 32767)

__kernel void decimate(int taps, __global const short *pcm, __constant short *h,
                       __global short *y) {
    const int i = get_global_id(0);
    long sum = 1 << 14;
    for (int k = 0; k < taps; k++) sum += pcm[3 * i + k] * h[taps - 1 - k];
    y[i] = convert_short_sat(sum >> 15);
}
