// The parts of C++'s standard library that device code commonly uses, over clang's own builtins.
// They are in cuda::std, as under NVRTC. Every name of a parameter begins with wb_, since a
// template's knobs are macros.
#pragma once

#undef CHAR_BIT
#undef INT_MAX
#define CHAR_BIT 8
#define SHRT_MAX __SHRT_MAX__
#define INT_MAX __INT_MAX__
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX (~0u)
#define LONG_MAX __LONG_MAX__
#define LLONG_MAX __LONG_LONG_MAX__
#define INT8_MAX 127
#define INT8_MIN (-128)
#define UINT8_MAX 255
#define INT16_MAX 32767
#define INT16_MIN (-32768)
#define UINT16_MAX 65535
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define UINT32_MAX UINT_MAX
#define INT64_MAX LONG_MAX
#define INT64_MIN (-LONG_MAX - 1)
#define UINT64_MAX (~0ul)
#define SIZE_MAX (~0ul)

namespace cuda::std {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
using ::size_t, ::ptrdiff_t, ::uintptr_t;
using nullptr_t = decltype(nullptr);

// <type_traits>
template <class wb_T, wb_T wb_v> struct integral_constant {
    using value_type = wb_T;
    using type = integral_constant;
    static constexpr wb_T value = wb_v;
    constexpr operator wb_T() const { return wb_v; }
    constexpr wb_T operator()() const { return wb_v; }
};
template <bool wb_v> using bool_constant = integral_constant<bool, wb_v>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;
template <class...> using void_t = void;
template <bool, class wb_T = void> struct enable_if {};
template <class wb_T> struct enable_if<true, wb_T> { using type = wb_T; };
template <bool wb_v, class wb_T = void> using enable_if_t = typename enable_if<wb_v, wb_T>::type;
template <bool, class wb_T, class> struct conditional { using type = wb_T; };
template <class wb_T, class wb_U> struct conditional<false, wb_T, wb_U> { using type = wb_U; };
template <bool wb_v, class wb_T, class wb_U>
using conditional_t = typename conditional<wb_v, wb_T, wb_U>::type;

#define WB_ASKS(name)                                                                  \
    template <class wb_T> struct is_##name : bool_constant<__is_##name(wb_T)> {};      \
    template <class wb_T> constexpr bool is_##name##_v = __is_##name(wb_T);
WB_ASKS(void) WB_ASKS(integral) WB_ASKS(floating_point) WB_ASKS(arithmetic) WB_ASKS(signed)
WB_ASKS(unsigned) WB_ASKS(pointer) WB_ASKS(reference) WB_ASKS(const) WB_ASKS(array) WB_ASKS(enum)
WB_ASKS(class) WB_ASKS(empty) WB_ASKS(scalar) WB_ASKS(trivially_copyable) WB_ASKS(standard_layout)
#define WB_RELATES(name, test)                                                                   \
    template <class wb_T, class wb_U> struct name : bool_constant<test(wb_T, wb_U)> {};          \
    template <class wb_T, class wb_U> constexpr bool name##_v = test(wb_T, wb_U);
WB_RELATES(is_same, __is_same) WB_RELATES(is_base_of, __is_base_of)
WB_RELATES(is_convertible, __is_convertible_to)
#define WB_CHANGES(name, change)                                        \
    template <class wb_T> struct name { using type = change(wb_T); };   \
    template <class wb_T> using name##_t = typename name<wb_T>::type;
WB_CHANGES(underlying_type, __underlying_type)
#if __has_builtin(__decay)  // from clang 16 on
WB_CHANGES(remove_const, __remove_const) WB_CHANGES(remove_cv, __remove_cv)
WB_CHANGES(remove_reference, __remove_reference_t) WB_CHANGES(remove_cvref, __remove_cvref)
WB_CHANGES(remove_pointer, __remove_pointer) WB_CHANGES(remove_extent, __remove_extent)
WB_CHANGES(decay, __decay) WB_CHANGES(add_pointer, __add_pointer)
WB_CHANGES(make_signed, __make_signed) WB_CHANGES(make_unsigned, __make_unsigned)
template <class wb_T> constexpr remove_reference_t<wb_T> &&move(wb_T &&wb_a) {
    return static_cast<remove_reference_t<wb_T> &&>(wb_a);
}
template <class wb_T> constexpr wb_T &&forward(remove_reference_t<wb_T> &wb_a) {
    return static_cast<wb_T &&>(wb_a);
}
#endif
template <class... wb_T> constexpr bool conjunction_v = (wb_T::value && ...);
template <class... wb_T> constexpr bool disjunction_v = (wb_T::value || ...);

// <limits>
template <class wb_T> struct numeric_limits {
    static_assert(__is_integral(wb_T), "numeric_limits is here for integers, float, double and half");
    static constexpr bool is_integer = true, is_signed = wb_T(-1) < 0, has_infinity = false;
    static constexpr int digits = 8 * sizeof(wb_T) - is_signed;
    static constexpr wb_T max() { return (wb_T(1) << (digits - 1)) - 1 + (wb_T(1) << (digits - 1)); }
    static constexpr wb_T min() { return is_signed ? -max() - 1 : 0; }
    static constexpr wb_T lowest() { return min(); }
    static constexpr wb_T infinity() { return 0; }
};
#define WB_LIMITS(wb_T, kind)                                                                \
    template <> struct numeric_limits<wb_T> {                                                \
        static constexpr bool is_integer = false, is_signed = true, has_infinity = true;     \
        static constexpr int digits = __##kind##_MANT_DIG__;                                 \
        static constexpr wb_T max() { return __##kind##_MAX__; }                             \
        static constexpr wb_T min() { return __##kind##_MIN__; }                             \
        static constexpr wb_T lowest() { return -max(); }                                    \
        static constexpr wb_T epsilon() { return __##kind##_EPSILON__; }                     \
        static constexpr wb_T infinity() { return __builtin_inf(); }                         \
        static constexpr wb_T quiet_NaN() { return __builtin_nan(""); }                      \
    };
WB_LIMITS(float, FLT) WB_LIMITS(double, DBL) WB_LIMITS(_Float16, FLT16)
template <class wb_T> struct numeric_limits<const wb_T> : numeric_limits<wb_T> {};

// <utility>, <array>, <algorithm> and <bit>
template <class wb_T> wb_T &&declval();
template <class wb_T> constexpr void swap(wb_T &wb_a, wb_T &wb_b) {
    const wb_T wb_c = wb_a;
    wb_a = wb_b, wb_b = wb_c;
}
template <class wb_T, class wb_U> struct pair { wb_T first; wb_U second; };
template <class wb_T, class wb_U> constexpr pair<wb_T, wb_U> make_pair(wb_T wb_a, wb_U wb_b) {
    return {wb_a, wb_b};
}
template <class wb_T, wb_T... wb_v> struct integer_sequence {};
template <size_t... wb_v> using index_sequence = integer_sequence<size_t, wb_v...>;
template <class wb_T, wb_T wb_v>
using make_integer_sequence = __make_integer_seq<integer_sequence, wb_T, wb_v>;
template <size_t wb_v> using make_index_sequence = make_integer_sequence<size_t, wb_v>;
template <class wb_T, size_t wb_v> struct array {
    wb_T wb_all[wb_v];
    constexpr wb_T &operator[](size_t wb_a) { return wb_all[wb_a]; }
    constexpr const wb_T &operator[](size_t wb_a) const { return wb_all[wb_a]; }
    constexpr wb_T *data() { return wb_all; }
    constexpr wb_T *begin() { return wb_all; }
    constexpr wb_T *end() { return wb_all + wb_v; }
    constexpr const wb_T *begin() const { return wb_all; }
    constexpr const wb_T *end() const { return wb_all + wb_v; }
    static constexpr size_t size() { return wb_v; }
};
template <class wb_T> constexpr wb_T min(wb_T wb_a, wb_T wb_b) { return wb_b < wb_a ? wb_b : wb_a; }
template <class wb_T> constexpr wb_T max(wb_T wb_a, wb_T wb_b) { return wb_a < wb_b ? wb_b : wb_a; }
template <class wb_T> constexpr wb_T clamp(wb_T wb_a, wb_T wb_low, wb_T wb_high) {
    return wb_a < wb_low ? wb_low : wb_high < wb_a ? wb_high : wb_a;
}
template <class wb_T, class wb_U> constexpr wb_T bit_cast(const wb_U &wb_a) {
    return __builtin_bit_cast(wb_T, wb_a);
}
}
