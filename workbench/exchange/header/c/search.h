/* ---- The search through winners, rules and defaults. ---- */

typedef struct wbi_offer {
    const wbi_entry *entry;
    wbi_pair *config;
    int level;
    const char *size_match;
    int shipped;
    double distance; /* in doublings, if the next nearest may be preferred to it; or else -1 */
    struct wbi_offer *next;
} wbi_offer;

/* An offer that nothing stands in the way of. */
typedef struct {
    wbi_offer offer;
    wbi_pair *limits;
    int by_rule;
} wbi_fit;

typedef struct {
    wbi_formatted at;
    const wb_kernel *kernel;
    const void *asked; /* a wb_device, or a driver's handle that `describe` turns into one */
    const wb_device *(*describe)(wb_selection *, const void *);
    wb_device device;
    wbi_pair *limits;
    wbi_point point;
    const wbi_rule *rule;
    int rule_level, below;
    double rule_value;
    wbi_pair *choice;
    wbi_offer *postponed, **end;
    const char *refusal;
    const char *unchecked; /* why the best that could run there may not */
    wbi_fit near[WBI_RIVALS];
    wbi_penalties penalties[WBI_RIVALS];
    size_t near_count;
    double farthest; /* the distance beyond which no further one can win */
} wbi_search;

WBI_FUNCTION void wbi_answer(wb_selection *s, const wbi_search *q, const wbi_offer *offer) {
    const wbi_entry *e = offer->entry;
    const int tuned = offer->level != WBI_DEFAULT || e->label;
    wbi_pair *knobs = NULL;
    for (const wbi_directive *d = e->source->directives; d->kind; ++d)
        if (d->kind == WBI_TUNE && wbi_get(offer->config, d->name))
            wbi_set(s, &knobs, d->name, *wbi_get(offer->config, d->name));
    s->config = wbi_described(s, knobs);
    s->options = wbi_described(s, q->point.options);
    s->sizes = wbi_described(s, q->point.sizes);
    s->device_match = wbi_level_name(offer->level);
    s->size_match = offer->size_match;
    s->tuned_device = e->label ? e->label : tuned ? e->device->name : NULL;
    s->tuned_sizes = tuned && (*e->sizes || !e->label) ? e->sizes : NULL;
    s->time_ms = tuned ? e->time_ms : 0;
    s->checked_against = e->checked_against;
    s->imported = e->imported;
    s->source_hash = e->source->hash;
    s->source_ = e->source;
    s->point_ = q->point.all;
    s->config_ = offer->config;
    s->entry_ = e;
}

/* Why an entry's checks don't reach these sizes, or NULL. A fraction was never varied. */
WBI_FUNCTION const char *wbi_beyond(wb_selection *s, const wbi_entry *e, const wbi_pair *sizes) {
    if (!e->reach) return NULL;
    for (const wbi_pair *most = wbi_read_list(s, e->reach); most; most = most->next) {
        wbi_value value = wbi_int(1);
        for (const char *at = most->name; *at; at += strspn(at, " *")) {
            const char *name = wbi_copy(s, at, strcspn(at, " "));
            if (wbi_get(sizes, name)) value = wbi_product(s, &value, wbi_get(sizes, name));
            at += strlen(name);
        }
        const int order = wbi_order(s, &value, &most->value), fixed = most->value.kind == WBI_FLOAT;
        if (fixed ? !order : order <= 0) continue;
        return wbi_format(s,
                          "it was checked only %s %s = %s. Tune it at these sizes and export again",
                          fixed ? "with" : "up to", most->name, wbi_spelt(s, &most->value));
    }
    return NULL;
}

WBI_FUNCTION int wbi_accept(wb_selection *s, const wbi_search *q, const wbi_fit *fit) {
    wbi_answer(s, q, &fit->offer);
    s->limits_ = fit->limits;
    s->shipped = fit->offer.shipped;
    if (fit->by_rule) {
        s->rule = q->rule->text;
        s->rule_value = q->rule_value;
        s->rule_threshold = q->rule->threshold;
    }
    return 1;
}

