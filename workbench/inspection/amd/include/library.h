// The bodies of OpenCL's built-in functions, for reading assembly without ROCm's device library.
// HIP's math comes here too, since C++ mangles it to the same symbols. Nothing built so is run.
//
// library.py wraps a macro in a function for each overload that is called. In there, R is the
// result's type, E the first number's scalar type, and N the count of lanes. A LANE_ macro gives
// one lane of the result, a WHOLE_ macro all of it, and a VOID_ macro nothing.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define EACH(count) _Pragma("unroll") for (int i = 0; i < (count); ++i)
#define ALONE(value) typedef R L; return (value)
#define BY_LANES(value) R r; typedef __typeof__(r[0]) L; EACH(N) r[i] = (value); return r
// Lane i of what may be a scalar or a vector.
#define AT(x, T, i) (((T *)&(x))[i])
#define FLOATING(T) ((T)0.5f != 0)
#define SIGNED(T) ((T)-1 < 0)
#define BITS(T) (8 * (int)sizeof(T))
#define MOST(T) (~0UL >> (64 - BITS(T) + SIGNED(T)))
#define LEAST(T) (SIGNED(T) ? -(long)MOST(T) - 1 : 0L)
#define MASK (~0UL >> (64 - BITS(E)))
#define TRUTH(test) ((test) ? (N > 1 ? -1 : 1) : 0)
#define C(name, ...) \
    ((E)(sizeof(E) == 8 ? __builtin_##name(__VA_ARGS__) : __builtin_##name##f(__VA_ARGS__)))

// A function that takes a long routine is replaced by a comment in the assembly, which keeps its
// arguments alive and which the report lists. A call would cost registers that the routine doesn't.
#define OPAQUE(T, a, b, c) ({ __typeof__(+(T)0) r_; \
    __asm__("; left out: " NAME : "=v"(r_) : "v"(+(a)), "v"(+(b)), "v"(+(c))); (T)r_; })
#define LEFT_OUT_(a, b, c, ...) OPAQUE(L, a, b, c)
#define FIRST(a, ...) a
#define LEFT_OUT(...) LEFT_OUT_(__VA_ARGS__, FIRST(__VA_ARGS__, 0), FIRST(__VA_ARGS__, 0), 0)
// Left out: acos acosh acospi asin asinh asinpi atan atan2 atan2pi atanh atanpi cbrt cos cosh cospi
// Left out: erf erfc expm1 fmod hypot ilogb lgamma log1p logb nextafter pow pown powr remainder
// Left out: rootn sin sinh sinpi tan tanh tanpi tgamma mad_sat
#define BOTH_LEFT_OUT(a, b, to, T) ({ R r; \
    EACH(N) { AT(r, E, i) = OPAQUE(E, AT(a, E, i), AT(b, E, i), 0); } \
    __typeof__(+*to) other; EACH(N) AT(other, T, i) = OPAQUE(T, AT(a, E, i), 0, 0); *to = other; r; })
#define WHOLE_sincos(a, b) BOTH_LEFT_OUT(a, a, b, E)
#define WHOLE_lgamma_r(a, b) BOTH_LEFT_OUT(a, a, b, int)
#define WHOLE_remquo(a, b, c) BOTH_LEFT_OUT(a, b, c, int)

// Work-items. The offsets are those of the hidden arguments in version 5 of the code object.
#define HIDDEN(T, offset) (*(__constant T *)((__constant char *)__builtin_amdgcn_implicitarg_ptr() + offset))
#define AXIS(a, x, y, z, beyond) ((size_t)(a == 0 ? x : a == 1 ? y : a == 2 ? z : beyond))
#define ID(a, kind) AXIS(a, __builtin_amdgcn_##kind##_id_x(), __builtin_amdgcn_##kind##_id_y(), \
                         __builtin_amdgcn_##kind##_id_z(), 0)
