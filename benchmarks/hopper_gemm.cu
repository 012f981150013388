// C = op(A) op(B) on Hopper's tensor cores, for row-major half or bfloat16 matrices of any size,
// with sums in float. op(A) is m by k and op(B) is k by n.
//
// The copy engine and the tensor cores both work on their own once they are told to, so threads do
// little but give orders and wait. A block stays on its multiprocessor and makes one BM by BN tile
// of C after another. Its warps have two roles:
//
//   the producer  is one warp. It fetches slabs, 64 steps of A and B along k, into a ring of stages
//   a consumer    is four warps. It multiplies its rows of each slab with wgmma, into registers
//
// Each stage has two barriers. The copy engine opens `full` when the slab has landed, and the
// consumers open `empty` when they have read it. So the producer runs as far ahead as the ring
// allows, and is fetching the next tile while the consumers still store the last.
//
// A slab is made of squares of 64 by 64 elements. A square's row has 128 bytes, the width of the
// swizzle that lets wgmma read it along either axis without bank conflicts. The copy engine reads
// zeros outside a matrix and drops what is written there, which takes care of ragged edges.
//
//   BM, BN     a larger tile reads less for each product, but leaves fewer tiles to share out, and
//              room for fewer stages
//   CLUSTER_M  two blocks, one above the other, each fetch half of B's slab and deliver it to both.
//              That spares the L2 cache, but ties each to the other's pace
//   CLUSTER_N  the same for two blocks side by side, and A's slab
//   SPLIT      slices of k that different blocks take. It finds work for all multiprocessors when
//              tiles are few, but the slices' sums must pass through memory to a second kernel
//   BAND       tiles are taken down bands of this many, so that those in work share much in L2
#pragma wb option T = half, bfloat16
#pragma wb option TRANS_A = no, yes
#pragma wb option TRANS_B = no, yes
#pragma wb size m = 1024, n = 1024, k = 1024

// The last line that holds counts, and its first value is the default.
#pragma wb tune BM = 128, 64, 256
#pragma wb tune BM = 64 if m <= 64
#pragma wb tune BN = 256, 64, 128, 192
#pragma wb tune CLUSTER_M = 1, 2 if m > BM
#pragma wb tune CLUSTER_N = 1, 2 if n > BN && CLUSTER_M == 1
#pragma wb let CLUSTER = CLUSTER_M * CLUSTER_N
#pragma wb let TILES = cdiv(m, BM * CLUSTER_M) * cdiv(n, BN * CLUSTER_N) * CLUSTER
#pragma wb tune SPLIT = 1..8, 11, 16, 22, 32, 44, 64
#pragma wb tune BAND = 16, 4, 8 if TILES > max_compute_units && m > 4 * BM
#pragma wb require BM * BN <= 128 * 256  // the sums must fit in registers
#pragma wb require SPLIT <= cdiv(k, 64) && TILES * SPLIT <= 4 * max_compute_units if SPLIT > 1

#pragma wb let BRAIN = T == bfloat16, TURN_A = TRANS_A == yes, TURN_B = TRANS_B == yes
#pragma wb let ACROSS_A = TURN_A, ACROSS_B = !TURN_B  // whether the factor's rows run across k
#pragma wb in A[m, k] if !TURN_A
#pragma wb in A[k, m] if TURN_A
#pragma wb in B[k, n] if !TURN_B
#pragma wb in B[n, k] if TURN_B
#pragma wb out C[m, n]
#pragma wb expect C = reference.mma_gemm.mma_gemm(A, B, TRANS_A, TRANS_B)
#pragma wb flops 2 * m * n * k

// The copy engine needs rows of whole words of 8 elements. A factor that has none is padded first.
#pragma wb let A_ROWS = k if TURN_A else m, A_COLUMNS = m if TURN_A else k
#pragma wb let B_ROWS = n if TURN_B else k, B_COLUMNS = k if TURN_B else n
#pragma wb scratch padded_a[A_ROWS, cdiv(A_COLUMNS, 8) * 8] if A_COLUMNS % 8
#pragma wb scratch padded_b[B_ROWS, cdiv(B_COLUMNS, 8) * 8] if B_COLUMNS % 8
#pragma wb launch pad: grid = cdiv(A_ROWS * cdiv(A_COLUMNS, 8), 128), block = 128, \
    from = A, to = padded_a, rows = A_ROWS, columns = A_COLUMNS if A_COLUMNS % 8
