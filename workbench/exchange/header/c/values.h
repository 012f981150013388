/* ---- The values of directives, which are Python's. A truth value is the number 0 or 1. ---- */

typedef enum { WBI_INT, WBI_FLOAT, WBI_COMPLEX, WBI_WORD, WBI_TUPLE } wbi_kind;

typedef struct wbi_value {
    wbi_kind kind;
    int64_t whole;
    const wbi_big *big; /* in place of `whole`, from 2**62 on */
    double re, im;
    const char *word;
    const struct wbi_value *items;
    size_t count;
} wbi_value;

/* A list of named values. */
typedef struct wbi_pair {
    const char *name;
    wbi_value value;
    struct wbi_pair *next;
} wbi_pair;

#define WBI_SMALL ((int64_t)1 << 62)

WBI_FUNCTION WBI_NO_RETURN void wbi_refuse(wb_selection *s, const char *reason) {
    wbi_fail(s, WB_BAD_INPUT, "%s", reason);
}

/* `whole` is less than WBI_SMALL in size. */
WBI_FUNCTION wbi_value wbi_int(int64_t whole) {
    wbi_value value = {WBI_INT, whole, NULL, 0, 0, NULL, NULL, 0};
    return value;
}

WBI_FUNCTION wbi_value wbi_complex(double re, double im) {
    wbi_value value = {WBI_COMPLEX, 0, NULL, re, im, NULL, NULL, 0};
    return value;
}

WBI_FUNCTION wbi_value wbi_float(double re) {
    wbi_value value = {WBI_FLOAT, 0, NULL, re, 0, NULL, NULL, 0};
    return value;
}

WBI_FUNCTION wbi_value wbi_word(const char *word) {
    wbi_value value = {WBI_WORD, 0, NULL, 0, 0, word, NULL, 0};
    return value;
}

WBI_FUNCTION wbi_value wbi_tuple(const wbi_value *items, size_t count) {
    wbi_value value = {WBI_TUPLE, 0, NULL, 0, 0, NULL, items, count};
    return value;
}

/* Add an item to a tuple that is being made. Its room doubles at each power of two. */
WBI_FUNCTION void wbi_push(wb_selection *s, wbi_value *tuple, wbi_value **room, wbi_value item) {
    const size_t count = tuple->count++;
    if (!count || (count >= 2 && !(count & (count - 1)))) {
        *room = WBI_NEW(s, wbi_value, count ? 2 * count : 2);
        for (size_t i = 0; i < count; ++i) (*room)[i] = tuple->items[i];
        tuple->items = *room;
    }
    (*room)[count] = item;
}

WBI_FUNCTION wbi_big wbi_widened(const wbi_value *a) {
    return a->big ? *a->big : wbi_big_of(a->whole);
}

WBI_FUNCTION wbi_value wbi_narrowed(wb_selection *s, wbi_big big) {
    const int bits = wbi_big_bits(&big);
    if (bits <= 62) return wbi_int((int64_t)wbi_big_low(&big));
    if (bits > WBI_MOST_BITS) wbi_refuse(s, "the result would need more than 512 bits");
    wbi_value value = wbi_int(0);
    value.big = (const wbi_big *)memcpy(WBI_NEW(s, wbi_big, 1), &big, sizeof big);
    return value;
}

WBI_FUNCTION int wbi_bits(const wbi_value *a) {
    const wbi_big big = wbi_widened(a);
    return wbi_big_bits(&big);
}

WBI_FUNCTION double wbi_real(const wbi_value *a) {
    return a->kind != WBI_INT ? a->re : a->big ? wbi_big_real(a->big) : (double)a->whole;
}

/* Make `a` an integer, if it is a number without a fraction. */
WBI_FUNCTION int wbi_make_whole(wb_selection *s, wbi_value *a) {
    if (a->kind == WBI_FLOAT && a->re == floor(a->re) && fabs(a->re) < ldexp(1, WBI_MOST_BITS))
        *a = wbi_narrowed(s, wbi_big_from_real(a->re));
    return a->kind == WBI_INT;
}

