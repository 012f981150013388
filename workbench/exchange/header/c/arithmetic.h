/* ---- Python's arithmetic: division rounds down, and what has no value is a failure. ---- */

/* In the order of their spellings in wbi_apply. */
typedef enum {
    WBI_ADD,
    WBI_SUBTRACT,
    WBI_MULTIPLY,
    WBI_DIVIDE,
    WBI_POWER,
    WBI_FLOOR_DIVIDE,
    WBI_REMAINDER,
    WBI_LEFT,
    WBI_RIGHT,
    WBI_AND,
    WBI_OR,
    WBI_XOR
} wbi_operator;

WBI_FUNCTION void wbi_bound(wb_selection *s, double bits) {
    if (bits > 256) wbi_refuse(s, "the result would need more than 256 bits");
}

WBI_FUNCTION wbi_value wbi_complex_times(wbi_value a, wbi_value b) {
    /* Volatile, or a compiler may fuse a product with the sum and round otherwise. */
    const volatile double rr = a.re * b.re, ii = a.im * b.im, ri = a.re * b.im, ir = a.im * b.re;
    return wbi_complex(rr - ii, ri + ir);
}

WBI_FUNCTION wbi_value wbi_complex_ratio(wb_selection *s, wbi_value a, wbi_value b) {
    if (!wbi_truth(b)) wbi_refuse(s, "division by zero");
    if (fabs(b.re) >= fabs(b.im)) {
        const double slope = b.im / b.re, scale = b.re + b.im * slope;
        return wbi_complex((a.re + a.im * slope) / scale, (a.im - a.re * slope) / scale);
    }
    const double slope = b.re / b.im, scale = b.re * slope + b.im;
    return wbi_complex((a.re * slope + a.im) / scale, (a.im * slope - a.re) / scale);
}

WBI_FUNCTION wbi_value wbi_complex_power(wb_selection *s, wbi_value a, wbi_value b) {
    wbi_value result = wbi_complex(1, 0);
    if (b.im == 0 && b.re == floor(b.re) && fabs(b.re) <= 100) {
        for (int rest = (int)fabs(b.re); rest; rest /= 2, a = wbi_complex_times(a, a))
            if (rest % 2) result = wbi_complex_times(result, a);
        if (b.re <= 0) result = wbi_complex_ratio(s, wbi_complex(1, 0), result);
    } else if (!wbi_truth(a)) {
        if (b.im != 0 || b.re < 0) wbi_refuse(s, "zero has no such power");
        result = wbi_complex(0, 0);
    } else {
        const double radius = hypot(a.re, a.im), angle = atan2(a.im, a.re);
        double length = pow(radius, b.re), phase = angle * b.re;
        if (b.im != 0) length /= exp(angle * b.im), phase += b.im * log(radius);
        if (isinf(phase)) wbi_refuse(s, "the result is too large");
        result = wbi_complex(length * cos(phase), length * sin(phase));
    }
    if (isinf(result.re) || isinf(result.im)) wbi_refuse(s, "the result is too large");
    return result;
}

WBI_FUNCTION wbi_value wbi_on_floats(wb_selection *s, wbi_operator op, double a, double b) {
    if (op == WBI_ADD) return wbi_float(a + b);
    if (op == WBI_SUBTRACT) return wbi_float(a - b);
    if (op == WBI_MULTIPLY) return wbi_float(a * b);
    if (op == WBI_POWER) {
        if (!isfinite(a) || !isfinite(b)) return wbi_float(pow(a, b));
        if (a < 0 && b != floor(b))
            return wbi_complex_power(s, wbi_complex(a, 0), wbi_complex(b, 0));
        if (isinf(pow(a, b)))
            wbi_refuse(s, a == 0 ? "division by zero" : "the result is too large");
        return wbi_float(pow(a, b));
    }
    if (b == 0) wbi_refuse(s, "division by zero");
    if (op == WBI_DIVIDE) return wbi_float(a / b);
    double rest = fmod(a, b), quotient = (a - rest) / b;
    if (rest == 0) rest = copysign(0.0, b);
    else if ((rest < 0) != (b < 0)) rest += b, quotient -= 1;
    if (op == WBI_REMAINDER) return wbi_float(rest);
    if (quotient == 0) return wbi_float(copysign(0.0, a / b));
    return wbi_float(floor(quotient) +
                     (quotient - floor(quotient) > 0.5)); /* it may be just short */
}

