// C = alpha op(A) op(B) + beta C for row-major matrices of any size. op(A) is m by k, op(B) is
// k by n, and each op may transpose, or transpose and conjugate. If beta is 0, C is not read.
//
// Each element of A and B is used many times, so speed comes from fetching it seldom. A work-group
// makes a BM by BN tile of C. It walks along k, staging a slab of BK steps of both factors in local
// memory. Each work-item keeps TM by TN sums in registers: TM + TN reads feed TM * TN products.
// While one slab is being multiplied, the next is already on its way from global memory.
//
//   ROUTE   direct: one kernel, which tests bounds, converts and transposes at every fetch.
//           indirect: first `pack` does all that once, into padded scratch. That costs two more
//           launches and a pass over A and B, which only a large product earns back.
//   BM, BN  larger tiles fetch less for each product, but give fewer work-groups to fill the device
//   TM, TN  larger patches read less local memory for each product, but need more registers
//   BK      deeper slabs need fewer barriers, but more local memory and more registers to fetch
//   FILL    work-groups wanted for each compute unit. If there are fewer tiles, k is cut into
//           slices, whose sums pass through memory to a last kernel. 0 never cuts
#pragma wb option T = float, double, half, complex64, complex128
#pragma wb option TRANS_A = no, yes, conjugate
#pragma wb option TRANS_B = no, yes, conjugate
#pragma wb size m = 1024, n = 1024, k = 1024
#pragma wb arg alpha = 1, beta = 0
#include <workbench/scalar.h>

#pragma wb tune ROUTE = direct, indirect
#pragma wb tune BM = 64, 16, 32, 96, 128, 192, 256
#pragma wb tune BN = 64, 16, 32, 96, 128, 192, 256
#pragma wb tune BK = 8, 16, 32
#pragma wb tune TM = 4, 2, 8, 12, 16
#pragma wb tune TN = 4, 2, 8, 12, 16
#pragma wb tune FILL = 0, 1, 2, 3, 4, 6, 8, 12

// The last line that holds counts, and its first value is the default. So the defaults grow with
// the problem, and a search doesn't waste its time on tiles that are far too small.
#pragma wb let ROOMY = is_gpu && local_mem_size >= 49152 && NUMBER_BYTES == 4
#pragma wb let MEDIUM = ROOMY && m * n >= 768 * 768, LARGE = ROOMY && m * n >= 2048 * 2048
#pragma wb tune ROUTE = indirect, direct if min(m, n) >= 3072
#pragma wb tune BK = 16, 8, 32 if ROOMY
#pragma wb tune TM = 8, 4, 12, 16 if MEDIUM
#pragma wb tune TN = 8, 4, 12, 16 if LARGE
#pragma wb tune BM = 128, 64, 96, 192, 256 if LARGE
#pragma wb tune BN = 128, 64, 96, 192, 256 if LARGE
#pragma wb tune FILL = 4, 0, 1, 2, 3, 6, 8, 12 if is_gpu && !LARGE

// Numbers move V at a time, as words of 16 bytes.
#pragma wb let V = 16 // NUMBER_BYTES
#pragma wb let WG = (BM // TM) * (BN // TN)
#pragma wb let PACKED = ROUTE == indirect
#pragma wb require TM % V == 0 && TN % V == 0
#pragma wb require BM % TM == 0 && BN % TN == 0 && (BN < 8 * TN || BN % (8 * TN) == 0)
#pragma wb require 32 <= WG && WG <= min(512, max_work_group_size)
#pragma wb require 2 * BK * (BM + BN + 2 * V) * NUMBER_BYTES <= min(49152, local_mem_size)
// The sums and the slab in flight must leave some of a work-item's registers for the rest.
#pragma wb require (TM * TN + BK * (BM + BN) // WG) * NUMBER_BYTES <= min(704, 163840 // WG)

