// y = A x for a row-major fp32 matrix of any shape.
//
// Each element of A is read once and used once, so the kernel is as fast as it keeps the memory
// busy. A work-group is cut into teams of LANES work-items. A team walks along ROWS rows at a
// time, with neighbouring work-items on neighbouring vectors, and then adds up its partial sums.
//
//   WG      work-items in a work-group
//   LANES   work-items that share a row: many for long rows, few so that short rows fill a team
//   ROWS    rows per team: each vector of x is then used ROWS times, but there are fewer teams
//   VECTOR  floats per load
//   UNROLL  loads in flight per row and work-item, paid for in registers
#pragma wb size m = 4096, n = 4096
#pragma wb tune WG = 256, 64, 128, 512
#pragma wb tune LANES = 64, 1, 8, 32, 128, 256, 512
#pragma wb tune ROWS = 1, 2, 4
#pragma wb tune VECTOR = 4, 1, 2, 8
#pragma wb tune UNROLL = 4, 1, 2, 8
#pragma wb require LANES <= WG && WG <= max_work_group_size
#pragma wb require ROWS * UNROLL * VECTOR <= 64
#pragma wb in A[m, n], x[n]
#pragma wb out y[m]
#pragma wb launch global = cdiv(m, WG // LANES * ROWS) * WG, local = WG
#pragma wb expect y = A @ x
#pragma wb flops 2 * m * n

#include <workbench/portable.h>

#define LOAD_ALIGNED(to, from) wb_load(VECTOR, to, from)
#define LOAD_UNALIGNED(to, from) EACH(v, VECTOR) (to)[v] = (from)[v]
#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)

// Takes STEPS vectors of each row at a time. All their loads are issued before the first is used.
#define SUM_VECTORS(LOAD, STEPS)                                                      \
    for (; at + (STEPS - 1) * LANES < vectors; at += STEPS * LANES) {                 \
        float a[STEPS][ROWS][VECTOR], factor[VECTOR];                                 \
        EACH(s, STEPS) EACH(r, ROWS) LOAD(a[s][r], row[r] + (at + s * LANES) * VECTOR); \
        EACH(s, STEPS) {                                                              \
            LOAD_ALIGNED(factor, x + (at + s * LANES) * VECTOR);                      \
            EACH(r, ROWS) EACH(v, VECTOR) sum[r][v] += a[s][r][v] * factor[v];        \
        }                                                                             \
    }

__kernel WB_GROUP(WG)
void gemv(const int m, const int n, __global const float *restrict A,
          __global const float *restrict x, __global float *restrict y) {
    __local float spare[WG];
    const int lane = get_local_id(0) % LANES;
    const long first = (long)(get_global_id(0) / LANES) * ROWS;

    // Teams past the end repeat the last row, because all must take part in the sums.
    __global const float *row[ROWS];
    float sum[ROWS][VECTOR];
    EACH(r, ROWS) {
        row[r] = A + min(first + r, (long)m - 1) * n;
        EACH(v, VECTOR) sum[r][v] = 0;
    }

    // Rows start on a vector's boundary only if their length is a whole number of vectors.
    const int vectors = n / VECTOR;
    int at = lane;
    if (n % VECTOR == 0) {
        SUM_VECTORS(LOAD_ALIGNED, UNROLL)
        SUM_VECTORS(LOAD_ALIGNED, 1)
    } else {
        SUM_VECTORS(LOAD_UNALIGNED, UNROLL)
        SUM_VECTORS(LOAD_UNALIGNED, 1)
    }

    EACH(r, ROWS) {
        float total = 0;
        EACH(v, VECTOR) total += sum[r][v];
        for (int col = vectors * VECTOR + lane; col < n; col += LANES) total += row[r][col] * x[col];
        total = wb_sum(total, LANES, spare);
        if (lane == 0 && first + r < m) y[first + r] = total;
    }
}
