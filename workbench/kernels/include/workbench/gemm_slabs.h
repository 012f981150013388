// How gemm.cl moves its data: from global memory to slabs, from sums to C, and in the
// kernels before and after the product.
//
// A and B are treated alike. Each is `width` (m or n) by k, and its rows run either `along_k` or
// along the width. A slab holds BK steps of k for `tile` (BM or BN) places, and always runs along
// the width, because that is how the products read it. The callers pass constants for `tile`,
// `along_k` and `conjugated`, so each function shrinks to the one case that is needed.
#ifndef WB_GEMM_SLABS_H
#define WB_GEMM_SLABS_H

#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)

typedef union { float4 bits; number at[V]; } word;

// Words in a slab's row. The spare one puts a transposing write's rows in different banks.
#define PITCH(tile) ((tile) / V + 1)
// Words in a slab, and how many of them each work-item carries.
#define WORDS(tile) ((tile) * BK / V)
#define SHARE(tile) ((WORDS(tile) + WG - 1) / WG)
#define MOST_SHARE SHARE(BM > BN ? BM : BN)
#define CARRIES(share, index, tile) \
    ((share) < SHARE(tile) && (WORDS(tile) % WG == 0 || (index) < WORDS(tile)))

// From Ampere on, packed words go straight to their slab in the background, past the registers.
#if PACKED && defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define BACKGROUND 1
#define start_copy(to, from) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" \
    :: "r"((uint)__cvta_generic_to_shared(to)), "l"(from) : "memory")
#define await_copies() asm volatile("cp.async.wait_all;" ::: "memory")
#else
#define BACKGROUND 0
#define start_copy(to, from)
#define await_copies()
#endif

// Left alone, the compiler spends a few registers more than let 384 or 512 work-items share a
// multiprocessor. Where the sums, their factors and the fetch fit, it is held to that.
#if BACKGROUND
#define GEMM_GROUP __launch_bounds__(WG, TM * TN * NUMBER_BYTES <= 384 && WG <= 384 ? 384 / WG : 1)
#elif WB_CUDA && (TM * TN + 2 * (TM + TN)) * NUMBER_BYTES <= 384 \
    && BK * (BM + BN) * NUMBER_BYTES <= 64 * WG
#define GEMM_GROUP __launch_bounds__(WG, 512 / WG)
#else
#define GEMM_GROUP WB_GROUP(WG)
#endif

// What the product reads. `pack` leaves numbers, so halves are converted only once.
#pragma wb type operand = complex64 if T == complex64
#pragma wb type operand = complex128 if T == complex128
#if PACKED
typedef number operand;
#else
typedef element operand;
#endif

// This work-item's share of the slab that begins at place `first` and at step `done` of k.
WB_INLINE void fetch(word *to, WB_LOCAL word *slab, __global const operand *from, const int stride,
                     const int tile, const bool along_k, const int width, const int k,
                     const int first, const int done) {
    EACH(share, MOST_SHARE) {
        const uint index = (uint)get_local_id(0) + share * WG;
        if (!CARRIES(share, index, tile)) continue;
#if PACKED
        // Slabs past the end are never multiplied, so the first may stand in for them.
        const uint across = tile / V, pitch = (width + tile - 1) / tile * across;
        const long start = (long)(done < k ? done : 0) * pitch + (uint)first / V;
        const uint row = index / across, column = index % across;
        __global const float4 *own = (__global const float4 *)from + start + (row * pitch + column);
        if (BACKGROUND) start_copy(slab + row * PITCH(tile) + column, own);
        else to[share].bits = *own;
#else
        const int rows = along_k ? width : k, columns = along_k ? k : width;
        const uint across = (along_k ? BK : tile) / V;
        const int row = (along_k ? first : done) + index / across;
        const int column = (along_k ? done : first) + index % across * V;
        __global const element *start = from + (long)row * stride + column;
        // Zeros stand in for all that lies outside. Words can be loaded whole only if rows are
        // whole words, and lie whole words apart.
        EACH(v, V) to[share].at[v] = num_of(0);
        if ((columns | stride) % V == 0) {
            if (row < rows && column < columns) num_load(V, to[share].at, start);
        } else {
            EACH(v, V) if (row < rows && column + v < columns) to[share].at[v] = num_get(start + v);
        }
#endif
    }
}