#pragma wb let TURN_A = TRANS_A != no, CONJUGATE_A = TRANS_A == conjugate
#pragma wb let TURN_B = TRANS_B != no, CONJUGATE_B = TRANS_B == conjugate
#pragma wb let A_ROWS = k if TURN_A else m, A_COLUMNS = m if TURN_A else k
#pragma wb let B_ROWS = n if TURN_B else k, B_COLUMNS = k if TURN_B else n
#pragma wb in A[m, k] if !TURN_A
#pragma wb in A[k, m] if TURN_A
#pragma wb in B[k, n] if !TURN_B
#pragma wb in B[n, k] if TURN_B
#pragma wb inout C[m, n]
#pragma wb expect C = reference.gemm.gemm(A, B, C, alpha, beta, TRANS_A, TRANS_B)
#pragma wb baseline cuBLAS = torch.addmm(C, reference.gemm.operand(A, TRANS_A), \
    reference.gemm.operand(B, TRANS_B), beta=beta, alpha=alpha, out=C) if compute_capability
#pragma wb baseline NumPy = reference.gemm.gemm(A, B, C, alpha, beta, TRANS_A, TRANS_B) \
    if !is_gpu && T != half
#pragma wb flops MAD_FLOPS * m * n * k

#include <workbench/leading_dimensions.h>
#pragma wb expect C = np.hstack([reference.gemm.gemm(A[:, :A_COLUMNS], B[:, :B_COLUMNS], C[:, :n], \
    alpha, beta, TRANS_A, TRANS_B), C[:, n:]]) if SPACED

#pragma wb arg padded_m = cdiv(m, BM) * BM, padded_n = cdiv(n, BN) * BN, padded_k = cdiv(k, BK) * BK
#pragma wb scratch packed_a[padded_k, padded_m], packed_b[padded_k, padded_n] if PACKED
#pragma wb launch pack: grid = cdiv(padded_k, 32) * cdiv(padded_m, 32), block = 128, \
    from = A, to = packed_a, width = m, padded_width = padded_m, stride = lda, \
    along_k = !TURN_A, conjugated = CONJUGATE_A if PACKED
#pragma wb launch pack: grid = cdiv(padded_k, 32) * cdiv(padded_n, 32), block = 128, \
    from = B, to = packed_b, width = n, padded_width = padded_n, stride = ldb, \
    along_k = TURN_B, conjugated = CONJUGATE_B if PACKED
#pragma wb let TILES = cdiv(m, BM) * cdiv(n, BN)
#pragma wb let SLICES = max(1, min(FILL * max_compute_units // TILES, k // 128))
#pragma wb scratch partial[SLICES, m, cdiv(n, V) * V] if SLICES > 1
#pragma wb launch gemm: grid = (TILES, SLICES), block = (WG, 1), A = packed_a, B = packed_b \
    if PACKED
#pragma wb launch gemm: grid = (TILES, SLICES), block = (WG, 1) if !PACKED
#pragma wb launch add_slices: grid = cdiv(m * cdiv(n, V), 128), block = 128, slices = SLICES \
    if SLICES > 1

// Microseconds on an H100, by which a lookup chooses among nearby winners. A step of a tile pays
// for its products, its reads of local memory and, on the direct route, the tests in its fetches.
#pragma wb let TESTS = 0 if PACKED else 4.4 + 3.3 * ((A_COLUMNS % V > 0) + (B_COLUMNS % V > 0))
#pragma wb let STEP_TIME = BM * BN / 240000 * (1 + 0.7 / TM + 0.7 / TN + TESTS / BM + TESTS / BN)
#pragma wb cost (cdiv(TILES * SLICES, max_compute_units) + 32 / WG) * k / SLICES * STEP_TIME + 4 \
    + PACKED * (2 + (m + n) * k / 300000) + (SLICES > 1) * SLICES * m * n / 430000 if ROOMY

#include <workbench/gemm_slabs.h>

// Neighbours form strips up to 8 wide, so that a warp reads few distinct words of either slab.
#define ITEMS_M (BM / TM)
#define ITEMS_N (BN / TN)
#define STRIP (ITEMS_N < 8 ? ITEMS_N : 8)