/* Answer with the most suitable of the nearby winners that have been gathered. */
WBI_FUNCTION int wbi_accept_nearby(wb_selection *s, const wbi_search *q) {
    const wbi_fit *best = &q->near[wbi_most_suitable(q->penalties, q->near_count)];
    const wbi_fit *nearest = q->near;
    while (!wbi_within(nearest->offer.config, best->offer.config)) ++nearest;
    return wbi_accept(s, q, nearest);
}

/* The penalties of a gathered winner that would run just as this offer would, or NULL. */
WBI_FUNCTION const wbi_penalties *wbi_twin(const wbi_search *q, const wbi_entry *e) {
    for (size_t i = 0; i < q->near_count; ++i) {
        const wbi_entry *other = q->near[i].offer.entry;
        if (other->source == e->source && other->device == e->device &&
            wbi_same(other->config, e->config))
            return &q->penalties[i];
    }
    return NULL;
}

/* Keep a nearby winner to be compared. `asked` has its configuration at the request's sizes. */
WBI_FUNCTION void wbi_gather(wb_selection *s, wbi_search *q, const wbi_fit *fit, wbi_scope *asked) {
    const wbi_entry *e = fit->offer.entry;
    const size_t place = q->near_count;
    wbi_scope tuned = wbi_scope_of(s, e->source, fit->limits, q->point.all, fit->offer.config);
    wbi_cover(s, &tuned, wbi_read_list(s, e->sizes));
    q->near[place] = *fit;
    q->penalties[place] = wbi_weigh(s, q->near->offer.entry->source, fit->offer.distance, asked,
                                    &tuned, wbi_twin(q, e));
    if (!q->near_count++) q->farthest = fit->offer.distance + WBI_FARTHER;
    if (!q->penalties->states_cost) /* then no score is less than its distance */
        q->farthest = fmin(q->farthest, wbi_score(&q->penalties[place], 0) / 1e6);
}

/* Another device's limits, but with what this one's own architecture tells. */
WBI_FUNCTION wbi_pair *wbi_assuming(wb_selection *s, const wb_device *device, const char *limits) {
    wbi_pair *assumed = wbi_read_list(s, limits);
    const char *name = device->architecture;
    char major[3], minor[2], more;
    if (!*name) return assumed;
    const int is_sm = wbi_starts_like(name, "SM") &&
                      sscanf(name + 2, "%2[0-9].%1[0-9]%c", major, minor, &more) == 2;
    wbi_set(s, &assumed, "compute_capability", wbi_int(is_sm ? 10 * atoi(major) + atoi(minor) : 0));
    return assumed;
}

/* Answer with an offer, or keep it to be compared, unless something stands in its way. */
WBI_FUNCTION int wbi_take(wb_selection *s, wbi_search *q, const wbi_offer *offer, int by_rule) {
    wbi_pair *limits =
        q->limits ? q->limits : wbi_assuming(s, &q->device, offer->entry->device->limits);
    const wbi_value *room = wbi_get(limits, "local_mem_size");
    wbi_scope scope = wbi_scope_of(s, offer->entry->source, limits, q->point.all, offer->config);
    wbi_begin(s, WBI_BINDING);
    const wb_status status = wbi_twin(q, offer->entry) ? WB_OK : wbi_try(s, wbi_check, &scope);
    s->stage_ = WBI_LOOKUP;
    if (status == WB_NO_MEMORY) wbi_fail(s, status, "%s", s->message);
    if (status || (room && (double)offer->entry->local_bytes > wbi_real(room))) {
        q->refusal = status ? wbi_field(s, s->message) : "it needs more local memory than there is";
        return 0;
    }
    const char *beyond =
        wbi_same(offer->size_match, "exact") ? NULL : wbi_beyond(s, offer->entry, q->point.sizes);
    if (!q->unchecked) q->unchecked = beyond;
    if (beyond) return 0;
    const wbi_fit fit = {*offer, limits, by_rule};
    if (offer->distance < 0) return wbi_accept(s, q, &fit);
    wbi_gather(s, q, &fit, &scope);
    return 0;
}

/* Try an offer now, or last if it is of the alternative that a rule speaks against. An entry that
   is better evidence than the rule need not agree with it, and a rule that ships has no say
   over the user's own. */
