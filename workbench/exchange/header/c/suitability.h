/* ---- Which of several nearby winners suits sizes that none of them was tuned at. ---- */

enum { WBI_RIVALS = 16, WBI_FARTHER = 2 };

/* The numbers are in doublings. */
typedef struct {
    wbi_value rows; /* their lengths at the request's sizes */
    double apart; /* the distance, and the penalty for rows of another alignment */
    double cost, waste;
    int states_cost;
} wbi_penalties;

typedef struct {
    wbi_scope *scope;
    const char *formula;
    wbi_value value;
} wbi_question;

WBI_FUNCTION void wbi_work_out(wb_selection *s, void *data) {
    wbi_question *question = (wbi_question *)data;
    question->value = wbi_evaluate(s, question->scope, question->formula);
}

/* 0 if it has no value there. */
WBI_FUNCTION wbi_value wbi_formula(wb_selection *s, wbi_scope *scope, const char *formula) {
    wbi_question question = {scope, formula, wbi_int(0)};
    if (*formula && wbi_try(s, wbi_work_out, &question) == WB_NO_MEMORY)
        wbi_fail(s, WB_NO_MEMORY, "%s", s->message);
    return question.value;
}

WBI_FUNCTION int wbi_doublings(wbi_value value, double *doublings) {
    const double real = value.kind <= WBI_FLOAT ? wbi_real(&value) : 0;
    const int known = real > 0 && real < HUGE_VAL;
    *doublings = known ? log2(real) : 0;
    return known;
}

/* The scopes have its configuration at the request's sizes, and at its own. `twin` has the
   penalties of an earlier one with that configuration, or is NULL. */
WBI_FUNCTION wbi_penalties wbi_weigh(wb_selection *s, const wbi_source *source, double distance,
                                     wbi_scope *asked, wbi_scope *tuned, const wbi_penalties *twin) {
    wbi_penalties p;
    if (twin) {
        p = *twin;
    } else {
        p.rows = wbi_formula(s, asked, source->rows);
        p.states_cost = wbi_doublings(wbi_formula(s, asked, source->cost), &p.cost);
        wbi_doublings(wbi_formula(s, asked, source->waste), &p.waste);
    }
    const wbi_value a = p.rows, b = wbi_formula(s, tuned, source->rows);
    int differences = 0;
    for (size_t i = 0; a.kind == WBI_TUPLE && b.kind == WBI_TUPLE && i < a.count; ++i)
        for (int n = 2; n <= 8 && a.items[i].kind == WBI_INT && b.items[i].kind == WBI_INT; n *= 2) {
            const wbi_value unit = wbi_int(n);
            differences += wbi_truth(wbi_compute(s, WBI_REMAINDER, &a.items[i], &unit)) !=
                           wbi_truth(wbi_compute(s, WBI_REMAINDER, &b.items[i], &unit));
        }
    p.apart = distance + differences / 3.0;
    return p;
}

/* In millionths, so that no tie hangs on a rounding error. */
WBI_FUNCTION double wbi_score(const wbi_penalties *p, int by_cost) {
    return floor((p->apart + (by_cost ? 10 * p->cost : 2.5 * p->waste)) * 1e6 + 0.5);
}

/* Its place. Costs can be compared only if all state one. */
WBI_FUNCTION size_t wbi_most_suitable(const wbi_penalties *p, size_t count) {
    size_t best = 0;
    int by_cost = 1;
    for (size_t i = 0; i < count; ++i) by_cost &= p[i].states_cost;
    for (size_t i = 1; i < count; ++i)
        if (wbi_score(p + i, by_cost) < wbi_score(p + best, by_cost)) best = i;
    return best;
}
