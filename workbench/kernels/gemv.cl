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

#if VECTOR == 1
typedef float vector;
#define LOAD_UNALIGNED(index, start) (start)[index]
#define TOTAL(v) (v)
#else
typedef float@VECTOR@ vector;
#define LOAD_UNALIGNED(index, start) vload@VECTOR@(index, start)
#if VECTOR == 2
#define TOTAL(v) ((v).x + (v).y)
#elif VECTOR == 4
#define TOTAL(v) ((v).x + (v).y + (v).z + (v).w)
#else
#define TOTAL(v) dot((v).lo + (v).hi, (float4)(1.0f))
#endif
#endif
#define LOAD_ALIGNED(index, start) ((__global const vector *)(start))[index]

// All loads of a step are issued before the first is used.
#define SUM_VECTORS(LOAD)                                                        \
    for (; at + (UNROLL - 1) * LANES < vectors; at += UNROLL * LANES) {          \
        vector a[UNROLL][ROWS];                                                  \
        _Pragma("unroll") for (int u = 0; u < UNROLL; ++u)                       \
            _Pragma("unroll") for (int r = 0; r < ROWS; ++r)                     \
                a[u][r] = LOAD(at + u * LANES, row[r]);                          \
        _Pragma("unroll") for (int u = 0; u < UNROLL; ++u) {                     \
            const vector factor = LOAD_ALIGNED(at + u * LANES, x);               \
            _Pragma("unroll") for (int r = 0; r < ROWS; ++r)                     \
                sum[r] += a[u][r] * factor;                                      \
        }                                                                        \
    }                                                                            \
    for (; at < vectors; at += LANES)                                            \
        _Pragma("unroll") for (int r = 0; r < ROWS; ++r)                         \
            sum[r] += LOAD(at, row[r]) * LOAD_ALIGNED(at, x);

__kernel __attribute__((reqd_work_group_size(WG, 1, 1)))
void gemv(const int m, const int n, __global const float *restrict A,
          __global const float *restrict x, __global float *restrict y) {
    __local float partial[ROWS][WG];
    const int item = get_local_id(0);
    const int lane = item % LANES;
    const long first = (long)(get_global_id(0) / LANES) * ROWS;

    // Teams past the end repeat the last row, because all must reach the barriers.
    __global const float *row[ROWS];
    vector sum[ROWS];
    #pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        row[r] = A + min(first + r, (long)m - 1) * n;
        sum[r] = 0.0f;
    }

    // Rows start on a vector's boundary only if their length is a whole number of vectors.
    const int vectors = n / VECTOR;
    int at = lane;
    if (n % VECTOR == 0) {
        SUM_VECTORS(LOAD_ALIGNED)
    } else {
        SUM_VECTORS(LOAD_UNALIGNED)
    }

    #pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        float total = TOTAL(sum[r]);
        for (int col = vectors * VECTOR + lane; col < n; col += LANES) total += row[r][col] * x[col];
        partial[r][item] = total;
    }
    for (int step = LANES / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < step)
            for (int r = 0; r < ROWS; ++r) partial[r][item] += partial[r][item + step];
    }
    if (lane == 0)
        for (int r = 0; r < ROWS && first + r < m; ++r) y[first + r] = partial[r][item];
}
