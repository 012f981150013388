// The kernels with which the workbench checks and times other kernels.
//
// On a GPU, neighbouring work-items take neighbouring elements. On a CPU, each takes a stretch.
#if IS_GPU
#define FOR_EACH(i, count) for (ulong i = get_global_id(0); i < (count); i += get_global_size(0))
#else
#define SHARE(count, item) (((count) + get_global_size(0) - 1) / get_global_size(0) * (item))
#define FOR_EACH(i, count)                                                                  \
    for (ulong i = SHARE(count, get_global_id(0)),                                          \
               end = min((ulong)SHARE(count, get_global_id(0) + 1), (count)); i < end; ++i)
#endif

// Pushes everything else out of the caches. It reads rather than writes: written lines would be
// flushed to memory during the next kernel, and be timed as its work.
__kernel void evict(__global const uint4 *data, const ulong count, __global uint *result) {
    uint any = 0;
    FOR_EACH(i, count) any |= data[i].x | data[i].y | data[i].z | data[i].w;
    if (any) result[0] = any;  // never, but the compiler can't know
}

// Keeps the device busy without touching its memory: each step waits for the one before.
__kernel void stall(const ulong count, __global uint *result) {
    uint value = (uint)count;
    for (uint i = 0; i < (uint)count; ++i) value = value * value + i;
    if (value == 1) result[0] = value;  // or the loop would be dropped
}

// Keeps the arithmetic units busy, so that the warps of a kernel beside it drift apart.
__kernel void crowd(const ulong count, __global uint *result) {
    float a = count, b = a + 1, c = a + 2, d = a + 3;
    for (uint i = 0; i < (uint)count; ++i) {
        #pragma unroll
        for (int j = 0; j < 8; ++j) a = a * a + 1, b = b * b + 1, c = c * c + 1, d = d * d + 1;
    }
    if (a + b + c + d == 0) result[0] = 1;  // never, but the compiler can't know
}

// One-to-one in `word`, so that no change of a single word goes unseen.
uint scramble(uint word, const uint place) {
    word = (word ^ place) * 0x2C1B3C6Du;
    return word ^ (word >> 15);
}

__kernel void checksum(__global const uint4 *data, const ulong count, __global uint *result) {
    uint sum = 0;
    FOR_EACH(i, count) {
        const uint4 words = data[i];
        const uint place = (uint)i * 0x9E3779B1u;
        sum += scramble(words.x, place) + 3 * scramble(words.y, place)
             + 5 * scramble(words.z, place) + 7 * scramble(words.w, place);
    }
    atomic_add(result, sum);
}

// Sets the result unless every element lies within its bounds. Floats of any format are compared
// through their bits, which rise with the value once the negative half is turned round. NaNs sort
// beyond the infinities, and so fall outside.
#define OUTSIDE(name, type, sign)                                                           \
    __kernel void name(__global const type *got, __global const type *low,                  \
                       __global const type *high, const ulong count, __global uint *result) { \
        uint any = 0;                                                                       \
        FOR_EACH(i, count) {                                                                \
            const type g = got[i], l = low[i], h = high[i];                                 \
            const type key = g & sign ? ~g : g | sign;                                      \
            any |= key < (type)(l & sign ? ~l : l | sign) || key > (type)(h & sign ? ~h : h | sign); \
        }                                                                                   \
        if (any) result[0] = 1;                                                             \
    }
OUTSIDE(outside1, uchar, 0x80)
OUTSIDE(outside2, ushort, 0x8000)
OUTSIDE(outside4, uint, 0x80000000u)
OUTSIDE(outside8, ulong, 0x8000000000000000ul)
