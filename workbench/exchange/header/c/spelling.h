/* ---- Reading and writing values, and lists such as "m=8, T=half, name='a, b'". ---- */

/* The end of the decimal number that starts here, or NULL. */
WBI_FUNCTION const char *wbi_read_real(wb_selection *s, const char *at, double *real) {
    wbi_text digits =
        wbi_new_text(s, 47); /* without the point, which strtod takes from the locale */
    long exponent = 0;
    int seen = 0, point = 0;
    if (*at == '-' || *at == '+') wbi_append(s, &digits, at++, 1);
    for (; wbi_is_digit(*at) || (*at == '.' && !point); ++at) {
        if (*at == '.') point = 1;
        else wbi_append(s, &digits, at, 1), exponent -= point, seen = 1;
    }
    if (!seen) return NULL;
    if (wbi_lower(*at) == 'e' && wbi_is_digit(at[1 + (at[1] == '-' || at[1] == '+')])) {
        char *end;
        exponent += (long)fmax(-1e6, fmin(1e6, (double)strtol(at + 1, &end, 10)));
        at = end;
    }
    wbi_print(s, &digits, "e%ld", exponent);
    *real = strtod(digits.data, NULL);
    return at;
}

WBI_FUNCTION int wbi_read_integer(wb_selection *s, const char *at, const char *end,
                                  wbi_value *value) {
    const int negative = *at == '-';
    at += negative || *at == '+';
    const int hex = end - at > 2 && at[0] == '0' && wbi_lower(at[1]) == 'x';
    const wbi_value base = wbi_int(hex ? 16 : 10);
    if (at >= end) return 0;
    *value = wbi_int(0);
    for (at += 2 * hex; at < end; ++at) {
        const int c = wbi_lower(*at);
        if (!wbi_is_digit(*at) && !(hex && c >= 'a' && c <= 'f')) return 0;
        const int digit = c <= '9' ? c - '0' : c - 'a' + 10;
        if (!value->big && value->whole < WBI_SMALL / 32) {
            value->whole = value->whole * base.whole + digit;
        } else {
            const wbi_value scaled = wbi_product(s, value, &base), last = wbi_int(digit);
            *value = wbi_on_integers(s, WBI_ADD, &scaled, &last);
        }
    }
    if (negative) *value = wbi_negated(s, *value);
    return 1;
}

/* Whether all of this text is a number: 12, 0x1F, 1.5e3, 2j or 1-2j. */
WBI_FUNCTION int wbi_read_number(wb_selection *s, const char *at, const char *end,
                                 wbi_value *value) {
    double re = 0, im = 0;
    if (wbi_is_letter(*at)) return 0;
    if (wbi_read_integer(s, at, end, value)) return 1;
    if (!(at = wbi_read_real(s, at, &re))) return 0;
    *value = wbi_float(re);
    if (at == end) return 1;
    if (*at == '+' || *at == '-') at = wbi_read_real(s, at, &im);
    else im = re, re = 0;
    *value = wbi_complex(re, im);
    return at && *at == 'j' && at + 1 == end;
}

/* A word in single quotes, where a backslash takes the next character as it is. */
WBI_FUNCTION const char *wbi_read_quoted(wb_selection *s, const char **at) {
    wbi_text word = wbi_new_text(s, 15);
    for (++*at; **at != '\''; ++*at) {
        *at += **at == '\\';
        if (!**at) wbi_refuse(s, "A quote is not closed.");
        wbi_append(s, &word, *at, 1);
    }
    ++*at;
    return word.data;
}

WBI_FUNCTION const char *wbi_past_spaces(const char *at) {
    while (wbi_is_space(*at)) ++at;
    return at;
}

WBI_FUNCTION wbi_value wbi_read_item(wb_selection *s, const char **at) {
    wbi_value value;
    if (*(*at = wbi_past_spaces(*at)) == '\'') return wbi_word(wbi_read_quoted(s, at));
    const char *start = *at, *end = *at += strcspn(*at, ",)");
    while (end > start && wbi_is_space(end[-1])) --end;
    if (end == start) wbi_refuse(s, "A value is missing. Write the list as a=1,b=2.");
    if (wbi_read_number(s, start, end, &value)) return value;
    return wbi_word(wbi_copy(s, start, (size_t)(end - start)));
}

WBI_FUNCTION wbi_pair *wbi_read_list(wb_selection *s, const char *text) {
    wbi_pair *list = NULL;
    for (const char *at = text; *(at += strspn(at, ", \t\n"));) {
        const size_t length = strcspn(at, "=,");
        const int quoted = *at == '\'';
        const char *name = quoted ? wbi_read_quoted(s, &at) : wbi_trimmed(s, at, length);
        if (!quoted) at += length;
        if (*at != '=')
            wbi_fail(s, WB_BAD_INPUT, "'%s' is not NAME=VALUE. Write the list as a=1,b=2.", name);
        if (wbi_get(list, name))
            wbi_fail(s, WB_BAD_INPUT, "'%s' is given twice in '%s'.", name, text);
        wbi_value value = wbi_tuple(NULL, 0), *room = NULL;
        if (*(at = wbi_past_spaces(at + 1)) == '(') {
            do ++at, wbi_push(s, &value, &room, wbi_read_item(s, &at));
            while (*at == ',');
            if (*at++ != ')') wbi_fail(s, WB_BAD_INPUT, "A bracket is not closed in '%s'.", text);
        } else {
            value = wbi_read_item(s, &at);
        }
        if (*(at = wbi_past_spaces(at)) && *at != ',')
            wbi_fail(s, WB_BAD_INPUT, "A comma is missing before '%s'.", at);
        wbi_set(s, &list, name, value);
    }
    return list;
}

