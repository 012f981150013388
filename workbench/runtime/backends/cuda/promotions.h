// C++ works on integers and on mixed types in double precision, as in sqrt(n) or pow(x, 2.0).
// NVRTC lacks those overloads. These are variadic, so that any other that fits is preferred.
#ifdef __CUDACC_RTC__
template <class T>
__device__ auto wb_double(T a, char (*)[__is_class(T) ? -1 : 1] = 0) -> decltype(a * 1.0) { return a; }
#define WB_WIDE(name)                                                              \
    template <class... T> __device__ auto name(T... a) -> decltype(name(wb_double(a)...)) { \
        return name(wb_double(a)...);                                              \
    }
WB_WIDE(acos) WB_WIDE(acosh) WB_WIDE(asin) WB_WIDE(asinh) WB_WIDE(atan) WB_WIDE(atan2)
WB_WIDE(atanh) WB_WIDE(cbrt) WB_WIDE(ceil) WB_WIDE(copysign) WB_WIDE(cos) WB_WIDE(cosh) WB_WIDE(erf)
WB_WIDE(erfc) WB_WIDE(exp) WB_WIDE(exp2) WB_WIDE(expm1) WB_WIDE(fabs) WB_WIDE(floor) WB_WIDE(fma)
WB_WIDE(fmax) WB_WIDE(fmin) WB_WIDE(fmod) WB_WIDE(hypot) WB_WIDE(lgamma) WB_WIDE(log) WB_WIDE(log10)
WB_WIDE(log1p) WB_WIDE(log2) WB_WIDE(pow) WB_WIDE(rint) WB_WIDE(round) WB_WIDE(sin) WB_WIDE(sinh)
WB_WIDE(sqrt) WB_WIDE(tan) WB_WIDE(tanh) WB_WIDE(tgamma) WB_WIDE(trunc)
#undef WB_WIDE
#endif