#pragma wb launch pad: grid = cdiv(B_ROWS * cdiv(B_COLUMNS, 8), 128), block = 128, \
    from = B, to = padded_b, rows = B_ROWS, columns = B_COLUMNS if B_COLUMNS % 8
#pragma wb arg map_a = tensor_map(A, box=(64, 64), swizzle=128)
#pragma wb arg map_b = tensor_map(B, box=(64, 64), swizzle=128)
#pragma wb arg map_a = tensor_map(padded_a, box=(64, 64), swizzle=128) if A_COLUMNS % 8
#pragma wb arg map_b = tensor_map(padded_b, box=(64, 64), swizzle=128) if B_COLUMNS % 8

// Tiles go straight to C, unless slices must be added or the copy engine can't write C's rows.
#pragma wb let DIRECT = SPLIT == 1 && n % 8 == 0
#pragma wb arg map_c = tensor_map(C, box=(16, 64), swizzle=128) if DIRECT
#pragma wb scratch partial[SPLIT, m, cdiv(n, 4) * 4] if !DIRECT

// The ring takes all the shared memory that is left by the way out to C, 4 KiB for each consumer
// warp, and by 2 KiB for the barriers and for alignment.
#pragma wb let CONSUMERS = min(BM // 64, 2), RESERVED = DIRECT * CONSUMERS * 4 * 4096 + 2048
#pragma wb let STAGES = (local_mem_size - RESERVED) // ((BM + BN) * 128)
#pragma wb launch hopper_gemm: block = 128 * CONSUMERS + 32, cluster = (CLUSTER, 1, 1), \
    grid = min(TILES * SPLIT, max_compute_units // CLUSTER * CLUSTER), \
    shared = STAGES * (BM + BN) * 128 + RESERVED, slices = SPLIT, band = BAND // CLUSTER_M
#pragma wb launch add_slices: grid = cdiv(m * cdiv(n, 4), 128), block = 128, slices = SPLIT \
    if !DIRECT

#include <cstdint>
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

typedef __nv_bfloat16 bfloat16;
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

constexpr int SQUARE_BYTES = 64 * 128, SQUARES_A = BM / 64, SQUARES_B = BN / 64;
constexpr int SLAB_BYTES = (SQUARES_A + SQUARES_B) * SQUARE_BYTES;
// A consumer has this many strips of 64 rows, and each of its warps has 16 rows of every strip.
constexpr int STRIPS = SQUARES_A / CONSUMERS, WARPS = 4 * CONSUMERS;
// A warp sends its results off in patches of 16 by 64.
constexpr int PATCH_BYTES = 16 * 128;

// ---- Barriers. Here and below, a uint32_t is an address in shared memory. ----

__device__ inline void set_up(uint32_t barrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals));
}

// A barrier opens once in each lap of the ring, and tells laps apart only as odd or even. One
// that never opens is a mistake, and a fault is a better end to that than a card that hangs.
__device__ inline void wait_for(uint32_t barrier, int lap) {
    for (int is_open = 0, tries = 0; !is_open; ++tries) {
        if (tries == 1 << 22) __trap();
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
                     "  selp.b32 %0, 1, 0, p; }"
                     : "=r"(is_open) : "r"(barrier), "r"(lap) : "memory");
    }
}

// Arrives, but keeps the barrier shut until copies have brought this many bytes.
__device__ inline void announce(uint32_t barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                 ::"r"(barrier), "r"(bytes) : "memory");
}

// Arrives at the barrier that has this address in one block of the cluster.
__device__ inline void arrive(uint32_t barrier, int block) {
    if (CLUSTER == 1)
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
    else
        asm volatile("{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1;"
                     "  mbarrier.arrive.shared::cluster.b64 _, [there]; }"
                     ::"r"(barrier), "r"(block) : "memory");
}

__device__ inline void sync_cluster() {
    if (CLUSTER == 1) __syncthreads();
    else asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// True in one lane of the warp, and always the same one. Unlike a test of the lane's number, this
// tells the compiler that a single thread gives the orders that follow.
__device__ inline bool is_elected() {
    int chosen;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }"
                 : "=r"(chosen));
    return chosen;
}

// A place in the ring. The barriers lie together: first each stage's `full`, then its `empty`.
struct Ring {
    uint32_t slabs, barriers;
    int stage = 0, lap = 0;

    __device__ uint32_t slab() const { return slabs + stage * SLAB_BYTES; }
    __device__ uint32_t full() const { return barriers + 8 * stage; }
    __device__ uint32_t empty() const { return barriers + 8 * (STAGES + stage); }
    __device__ void advance() {
        if (++stage == STAGES) stage = 0, lap ^= 1;
    }
};