#define WHOLE_get_local_id(a) ID(a, workitem)
#define WHOLE_get_group_id(a) ID(a, workgroup)
#define WHOLE_get_num_groups(a) AXIS(a, HIDDEN(uint, 0), HIDDEN(uint, 4), HIDDEN(uint, 8), 1)
#define WHOLE_get_local_size(a) AXIS(a, HIDDEN(ushort, 12), HIDDEN(ushort, 14), HIDDEN(ushort, 16), 1)
#define WHOLE_get_enqueued_local_size WHOLE_get_local_size
#define WHOLE_get_global_offset(a) AXIS(a, HIDDEN(ulong, 40), HIDDEN(ulong, 48), HIDDEN(ulong, 56), 0)
#define WHOLE_get_work_dim() HIDDEN(ushort, 64)
#define WHOLE_get_global_size(a) (uint)(WHOLE_get_num_groups(a) * WHOLE_get_local_size(a))
#define IN_GRID(a) (uint)(WHOLE_get_group_id(a) * WHOLE_get_local_size(a) + WHOLE_get_local_id(a))
#define WHOLE_get_global_id(a) (IN_GRID(a) + WHOLE_get_global_offset(a))
#define LINEAR(id, size) ((id(2) * (size_t)size(1) + id(1)) * size(0) + id(0))
#define WHOLE_get_local_linear_id() (uint)LINEAR(WHOLE_get_local_id, WHOLE_get_local_size)
#define WHOLE_get_global_linear_id() LINEAR(IN_GRID, WHOLE_get_global_size)
#define ITEMS (uint)(WHOLE_get_local_size(0) * WHOLE_get_local_size(1) * WHOLE_get_local_size(2))
#define WHOLE_get_max_sub_group_size() LANE_min(ITEMS, 64u)
#define WHOLE_get_num_sub_groups() ((ITEMS + 63) / 64)
#define WHOLE_get_sub_group_id() (WHOLE_get_local_linear_id() / 64)
#define WHOLE_get_sub_group_size() LANE_min(ITEMS - 64 * WHOLE_get_sub_group_id(), 64u)
#define WHOLE_get_sub_group_local_id() __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0))

// Barriers and fences.
#define FENCE(a, order) if (a) __builtin_amdgcn_fence(__ATOMIC_##order, "workgroup")
#define VOID_barrier(a, ...) FENCE(a, RELEASE); __builtin_amdgcn_s_barrier(); FENCE(a, ACQUIRE)
#define VOID_work_group_barrier VOID_barrier
#define VOID_sub_group_barrier(...) \
    __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront"); __builtin_amdgcn_wave_barrier()
#define VOID_atomic_work_item_fence(a, b, c) FENCE(a, SEQ_CST)
#define VOID_mem_fence(a) FENCE(a, ACQ_REL)
#define VOID_read_mem_fence(a) FENCE(a, ACQUIRE)
#define VOID_write_mem_fence(a) FENCE(a, RELEASE)
#define VOID_prefetch(a, b)
#define COPY(count, assignment) for (size_t i = WHOLE_get_local_linear_id(); i < count; i += ITEMS) assignment
#define WHOLE_async_work_group_copy(a, b, c, d) ({ COPY(c, a[i] = b[i]); d; })
#define VOID_wait_group_events(a, b) VOID_barrier(1)

// Lanes of one wave.
#define FROM_LANE(a, lane) ({ union { E value; int words[2]; } u = {.words = {0, 0}}; u.value = a; \
    EACH((BITS(E) + 31) / 32) u.words[i] = __builtin_amdgcn_ds_bpermute(4 * (lane), u.words[i]); u.value; })
#define LANE_sub_group_broadcast(a, b) FROM_LANE(a, b)
#define LANE_sub_group_shuffle(a, b) FROM_LANE(a, b)
#define LANE_sub_group_shuffle_xor(a, b) FROM_LANE(a, WHOLE_get_sub_group_local_id() ^ b)
#define LANE_sub_group_shuffle_up(a, b) FROM_LANE(a, WHOLE_get_sub_group_local_id() - b)
#define LANE_sub_group_shuffle_down(a, b) FROM_LANE(a, WHOLE_get_sub_group_local_id() + b)
// Left out: sub_group_all sub_group_any sub_group_reduce_add sub_group_reduce_min
// Left out: sub_group_reduce_max sub_group_scan_inclusive_add sub_group_scan_exclusive_add
// Left out: sub_group_scan_inclusive_min sub_group_scan_exclusive_min work_group_broadcast
// Left out: sub_group_scan_inclusive_max sub_group_scan_exclusive_max
// Left out: work_group_scan_inclusive_min work_group_scan_exclusive_min
// Left out: work_group_scan_inclusive_max work_group_scan_exclusive_max
// Left out: work_group_all work_group_any work_group_reduce_add work_group_reduce_min
// Left out: work_group_reduce_max work_group_scan_inclusive_add work_group_scan_exclusive_add

