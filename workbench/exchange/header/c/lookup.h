/* ---- The lookup, in a template's winners or in entries that came from another tool. ---- */

/* How many letters two names have in common: their longest shared run, and those to either side. */
WBI_FUNCTION size_t wbi_in_common(const char *a, size_t m, const char *b, size_t n) {
    size_t best = 0, p = 0, q = 0;
    for (size_t i = 0; i < m; ++i)
        for (size_t j = 0; j < n; ++j) {
            size_t run = 0;
            while (i + run < m && j + run < n && wbi_lower(a[i + run]) == wbi_lower(b[j + run]))
                ++run;
            if (run > best) best = run, p = i, q = j;
        }
    if (!best) return 0;
    return best + wbi_in_common(a, p, b, q) +
           wbi_in_common(a + p + best, m - p - best, b + q + best, n - q - best);
}

/* Entries without sizes hold at any, so other names are dropped, unless they look like a slip. */
WBI_FUNCTION void wbi_drop_sizes(wbi_point *point) {
    for (const wbi_directive *d = point->source->directives; d->kind; ++d)
        if (d->kind == WBI_SIZE) return;
    for (wbi_pair **given = &point->given; *given;) {
        const char *name = (*given)->name;
        int meant = 0;
        for (const wbi_directive *d = point->source->directives; d->kind; ++d)
            meant |= 20 * wbi_in_common(d->name, strlen(d->name), name, strlen(name)) >=
                     7 * (strlen(d->name) + strlen(name));
        if (meant) given = &(*given)->next;
        else *given = (*given)->next;
    }
}

/* Two files may differ in the options that they name, so those that were not given may give way. */
WBI_FUNCTION const wbi_entry *wbi_imported_options(wb_selection *s, wbi_search *q) {
    wbi_point *point = &q->point;
    wbi_pair *options = NULL;
    int others = 0;
    wbi_drop_sizes(point);
    for (const wbi_pair *p = point->given; p; p = p->next) {
        if (wbi_declared(point->source, WBI_OPTION, p->name))
            wbi_set(s, &options, p->name, p->value);
        else others = 1;
    }
    const wb_status status = wbi_try(s, wbi_complete, point);
    if (status)
        wbi_fail(s, status == WB_BAD_INPUT && !others ? WB_NOT_FOUND : status, "%s", s->message);
    const wbi_entry *first = wbi_with_options(s, q->kernel->winners, point->options);
    if (first->options) return first;
    for (first = q->kernel->winners; first->options; first = wbi_next_options(first)) {
        point->options = wbi_read_list(s, first->options);
        if (wbi_within(options, point->options)) break;
    }
    return first;
}

WBI_FUNCTION int wbi_choose_imported(wb_selection *s, wbi_search *q) {
    const wbi_entry *first = wbi_imported_options(s, q),
                    *end = first->options ? wbi_next_options(first) : first;
    q->refusal = "none of its imported entries is near";
    for (int level = WBI_DEVICE; level <= WBI_DEFAULT; ++level) {
        wbi_ranked best = {NULL, 0, 0, 0, 0};
        for (const wbi_entry *e = first; e < end && wbi_knows(&q->device, level); ++e) {
            wbi_ranked r = {e, 0, 0, e - first, 0};
            if (!wbi_fits(s, e->device, level, &q->device, e->lends) ||
                !wbi_measure(s, &q->point, 1, &r))
                continue;
            r.group = !*e->sizes ? 2 : !r.exact;
            if (!best.entry || wbi_rank_order(&r, &best) < 0) best = r;
        }
        if (!best.entry) continue;
        const char *match = !best.group                         ? "exact"
                            : best.group == 1 && q->point.sized ? "nearest"
                                                                : "any";
        const wbi_offer offer = {best.entry, wbi_read_list(s, best.entry->config), level, match, 0,
                                 -1,         NULL};
        wbi_answer(s, q, &offer);
        return 1;
    }
    return 0;
}

WBI_FUNCTION void wbi_look_up(wb_selection *s, void *data) {
    wbi_search *q = (wbi_search *)data;
    const wb_kernel *kernel = q->kernel;
    const wb_device *device = &q->device;
    const wb_device *asked = q->describe ? q->describe(s, q->asked) : (const wb_device *)q->asked;
    q->device = wbi_described_device(s, asked);
    q->limits = wbi_read_list(s, device->limits);
    for (const wbi_pair *limit = q->limits; limit; limit = limit->next)
        if (limit->value.kind != WBI_INT)
            wbi_fail(s, WB_BAD_INPUT, "The limit %s must be a whole number.", limit->name);
    const wbi_view *view = !*device->backend                    ? &kernel->any
                           : wbi_alike(device->backend, "cuda") ? &kernel->cuda
                                                                : &kernel->opencl;
    if (!(q->point.source = view->current))
        wbi_fail(s, WB_NOT_FOUND, "'%s' has no winner for the %s driver.", kernel->name,
                 device->backend);
    q->point.given = wbi_read_list(s, wbi_expanded(s, &q->at));
    s->kernel_ = kernel;
    if (view->current->code) wbi_complete(s, &q->point);
    if (view->current->code ? wbi_choose(s, q, view) : wbi_choose_imported(s, q)) return;
    wbi_refuse_hopeless(s, kernel->name, &q->point);
    wbi_fail(s, WB_NOT_FOUND, "No exported configuration of '%s' serves %s on %s: %s.",
             kernel->name, wbi_described(s, q->point.all),
             *device->name ? device->name : "this device",
             q->unchecked ? q->unchecked : q->refusal);
}

WBI_FUNCTION wb_status wbi_start(wb_selection *s, const wb_kernel *kernel, const void *device,
                                 const wb_device *(*describe)(wb_selection *, const void *),
                                 const char *at, va_list arguments) {
    wbi_search q;
    memset(s, 0, sizeof *s);
    memset(&q, 0, sizeof q);
    q.kernel = kernel;
    q.at.format = at;
    q.asked = device;
    q.describe = describe;
    va_copy(q.at.arguments, arguments);
    const wb_status status = wbi_try(s, wbi_look_up, &q);
    va_end(q.at.arguments);
    return status;
}

WBI_FUNCTION wb_status wb_lookup(wb_selection *s, const wb_kernel *kernel, const wb_device *device,
                                 const char *at, ...) {
    va_list arguments;
    va_start(arguments, at);
    const wb_status status = wbi_start(s, kernel, device, NULL, at, arguments);
    va_end(arguments);
    return status;
}

WBI_FUNCTION double wb_number(const wb_selection *s, const char *name, double otherwise) {
    const wbi_value *value = wbi_get(s->config_, name);
    if (!value) value = wbi_get(s->point_, name);
    return value && value->kind <= WBI_FLOAT ? wbi_real(value) : otherwise;
}