// ---- The schedule. Producer and consumers each work it out, without a word between them. ----

// A tile's corner in C, and the slabs of one slice of k.
struct Job {
    int top, left, first, end;
};

// Clusters take jobs in turn: down a band, then across, then the next band, then the next slice.
struct Schedule {
    int down, across, slabs, slices, band;

    __device__ int jobs() const { return down * across * slices; }
    __device__ int slice(int number) const { return number / (down * across); }
    __device__ Job job(int number) const {
        const int tile = number % (down * across), inside = tile % (band * across);
        const int band_top = tile / (band * across) * band, height = min(band, down - band_top);
        const int rank = blockIdx.x % CLUSTER;
        return {((band_top + inside % height) * CLUSTER_M + rank % CLUSTER_M) * BM,
                (inside / height * CLUSTER_N + rank / CLUSTER_M) * BN,
                slabs * slice(number) / slices, slabs * (slice(number) + 1) / slices};
    }
};
#define EACH_JOB(number) \
    for (int number = blockIdx.x / CLUSTER; number < schedule.jobs(); number += gridDim.x / CLUSTER)

// ---- The producer ----

// Sends for one factor's part of a slab. If two blocks need it, each fetches every other square,
// and the copy lands at the same address in both, and counts at both their barriers.
template <int SQUARES, int SHARERS, bool ACROSS>
__device__ inline void fetch(uint32_t to, const CUtensorMap &map, int edge, int depth,
                             uint32_t full) {
    EACH(i, SQUARES) {
        const int column = ACROSS ? edge + 64 * i : depth;
        const int row = ACROSS ? depth : edge + 64 * i;
        if (SHARERS == 1)
            asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global"
                         ".mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                         ::"r"(to + i * SQUARE_BYTES), "l"(&map), "r"(column), "r"(row), "r"(full)
                         : "memory");
        else if (i % 2 == blockIdx.x % 2)
            asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global"
                         ".mbarrier::complete_tx::bytes.multicast::cluster"
                         " [%0], [%1, {%2, %3}], [%4], %5;"
                         ::"r"(to + i * SQUARE_BYTES), "l"(&map), "r"(column), "r"(row), "r"(full),
                           "h"((uint16_t)0b11)
                         : "memory");
    }
}

__device__ inline void produce(Schedule schedule, Ring ring, const CUtensorMap &map_a,
                               const CUtensorMap &map_b) {
    EACH_JOB(number) {
        const Job job = schedule.job(number);
        for (int slab = job.first; slab < job.end; ++slab, ring.advance()) {
            // A new barrier counts as opened in the lap before the first, so that one is free.
            wait_for(ring.empty(), ring.lap ^ 1);
            announce(ring.full(), SLAB_BYTES);
            const uint32_t a = ring.slab(), b = a + SQUARES_A * SQUARE_BYTES;
            fetch<SQUARES_A, CLUSTER_N, ACROSS_A>(a, map_a, job.top, 64 * slab, ring.full());
            fetch<SQUARES_B, CLUSTER_M, ACROSS_B>(b, map_b, job.left, 64 * slab, ring.full());
        }
    }
}

// ---- The consumers ----

// A thread's share of a strip's sums. Lane l holds sums[4 j] and the next in row l / 4, at columns
// 8 j + 2 (l % 4) and the next. The two after them lie 8 rows further down.
typedef float Sums[BN / 2];

// wgmma finds an operand by a descriptor. In units of 16 bytes it has the address, the distance to
// the next square, and that to the next 8 rows. The 1 at the top stands for the 128-byte swizzle.
// A step of 16 along k is 16 rows down if rows run across k, and else 32 bytes to the right.
// wb slab A: along = m if TURN_A else k, length = 64
// wb slab B: along = k if TURN_B else n, length = 64
template <bool ACROSS> __device__ inline uint64_t operand(uint32_t square, int step) {
    const uint32_t start = square % (1 << 18) / 16 + step * (ACROSS ? 16 * 8 : 2);
    return start | (uint64_t)(SQUARE_BYTES / 16) << 16 | (uint64_t)(8 * 8) << 32 | 1ull << 62;
}

// The instruction names each register of the sums, 32 for every 64 columns.
#define FOUR(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)
#define SUMS_64 SIXTEEN(0), SIXTEEN(16)
#define SUMS_128 SUMS_64, SIXTEEN(32), SIXTEEN(48)
#define SUMS_192 SUMS_128, SIXTEEN(64), SIXTEEN(80)
#define SUMS_256 SUMS_192, SIXTEEN(96), SIXTEEN(112)
#define TEN(t) ",%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4" \
               ",%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9"
