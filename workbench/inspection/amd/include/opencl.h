// OpenCL C's types and constants. Clang declares the built-in functions by itself, but the one in
// ziglang comes without the header that they rest on, so every clang is given this one.
#pragma once

#include "basics.h"
typedef __INTPTR_TYPE__ intptr_t;

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define WB_LANES(T, lanes) typedef T T##lanes __attribute__((ext_vector_type(lanes)));
#define WB_VECTORS(T) WB_LANES(T, 2) WB_LANES(T, 3) WB_LANES(T, 4) WB_LANES(T, 8) WB_LANES(T, 16)
WB_VECTORS(char) WB_VECTORS(uchar) WB_VECTORS(short) WB_VECTORS(ushort) WB_VECTORS(int)
WB_VECTORS(uint) WB_VECTORS(long) WB_VECTORS(ulong) WB_VECTORS(half) WB_VECTORS(float)
WB_VECTORS(double)
#undef WB_VECTORS
#undef WB_LANES
#pragma OPENCL EXTENSION cl_khr_fp16 : disable

typedef uint cl_mem_fence_flags;
#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
#define CLK_IMAGE_MEM_FENCE 4
#define NULL ((void *)0)
int printf(__constant const char *, ...) __attribute__((format(printf, 1, 2)));

#if __OPENCL_C_VERSION__ >= 200
typedef enum memory_scope {
    memory_scope_work_item = __OPENCL_MEMORY_SCOPE_WORK_ITEM,
    memory_scope_sub_group = __OPENCL_MEMORY_SCOPE_SUB_GROUP,
    memory_scope_work_group = __OPENCL_MEMORY_SCOPE_WORK_GROUP,
    memory_scope_device = __OPENCL_MEMORY_SCOPE_DEVICE,
    memory_scope_all_svm_devices = __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES,
} memory_scope;
typedef enum memory_order {
    memory_order_relaxed = __ATOMIC_RELAXED,
    memory_order_acquire = __ATOMIC_ACQUIRE,
    memory_order_release = __ATOMIC_RELEASE,
    memory_order_acq_rel = __ATOMIC_ACQ_REL,
    memory_order_seq_cst = __ATOMIC_SEQ_CST,
} memory_order;
#define ATOMIC_VAR_INIT(value) (value)
// Clang declares the functions of a feature only if its macro is defined.
#define __opencl_subgroup_builtins 1
#define cl_khr_subgroup_shuffle 1
#define cl_khr_subgroup_shuffle_relative 1
#define __opencl_c_work_group_collective_functions 1
#define __opencl_c_atomic_order_acq_rel 1
#define __opencl_c_atomic_order_seq_cst 1
#define __opencl_c_atomic_scope_device 1
#define __opencl_c_generic_address_space 1
#endif
#ifndef __opencl_c_generic_address_space
#define __opencl_c_named_address_space_builtins 1
#endif

#define CHAR_BIT 8
#define SCHAR_MAX 127
#define SCHAR_MIN (-128)
#define CHAR_MAX SCHAR_MAX
#define CHAR_MIN SCHAR_MIN
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX __INT_MAX__
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX (~0u)
#define LONG_MAX __LONG_MAX__
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX (~0ul)
#define MAXFLOAT FLT_MAX
#define HUGE_VALF INFINITY
#define HUGE_VAL __builtin_inf()
#define HALF_MAX 65504.0h
#define HALF_MIN 0x1p-14h
#define HALF_EPSILON 0x1p-10h
#define FP_ILOGB0 INT_MIN
#define FP_ILOGBNAN INT_MAX
