// Its `expect` takes nothing but bytes.
#pragma wb size n = 500
#pragma wb in x[n]
#pragma wb out y[8 * n]
#pragma wb launch global = 8 * n
#pragma wb expect y = np.unpackbits(x)
__kernel void keep_unpacked_bits(__global const uchar *x, __global uchar *y) {
    const int i = get_global_id(0);
    y[i] = x[i / 8] >> (7 - i % 8) & 1;
}