// Writes what `fetch` brought into a slab.
WB_INLINE void stage(WB_LOCAL word *slab, const word *from, const int tile, const bool along_k,
                     const bool conjugated) {
    EACH(share, MOST_SHARE) {
        const uint index = (uint)get_local_id(0) + share * WG;
        if (BACKGROUND || !CARRIES(share, index, tile)) continue;
        word w = from[share];
        if (!PACKED && conjugated) EACH(v, V) w.at[v] = num_conj(w.at[v]);
        if (!PACKED && along_k) {
            const uint place = index / (BK / V), step = index % (BK / V) * V;
            EACH(v, V) ((WB_LOCAL number *)(slab + (step + v) * PITCH(tile)))[place] = w.at[v];
        } else {
            slab[index / (tile / V) * PITCH(tile) + index % (tile / V)].bits = w.bits;
        }
    }
}

// Scales V sums into a row of C, from `column` on.
WB_INLINE void update(__global element *to, const number *sums, const number alpha,
                      const number beta, const int n, const int ldc, const int row,
                      const int column) {
    to += (long)row * ldc + column;
    if ((n | ldc) % V == 0) {
        number result[V], old[V];
        EACH(v, V) result[v] = num_mul(alpha, sums[v]);
        if (!num_is_zero(beta)) {
            num_load(V, old, to);
            EACH(v, V) result[v] = num_mad(beta, old[v], result[v]);
        }
        num_store(V, to, result);
    } else {
        EACH(v, V) if (column + v < n) num_update(to + v, alpha, sums[v], beta);
    }
}

// Leaves V sums in a row of the slices, whose rows are filled up to whole words.
WB_INLINE void put_word(__global number *partial, const long row, const int n, const int column,
                        const number *sums) {
    word w;
    EACH(v, V) w.at[v] = sums[v];
    ((__global float4 *)partial)[row * ((n + V - 1) / V) + column / V] = w.bits;
}

// Each work-item adds up one word, always in the same order, so that every run gives the same C.
__kernel WB_GROUP(128)
void add_slices(const int m, const int n, const int ldc, const int slices, const number alpha,
                const number beta, __global const number *restrict partial,
                __global element *restrict C) {
    const long index = get_global_id(0), pitch = (n + V - 1) / V, count = m * pitch;
    if (index >= count) return;
    number sums[V];
    EACH(v, V) sums[v] = num_of(0);
    _Pragma("unroll 4") for (int slice = 0; slice < slices; ++slice) {
        word w;
        w.bits = ((__global const float4 *)partial)[slice * count + index];
        EACH(v, V) sums[v] = num_add(sums[v], w.at[v]);
    }
    update(C, sums, alpha, beta, n, ldc, index / pitch, index % pitch * V);
}

#if PACKED
// Copies a factor to `padded_k` rows of `padded_width` numbers, with zeros around it. Each group
// of 128 takes a square of 32 through local memory, so that both reads and writes go along rows.
__kernel WB_GROUP(128)
void pack(const int width, const int k, const int padded_width, const int padded_k,
          const int stride, const int along_k, const int conjugated,
          __global const element *restrict from, __global number *restrict to) {
    __local number square[32][33];
    const uint item = get_local_id(0), group = get_group_id(0), across = (padded_width + 31) / 32;
    const int x = item % 32, y = item / 32, first = group % across * 32, done = group / across * 32;
    const int rows = along_k ? width : k, columns = along_k ? k : width;
    EACH(i, 8) {
        const int row = (along_k ? first : done) + y + 4 * i, column = (along_k ? done : first) + x;
        const bool inside = row < rows && column < columns;
        square[y + 4 * i][x] = inside ? num_get(from + (long)row * stride + column) : num_of(0);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(i, 8) {
        const int step = y + 4 * i;
        const number value = along_k ? square[x][step] : square[step][x];
        const long place = (long)(done + step) * padded_width + first + x;
        if (done + step < padded_k && first + x < padded_width)
            to[place] = conjugated ? num_conj(value) : value;
    }
}
#endif

#endif