// Atomics, which in OpenCL 1.2 are relaxed and reach as far as the device.
#define ATOMIC(operation, a, b) __hip_atomic_##operation(a, b, __ATOMIC_RELAXED, 4 /* the device */)
#define WHOLE_atomic_add(a, b) ATOMIC(fetch_add, a, b)
#define WHOLE_atomic_sub(a, b) ATOMIC(fetch_add, a, -b)
#define WHOLE_atomic_inc(a) ATOMIC(fetch_add, a, 1)
#define WHOLE_atomic_dec(a) ATOMIC(fetch_add, a, -1)
#define WHOLE_atomic_min(a, b) ATOMIC(fetch_min, a, b)
#define WHOLE_atomic_max(a, b) ATOMIC(fetch_max, a, b)
#define WHOLE_atomic_and(a, b) ATOMIC(fetch_and, a, b)
#define WHOLE_atomic_or(a, b) ATOMIC(fetch_or, a, b)
#define WHOLE_atomic_xor(a, b) ATOMIC(fetch_xor, a, b)
#define WHOLE_atomic_xchg(a, b) ATOMIC(exchange, a, b)
#define WHOLE_atomic_cmpxchg(a, b, c) \
    (__hip_atomic_compare_exchange_strong(a, &b, c, __ATOMIC_RELAXED, __ATOMIC_RELAXED, 4), b)

// From 2.0 on they take an order and a scope, and clang has them by other names.
#define ORDERED(name, ...) __opencl_atomic_##name(__VA_ARGS__)
#define SECOND(a, b, ...) b
#define ORDER(...) FIRST(__VA_ARGS__ __VA_OPT__(,) memory_order_seq_cst, 0), \
    SECOND(__VA_ARGS__ __VA_OPT__(,) memory_scope_device, memory_scope_device, 0)
#define VOID_atomic_init(a, b) __opencl_atomic_init(a, b)
#define WHOLE_atomic_load(a, ...) ORDERED(load, a, ORDER(__VA_ARGS__))
#define VOID_atomic_store(a, b, ...) ORDERED(store, a, b, ORDER(__VA_ARGS__))
#define WHOLE_atomic_exchange(a, b, ...) ORDERED(exchange, a, b, ORDER(__VA_ARGS__))
#define WHOLE_atomic_fetch_add(a, b, ...) ORDERED(fetch_add, a, b, ORDER(__VA_ARGS__))
#define WHOLE_atomic_fetch_sub(a, b, ...) ORDERED(fetch_sub, a, b, ORDER(__VA_ARGS__))
#define WHOLE_atomic_fetch_and(a, b, ...) ORDERED(fetch_and, a, b, ORDER(__VA_ARGS__))
#define WHOLE_atomic_fetch_or(a, b, ...) ORDERED(fetch_or, a, b, ORDER(__VA_ARGS__))
#define WHOLE_atomic_fetch_xor(a, b, ...) ORDERED(fetch_xor, a, b, ORDER(__VA_ARGS__))
#define WHOLE_atomic_fetch_min(a, b, ...) ORDERED(fetch_min, a, b, ORDER(__VA_ARGS__))
#define WHOLE_atomic_fetch_max(a, b, ...) ORDERED(fetch_max, a, b, ORDER(__VA_ARGS__))
#define SWAP(kind, a, b, c, won, lost, scope, ...) \
    ({ E old = *b; const bool done = ORDERED(kind, a, &old, c, won, lost, scope); *b = old; done; })