/* As Python writes a float: the fewest digits that read back the same. */
WBI_FUNCTION void wbi_write_real(wb_selection *s, wbi_text *text, double real, const char *whole) {
    char spelt[48], digits[24] = "";
    int count = 0, exponent = 0;
    if (signbit(real) && !isnan(real)) wbi_put(s, text, "-");
    if (!isfinite(real = fabs(real))) {
        wbi_put(s, text, isnan(real) ? "nan" : "inf");
        return;
    }
    for (int places = 0, found = 0; places <= 16 && !found; ++places) {
        unsigned long long nearest = 0;
        const char *at = spelt;
        snprintf(spelt, sizeof spelt, "%.*e", places, real);
        for (; *at != 'e'; ++at)
            if (wbi_is_digit(*at)) nearest = 10 * nearest + (unsigned)(*at - '0');
        exponent = atoi(at + 1);
        /* Above a power of two the doubles lie wider apart, so the next decimal may fit too. */
        for (unsigned step = 0; step < 2 && !found; ++step) {
            count = snprintf(digits, sizeof digits, "%llu", nearest + step);
            snprintf(spelt, sizeof spelt, "%se%d", digits, exponent - places);
            found = strtod(spelt, NULL) == real;
        }
    }
    if (exponent < -4 || exponent >= 16)
        wbi_print(s, text, "%c%s%se%+03d", digits[0], count > 1 ? "." : "", digits + 1, exponent);
    else if (exponent < 0) wbi_print(s, text, "0.%.*s%s", -exponent - 1, "000", digits);
    else if (count > exponent + 1)
        wbi_print(s, text, "%.*s.%s", exponent + 1, digits, digits + exponent + 1);
    else wbi_print(s, text, "%s%.*s%s", digits, exponent + 1 - count, "000000000000000", whole);
}

/* A value as C source. */
WBI_FUNCTION void wbi_write(wb_selection *s, wbi_text *text, const wbi_value *a) {
    if (a->kind == WBI_WORD) {
        wbi_put(s, text, a->word);
    } else if (a->kind == WBI_TUPLE) {
        for (size_t i = 0; i < a->count; ++i)
            wbi_put(s, text, i ? ", " : ""), wbi_write(s, text, &a->items[i]);
    } else if (a->kind == WBI_FLOAT) {
        wbi_write_real(s, text, a->re, ".0");
    } else if (a->kind == WBI_COMPLEX) {
        const int both = a->re != 0 || signbit(a->re);
        if (both) {
            wbi_put(s, text, "(");
            wbi_write_real(s, text, a->re, "");
            if (!signbit(a->im) || isnan(a->im)) wbi_put(s, text, "+");
        }
        wbi_write_real(s, text, a->im, "");
        wbi_put(s, text, both ? "j)" : "j");
    } else if (a->big) {
        const wbi_big unit = wbi_big_of(1000000000);
        wbi_big rest = wbi_big_abs(a->big);
        const wbi_value head = wbi_narrowed(s, wbi_big_divide(&rest, &unit));
        if (wbi_big_negative(a->big)) wbi_put(s, text, "-");
        wbi_write(s, text, &head);
        wbi_print(s, text, "%09lu", (unsigned long)rest.limb[0]);
    } else {
        char digits[24], *first = digits + sizeof digits;
        int64_t rest = a->whole < 0 ? -a->whole : a->whole;
        do *--first = (char)('0' + rest % 10);
        while (rest /= 10);
        if (a->whole < 0) *--first = '-';
        wbi_append(s, text, first, (size_t)(digits + sizeof digits - first));
    }
}

WBI_FUNCTION const char *wbi_spelt(wb_selection *s, const wbi_value *a) {
    wbi_text text = wbi_new_text(s, 31);
    wbi_write(s, &text, a);
    return text.data;
}

WBI_FUNCTION const char *wbi_described(wb_selection *s, const wbi_pair *list) {
    wbi_text text = wbi_new_text(s, 127);
    for (; list; list = list->next) {
        const int several = list->value.kind == WBI_TUPLE;
        wbi_put(s, &text, list->name);
        wbi_put(s, &text, several ? "=(" : "=");
        wbi_write(s, &text, &list->value);
        wbi_put(s, &text, several ? ")" : "");
        wbi_put(s, &text, list->next ? ", " : "");
    }
    return text.data;
}
