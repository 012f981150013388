/* ---- Whole numbers beyond 64 bits, in two's complement, the lowest limb first. ---- */

/* The limbs leave room to scale the largest number for an exact quotient. */
enum { WBI_MOST_BITS = 512, WBI_LIMBS = 20 };

typedef struct {
    uint32_t limb[WBI_LIMBS];
} wbi_big;

WBI_FUNCTION wbi_big wbi_big_of(int64_t number) {
    wbi_big a;
    memset(&a, number < 0 ? 0xFF : 0, sizeof a);
    a.limb[0] = (uint32_t)number;
    a.limb[1] = (uint32_t)((uint64_t)number >> 32);
    return a;
}

WBI_FUNCTION uint64_t wbi_big_low(const wbi_big *a) {
    return (uint64_t)a->limb[1] << 32 | a->limb[0];
}

WBI_FUNCTION int wbi_big_negative(const wbi_big *a) { return (int)(a->limb[WBI_LIMBS - 1] >> 31); }

WBI_FUNCTION void wbi_big_add(wbi_big *a, const wbi_big *b, int subtract) {
    uint64_t carry = subtract != 0;
    for (int i = 0; i < WBI_LIMBS; ++i, carry >>= 32) {
        carry += (uint64_t)a->limb[i] + (subtract ? ~b->limb[i] : b->limb[i]);
        a->limb[i] = (uint32_t)carry;
    }
}

WBI_FUNCTION wbi_big wbi_big_abs(const wbi_big *a) {
    wbi_big result = wbi_big_of(0);
    wbi_big_add(&result, a, wbi_big_negative(a));
    return result;
}

/* The length of its magnitude. */
WBI_FUNCTION int wbi_big_bits(const wbi_big *a) {
    const wbi_big size = wbi_big_abs(a);
    int top = WBI_LIMBS - 1, bits = 0;
    while (top && !size.limb[top]) --top;
    while (bits < 32 && size.limb[top] >> bits) ++bits;
    return 32 * top + bits;
}

WBI_FUNCTION int wbi_big_order(const wbi_big *a, const wbi_big *b) {
    if (wbi_big_negative(a) != wbi_big_negative(b)) return wbi_big_negative(a) ? -1 : 1;
    for (int i = WBI_LIMBS - 1; i >= 0; --i)
        if (a->limb[i] != b->limb[i]) return a->limb[i] < b->limb[i] ? -1 : 1;
    return 0;
}

WBI_FUNCTION wbi_big wbi_big_times(const wbi_big *a, const wbi_big *b) {
    wbi_big product = wbi_big_of(0);
    for (int i = 0; i < WBI_LIMBS; ++i) {
        uint64_t carry = 0;
        for (int j = 0; i + j < WBI_LIMBS; ++j, carry >>= 32) {
            carry += (uint64_t)a->limb[i] * b->limb[j] + product.limb[i + j];
            product.limb[i + j] = (uint32_t)carry;
        }
    }
    return product;
}

/* a * 2**count, rounded down. */
WBI_FUNCTION wbi_big wbi_big_shifted(const wbi_big *a, int count) {
    const int rest = (-count % 32 + 32) % 32, whole = (-count - rest) / 32;
    const uint32_t sign = wbi_big_negative(a) ? 0xFFFFFFFFu : 0;
    wbi_big result;
    for (int i = 0; i < WBI_LIMBS; ++i) {
        uint64_t pair = 0;
        for (int at = i + whole + 1; at >= i + whole; --at)
            pair = pair << 32 | (at < 0 ? 0 : at < WBI_LIMBS ? a->limb[at] : sign);
        result.limb[i] = (uint32_t)(pair >> rest);
    }
    return result;
}

/* Divide magnitudes. `rest` starts as the dividend. */
WBI_FUNCTION wbi_big wbi_big_divide(wbi_big *rest, const wbi_big *divisor) {
    wbi_big quotient = wbi_big_of(0);
    for (int bit = wbi_big_bits(rest) - wbi_big_bits(divisor); bit >= 0; --bit) {
        const wbi_big part = wbi_big_shifted(divisor, bit);
        if (wbi_big_order(rest, &part) < 0) continue;
        wbi_big_add(rest, &part, 1);
        quotient.limb[bit / 32] |= (uint32_t)1 << bit % 32;
    }
    return quotient;
}

/* The nearest double. Whatever lies below the top 64 bits only breaks a tie. */
WBI_FUNCTION double wbi_big_real(const wbi_big *a) {
    const int bits = wbi_big_bits(a), dropped = bits > 64 ? bits - 64 : 0;
    const wbi_big size = wbi_big_abs(a), top = wbi_big_shifted(&size, -dropped);
    const wbi_big kept = wbi_big_shifted(&top, dropped);
    const double real = ldexp((double)(wbi_big_low(&top) | !!wbi_big_order(&kept, &size)), dropped);
    return wbi_big_negative(a) ? -real : real;
}

/* The double nearest to a / b. */
WBI_FUNCTION double wbi_big_ratio(const wbi_big *a, const wbi_big *b) {
    const int lack = 66 + wbi_big_bits(b) - wbi_big_bits(a), scale = lack > 0 ? lack : 0;
    const wbi_big dividend = wbi_big_abs(a), divisor = wbi_big_abs(b);
    wbi_big rest = wbi_big_shifted(&dividend, scale), quotient = wbi_big_divide(&rest, &divisor);
    quotient.limb[0] |= wbi_big_bits(&rest) != 0;
    const double ratio = ldexp(wbi_big_real(&quotient), -scale);
    return wbi_big_negative(a) != wbi_big_negative(b) ? -ratio : ratio;
}

/* A double that is whole and has at most WBI_MOST_BITS. */
WBI_FUNCTION wbi_big wbi_big_from_real(double real) {
    int exponent;
    const wbi_big digits = wbi_big_of((int64_t)ldexp(frexp(real, &exponent), 53));
    return wbi_big_shifted(&digits, exponent - 53);
}