#define FETCH(slab, done) {                                                                 \
    fetch(next_a, slabs_a[slab][0], A, lda, BM, !TURN_A, m, k, top, done);                  \
    fetch(next_b, slabs_b[slab][0], B, ldb, BN, TURN_B, n, k, left, done);                  \
}
#define STAGE(slab) {                                                                       \
    await_copies();                                                                         \
    stage(slabs_a[slab][0], next_a, BM, !TURN_A, CONJUGATE_A);                              \
    stage(slabs_b[slab][0], next_b, BN, TURN_B, CONJUGATE_B);                               \
}
// A patch is not contiguous: its words lie ITEMS apart, so that neighbours read neighbouring banks.
#define READ_STEP(slot, slab, step) {                                                       \
    EACH(i, TM / V) a[slot][i].bits = slabs_a[slab][step][y + i * ITEMS_M].bits;            \
    EACH(j, TN / V) b[slot][j].bits = slabs_b[slab][step][x + j * ITEMS_N].bits;            \
}
// Going to and fro, each product shares a factor with the one before, which spares the registers'
// banks a read. That pays only where no fetch competes for the registers.
#define MULTIPLY_STEP(slot) EACH(i, TM) EACH(turn, TN) {                                    \
    const int j = BACKGROUND && i % 2 ? TN - 1 - turn : turn;                               \
    sum[i][j] = num_mad(a[slot][i / V].at[i % V], b[slot][j / V].at[j % V], sum[i][j]);     \
}

__kernel GEMM_GROUP
void gemm(const int m, const int n, const int k, const int lda, const int ldb, const int ldc,
          const number alpha, const number beta, __global const operand *restrict A,
          __global const operand *restrict B, __global element *restrict C,
          __global number *restrict partial) {
    __local word slabs_a[2][BK][PITCH(BM)], slabs_b[2][BK][PITCH(BN)];
    const uint item = get_local_id(0), group = get_group_id(0), tiles_n = (n + BN - 1) / BN;
    const int x = item % STRIP + item / (STRIP * ITEMS_M) * STRIP, y = item / STRIP % ITEMS_M;
    const int top = group / tiles_n * BM, left = group % tiles_n * BN;
    // As in BLAS, A and B may hold NaN if alpha is 0.
    const int share = ((k - 1) / BK / (int)get_num_groups(1) + 1) * BK;
    const int begin = get_group_id(1) * share, end = num_is_zero(alpha) ? 0 : min(k, begin + share);

    number sum[TM][TN];
    EACH(i, TM) EACH(j, TN) sum[i][j] = num_of(0);
    word next_a[SHARE(BM)], next_b[SHARE(BN)], a[2][TM / V], b[2][TN / V];

    // Everything is asked for one turn early: the next slab from global memory, and the next step
    // from local memory. With two slabs, one barrier a turn is enough. A fetch into registers
    // stands before that barrier, or the compiler would move it down to its first use. One that
    // goes straight to a slab must stand after it, when all have read what the slab held.
    FETCH(0, begin)
    STAGE(0)
    FETCH(1, begin + BK)
    barrier(CLK_LOCAL_MEM_FENCE);
    READ_STEP(0, 0, 0)
    for (int done = begin, slab = 0; done < end; done += BK) {
        EACH(step, BK - 1) {
            READ_STEP((step + 1) % 2, slab, step + 1)
            MULTIPLY_STEP(step % 2)
        }
        slab ^= 1;
        STAGE(slab)
        if (!BACKGROUND) FETCH(slab ^ 1, done + 2 * BK)
        barrier(CLK_LOCAL_MEM_FENCE);
        READ_STEP(0, slab, 0)
        if (BACKGROUND) FETCH(slab ^ 1, done + 2 * BK)
        MULTIPLY_STEP(1)
    }
    await_copies();

    EACH(i, TM) EACH(j, TN / V) {
        const int row = top + (y + i / V * ITEMS_M) * V + i % V;
        const int column = left + (x + j * ITEMS_N) * V;
        if (row >= m || column >= n) continue;
        if (partial) put_word(partial, get_group_id(1) * m + row, n, column, &sum[i][j * V]);
        else update(C, &sum[i][j * V], alpha, beta, n, ldc, row, column);
    }
}
