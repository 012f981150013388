// CUDA's warp matrix functions. CUDA leaves open which lane holds what. Here element i of a
// fragment, counted along its rows, is x[i / 32] of lane i % 32.
namespace nvcuda::wmma {
struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };
namespace precision { struct tf32; }
inline float __float_to_tf32(float a) { return __uint_as_float((__float_as_uint(a) + 0x1000) & ~0x1FFFu); }

template <class Use, int m, int n, int k, class T, class Order = void> struct fragment {
    using element_type = cuda::std::conditional_t<__is_same(T, precision::tf32), float, T>;
    static constexpr int wb_rows = __is_same(Use, matrix_b) ? k : m, wb_columns = __is_same(Use, matrix_a) ? k : n;
    static constexpr int num_elements = wb_rows * wb_columns / 32;
    static constexpr layout_t wb_order = __is_same(Order, col_major) ? mem_col_major : mem_row_major;
    element_type x[num_elements];

    static size_t wb_offset(int slot, uint stride, layout_t order) {
        const size_t at = 32 * slot + __lane_id(), row = at / wb_columns, column = at % wb_columns;
        return order == mem_row_major ? row * stride + column : column * stride + row;
    }
    void wb_gather(double *all) const {
        for (int slot = 0; slot < num_elements; ++slot) {
            double own = x[slot];
            if (__is_same(T, precision::tf32)) own = __uint_as_float(__float_as_uint(own) & ~0x1FFFu);
            wb_exchange(0, ~0u, __double_as_longlong(own));
            for (int lane = 0; lane < 32; ++lane) all[32 * slot + lane] = __longlong_as_double(wb_value_of(lane));
        }
    }
};

template <class F, class T> void fill_fragment(F &to, const T &value) {
    for (auto &each : to.x) each = value;
}
template <class F, class T> void load_matrix_sync(F &to, const T *from, uint stride, layout_t order = F::wb_order) {
    __syncwarp();
    for (int slot = 0; slot < F::num_elements; ++slot) to.x[slot] = from[F::wb_offset(slot, stride, order)];
}
template <class F, class T> void store_matrix_sync(T *to, const F &from, uint stride, layout_t order) {
    __syncwarp();
    for (int slot = 0; slot < F::num_elements; ++slot) to[F::wb_offset(slot, stride, order)] = from.x[slot];
}
template <class D, class A, class B, class C> void mma_sync(D &d, const A &a, const B &b, const C &c) {
    constexpr int k = A::wb_columns, n = B::wb_columns;
    double left[32 * A::num_elements], right[32 * B::num_elements];
    a.wb_gather(left), b.wb_gather(right);
    for (int slot = 0, at = __lane_id(); slot < D::num_elements; ++slot, at += 32) {
        double sum = c.x[slot];
        for (int i = 0; i < k; ++i) sum += left[at / n * k + i] * right[i * n + at % n];
        d.x[slot] = sum;
    }
}
}
