// y = A x for a full m by n matrix; in general, y = alpha op(A) x + beta y.
//
// Each element of A is read once and used once, so the kernel is as fast as it keeps the memory
// busy. A work-group is cut into teams of LANES work-items, with neighbouring work-items on
// neighbouring vectors of a stored row. Where the sums run along those rows, a team walks ROWS of
// them at a time and then adds up. Where they run across (ACROSS: transposed or column-major, but
// not both), a work-item keeps the sums of its own columns and the teams take turns at the rows.
//
//   WG      work-items in a work-group
//   LANES   work-items that share a row: many for long rows, few so that short rows fill a team
//   ROWS    rows per team: each vector of x is then used ROWS times, but there are fewer teams
//   VECTOR  elements per load
//   UNROLL  loads in flight per row and work-item, paid for in registers
//   FILL    work-groups wanted per compute unit. If there are fewer, several share each sum, at
//           the price of a second launch to add their parts. 0 never splits
#pragma wb option T = float, double, half, complex64, complex128
#pragma wb option LAYOUT = row, col
#pragma wb option TRANS = no, yes, conjugate
#pragma wb size m = 4096, n = 4096
#pragma wb let STORAGE = "full", BELOW = HEIGHT, ABOVE = WIDTH
#pragma wb in A[m, n] if LAYOUT == row
#pragma wb in A[n, m] if LAYOUT == col
#pragma wb expect y = reference.matrix_vector.gemv(A, x, LAYOUT, TRANS)
#pragma wb baseline cuBLAS = torch.mv(reference.matrix_vector.applied(A, LAYOUT, TRANS), x) \
    if compute_capability
#pragma wb baseline NumPy = reference.matrix_vector.gemv(A, x, LAYOUT, TRANS) \
    if !is_gpu && T != half
#pragma wb flops MAD_FLOPS * m * n

#include <workbench/matrix_vector/general.h>

#pragma wb tune WG = 256, 64, 128, 512, 1024
#pragma wb tune LANES = 64, 1, 8, 16, 32, 128, 256, 512, 1024
#pragma wb tune LANES = 32, 1, 4, 8, 16, 64, 128, 256 if ACROSS
#pragma wb tune ROWS = 1, 2, 4 if !ACROSS
#pragma wb tune VECTOR = 4, 1, 2, 8
#pragma wb tune VECTOR = 2, 1, 4 if ELEMENT_BYTES >= 8
#pragma wb tune UNROLL = 4, 1, 2, 8, 16
#pragma wb tune FILL = 4, 0, 1, 2, 8, 16
#pragma wb require LANES <= WG && WG <= max_work_group_size
#pragma wb require ROWS * UNROLL * VECTOR * NUMBER_BYTES <= min(256, 131072 // WG)
#pragma wb require WG * VECTOR * NUMBER_BYTES <= local_mem_size if ACROSS

// A sum is split only so far that each part keeps two full steps.
#pragma wb let TEAMS = WG // LANES
#pragma wb let GROUPS = cdiv(Y_LENGTH, LANES * VECTOR if ACROSS else TEAMS * ROWS)
#pragma wb let STEP = UNROLL * (TEAMS if ACROSS else LANES * VECTOR)
#pragma wb let SPLIT = max(1, min(FILL * max_compute_units // GROUPS, X_LENGTH // (2 * STEP)))
#pragma wb let PARTS = SPLIT if SPLIT > 1 else 0
#pragma wb launch gemv: grid = (GROUPS, SPLIT), block = (WG, 1), rows = HEIGHT, cols = WIDTH

#if ACROSS
// Adds STEPS of the team's rows at a time. All their loads are issued before the first is used.
#define SUM_ROWS(LOAD, STEPS, STRIDE)                                                 \
    ROLLED for (; r + (STEPS - 1) * TEAMS < rows; r += STRIDE) {                      \
        number a[STEPS][VECTOR], factor[STEPS];                                       \
        EACH(s, STEPS) {                                                              \
            LOAD(a[s], A + (long)(r + s * TEAMS) * lda);                              \
            factor[s] = num_get(x + (long)(r + s * TEAMS) * incx);                    \
        }                                                                             \
        EACH(s, STEPS) EACH(v, VECTOR) sum[v] = mad_across(a[s][v], factor[s], sum[v]); \
    }
#define LOAD_VECTOR(to, from) num_load(VECTOR, to, from)
#define LOAD_SCALARS(to, from) EACH(v, VECTOR) (to)[v] = get_if(c + v < cols, (from) + v)
#else
// Adds STEPS vectors of each row at a time. All their loads are issued before the first is used.
#define SUM_VECTORS(LOAD, STEPS, STRIDE)                                              \
    ROLLED for (; at + (STEPS - 1) * LANES < vectors; at += STRIDE) {                 \
        number a[STEPS][ROWS][VECTOR], factor[VECTOR];                                \
        EACH(s, STEPS) EACH(r, ROWS) LOAD(a[s][r], row[r], at + s * LANES, 1);        \
        EACH(s, STEPS) {                                                              \
            LOAD(factor, x, at + s * LANES, incx);                                    \
            EACH(r, ROWS) EACH(v, VECTOR) sum[r][v] = mad_along(a[s][r][v], factor[v], sum[r][v]); \
        }                                                                             \
    }