#define SWAP_ORDERED(kind, a, b, c, ...) SWAP(kind, a, b, c, __VA_ARGS__, memory_scope_device, 0)
#define SWAP_ANY(kind, a, b, c, ...) __VA_OPT__(true ? SWAP_ORDERED(kind, a, b, c, __VA_ARGS__) :) \
    SWAP_ORDERED(kind, a, b, c, memory_order_seq_cst, memory_order_seq_cst)
#define WHOLE_atomic_compare_exchange_strong(...) SWAP_ANY(compare_exchange_strong, __VA_ARGS__)
#define WHOLE_atomic_compare_exchange_weak(...) SWAP_ANY(compare_exchange_weak, __VA_ARGS__)

// Loads, stores and conversions. ROUNDING is 0 where the name has none.
enum { rte = 1, rtz, rtp, rtn };
#define LOAD(T, a, b) ({ R r; EACH(WIDTH) AT(r, T, i) = b[a * STRIDE + i]; r; })
#define WHOLE_vload(a, b) ({ R r; typedef __typeof__(r[0]) L; LOAD(L, a, b); })
#define WHOLE_vload_half(a, b) LOAD(float, a, b)
#define VOID_vstore(a, b, c) EACH(WIDTH) c[b * STRIDE + i] = a[i]
#define VOID_vstore_half(a, b, c) EACH(WIDTH) c[b * STRIDE + i] = \
    ROUNDING > rte ? OPAQUE(half, AT(a, E, i), 0, 0) : (half)AT(a, E, i)
#define ROUNDED(a) (ROUNDING == rte ? C(rint, a) : ROUNDING == rtp ? C(ceil, a) \
                  : ROUNDING == rtn ? C(floor, a) : a)
#define LANE_convert(a) ( \
      FLOATING(L) ? (ROUNDING > rte ? LEFT_OUT(a) : (L)a) \
    : !SATURATED ? (L)(FLOATING(E) ? ROUNDED(a) : a) \
    : FLOATING(E) ? (a != a ? (L)0 : a >= (E)MOST(L) ? (L)MOST(L) \
                   : a <= (E)LEAST(L) ? (L)LEAST(L) : (L)ROUNDED(a)) \
    : a < 0 ? (L)LANE_max((long)a, LEAST(L)) : (L)LANE_min((ulong)a, MOST(L)))
#define WHOLE_shuffle(a, b) ({ R r; EACH(vec_step(R)) r[i] = a[b[i] % vec_step(a)]; r; })
#define WHOLE_shuffle2(a, b, c) ({ R r; \
    EACH(vec_step(R)) r[i] = (c[i] & vec_step(a) ? b : a)[c[i] % vec_step(a)]; r; })

// Math that is one instruction, or that the compiler itself expands.
#define LANE_fabs(a) C(fabs, a)
#define LANE_ceil(a) C(ceil, a)
#define LANE_floor(a) C(floor, a)
#define LANE_trunc(a) C(trunc, a)
#define LANE_rint(a) C(rint, a)
#define LANE_round(a) C(round, a)
#define LANE_sqrt(a) C(sqrt, a)
#define LANE_rsqrt(a) ((E)1 / C(sqrt, a))
#define LANE_copysign(a, b) C(copysign, a, b)
#define LANE_fmin(a, b) C(fmin, a, b)
#define LANE_fmax(a, b) C(fmax, a, b)
#define LANE_fdim(a, b) (a <= b ? 0 : a - b)
#define LANE_maxmag(a, b) (C(fabs, a) > C(fabs, b) ? a : C(fabs, b) > C(fabs, a) ? b : C(fmax, a, b))
#define LANE_minmag(a, b) (C(fabs, a) < C(fabs, b) ? a : C(fabs, b) < C(fabs, a) ? b : C(fmin, a, b))
#define LANE_fma(a, b, c) (sizeof(E) == 2 ? a * b + c : C(fma, a, b, c))
#define LANE_mad(a, b, c) (a * b + c)
#define LANE_nan(a) (L)NAN
#define LANE_ldexp(a, b) (sizeof(E) == 8 ? __builtin_amdgcn_ldexp(a, b) : __builtin_amdgcn_ldexpf(a, b))
// From release 17 on, the compiler expands these to full accuracy, but not for doubles.
#define SINGLE(a, value) (sizeof(E) == 8 || __clang_major__ < 17 ? LEFT_OUT(a) : (E)value)
#define LANE_exp(a) SINGLE(a, __builtin_expf(a))
#define LANE_exp2(a) SINGLE(a, __builtin_exp2f(a))
#define LANE_log(a) SINGLE(a, __builtin_logf(a))
#define LANE_log2(a) SINGLE(a, __builtin_log2f(a))
#define LANE_log10(a) SINGLE(a, __builtin_log10f(a))
// Left out: exp10
#define SPLIT(to, T, part, rest) ({ R r; __typeof__(+*to) other; \
    EACH(N) { const E x = AT(a, E, i); AT(other, T, i) = part; AT(r, E, i) = rest; } *to = other; r; })
