// Some rows of a product of two matrices in double precision, for a reference that is too large
// for the host. Each factor may hold any of four types, and may be stored by rows or by columns.
#define SIDE 64
#define DEPTH 16
#define EACH 4
#define ACROSS (SIDE / EACH)

double element(__global const uchar *data, const long kind, const long index) {
    if (kind == 0) return wb_get((__global const half *)data + index);
    if (kind == 1) return wb_get((__global const bfloat16 *)data + index);
    if (kind == 2) return ((__global const float *)data)[index];
    return ((__global const double *)data)[index];
}

// A factor has `count` lines of `depth` terms, with these strides. Neighbours read neighbours.
#define STAGE(tile, data, kind, first, count, line_step, term_step)                             \
    for (int at = item; at < SIDE * DEPTH; at += ACROSS * ACROSS) {                             \
        const int line = term_step == 1 ? at / DEPTH : at % SIDE;                               \
        const int term = term_step == 1 ? at % DEPTH : at / SIDE;                               \
        const long index = (first + line) * line_step + (start + term) * term_step;             \
        const bool is_inside = first + line < count && start + term < depth;                    \
        tile[term][line] = is_inside ? element(data, kind, index) : 0;                          \
    }

__kernel void product(__global const uchar *a, const long a_kind, const long a_row, const long a_term,
                      __global const uchar *b, const long b_kind, const long b_column, const long b_term,
                      const long first_row, const long rows, const long columns, const long depth,
                      __global double *result) {
    __local double a_tile[DEPTH][SIDE + 1], b_tile[DEPTH][SIDE + 1];
    const int item = get_local_id(0), x = item % ACROSS, y = item / ACROSS;
    const long left = get_group_id(0) * SIDE, top = first_row + get_group_id(1) * SIDE;
    double sums[EACH][EACH] = {{0}};
    for (long start = 0; start < depth; start += DEPTH) {
        STAGE(a_tile, a, a_kind, top, rows, a_row, a_term)
        STAGE(b_tile, b, b_kind, left, columns, b_column, b_term)
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int term = 0; term < DEPTH; ++term)
            for (int i = 0; i < EACH; ++i)
                for (int j = 0; j < EACH; ++j)
                    sums[i][j] += a_tile[term][y + i * ACROSS] * b_tile[term][x + j * ACROSS];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < EACH; ++i)
        for (int j = 0; j < EACH; ++j) {
            const long row = top + y + i * ACROSS, column = left + x + j * ACROSS;
            if (row < rows && column < columns)
                result[row * columns + column] = sums[i][j];
        }
}