WBI_FUNCTION int wbi_truth(wbi_value a) {
    return a.whole || a.big || a.re != 0 || a.im != 0 || (a.word && *a.word) || a.count;
}

enum { WBI_UNORDERED = 2 };

/* -1, 0, 1 or WBI_UNORDERED for integers and floats, without rounding either. */
WBI_FUNCTION int wbi_real_order(const wbi_value *a, const wbi_value *b) {
    if (a->kind == WBI_INT && b->kind == WBI_INT && !a->big && !b->big)
        return (a->whole > b->whole) - (a->whole < b->whole);
    const double x = wbi_real(a), y = wbi_real(b);
    if (x != y) return x < y ? -1 : x > y ? 1 : (int)WBI_UNORDERED;
    if (a->kind != WBI_INT && b->kind != WBI_INT) return 0;
    const wbi_big p = a->kind == WBI_INT ? wbi_widened(a) : wbi_big_from_real(x);
    const wbi_big q = b->kind == WBI_INT ? wbi_widened(b) : wbi_big_from_real(y);
    return wbi_big_order(&p, &q);
}

WBI_FUNCTION int wbi_equal(const wbi_value *a, const wbi_value *b) {
    if (a->kind <= WBI_COMPLEX && b->kind <= WBI_COMPLEX)
        return a->im == b->im && !wbi_real_order(a, b);
    if (a->kind != b->kind || a->count != b->count) return 0;
    for (size_t i = 0; i < a->count; ++i)
        if (!wbi_equal(&a->items[i], &b->items[i])) return 0;
    return a->kind == WBI_TUPLE || wbi_same(a->word, b->word);
}

WBI_FUNCTION int wbi_order(wb_selection *s, const wbi_value *a, const wbi_value *b) {
    if (a->kind <= WBI_FLOAT && b->kind <= WBI_FLOAT) return wbi_real_order(a, b);
    if (a->kind != b->kind || a->kind == WBI_COMPLEX) wbi_refuse(s, "these values have no order");
    if (a->kind == WBI_WORD) {
        const int order = strcmp(a->word, b->word);
        return (order > 0) - (order < 0);
    }
    for (size_t i = 0; i < a->count && i < b->count; ++i)
        if (!wbi_equal(&a->items[i], &b->items[i])) return wbi_order(s, &a->items[i], &b->items[i]);
    return (a->count > b->count) - (a->count < b->count);
}

/* The item of a tuple that equals `a`, or NULL. */
WBI_FUNCTION const wbi_value *wbi_among(const wbi_value *a, const wbi_value *tuple) {
    for (size_t i = 0; i < tuple->count; ++i)
        if (wbi_equal(a, &tuple->items[i])) return &tuple->items[i];
    return NULL;
}

WBI_FUNCTION const wbi_value *wbi_get(const wbi_pair *list, const char *name) {
    for (; list; list = list->next)
        if (wbi_same(list->name, name)) return &list->value;
    return NULL;
}

WBI_FUNCTION wbi_pair *wbi_before(wb_selection *s, wbi_pair *list, const char *name,
                                  wbi_value value) {
    wbi_pair *pair = WBI_NEW(s, wbi_pair, 1);
    pair->name = name;
    pair->value = value;
    pair->next = list;
    return pair;
}

/* As in a dict, a name keeps its place and takes the latest value. */
WBI_FUNCTION void wbi_set(wb_selection *s, wbi_pair **list, const char *name, wbi_value value) {
    while (*list && !wbi_same((*list)->name, name)) list = &(*list)->next;
    if (*list) (*list)->value = value;
    else *list = wbi_before(s, NULL, name, value);
}

WBI_FUNCTION int wbi_within(const wbi_pair *part, const wbi_pair *all) {
    for (; part; part = part->next) {
        const wbi_value *other = wbi_get(all, part->name);
        if (!other || !wbi_equal(&part->value, other)) return 0;
    }
    return 1;
}