WBI_FUNCTION wbi_value wbi_product(wb_selection *s, const wbi_value *a, const wbi_value *b) {
    if (!a->big && !b->big && fabs((double)a->whole * (double)b->whole) < 4e18)
        return wbi_int(a->whole * b->whole);
    const wbi_big x = wbi_widened(a), y = wbi_widened(b);
    if (wbi_big_bits(&x) + wbi_big_bits(&y) > WBI_MOST_BITS + 1) wbi_bound(s, WBI_MOST_BITS);
    return wbi_narrowed(s, wbi_big_times(&x, &y));
}

WBI_FUNCTION wbi_value wbi_whole_power(wb_selection *s, const wbi_value *a, const wbi_value *b) {
    const double exponent = wbi_real(b);
    if (exponent < 0) return wbi_on_floats(s, WBI_POWER, wbi_real(a), exponent);
    wbi_bound(s, (wbi_bits(a) - 1) * exponent);
    /* Only 0, 1 and -1 get here with a larger exponent, and for them its parity is enough. */
    const int count = exponent <= 256 ? (int)exponent : 2 + (int)(wbi_widened(b).limb[0] & 1);
    wbi_value result = wbi_int(1);
    for (int i = 0; i < count; ++i) result = wbi_product(s, &result, a);
    wbi_bound(s, wbi_bits(&result));
    return result;
}

WBI_FUNCTION wbi_value wbi_on_integers(wb_selection *s, wbi_operator op, const wbi_value *a,
                                       const wbi_value *b) {
    const int divides = op == WBI_DIVIDE || op == WBI_FLOOR_DIVIDE || op == WBI_REMAINDER;
    if (divides && !wbi_truth(*b)) wbi_refuse(s, "division by zero");
    if (op == WBI_POWER) return wbi_whole_power(s, a, b);
    if (op == WBI_MULTIPLY) {
        const wbi_value product = wbi_product(s, a, b);
        if (product.big) wbi_bound(s, wbi_bits(&product));
        return product;
    }
    if (!a->big && !b->big) {
        const int64_t p = a->whole, q = b->whole, sum = op == WBI_ADD ? p + q : p - q;
        if (op <= WBI_SUBTRACT && -WBI_SMALL < sum && sum < WBI_SMALL) return wbi_int(sum);
        if (divides && op != WBI_DIVIDE) {
            const int down = p % q && (p < 0) != (q < 0);
            return wbi_int(op == WBI_REMAINDER ? p % q + down * q : p / q - down);
        }
    }
    wbi_big x = wbi_widened(a), y = wbi_widened(b);
    if (op == WBI_DIVIDE) return wbi_float(wbi_big_ratio(&x, &y));
    if (op <= WBI_SUBTRACT) {
        wbi_big_add(&x, &y, op == WBI_SUBTRACT);
    } else if (divides) {
        const int opposite = wbi_big_negative(&x) != wbi_big_negative(&y);
        wbi_big rest = wbi_big_abs(&x);
        const wbi_big divisor = wbi_big_abs(&y), size = wbi_big_divide(&rest, &divisor);
        wbi_big quotient = wbi_big_of(-(opposite && wbi_big_bits(&rest)));
        wbi_big_add(&quotient, &size, opposite);
        if (op == WBI_FLOOR_DIVIDE) return wbi_narrowed(s, quotient);
        y = wbi_big_times(&quotient, &y);
        wbi_big_add(&x, &y, 1);
    } else if (op <= WBI_RIGHT) {
        const double count = wbi_real(b);
        if (count < 0) wbi_refuse(s, "negative shift count");
        if (op == WBI_LEFT) wbi_bound(s, count + wbi_big_bits(&x));
        x = wbi_big_shifted(&x, (int)(op == WBI_LEFT ? count : -fmin(count, 32 * WBI_LIMBS)));
    } else {
        for (int i = 0; i < WBI_LIMBS; ++i) {
            const uint32_t p = x.limb[i], q = y.limb[i];
            x.limb[i] = op == WBI_AND ? p & q : op == WBI_OR ? p | q : p ^ q;
        }
    }
    return wbi_narrowed(s, x);
}

