/* ---- Expressions. They are stored with the operator first: (* (cdiv n WG) WG). ---- */

typedef struct {
    const wbi_source *source; /* NULL where only `known` has values */
    wbi_pair *known;          /* the first of a name counts */
} wbi_scope;

WBI_FUNCTION const wbi_value *wbi_find(wb_selection *s, wbi_scope *scope, const char *name);

WBI_FUNCTION size_t wbi_token(const char *at) {
    size_t length = 0;
    while (at[length] && at[length] != ' ' && at[length] != ')') ++length;
    return length;
}

/* Move past the rest of a bracket without evaluating it, or only past its `next` expression. */
WBI_FUNCTION void wbi_skip(wb_selection *s, const char **at, int next) {
    *at += next;
    for (int depth = 0; depth || (**at != ')' && !(next && **at == ' '));) {
        if (**at == '\'') wbi_read_quoted(s, at);
        else depth += (**at == '(') - (**at == ')'), ++*at;
    }
}

/* 1 or 0; or -1 if `op` is no comparison. */
WBI_FUNCTION int wbi_compare(wb_selection *s, const char *op, size_t length, const wbi_value *a,
                             const wbi_value *b) {
    if (*op == '=' || *op == '!') return wbi_equal(a, b) == (*op == '=');
    if ((*op == '<' || *op == '>') && op[1] != op[0]) {
        const int order = wbi_order(s, a, b);
        return order == (*op == '<' ? -1 : 1) || (!order && length == 2);
    }
    if (!wbi_spells(op, length, "in") && !wbi_spells(op, length, "not-in")) return -1;
    if (b->kind == WBI_TUPLE) return !wbi_among(a, b) == (*op == 'n');
    if (a->kind != WBI_WORD || b->kind != WBI_WORD)
        wbi_refuse(s, "'in' needs a tuple, or two words");
    return !strstr(b->word, a->word) == (*op == 'n');
}

WBI_FUNCTION wbi_value wbi_apply(wb_selection *s, const char *op, size_t length, wbi_value all) {
    static const char *const operators[] = {"+", "-",  "*",  "/", "**", "//",
                                            "%", "<<", ">>", "&", "|",  "^"};
    const wbi_value *a = all.items, ones = wbi_int(-1);
    if (*op == ',') return all;
    if (*op == 'm') return wbi_extreme(s, all, op[1] == 'a' ? 1 : -1);
    if (all.count == 1) {
        if (*op == '-') return wbi_negated(s, *a);
        if (*op == '+' && a->kind <= WBI_COMPLEX) return *a;
        if (*op == '~') return wbi_compute(s, WBI_XOR, a, &ones);
        if (wbi_spells(op, length, "not")) return wbi_int(!wbi_truth(*a));
        if (wbi_spells(op, length, "abs")) return wbi_absolute(s, *a);
    } else if (all.count == 2) {
        for (int i = WBI_ADD; i <= WBI_XOR; ++i)
            if (wbi_spells(op, length, operators[i]))
                return wbi_compute(s, (wbi_operator)i, a, a + 1);
        if (wbi_spells(op, length, "cdiv")) {
            const wbi_value negative = wbi_negated(s, *a);
            return wbi_negated(s, wbi_compute(s, WBI_FLOOR_DIVIDE, &negative, a + 1));
        }
        const int answer = wbi_compare(s, op, length, a, a + 1);
        if (answer >= 0) return wbi_int(answer);
    }
    wbi_fail(s, WB_BAD_INPUT, "%.*s can't take these values", (int)length, op);
}

