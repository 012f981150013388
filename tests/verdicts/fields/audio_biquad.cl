// Right: a stable low-pass biquad in transposed direct form II; the expect convolves instead.
#pragma wb size channels = 16, n = 1024
#pragma wb in x[channels, n]
#pragma wb out y[channels, n]
#pragma wb launch global = channels
#pragma wb expect y = (lambda p: (lambda h: np.array([np.convolve(row, h)[:n] for row in x]))( \
    np.convolve((p ** np.arange(1, n + 1)).imag / p.imag, [0.0201, 0.0402, 0.0201])))( \
    np.roots([1, -1.561, 0.6414])[0])

__kernel void low_pass(int n, __global const float *x, __global float *y) {
    const float b0 = 0.0201f, b1 = 0.0402f, b2 = 0.0201f, a1 = -1.561f, a2 = 0.6414f;
    const int first = get_global_id(0) * n;
    float s1 = 0, s2 = 0;
    for (int i = first; i < first + n; i++) {
        const float v = b0 * x[i] + s1;
        s1 = b1 * x[i] - a1 * v + s2;
        s2 = b2 * x[i] - a2 * v;
        y[i] = v;
    }
}