WBI_FUNCTION int wbi_consider(wb_selection *s, wbi_search *q, wbi_offer offer) {
    if (!offer.config) offer.config = wbi_read_list(s, offer.entry->config);
    const int governs =
        q->rule && (offer.shipped || !q->rule->shipped) &&
        (offer.level > q->rule_level ||
         (offer.level == q->rule_level && !wbi_same(offer.size_match, "exact")));
    if (!governs || wbi_within(q->choice, offer.config)) return wbi_take(s, q, &offer, governs);
    offer.distance = -1;
    *q->end = (wbi_offer *)memcpy(WBI_NEW(s, wbi_offer, 1), &offer, sizeof offer);
    q->end = &(*q->end)->next;
    if (offer.level != WBI_DEFAULT || !q->rule->from_table) return 0;
    wbi_pair *changed = NULL; /* a table brings no defaults of its own */
    for (const wbi_pair *p = offer.config; p; p = p->next) wbi_set(s, &changed, p->name, p->value);
    for (const wbi_pair *p = q->choice; p; p = p->next) wbi_set(s, &changed, p->name, p->value);
    offer.config = changed;
    return wbi_take(s, q, &offer, 1);
}

/* One level of the chain: exact sizes, and then the nearest. */
WBI_FUNCTION int wbi_consider_level(wb_selection *s, wbi_search *q, const wbi_entry *first,
                                    int level, int shipped) {
    if (!first->options) return 0;
    const wbi_entry *end = wbi_next_options(first);
    wbi_ranked *ranked = WBI_NEW(s, wbi_ranked, (size_t)(end - first));
    size_t count = 0;
    for (const wbi_entry *e = first; e < end; ++e) {
        wbi_ranked r = {e, 0, 0, shipped ? first - e : e - first, 0};
        if (!wbi_agrees(e->device->backend, q->device.backend) ||
            !wbi_kin(e->device, level, &q->device))
            continue;
        if (!wbi_measure(s, &q->point, 0, &r)) continue;
        const wbi_offer offer = {e, NULL, level, "exact", shipped, -1, NULL};
        if (r.exact && wbi_consider(s, q, offer)) return 1;
        if (e->lends) ranked[count++] = r;
    }
    qsort(ranked, count, sizeof *ranked, wbi_rank_order);
    for (size_t i = 0; i < count && q->near_count < WBI_RIVALS; ++i) {
        const char *match = q->point.sized ? "nearest" : "any";
        const double distance = q->point.sized ? sqrt(ranked[i].far * 1e-9) : -1;
        const wbi_offer offer = {ranked[i].entry, NULL, level, match, shipped, distance, NULL};
        if (q->near_count && distance > q->farthest) break;
        if (wbi_consider(s, q, offer)) return 1;
    }
    return q->near_count && wbi_accept_nearby(s, q);
}

/* A built-in's default, which may depend on the sizes and the device. */
WBI_FUNCTION int wbi_consider_default(wb_selection *s, wbi_search *q, const wbi_source *source) {
    wb_device *least = WBI_NEW(s, wb_device, 1); /* little enough for any device to have it */
    wbi_entry *e = WBI_NEW(s, wbi_entry, 1);
    wbi_offer offer = {e, NULL, WBI_DEFAULT, "any", 1, -1, NULL};
    least->limits = wbi_format(s,
                               "local_mem_size=32768, global_mem_size=1073741824, "
                               "max_mem_alloc_size=268435456, max_work_group_size=256, "
                               "max_compute_units=1, warp_size=1, is_gpu=%d",
                               !wbi_alike(q->device.type, "CPU"));
    const wbi_pair *assumed = q->limits ? q->limits : wbi_assuming(s, &q->device, least->limits);
    wbi_scope scope = wbi_scope_of(s, source, assumed, q->point.all, NULL);
    for (const wbi_directive *d = source->directives; d->kind; ++d) {
        if (!wbi_is_first(source, WBI_TUNE, d)) continue;
        const wbi_value value = wbi_choices(s, &scope, d->name).items[0];
        wbi_set(s, &offer.config, d->name, value);
        scope.known = wbi_before(s, scope.known, d->name, value);
    }
    const wbi_entry *typed = q->kernel->types;
    while (typed->options && !wbi_within(wbi_read_list(s, typed->options), q->point.options))
        ++typed;
    e->config = "";
    e->device = least;
    e->source = source;
    e->checked_against = "expect";
    e->cases = q->kernel->cases;
    e->typedefs = typed->options ? typed->typedefs : "";
    return wbi_consider(s, q, offer);
}

