// mma_gemm.cl's route for Hopper, with INSTRUCTION = wgmma. Read <workbench/hopper.h> first.
//
// A slab has 64 steps of A and B. Its rows run as the matrix's do and have 128 bytes, the width of
// the swizzle that lets wgmma read it along either axis without bank conflicts. So a factor whose
// rows run across k comes as squares of 64 by 64. The knobs mean a little more here:
//
//   WAVES_M, WAVE_M  the consumers, and the rows of each. A consumer has all the tile's columns
//   WAVE_N           any multiple of 32, so that some width shares out evenly among the processors
//   PAIR             two blocks, `stacked` or `abreast`, each fetch half of the slab that both need
//                    and deliver it to both. That spares the L2 cache, but ties their paces
#pragma wb tune PAIR = apart
#pragma wb tune PAIR = apart, stacked, abreast if WGMMA
#pragma wb tune PAIR = apart, abreast if WGMMA && m <= BM
#pragma wb let CLUSTER_M = 1 + (PAIR == stacked), CLUSTER_N = 1 + (PAIR == abreast)
#pragma wb let CLUSTER = CLUSTER_M * CLUSTER_N, ACROSS_A = TURN_A, ACROSS_B = !TURN_B

// The copy engine is slow to make up the zeros outside a matrix. So tiles share A's rows evenly,
// and fetch only those. wgmma multiplies whatever else is in the slab, and those sums are dropped.
#pragma wb let EVEN_HEIGHT = cdiv(m, 16 * cdiv(m, BM * CLUSTER_M) * CLUSTER_M) * 16
#pragma wb let HEIGHT = BM if ACROSS_A else EVEN_HEIGHT if CLUSTER > 1 else min(EVEN_HEIGHT, m)
#pragma wb let BOX_A = (64 if ACROSS_A else HEIGHT) // CLUSTER_N
#pragma wb let BOX_B = (64 if ACROSS_B else BN) // CLUSTER_M
#pragma wb let STORED = 32 if BN % 64 else 64
#pragma wb arg map_a = tensor_map(A, box=(BOX_A, 64), swizzle=128, columns=A_COLUMNS) if WGMMA
#pragma wb arg map_b = tensor_map(B, box=(BOX_B, 64), swizzle=128, columns=B_COLUMNS) if WGMMA
#pragma wb arg map_a = tensor_map(padded_a, box=(BOX_A, 64), swizzle=128) if WGMMA && PAD_A
#pragma wb arg map_b = tensor_map(padded_b, box=(BOX_B, 64), swizzle=128) if WGMMA && PAD_B
#pragma wb arg map_c = tensor_map(C, box=(16, STORED), swizzle=2 * STORED, columns=n) \
    if WGMMA && DIRECT

// The ring takes all the shared memory that is left by its barriers and by the way out to C.
#pragma wb let B_PLACES = cdiv(BN, 64) * 64 if ACROSS_B else BN, SLAB_BYTES = 128 * (BM + B_PLACES)
#pragma wb let RESERVED = 2048 + 4 * WAVES_M * 64 * STORED
#pragma wb let RING = (local_mem_size - RESERVED) // SLAB_BYTES if WGMMA else 0
#pragma wb require RING >= 3 if WGMMA
#pragma wb launch hopper_gemm: block = 128 * WAVES_M + 32, cluster = (CLUSTER, 1, 1), \
    grid = min(TILES * SLICES, max_compute_units // CLUSTER * CLUSTER), \
    shared = RING * SLAB_BYTES + RESERVED, slices = SLICES, height = HEIGHT if WGMMA

// Microseconds on an H100, by which a lookup chooses among nearby winners. A slab takes as long as
// the slowest of the tensor cores, shared memory, and the L2 cache, which all processors share.
// The cache is slower with rows that are not whole sectors of 32 bytes, or whole lines of 128.
#pragma wb let ROUNDS = cdiv(TILES * SLICES, max_compute_units)
#pragma wb let BUSY = TILES * SLICES / (ROUNDS * max_compute_units)
#pragma wb let WORDS_A = cdiv(A_COLUMNS, 8), WORDS_B = cdiv(B_COLUMNS, 8)
#pragma wb let FETCHED = B_PLACES / CLUSTER_M * (1 + WORDS_B % 2 / 2 + (WORDS_B % 8 > 0) * 0.37) \
    + EVEN_HEIGHT / CLUSTER_N * (1 + WORDS_A % 2 / 2 + (WORDS_A % 8 > 0) * 0.37)
#pragma wb let SLAB_TIME = max(BM * BN / 59000, (EVEN_HEIGHT + B_PLACES) / 810, \
    FETCHED * (1 + BUSY) / 1490)
#pragma wb let JOB_TIME = cdiv(k, 64 * SLICES) * SLAB_TIME + BM * BN / 16000
#pragma wb cost max(ROUNDS * JOB_TIME, (m + n) * k / 1420000) + 3.7 + CLUSTER \
    + (SLICES > 1) * (1.9 + SLICES * m * n / 470000) if WGMMA