/* Evaluate the expression at `*at`, and move past it. */
WBI_FUNCTION wbi_value wbi_next(wb_selection *s, wbi_scope *scope, const char **at) {
    wbi_value value = wbi_tuple(NULL, 0);
    *at += **at == ' ';
    if (**at == '\'') return wbi_word(wbi_read_quoted(s, at));
    const int bracket = **at == '(';
    const char *op = *at + bracket;
    const size_t length = wbi_token(op);
    *at = op + length;
    if (!bracket) {
        if (wbi_read_number(s, op, *at, &value)) return value;
        const char *name = wbi_copy(s, op, length);
        const wbi_value *found = wbi_find(s, scope, name);
        if (!found) wbi_fail(s, WB_BAD_INPUT, "'%s' has no value here", name);
        return *found;
    }
    if (wbi_spells(op, length, "if")) {
        if (!wbi_truth(wbi_next(s, scope, at))) wbi_skip(s, at, 1);
        value = wbi_next(s, scope, at);
    } else if (wbi_spells(op, length, "and") || wbi_spells(op, length, "or")) {
        do value = wbi_next(s, scope, at);
        while (**at != ')' && wbi_truth(value) == (*op == 'a'));
    } else if (wbi_spells(op, length, "chain")) { /* (chain 0 <= i < n) */
        wbi_value left = wbi_next(s, scope, at);
        do {
            const char *test = *at + 1;
            *at = test + wbi_token(test);
            const wbi_value right = wbi_next(s, scope, at);
            value = wbi_int(wbi_compare(s, test, wbi_token(test), &left, &right));
            left = right;
        } while (**at != ')' && value.whole);
    } else {
        for (wbi_value *room = NULL; **at != ')';)
            wbi_push(s, &value, &room, wbi_next(s, scope, at));
        value = wbi_apply(s, op, length, value);
    }
    wbi_skip(s, at, 0);
    ++*at;
    return value;
}

WBI_FUNCTION wbi_value wbi_evaluate(wb_selection *s, wbi_scope *scope, const char *expression) {
    const wbi_value value = wbi_next(s, scope, &expression);
    size_t letters = 0;
    for (const char *at = value.word; at && *at; ++at) letters += (*at & 0xC0) != 0x80;
    if (letters > 4000) wbi_refuse(s, "a word would have more than 4000 letters");
    return value;
}

WBI_FUNCTION int wbi_holds(wb_selection *s, wbi_scope *scope, const char *condition) {
    return !*condition || wbi_truth(wbi_evaluate(s, scope, condition));
}

/* The first directive of a kind and name, or NULL. */
WBI_FUNCTION const wbi_directive *wbi_declared(const wbi_source *source, int kinds,
                                               const char *name) {
    for (const wbi_directive *d = source->directives; d->kind; ++d)
        if ((d->kind & kinds) && wbi_same(d->name, name)) return d;
    return NULL;
}

/* The last of them whose condition holds, or NULL. All conditions must have a value. */
WBI_FUNCTION const wbi_directive *wbi_standing(wb_selection *s, wbi_scope *scope, int kinds,
                                               const char *name) {
    const wbi_directive *last = NULL;
    for (const wbi_directive *d = scope->source->directives; d->kind; ++d)
        if ((d->kind & kinds) && wbi_same(d->name, name) && wbi_holds(s, scope, d->condition))
            last = d;
    return last;
}

/* A name's value, or NULL. Each `let` and `arg` is worked out when first read. */
WBI_FUNCTION const wbi_value *wbi_find(wb_selection *s, wbi_scope *scope, const char *name) {
    const wbi_value *known = wbi_get(scope->known, name);
    if (known || !scope->source) return known;
    const int kinds = WBI_LET | WBI_ARG | WBI_CONSTANT;
    const wbi_directive *first = wbi_declared(scope->source, kinds, name), *d = first;
    while (d && d->kind) ++d;
    while (d != first) {
        if (!((--d)->kind & kinds) || !wbi_same(d->name, name) ||
            !wbi_holds(s, scope, d->condition))
            continue;
        const wbi_value value = wbi_evaluate(s, scope, d->value);
        scope->known = wbi_before(s, scope->known, d->name, value);
        return &scope->known->value;
    }
    return NULL;
}
