// CUB's reductions and scans of a wave and of a block.
// Like CUB's own, those of a block use their storage, so that it needs a barrier before a reuse.
#define WB_OPERATION(name, value)                                            \
    template <class = void> struct name {                                    \
        template <class T> constexpr T operator()(T a, T b) const { return value; } \
    };
namespace cuda {
WB_OPERATION(maximum, a < b ? b : a) WB_OPERATION(minimum, b < a ? b : a)
namespace std { WB_OPERATION(plus, a + b) WB_OPERATION(multiplies, a * b) }
}

namespace cub {
enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };

template <class T, int width = warpSize> struct WarpScan {
    using wb_Tile = cooperative_groups::thread_block_tile<width>;
    static_assert(!(width & (width - 1)), "is not emulated: a wave of CUB's that is no power of two");
    struct TempStorage {};
    WarpScan(TempStorage &) {}
    template <class Join> void InclusiveScan(T a, T &to, Join join) {
        for (int step = 1; step < width; step *= 2)
            if (const T other = wb_Tile::shfl_up(a, step); wb_Tile::thread_rank() >= step) a = join(other, a);
        to = a;
    }
    void InclusiveSum(T a, T &to) { InclusiveScan(a, to, cuda::std::plus<>()); }
    void ExclusiveSum(T a, T &to) { to = exclusive_scan(wb_Tile(), a); }
    T Broadcast(T a, uint lane) { return wb_Tile::shfl(a, lane); }
};

// Only the first lane has the result.
template <class T, int width = warpSize> struct WarpReduce {
    using wb_Tile = typename WarpScan<T, width>::wb_Tile;
    struct TempStorage {};
    WarpReduce(TempStorage &) {}
    template <class Join> T Reduce(T a, Join join, int count = width) {
        for (int step = 1; step < width; step *= 2)
            if (const T other = wb_Tile::shfl_down(a, step); int(wb_Tile::thread_rank()) + step < min(count, width)) a = join(a, other);
        return a;
    }
    T Sum(T a, int count = width) { return Reduce(a, cuda::std::plus<>(), count); }
};

// Only the first thread has the result.
template <class T, int x, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int y = 1, int z = 1>
struct BlockReduce {
    static constexpr int wb_size = x * y * z;
    struct TempStorage { alignas(T) char wb_bytes[(wb_size + warpSize - 1) / warpSize * sizeof(T)]; };
    T *wb_parts;
    BlockReduce(TempStorage &given) : wb_parts((T *)&given) {}
    BlockReduce() { __shared__ TempStorage own; wb_parts = (T *)&own; }
    template <class Join> T Reduce(T a, Join join, int count = wb_size) {
        const int rank = cooperative_groups::thread_block::thread_rank(), wave = rank / warpSize;
        typename WarpReduce<T>::TempStorage none;
        count = min(count, wb_size);
        a = WarpReduce<T>(none).Reduce(a, join, count - wave * warpSize);
        if (rank % warpSize == 0) wb_parts[wave] = a;
        __syncthreads();
        for (int other = 1; rank == 0 && other * warpSize < count; ++other) a = join(a, wb_parts[other]);
        return a;
    }
    template <int items, class Join> T Reduce(T (&all)[items], Join join) {
        T a = all[0];
        for (int i = 1; i < items; ++i) a = join(a, all[i]);
        return Reduce(a, join);
    }
    T Sum(T a, int count = wb_size) { return Reduce(a, cuda::std::plus<>(), count); }
    template <int items> T Sum(T (&all)[items]) { return Reduce(all, cuda::std::plus<>()); }
};

template <class T, int x, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int y = 1, int z = 1> struct BlockScan {
    static constexpr int wb_waves = x * y * z / warpSize;
    static_assert(x * y * z % warpSize == 0, "is not emulated: a scan of a block that ends within a wave");
    struct TempStorage { alignas(T) char wb_bytes[wb_waves * sizeof(T)]; };
    T *wb_parts;
    BlockScan(TempStorage &given) : wb_parts((T *)&given) {}
    BlockScan() { __shared__ TempStorage own; wb_parts = (T *)&own; }
    void ExclusiveSum(T a, T &to, T &total) {
        const int wave = cooperative_groups::thread_block::thread_rank() / warpSize;
        T before = exclusive_scan(cooperative_groups::thread_block_tile<warpSize>(), a), all{};
        if (__lane_id() == warpSize - 1) wb_parts[wave] = before + a;
        __syncthreads();
        for (int other = 0; other < wb_waves; all = all + wb_parts[other++])
            if (other == wave) before = all + before;
        to = before, total = all;
    }
    void InclusiveSum(T a, T &to, T &total) { ExclusiveSum(a, to, total), to = to + a; }
    void ExclusiveSum(T a, T &to) { T total; ExclusiveSum(a, to, total); }
    void InclusiveSum(T a, T &to) { T total; InclusiveSum(a, to, total); }
};
}