#define NAMES_64 "%3,%4,%5,%6,%7,%8,%9" TEN(1) TEN(2) ",%30,%31,%32,%33,%34"
#define NAMES_128 NAMES_64 ",%35,%36,%37,%38,%39" TEN(4) TEN(5) ",%60,%61,%62,%63,%64,%65,%66"
#define NAMES_192 NAMES_128 ",%67,%68,%69" TEN(7) TEN(8) ",%90,%91,%92,%93,%94,%95,%96,%97,%98"
#define NAMES_256 NAMES_192 ",%99" TEN(10) TEN(11) TEN(12) ",%130"
#if BRAIN
#define FACTORS "bf16.bf16"
#else
#define FACTORS "f16.f16"
#endif

// Starts on 16 steps of a strip: sums = a b, plus the old sums if `keep`. The first three operands
// are listed as outputs only so that their numbers don't depend on BN.
__device__ inline void multiply(Sums &sums, uint64_t a, uint64_t b, int keep) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0;"
                 "  wgmma.mma_async.sync.aligned.m64n@BN@k16.f32." FACTORS
                 "  {" NAMES_@BN@ "}, %0, %1, p, 1, 1, @ACROSS_A@, @ACROSS_B@; }"
                 : "+l"(a), "+l"(b), "+r"(keep), SUMS_@BN@);
}

// The tensor cores always have one slab queued behind the one in work. So a stage is handed back
// one round late, to every producer that writes to it.
__device__ inline void sum_up(Sums (&sums)[STRIPS], Job job, Ring &ring, int consumer, int lane) {
    uint32_t last_empty = 0;
    for (int slab = job.first; slab < job.end; ++slab, ring.advance()) {
        const uint32_t a = ring.slab() + consumer * STRIPS * SQUARE_BYTES;
        const uint32_t b = ring.slab() + SQUARES_A * SQUARE_BYTES;
        wait_for(ring.full(), ring.lap);
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        EACH(step, 4) EACH(strip, STRIPS)
            multiply(sums[strip], operand<ACROSS_A>(a + strip * SQUARE_BYTES, step),
                     operand<ACROSS_B>(b, step), step > 0 || slab > job.first);
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
        if (slab > job.first && lane < CLUSTER) arrive(last_empty, lane);
        last_empty = ring.empty();
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    if (lane < CLUSTER) arrive(last_empty, lane);
    // The compiler must not move a use of the sums up above that wait.
    EACH(strip, STRIPS) EACH(i, BN / 2) asm volatile("" : "+f"(sums[strip][i]));
}

__device__ inline uint32_t rounded_pair(float low, float high) {
    uint32_t pair;
    if (BRAIN) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    else asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

// A warp's 16 rows go to C by way of two patches of its own, so it waits for no other warp. It
// fills one while the copy engine reads the other. `turn` says which is next.
__device__ inline void store_rounded(const Sums &sums, const CUtensorMap &map_c, int top, int left,
                                     uint32_t patches, int &turn, int lane) {
    EACH(square, SQUARES_B) {
        const uint32_t patch = patches + (turn ^= 1) * PATCH_BYTES;
        asm volatile("cp.async.bulk.wait_group.read 1;" ::: "memory");
        __syncwarp();
        // stmatrix stores 16 by 16, and each lane names the place of one row's word of 16 bytes.
        EACH(part, 4) {
            const float *s = sums + 32 * square + 8 * part;
            const int row = lane % 16, word = (2 * part + lane / 16) ^ row % 8;
            asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                         ::"r"(patch + 128 * row + 16 * word),
                           "r"(rounded_pair(s[0], s[1])), "r"(rounded_pair(s[2], s[3])),
                           "r"(rounded_pair(s[4], s[5])), "r"(rounded_pair(s[6], s[7]))
                         : "memory");
        }
        // Without this fence, the copy engine might not see what threads have written.
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        __syncwarp();
        if (is_elected())
            asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group"
                         " [%0, {%1, %2}], [%3]; cp.async.bulk.commit_group;"
                         ::"l"(&map_c), "r"(left + 64 * square), "r"(top), "r"(patch) : "memory");
    }
}

__device__ inline void store_floats(const Sums &sums, float *to, int rows, int pitch, int top,
                                    int left, int lane) {
    EACH(lower, 2) EACH(j, BN / 8) {
        const int row = top + lane / 4 + 8 * lower, column = left + 8 * j + 2 * (lane % 4);
        if (row < rows && column < pitch)
            *(float2 *)(to + (size_t)row * pitch + column) =
                make_float2(sums[4 * j + 2 * lower], sums[4 * j + 2 * lower + 1]);
    }
}