#if WGMMA
#include <workbench/hopper.h>

// A consumer has this many strips of 64 rows, and each of its warps has 16 rows of every strip.
#define STRIPS (WAVE_M / 64)
#define WARPS (4 * WAVES_M)
#define SQUARE_BYTES (64 * 128)
// wb slab A: along = m if TURN_A else k, length = 64
// wb slab B: along = k if TURN_B else n, length = 64
typedef float Sums[BN / 2];

// ---- The schedule. Producer and consumers each work it out, without a word between them. ----

// A tile's corner in C, and one slice of k with its slabs.
struct Job {
    int top, left, slice, first, end;
};

// Clusters take jobs in turn: down a band, then across, then the next band, then the next slice.
// With bands of 2048 rows, the tiles in work form about a square, and so share much in the cache.
struct Schedule {
    uint down, across, slabs, slices, height;

    uint jobs() const { return down * across * slices; }
    Job job(const uint number) const {
        const uint band = 2048 / (BM * CLUSTER_M), rank = blockIdx.x % CLUSTER;
        const uint slice = number / (down * across), tile = number % (down * across);
        const uint first = tile / (band * across) * band, inside = tile % (band * across);
        const uint tall = min(band, down - first), each = slabs / slices, rest = slabs % slices;
        return {int(((first + inside % tall) * CLUSTER_M + rank % CLUSTER_M) * height),
                int((inside / tall * CLUSTER_N + rank / CLUSTER_M) * BN), int(slice),
                int(slice * each + min(slice, rest)),
                int((slice + 1) * each + min(slice + 1, rest))};
    }
};
#define EACH_JOB(number) \
    for (uint number = blockIdx.x / CLUSTER; number < schedule.jobs(); \
         number += gridDim.x / CLUSTER)

// ---- The producer ----

// Sends for one factor's part of a slab. If two blocks need it, each fetches half of every box.
template <int TILE, int SHARERS, bool IS_ACROSS>
inline void fetch_factor(const uint to, const CUtensorMap &map, const int edge, const int places,
                         const int depth, const uint full) {
    const int skipped = blockIdx.x % SHARERS * ((IS_ACROSS ? 64 : places) / SHARERS);
    if (!IS_ACROSS) fetch_box<SHARERS>(to + 128 * skipped, map, edge + skipped, depth, full);
    else EACH(i, (TILE + 63) / 64) fetch_box<SHARERS>(
        to + i * SQUARE_BYTES + 128 * skipped, map, depth + skipped, edge + 64 * i, full);
}

inline void produce(const Schedule schedule, Ring ring, const CUtensorMap &map_a,
                    const CUtensorMap &map_b) {
    const int height = schedule.height;
    EACH_JOB(number) {
        const Job job = schedule.job(number);
        for (int slab = job.first; slab < job.end; ++slab, ring.advance()) {
            ring.claim(SLAB_BYTES - 128 * (BM - height));
            const uint a = ring.slab(), b = a + 128 * BM;
            fetch_factor<BN, CLUSTER_M, ACROSS_B>(b, map_b, job.left, BN, 64 * slab, ring.full());
            fetch_factor<BM, CLUSTER_N, ACROSS_A>(a, map_a, job.top, height, 64 * slab,
                                                  ring.full());
        }
    }
}

// ---- The consumers ----

#if BRAIN
#define FACTORS "bf16.bf16"
#else
#define FACTORS "f16.f16"
#endif

// Starts on 16 steps of a strip: sums = a b, plus the old sums if `keep`. Those steps lie 16 rows
// further down if rows run across k, and else 32 bytes to the right.
inline void multiply(Sums &sums, const ulong a, const ulong b, const int step, const int keep) {
    asm volatile("{ .reg .b64 a, b; .reg .pred keep;"
                 "  mov.b64 a, %0; mov.b64 b, %1; setp.ne.b32 keep, %2, 0;"
                 :: "l"(a + step * (ACROSS_A ? 128 : 2)), "l"(b + step * (ACROSS_B ? 128 : 2)),
                    "r"(keep));
    START_PRODUCT(@BN@, FACTORS, "a, b, keep, 1, 1, @ACROSS_A@, @ACROSS_B@");
}

// The tensor cores always have one slab queued behind the one in work. So a stage is handed back
// one round late, to every producer that writes to it.
inline void sum_up(Sums (&sums)[STRIPS], const Job job, Ring &ring, const int consumer,
                   const int lane) {
    uint last_empty = 0;
    for (int slab = job.first; slab < job.end; ++slab, ring.advance()) {
        const uint a = ring.slab() + consumer * STRIPS * SQUARE_BYTES, b = ring.slab() + 128 * BM;
        wait_for(ring.full(), ring.lap);
        begin_products();
        EACH(step, 4) EACH(strip, STRIPS)
            multiply(sums[strip], descriptor(a + strip * SQUARE_BYTES), descriptor(b), step,
                     step > 0 || slab > job.first);
        end_products();
        if (slab > job.first && lane < CLUSTER) arrive(last_empty, lane);
        last_empty = ring.empty();
    }
    await_products();
    if (lane < CLUSTER) arrive(last_empty, lane);
    EACH(strip, STRIPS) settle(sums[strip]);
}