WBI_FUNCTION wbi_value wbi_compute(wb_selection *s, wbi_operator op, const wbi_value *a,
                                   const wbi_value *b) {
    const wbi_kind kind = a->kind > b->kind ? a->kind : b->kind;
    if (kind == WBI_INT) return wbi_on_integers(s, op, a, b);
    if (kind == WBI_FLOAT && op <= WBI_REMAINDER)
        return wbi_on_floats(s, op, wbi_real(a), wbi_real(b));
    if (kind == WBI_COMPLEX && op <= WBI_POWER) {
        const wbi_value x = wbi_complex(wbi_real(a), a->im), y = wbi_complex(wbi_real(b), b->im);
        if (op == WBI_ADD) return wbi_complex(x.re + y.re, x.im + y.im);
        if (op == WBI_SUBTRACT) return wbi_complex(x.re - y.re, x.im - y.im);
        if (op == WBI_MULTIPLY) return wbi_complex_times(x, y);
        return op == WBI_DIVIDE ? wbi_complex_ratio(s, x, y) : wbi_complex_power(s, x, y);
    }
    if (op != WBI_ADD || a->kind != b->kind)
        wbi_refuse(s, "an operator has values of the wrong type");
    if (kind == WBI_WORD) return wbi_word(wbi_format(s, "%s%s", a->word, b->word));
    if (a->count + b->count > 4000) wbi_refuse(s, "a tuple would have more than 4000 items");
    wbi_value *items = WBI_NEW(s, wbi_value, a->count + b->count);
    for (size_t i = 0; i < a->count + b->count; ++i)
        items[i] = i < a->count ? a->items[i] : b->items[i - a->count];
    return wbi_tuple(items, a->count + b->count);
}

WBI_FUNCTION wbi_value wbi_negated(wb_selection *s, wbi_value a) {
    const wbi_value zero = wbi_int(0);
    if (a.kind == WBI_FLOAT) return wbi_float(-a.re);
    return a.kind == WBI_COMPLEX ? wbi_complex(-a.re, -a.im)
                                 : wbi_compute(s, WBI_SUBTRACT, &zero, &a);
}

WBI_FUNCTION wbi_value wbi_absolute(wb_selection *s, wbi_value a) {
    if (a.kind == WBI_INT) return wbi_real(&a) < 0 ? wbi_negated(s, a) : a;
    if (a.kind > WBI_COMPLEX) wbi_refuse(s, "abs needs a number");
    const double size = hypot(a.re, a.im);
    if (isinf(size) && isfinite(a.re) && isfinite(a.im)) wbi_refuse(s, "the result is too large");
    return wbi_float(size);
}

/* The least of `values` for a `side` of -1, the greatest for 1. A single one is looked into. */
WBI_FUNCTION wbi_value wbi_extreme(wb_selection *s, wbi_value values, int side) {
    if (values.count == 1 && values.items[0].kind == WBI_WORD) {
        const char *letter = values.items[0].word;
        wbi_value *room = NULL;
        values = wbi_tuple(NULL, 0);
        for (size_t length; *letter; letter += length) {
            for (length = 1; (letter[length] & 0xC0) == 0x80;) ++length;
            wbi_push(s, &values, &room, wbi_word(wbi_copy(s, letter, length)));
        }
    } else if (values.count == 1) {
        values = values.items[0];
    }
    if (!values.count) wbi_refuse(s, "min and max need values to choose from");
    const wbi_value *best = values.items;
    for (size_t i = 1; i < values.count; ++i)
        if (wbi_order(s, &values.items[i], best) == side) best = &values.items[i];
    return *best;
}
