// Right: products of any 64-bit words modulo the prime 2^61 - 1, by folding.
#pragma wb size n = 2048
#pragma wb in a[n], b[n]
#pragma wb out product[n]
#pragma wb launch global = n
#pragma wb expect product = np.array([int(x) * int(y) % (2 ** 61 - 1) for x, y in zip(a, b)], \
    np.uint64)

#define PRIME 0x1FFFFFFFFFFFFFFFul

ulong fold(ulong v) {
    v = (v & PRIME) + (v >> 61);
    return v >= PRIME ? v - PRIME : v;
}

__kernel void multiply(__global const ulong *a, __global const ulong *b, __global ulong *product) {
    const int i = get_global_id(0);
    const ulong x = fold(a[i]), y = fold(b[i]);
    product[i] = fold((mul_hi(x, y) << 3) + fold(x * y));
}
