// The types of torch that kernels name, so that an extension builds without torch's headers.
// Arithmetic on the narrow ones is done in float.
#ifndef WORKBENCH_TORCH_H
#define WORKBENCH_TORCH_H
#include <cuda_fp16.h>
#include <cuda_bf16.h>
#ifndef __HIP__
#include <cuda_fp8.h>
#endif

#define C10_HOST_DEVICE __device__
#define C10_DEVICE __device__
#define C10_WARP_SIZE warpSize
#define WB_BITS(name, bits)                                        \
    bits x;                                                        \
    struct from_bits_t {};                                         \
    __device__ static constexpr from_bits_t from_bits() { return {}; } \
    name() = default;                                              \
    __device__ constexpr name(bits wb_a, from_bits_t) : x(wb_a) {}
#define WB_NARROW(name, stored, bits)                                                           \
    struct name {                                                                               \
        WB_BITS(name, bits)                                                                     \
        __device__ name(const stored &wb_a) { x = *(const bits *)&wb_a;             }          \
        __device__ name(float wb_a) : name(stored(wb_a)) {}                                     \
        __device__ name(double wb_a) : name(float(wb_a)) {}                                     \
        __device__ name(int wb_a) : name(float(wb_a)) {}                                        \
        __device__ explicit operator stored() const {                                           \
            stored wb_a;                                                                        \
            *(bits *)&wb_a = x;                                                                 \
            return wb_a;                                                                        \
        }                                                                                       \
        __device__ operator float() const { return float(operator stored()); }                  \
        __device__ name &operator+=(float wb_a) { return *this = float(*this) + wb_a; }         \
        __device__ name &operator-=(float wb_a) { return *this = float(*this) - wb_a; }         \
        __device__ name &operator*=(float wb_a) { return *this = float(*this) * wb_a; }         \
        __device__ name &operator/=(float wb_a) { return *this = float(*this) / wb_a; }         \
    };

namespace c10 {
WB_NARROW(Half, __half, unsigned short)
WB_NARROW(BFloat16, __nv_bfloat16, unsigned short)
#ifndef __HIP__
WB_NARROW(Float8_e4m3fn, __nv_fp8_e4m3, unsigned char)
WB_NARROW(Float8_e5m2, __nv_fp8_e5m2, unsigned char)
#endif
struct Float8_e4m3fnuz { WB_BITS(Float8_e4m3fnuz, unsigned char) };
struct Float8_e5m2fnuz { WB_BITS(Float8_e5m2fnuz, unsigned char) };
#ifndef __HIP__
#define WB_LOAD(name) \
    __device__ inline name __ldg(const name *wb_a) { return {::__ldg(&wb_a->x), name::from_bits()}; }
WB_LOAD(Half) WB_LOAD(BFloat16)
#endif
template <class wb_T> struct wb_wide { typedef wb_T type; };
template <> struct wb_wide<Half> { typedef float type; };
template <> struct wb_wide<BFloat16> { typedef float type; };
}
#ifdef WB_NUMBER  // so that a buffer of one of these is known to hold such numbers
#define WB_HELD_AS(name, stored) template <> struct wb_number<c10::name, false> : wb_number<stored> {};
WB_HELD_AS(Half, __half) WB_HELD_AS(BFloat16, __nv_bfloat16)
WB_HELD_AS(Float8_e4m3fn, __nv_fp8_e4m3) WB_HELD_AS(Float8_e5m2, __nv_fp8_e5m2)
#endif
namespace at {
using namespace c10;
template <class wb_T> using opmath_type = typename wb_wide<wb_T>::type;
template <class wb_T, bool> using acc_type = opmath_type<wb_T>;

// A tensor as a kernel takes it. An arg fills it: dict(data=x, sizes=(m, n), strides=(n, 1)).
template <class wb_T> struct DefaultPtrTraits {};
template <class wb_T> struct RestrictPtrTraits {};
template <class wb_T, int wb_N, class wb_I> struct wb_slice {
    wb_T *data;
    const wb_I *sizes, *strides;
    __device__ wb_I size(int wb_a) const { return sizes[wb_a]; }
    __device__ wb_I stride(int wb_a) const { return strides[wb_a]; }
    __device__ decltype(auto) operator[](wb_I wb_a) const {
        if constexpr (wb_N == 1) return data[wb_a * *strides];
        else return wb_slice<wb_T, wb_N - 1, wb_I>{data + wb_a * *strides, sizes + 1, strides + 1};
    }
};
template <class wb_T, int wb_N, template <class> class = DefaultPtrTraits, class wb_I = long>
struct GenericPackedTensorAccessor {
    wb_T *data;
    wb_I sizes[wb_N], strides[wb_N];
    __device__ wb_I size(int wb_a) const { return sizes[wb_a]; }
    __device__ wb_I stride(int wb_a) const { return strides[wb_a]; }
    __device__ decltype(auto) operator[](wb_I wb_a) const {
        return wb_slice<wb_T, wb_N, wb_I>{data, sizes, strides}[wb_a];
    }
};
template <class wb_T, int wb_N, template <class> class wb_P = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<wb_T, wb_N, wb_P, int>;
template <class wb_T, int wb_N, template <class> class wb_P = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<wb_T, wb_N, wb_P, long>;
}
namespace torch {
using namespace at;
namespace headeronly { using namespace c10; }
}
#endif