WBI_FUNCTION int wbi_rule_fits(wb_selection *s, const wbi_search *q, const wbi_rule *rule,
                               int level) {
    const wb_device *own = rule->device;
    if (*own->backend && !wbi_agrees(own->backend, q->device.backend)) return 0;
    if (rule->from_table || level == WBI_DEFAULT) return wbi_fits(s, own, level, &q->device, 0);
    /* A rule for a whole vendor is no rule for another vendor's devices of that type. */
    return wbi_kin(own, level, &q->device) && !(level == WBI_KIND && *own->vendor && !*own->name);
}

/* The rule of the nearest device. The table has measured ones before those of other tools. */
WBI_FUNCTION void wbi_find_rule(wb_selection *s, wbi_search *q, int shipped) {
    for (int level = WBI_DEVICE; level <= WBI_DEFAULT; ++level)
        for (const wbi_rule *rule = q->kernel->rules; rule->options && wbi_knows(&q->device, level);
             ++rule) {
            if (rule->shipped != shipped || !wbi_rule_fits(s, q, rule, level)) continue;
            if (!wbi_has_options(s, rule->options, q->point.options)) continue;
            wbi_scope sizes = {NULL, q->point.sizes};
            const wbi_value value = wbi_evaluate(s, &sizes, rule->expression);
            const wbi_value threshold = wbi_float(rule->threshold);
            const wbi_value lowest = wbi_float(rule->lowest), highest = wbi_float(rule->highest);
            if (wbi_order(s, &value, &lowest) == -1 || wbi_order(s, &value, &highest) == 1)
                continue;
            q->rule = rule;
            q->rule_level = level;
            q->rule_value = wbi_real(&value);
            q->below = wbi_order(s, &value, &threshold) == -1;
            q->choice = wbi_read_list(s, q->below ? rule->below : rule->above);
            return;
        }
}

WBI_FUNCTION int wbi_choose(wb_selection *s, wbi_search *q, const wbi_view *view) {
    const wbi_entry *variant = wbi_with_options(s, view->variants, q->point.options);
    if (!variant->options && !view->built_in) {
        q->refusal = "it was never tuned with these options";
        return 0;
    }
    const wbi_entry *own = wbi_with_options(s, q->kernel->winners, q->point.options);
    const wbi_entry *shipped = wbi_with_options(s, q->kernel->shipped, q->point.options);
    q->refusal = "each winner is too far away or serves only its exact sizes, "
                 "and no default passed its checks";
    q->end = &q->postponed;
    wbi_find_rule(s, q, 0);
    if (!q->rule && view->built_in) wbi_find_rule(s, q, 1);
    for (int level = WBI_DEVICE; level < WBI_DEFAULT; ++level) {
        if (!wbi_knows(&q->device, level)) continue;
        if (wbi_consider_level(s, q, own, level, 0)) return 1;
        if (view->built_in && wbi_consider_level(s, q, shipped, level, 1)) return 1;
    }
    wbi_offer fallback = {variant, NULL, WBI_DEFAULT, "any", 0, -1, NULL};
    if (view->built_in ? wbi_consider_default(s, q, view->built_in)
                       : variant->config && wbi_consider(s, q, fallback))
        return 1;
    if (q->rule && (fallback.entry = q->below ? q->rule->below_default : q->rule->above_default)) {
        fallback.config = wbi_read_list(s, fallback.entry->config);
        if (wbi_take(s, q, &fallback, 1)) return 1;
    }
    for (const wbi_offer *offer = q->postponed; offer; offer = offer->next)
        if (wbi_take(s, q, offer, 0)) return 1;
    return 0;
}
