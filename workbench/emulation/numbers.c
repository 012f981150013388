// Matrix instructions, and the conversions of small floats that a CPU may lack.
#include <math.h>

#include "threads.h"

// In the order of `_FORMATS` in products.py.
enum { FP32, XF32, FP64, FP16, BF16, INT8, INT32, FP8, BF8, AMD_FP8, AMD_BF8 };
#define AS(To, value) (((union { __typeof__(value) from; To to; }){value}).to)

// Of a float with a sign, `width` bits in all and this many of them in its fraction.
static float finite_value(unsigned bits, int width, int fraction, int bias) {
    const unsigned exponent = (bits & ((1 << (width - 1)) - 1)) >> fraction;
    const unsigned digits = (bits & ((1 << fraction) - 1)) | (exponent ? 1 << fraction : 0);
    const uint32_t unit = ((exponent ? exponent : 1) - bias - fraction + 127) << 23;
    return digits * AS(float, unit | bits >> (width - 1) << 31);
}

static float half_value(uint16_t bits) {
    if ((bits & 0x7C00) != 0x7C00) return finite_value(bits, 16, 10, 15);
    return bits & 0x3FF ? NAN : bits >> 15 ? -INFINITY : INFINITY;
}

// The nearest float of 16 bits, with ties to even.
static uint16_t rounded(double value, int fraction, int bias) {
    const int sign = signbit(value) ? 0x8000 : 0, infinite = 0x7FFF >> fraction << fraction;
    if (value != value) return 0x7FFF;
    int exponent = (int)(AS(uint64_t, value) >> 52 & 0x7FF) - 1023;
    if (exponent > bias) return sign | infinite;
    if (exponent < 1 - bias) exponent = 1 - bias;
    const double scaled = fabs(value) * AS(double, (uint64_t)(1023 + fraction - exponent) << 52);
    return sign | (((exponent + bias - 1) << fraction) + (int)(scaled + 0x1p52 - 0x1p52));
}

// LLVM calls these by name.
float __extendhfsf2(_Float16 value) { return half_value(AS(uint16_t, value)); }
double __extendhfdf2(_Float16 value) { return half_value(AS(uint16_t, value)); }
_Float16 __truncdfhf2(double value) { return AS(_Float16, rounded(value, 10, 15)); }
_Float16 __truncsfhf2(float value) { return AS(_Float16, rounded(value, 10, 15)); }
// These give a bfloat16, which travels in the same register as a half.
_Float16 __truncdfbf2(double value) { return AS(_Float16, rounded(value, 7, 127)); }
_Float16 __truncsfbf2(float value) { return AS(_Float16, rounded(value, 7, 127)); }

static double element(const void *registers, int slot, int format) {
    const uint8_t byte = ((const uint8_t *)registers)[slot];
    switch (format) {
    case FP32: return ((const float *)registers)[slot];
    case XF32: return AS(float, ((const uint32_t *)registers)[slot] & 0xFFFFE000);
    case FP64: return ((const double *)registers)[slot];
    case FP16: return half_value(((const uint16_t *)registers)[slot]);
    case BF16: return AS(float, (uint32_t)((const uint16_t *)registers)[slot] << 16);
    case INT8: return (int8_t)byte;
    case INT32: return ((const int32_t *)registers)[slot];
    case FP8: return (byte & 0x7F) == 0x7F ? NAN : finite_value(byte, 8, 3, 7);
    case BF8: return half_value(byte << 8);
    case AMD_FP8: return byte == 0x80 ? NAN : finite_value(byte, 8, 3, 8);
    default: return byte == 0x80 ? NAN : finite_value(byte, 8, 2, 16);
    }
}

void wb_multiply(const Product *p, Operands **lanes) {
    const int m = p->m, n = p->n, k = p->k, format = p->formats[2], *place = p->places;
    double a[p->blocks * m * k], b[p->blocks * k * n];
    for (int i = 0; i < p->blocks * m * k; ++i, ++place)
        a[i] = element(lanes[*place / 256]->a, *place % 256, p->formats[0]);
    for (int i = 0; i < p->blocks * k * n; ++i, ++place)
        b[i] = element(lanes[*place / 256]->b, *place % 256, p->formats[1]);
    for (int row = 0; row < p->blocks * m; ++row)
        for (int column = 0; column < n; ++column, ++place) {
            void *const registers = lanes[*place / 256]->c;
            const int slot = *place % 256;
            double sum = element(registers, slot, format);
            for (int i = 0; i < k; ++i) sum += a[row * k + i] * b[(row / m * k + i) * n + column];
            if (format == FP64) ((double *)registers)[slot] = sum;
            else if (format == INT32) ((uint32_t *)registers)[slot] = (int64_t)sum;
            else ((float *)registers)[slot] = sum;
        }
}