#define WHOLE_modf(a, b) SPLIT(b, E, C(trunc, x), C(copysign, __builtin_isinf(x) ? 0 : x - C(trunc, x), x))
#define WHOLE_fract(a, b) SPLIT(b, E, C(floor, x), C(amdgcn_fract, x))
#define WHOLE_frexp(a, b) SPLIT(b, int, (int)C(amdgcn_frexp_exp, x), C(amdgcn_frexp_mant, x))
#if __has_builtin(__builtin_amdgcn_exp2f)
#define LANE_native_exp2(a) __builtin_amdgcn_exp2f(a)
#define LANE_native_log2(a) __builtin_amdgcn_logf(a)
#else
#define LANE_native_exp2(a) __builtin_exp2f(a)
#define LANE_native_log2(a) __builtin_log2f(a)
#endif
#define LANE_native_exp(a) LANE_native_exp2(a * M_LOG2E_F)
#define LANE_native_exp10(a) LANE_native_exp2(a * (M_LN10_F * M_LOG2E_F))
#define LANE_native_log(a) (LANE_native_log2(a) * M_LN2_F)
#define LANE_native_log10(a) (LANE_native_log2(a) * (M_LN2_F * M_LOG10E_F))
#define LANE_native_powr(a, b) LANE_native_exp2(b * LANE_native_log2(a))
#define LANE_native_sin(a) __builtin_sinf(a)
#define LANE_native_cos(a) __builtin_cosf(a)
#define LANE_native_tan(a) LANE_native_divide(__builtin_sinf(a), __builtin_cosf(a))
#define LANE_native_sqrt(a) __builtin_amdgcn_sqrtf(a)
#define LANE_native_rsqrt(a) __builtin_amdgcn_rsqf(a)
#define LANE_native_recip(a) __builtin_amdgcn_rcpf(a)
#define LANE_native_divide(a, b) (a * __builtin_amdgcn_rcpf(b))

// Common and geometric functions.
#define LANE_min(a, b) (FLOATING(__typeof__(a)) ? (__typeof__(a))C(fmin, a, b) : (b) < (a) ? (b) : (a))
#define LANE_max(a, b) (FLOATING(__typeof__(a)) ? (__typeof__(a))C(fmax, a, b) : (b) > (a) ? (b) : (a))
#define LANE_clamp(a, b, c) ({ const E raised = LANE_max(a, b); LANE_min(raised, c); })
#define LANE_mix(a, b, c) (a + (b - a) * c)
#define LANE_step(a, b) (b < a ? 0 : 1)
#define LANE_smoothstep(a, b, c) ({ const E t = C(fmin, C(fmax, (c - a) / (b - a), 0), 1); t * t * (3 - 2 * t); })
#define LANE_sign(a) (a != a ? 0 : C(copysign, a != 0, a))
#define LANE_degrees(a) (a * (E)(180 / M_PI))
#define LANE_radians(a) (a * (E)(M_PI / 180))
#define WHOLE_dot(a, b) ({ E sum = AT(a, E, 0) * AT(b, E, 0); \
    EACH(N - 1) sum += AT(a, E, i + 1) * AT(b, E, i + 1); sum; })