#define HALF_UNROLL ((UNROLL + 1) / 2)
#define LOAD_VECTOR(to, from, at, stride) num_load(VECTOR, to, from + (long)(at) * VECTOR)
#define LOAD_SCALARS(to, from, at, stride) \
    EACH(v, VECTOR) (to)[v] = num_get(from + ((long)(at) * VECTOR + v) * stride)
#endif

__kernel WB_GROUP(WG)
void gemv(const int rows, const int cols, const number alpha, const number beta,
          __global const element *restrict A, const long a_offset, const int lda,
          __global const element *restrict x, const long x_offset, const int incx,
          __global element *restrict y, const long y_offset, const int incy,
          __global number *restrict partial) {
    const int item = get_local_id(0), lane = item % LANES;
    const int part = get_group_id(1), parts = get_num_groups(1), length = ACROSS ? cols : rows;
    // Vector loads need every row to start on a vector's boundary.
    const bool aligned = a_offset % VECTOR == 0 && lda % VECTOR == 0;
    A += a_offset;
    x += vector_origin(x_offset, ACROSS ? rows : cols, incx);
    y += vector_origin(y_offset, length, incy);
#define RESULT(i, total)                                                  \
    if (parts > 1) partial[(long)part * length + (i)] = total;            \
    else deliver(y + (long)(i) * incy, alpha, total, beta)

#if ACROSS
    __local number sums[WG * VECTOR];
    const int left = get_group_id(0) * LANES * VECTOR, c = left + lane * VECTOR;
    number sum[VECTOR];
    EACH(v, VECTOR) sum[v] = num_of(0);

    int r = part * UNROLL * TEAMS + item / LANES;
    A += c;
    if (aligned && c + VECTOR <= cols) {
        SUM_ROWS(LOAD_VECTOR, UNROLL, parts * UNROLL * TEAMS)
        if (UNROLL > 4) SUM_ROWS(LOAD_VECTOR, 4, 4 * TEAMS)
        SUM_ROWS(LOAD_VECTOR, 1, TEAMS)
    } else if (c < cols) {
        SUM_ROWS(LOAD_SCALARS, UNROLL, parts * UNROLL * TEAMS)
        SUM_ROWS(LOAD_SCALARS, 1, TEAMS)
    }

    EACH(v, VECTOR) sums[item * VECTOR + v] = sum[v];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = item; i < LANES * VECTOR && left + i < cols; i += WG) {
        const number total = column_sum(sums + i, LANES * VECTOR, TEAMS);
        RESULT(left + i, total);
    }
#else
    // Teams past the end read nothing, but all must take part in the sums.
    __local number spare[WG];
    const int first = get_global_id(0) / LANES * ROWS;
    const int end = first < rows ? cols : 0, vectors = end / VECTOR;
    __global const element *row[ROWS];
    number sum[ROWS][VECTOR];
    EACH(r, ROWS) {
        row[r] = A + (long)min(first + r, rows - 1) * lda;
        EACH(v, VECTOR) sum[r][v] = num_of(0);
    }

    if (aligned && incx == 1 && x_offset % VECTOR == 0) {
        int at = part * UNROLL * LANES + lane;
        SUM_VECTORS(LOAD_VECTOR, UNROLL, parts * UNROLL * LANES)
        // What is left would otherwise be a long chain of single loads, each waiting for the last.
        if (UNROLL > 4) SUM_VECTORS(LOAD_VECTOR, 4, 4 * LANES)
        SUM_VECTORS(LOAD_VECTOR, 1, LANES)
    } else {
        // The hungrier branch sets the kernel's registers, so this one unrolls half as far.
        int at = part * HALF_UNROLL * LANES + lane;
        SUM_VECTORS(LOAD_SCALARS, HALF_UNROLL, parts * HALF_UNROLL * LANES)
        SUM_VECTORS(LOAD_SCALARS, 1, LANES)
    }

    EACH(r, ROWS) {
        number total = num_of(0);
        EACH(v, VECTOR) total = num_add(total, sum[r][v]);
        ROLLED for (int c = vectors * VECTOR + lane; c < end && part == 0; c += LANES)
            total = mad_along(num_get(row[r] + c), num_get(x + (long)c * incx), total);
        total = num_sum(total, LANES, spare);
        if (lane == 0 && first + r < rows) { RESULT(first + r, total); }
    }
#endif
}

#include <workbench/matrix_vector/finish.h>
