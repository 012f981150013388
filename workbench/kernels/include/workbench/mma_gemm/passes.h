// The small kernels that run before and after any of mma_gemm.cl's routes, where they are needed.
#ifndef WB_MMA_GEMM_PASSES_H
#define WB_MMA_GEMM_PASSES_H

// Copy a matrix, and fill each row up to whole words with zeros.
__kernel WB_GROUP(128)
void pad(const int rows, const int columns, const int stride, __global const T *from,
         __global T *to) {
    const ulong index = get_global_id(0), pitch = ((uint)columns + 7) / 8;
    const ulong row = index / pitch, left = index % pitch * 8;
    if (row >= rows) return;
    __global const ushort *bits = (__global const ushort *)from + row * stride + left;
    word filled = 0;
    EACH(e, 8) if (left + e < columns) filled[e / 2] |= (uint)bits[e] << e % 2 * 16;
    ((__global word *)to)[index] = filled;
}

// Each work-item adds up four columns, always in the same order, so every run gives the same C.
__kernel WB_GROUP(128)
void add_slices(const int m, const int n, const int ldc, const int slices,
                __global const float *restrict partial, __global T *restrict C) {
    const ulong index = get_global_id(0), pitch = ((uint)n + 3) / 4, count = m * pitch;
    if (index >= count) return;
    float sum[4] = {0, 0, 0, 0};
    for (int first = 0; first < slices; first += 8) {
        float parts[8][4];
        EACH(s, 8) wb_load(4, parts[s], partial + 4 * (min(first + s, slices - 1) * count + index));
        EACH(s, 8) EACH(e, 4) sum[e] += first + s < slices ? parts[s][e] : 0;
    }
    const ulong left = index % pitch * 4;
    C += index / pitch * ldc + left;
    if ((n | ldc) % 4 == 0) wb_store(4, C, sum);
    else EACH(e, 4) if (left + e < n) wb_put(C + e, sum[e]);
}

#endif
