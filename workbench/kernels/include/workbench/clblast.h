// The types and macros that CLBlast's kernel files take for granted, so that they can be
// included and tuned as they are.
//
// PRECISION picks the type: 16, 32 and 64 are half, single and double; 3232 and 6464 are single
// and double complex, held as two-lane vectors with the real part in x.
#ifndef WORKBENCH_CLBLAST_H
#define WORKBENCH_CLBLAST_H

#ifndef PRECISION
#define PRECISION 32
#endif

#pragma wb type real = complex64, real_arg = complex64 if PRECISION == 3232
#pragma wb type real = complex128, real_arg = complex128 if PRECISION == 6464
#pragma wb type real2 = complex64, real4 = complex64 if PRECISION == 3232
#pragma wb type real8 = complex64, real16 = complex64 if PRECISION == 3232
#pragma wb type real2 = complex128, real4 = complex128 if PRECISION == 6464
#pragma wb type real8 = complex128, real16 = complex128 if PRECISION == 6464

#if PRECISION == 16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define WB_PART half
#elif PRECISION == 32 || PRECISION == 3232
#define WB_PART float
#elif PRECISION == 64 || PRECISION == 6464
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define WB_PART double
#else
#error "PRECISION must be 16, 32, 64, 3232 or 6464"
#endif

#define WB_PASTE(type, lanes) type##lanes
#define WB_VECTOR(type, lanes) WB_PASTE(type, lanes)

#define ZERO ((WB_PART)0)
#define ONE ((WB_PART)1)
#define INLINE_FUNC static inline

typedef WB_PART singlereal;

#if PRECISION == 3232 || PRECISION == 6464
typedef WB_VECTOR(WB_PART, 2) real;
// Their lanes are whole complex numbers, under the names that a vector's lanes have.
typedef struct { real x, y; } real2;
typedef struct { real x, y, z, w; } real4;
typedef struct { real s0, s1, s2, s3, s4, s5, s6, s7; } real8;
typedef struct { real s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, sA, sB, sC, sD, sE, sF; } real16;
#define WB_ONE ((real)(ONE, ZERO))
#define WB_OVER(a, b) (WB_TIMES(a, (real)((b).x, -(b).y)) / ((b).x * (b).x + (b).y * (b).y))
#define WB_TIMES(a, b) ((real)((a).x * (b).x - (a).y * (b).y, (a).x * (b).y + (a).y * (b).x))
#define IsZero(a) ((a).x == ZERO && (a).y == ZERO)
#define COMPLEX_CONJUGATE(a) ((a).y = -(a).y)
#define ImagToZero(a) ((a).y = ZERO)
#else
typedef WB_PART real;
typedef WB_VECTOR(WB_PART, 2) real2;
typedef WB_VECTOR(WB_PART, 4) real4;
typedef WB_VECTOR(WB_PART, 8) real8;
typedef WB_VECTOR(WB_PART, 16) real16;
#define WB_ONE ONE
#define WB_OVER(a, b) ((a) / (b))
#define WB_TIMES(a, b) ((a) * (b))
#define IsZero(a) ((a) == ZERO)
#define COMPLEX_CONJUGATE(a) ((void)0)
#define ImagToZero(a) ((void)0)
#endif

// OpenCL can't pass a half by value, so alpha and beta arrive as floats there.
#if PRECISION == 16
typedef float real_arg;
#else
typedef real real_arg;
#endif
#define GetRealArg(a) ((real)(a))

#define SetToZero(a) ((a) = (real)(ZERO))
#define SetToOne(a) ((a) = WB_ONE)
#define Add(sum, a, b) ((sum) = (a) + (b))
#define Subtract(difference, a, b) ((difference) = (a) - (b))
#define Multiply(product, a, b) ((product) = WB_TIMES(a, b))
#define MultiplyAdd(sum, a, b) ((sum) += WB_TIMES(a, b))
#define MultiplySubtract(sum, a, b) ((sum) -= WB_TIMES(a, b))
#define AXPBY(result, alpha, x, beta, y) ((result) = WB_TIMES(alpha, x) + WB_TIMES(beta, y))
#define DivideFull(quotient, a, b) ((quotient) = WB_OVER(a, b))
#define AbsoluteValue(a) ((a) = fabs(a))
#define Negate(a) ((a) = -(a))

#ifndef LOCAL_PTR
#define LOCAL_PTR __local
#endif
#ifndef SMALLEST
#define SMALLEST (PRECISION == 16 ? -1.0e14f : -1.0e37f)
#endif

// Which tile a work-group takes. CLBlast can also deal the tiles out diagonally, which isn't here.
INLINE_FUNC int GetGroupID0(void) { return get_group_id(0); }
INLINE_FUNC int GetGroupID1(void) { return get_group_id(1); }

#endif