inline uint rounded_pair(const float *sums) {
    uint pair;
    if (BRAIN) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(sums[1]), "f"(sums[0]));
    else asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(sums[1]), "f"(sums[0]));
    return pair;
}

// A warp's 16 rows go to C by way of two boxes of its own, so it waits for no other warp. It fills
// one while the copy engine reads the other. `turn` is the offset of the one filled last.
inline void store_rounded(const Sums &sums, const CUtensorMap &map_c, const int top, const int left,
                          const uint boxes, uint &turn, const int lane) {
    EACH(piece, BN / STORED) {
        const uint box = boxes + (turn ^= 32 * STORED);
        asm volatile("cp.async.bulk.wait_group.read 1;" ::: "memory");
        __syncwarp();
        // stmatrix stores 16 by 16, and each lane names the place of one row's word of 16 bytes.
        EACH(part, STORED / 16) {
            const float *s = sums + piece * (STORED / 2) + 8 * part;
            const uint plain = lane % 16 * 2 * STORED + 16 * (2 * part + lane / 16);
            asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                         :: "r"(box + (plain ^ plain / 128 % (STORED / 8) * 16)),
                            "r"(rounded_pair(s)), "r"(rounded_pair(s + 2)),
                            "r"(rounded_pair(s + 4)), "r"(rounded_pair(s + 6))
                         : "memory");
        }
        // Without this fence, the copy engine might not see what threads have written.
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        __syncwarp();
        if (is_elected())
            asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group"
                         " [%0, {%1, %2}], [%3]; cp.async.bulk.commit_group;"
                         :: "l"(&map_c), "r"(left + piece * STORED), "r"(top), "r"(box) : "memory");
    }
}

inline void store_floats(const Sums &sums, float *to, const int rows, const int pitch,
                         const int top, const int left, const int lane) {
    EACH(lower, 2) {
        const int row = top + lane / 4 + 8 * lower, column = left + 2 * (lane % 4);
        const int room = row < rows ? pitch - column : 0;
        float2 *pairs = (float2 *)(to + (ulong)row * pitch + column);
        EACH(j, BN / 8) if (8 * j < room)
            pairs[4 * j] = make_float2(sums[4 * j + 2 * lower], sums[4 * j + 2 * lower + 1]);
    }
}

// A, B and C are reached through their maps. The pointers only tell the workbench their type.
__kernel __launch_bounds__(32 * WARPS + 32, 1)
void hopper_gemm(const __grid_constant__ CUtensorMap map_a,
                 const __grid_constant__ CUtensorMap map_b,
                 const __grid_constant__ CUtensorMap map_c, const T *A, const T *B, T *C,
                 float *partial, const int m, const int n, const int k, const int slices,
                 const int height) {
    extern __shared__ char memory[];
    const int warp = warp_number(), lane = threadIdx.x % 32;
    const Schedule schedule{(m - 1u) / (BM * CLUSTER_M) + 1, (n - 1u) / (BN * CLUSTER_N) + 1,
                            (k - 1u) / 64 + 1, (uint)slices, (uint)height};
    if (warp == WARPS && is_elected()) {
        prefetch_map(map_a), prefetch_map(map_b);
        if (!partial) prefetch_map(map_c);
    }
    Ring ring(memory);
    ring.set_up(WARPS * CLUSTER);

    // The producer comes last, because wgmma needs four warps that start at a multiple of four.
    if (warp == WARPS) {
        if (is_elected()) produce(schedule, ring, map_a, map_b);
    } else {
        const int pitch = (n + 3) / 4 * 4;
        const uint boxes = ring.end() + warp * 64 * STORED;
        uint turn = 0;
        Sums sums[STRIPS];
        EACH_JOB(number) {
            const Job job = schedule.job(number);
            sum_up(sums, job, ring, warp / 4, lane);
            EACH(strip, STRIPS) {
                const int top = job.top + 64 * (warp / 4 * STRIPS + strip) + 16 * (warp % 4);
                if (top >= min(m, job.top + height)) continue;
                if (!partial) store_rounded(sums[strip], map_c, top, job.left, boxes, turn, lane);
                else store_floats(sums[strip], partial + (ulong)job.slice * m * pitch, m, pitch,
                                  top, job.left, lane);
            }
        }
        asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    }
    // A block's shared memory must last as long as the other may arrive at its barriers.
    if (CLUSTER > 1) sync_cluster();
}
#endif