#define WHOLE_cross(a, b) ({ R r = 0; r.xyz = a.yzx * b.zxy - a.zxy * b.yzx; r; })
#define WHOLE_fast_length(a) C(sqrt, WHOLE_dot(a, a))
#define WHOLE_fast_distance(a, b) (a -= b, WHOLE_fast_length(a))
#define WHOLE_fast_normalize(a) (a / WHOLE_fast_length(a))
// The exact forms also rescale against overflow, which is left out.
#define WHOLE_length(a) OPAQUE(E, WHOLE_fast_length(a), 0, 0)
#define WHOLE_distance(a, b) (a -= b, WHOLE_length(a))
#define WHOLE_normalize(a) (a / WHOLE_length(a))

// Integers.
#define LANE_abs(a) (a < 0 ? -a : a)
#define LANE_abs_diff(a, b) (a < b ? b - a : a - b)
#define LANE_add_sat(a, b) ({ E r_; __builtin_add_overflow(a, b, &r_) ? (E)(b < 0 ? LEAST(E) : MOST(E)) : r_; })
#define LANE_sub_sat(a, b) ({ E r_; __builtin_sub_overflow(a, b, &r_) ? (E)(b < 0 ? MOST(E) : LEAST(E)) : r_; })
#define LANE_hadd(a, b) ((a >> 1) + (b >> 1) + (a & b & 1))
#define LANE_rhadd(a, b) ((a >> 1) + (b >> 1) + ((a | b) & 1))
#define LANE_clz(a) (!a ? BITS(E) : sizeof(E) == 8 ? __builtin_clzl(a) : __builtin_clz(a & MASK) - 32 + BITS(E))
#define LANE_ctz(a) (!a ? BITS(E) : sizeof(E) == 8 ? __builtin_ctzl(a) : __builtin_ctz(a))
#define LANE_popcount(a) __builtin_popcountl(a & MASK)
#define LANE_mul_hi(a, b) (E)(sizeof(E) == 8 ? (unsigned __int128)a * b >> 64 : (ulong)a * b >> BITS(E))
#define LANE_mad_hi(a, b, c) (LANE_mul_hi(a, b) + c)
#define LOW24(a) ((E)((uint)a << 8) >> 8)
#define LANE_mul24(a, b) (LOW24(a) * LOW24(b))
#define LANE_mad24(a, b, c) (LANE_mul24(a, b) + c)
#define LANE_rotate(a, b) (sizeof(E) == 8 ? __builtin_rotateleft64(a, b) : sizeof(E) == 4 \
    ? __builtin_rotateleft32(a, b) : sizeof(E) == 2 ? __builtin_rotateleft16(a, b) : __builtin_rotateleft8(a, b))
#define LANE_upsample(a, b) ((L)a << BITS(E) | b)

// Relations. True is 1 in a scalar and -1 in a vector.
#define LANE_isequal(a, b) TRUTH(a == b)
#define LANE_isnotequal(a, b) TRUTH(a != b)
#define LANE_isgreater(a, b) TRUTH(a > b)
#define LANE_isgreaterequal(a, b) TRUTH(a >= b)
#define LANE_isless(a, b) TRUTH(a < b)
#define LANE_islessequal(a, b) TRUTH(a <= b)
#define LANE_islessgreater(a, b) TRUTH(a < b || a > b)
#define LANE_isordered(a, b) TRUTH(a == a && b == b)
#define LANE_isunordered(a, b) TRUTH(a != a || b != b)
#define LANE_isnan(a) TRUTH(a != a)
#define LANE_isinf(a) TRUTH(__builtin_isinf(a))
#define LANE_isfinite(a) TRUTH(__builtin_isfinite(a))
#define LANE_isnormal(a) TRUTH(__builtin_isnormal(a))
#define LANE_signbit(a) TRUTH(C(copysign, 1, a) < 0)
#define WHOLE_any(a) ({ int r = 0; EACH(N) r |= AT(a, E, i) < 0; r; })
#define WHOLE_all(a) ({ int r = 1; EACH(N) r &= AT(a, E, i) < 0; r; })
#define LANE_select(a, b, c) ((N > 1 ? c >> (BITS(E) - 1) : c) ? b : a)
#define RAW(a) ((union { E value; ulong bits; }){.value = a}).bits
#define LANE_bitselect(a, b, c) \
    ((union { ulong bits; E value; }){.bits = (RAW(a) & ~RAW(c)) | (RAW(b) & RAW(c))}).value