// ---- The kernels ----

// A, B and C are reached through their maps. The pointers only tell the workbench their type.
__global__ void __launch_bounds__(128 * CONSUMERS + 32, 1)
hopper_gemm(const __grid_constant__ CUtensorMap map_a, const __grid_constant__ CUtensorMap map_b,
            const __grid_constant__ CUtensorMap map_c, const T *A, const T *B, T *C,
            float *partial, int m, int n, int k, int slices, int band) {
    // The swizzle follows the address, and repeats every 1024 bytes.
    extern __shared__ char memory[];
    const uint32_t slabs = ((uint32_t)__cvta_generic_to_shared(memory) + 1023) / 1024 * 1024;
    const uint32_t patches = slabs + STAGES * SLAB_BYTES;
    Ring ring{slabs, patches + DIRECT * WARPS * 2 * PATCH_BYTES};
    const Schedule schedule{(m - 1) / (BM * CLUSTER_M) + 1, (n - 1) / (BN * CLUSTER_N) + 1,
                            (k - 1) / 64 + 1, DIRECT ? 1 : slices, band};
    // The shuffle shows the compiler that all lanes have the same number.
    const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), lane = threadIdx.x % 32;

    if (warp == WARPS && is_elected()) {
        asm volatile("prefetch.tensormap [%0]; prefetch.tensormap [%1];"
                     ::"l"(&map_a), "l"(&map_b));
        for (Ring place = ring; place.lap == 0; place.advance()) {
            set_up(place.full(), 1);
            set_up(place.empty(), WARPS * CLUSTER);
        }
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    sync_cluster();

    // The producer comes last, because wgmma needs four warps that start at a multiple of four.
    if (warp == WARPS) {
        if (is_elected()) produce(schedule, ring, map_a, map_b);
    } else {
        Sums sums[STRIPS];
        int turn = 0;
        EACH_JOB(number) {
            const Job job = schedule.job(number);
            sum_up(sums, job, ring, warp / 4, lane);
            EACH(strip, STRIPS) {
                const int top = job.top + 64 * (warp / 4 * STRIPS + strip) + 16 * (warp % 4);
                const int pitch = (n + 3) / 4 * 4;
                if (DIRECT)
                    store_rounded(sums[strip], map_c, top, job.left,
                                  patches + warp * 2 * PATCH_BYTES, turn, lane);
                else
                    store_floats(sums[strip], partial + (size_t)schedule.slice(number) * m * pitch,
                                 m, pitch, top, job.left, lane);
            }
        }
        if (DIRECT) asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    }
    // A block's shared memory must last as long as the other may arrive at its barriers.
    if (CLUSTER > 1) sync_cluster();
}

// Each thread adds up four columns, always in the same order, so that every run gives the same C.
__global__ void add_slices(const float *partial, T *C, int m, int n, int slices) {
    const size_t index = (size_t)blockIdx.x * 128 + threadIdx.x, pitch = (n + 3) / 4;
    if (index >= m * pitch) return;
    float sum[4] = {};
#pragma unroll 8
    for (int slice = 0; slice < slices; ++slice) {
        const float4 part = ((const float4 *)partial)[slice * (m * pitch) + index];
        sum[0] += part.x, sum[1] += part.y, sum[2] += part.z, sum[3] += part.w;
    }
    if (n % 4 == 0) {
        ((uint2 *)C)[index] = {rounded_pair(sum[0], sum[1]), rounded_pair(sum[2], sum[3])};
    } else {
        const size_t row = index / pitch, left = index % pitch * 4;
        EACH(e, 4) if (left + e < n) C[row * n + left + e] = T(sum[e]);
    }
}

// Each thread writes one word of 8 elements.
__global__ void pad(const T *from, T *to, int rows, int columns) {
    const size_t index = (size_t)blockIdx.x * 128 + threadIdx.x, pitch = (columns + 7u) / 8;
    const size_t row = index / pitch, left = index % pitch * 8;
    if (row >= rows) return;
    const uint16_t *bits = (const uint16_t *)from + row * columns + left;
    uint32_t word[4] = {};
    EACH(e, 8) if (left + e < columns) word[e / 2] |= (uint32_t)bits[e] << e % 2 * 16;
    ((uint4 *)to)[index] = {word[0], word[1], word[2], word[3]};
}
