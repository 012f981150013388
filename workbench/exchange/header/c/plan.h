/* ---- A template at given sizes: its point, constraints, launches and shapes. ---- */

typedef struct {
    const wbi_source *source;
    wbi_pair *given, *options, *sizes, *all;
    int sized; /* whether any size was given */
} wbi_point;

WBI_FUNCTION int wbi_is_first(const wbi_source *source, int kinds, const wbi_directive *d) {
    return (d->kind & kinds) && wbi_declared(source, kinds, d->name) == d;
}

/* Check the sizes and options that were given, and fill in the defaults. */
WBI_FUNCTION void wbi_complete(wb_selection *s, void *data) {
    wbi_point *point = (wbi_point *)data;
    const int kinds = WBI_OPTION | WBI_SIZE;
    wbi_scope scope = {point->source, NULL};
    for (const wbi_pair *given = point->given; given; given = given->next) {
        if (wbi_declared(point->source, WBI_TUNE, given->name))
            wbi_fail(s, WB_BAD_INPUT, "'%s' is a knob, not a size or an option.", given->name);
        if (!wbi_declared(point->source, kinds, given->name))
            wbi_fail(s, WB_BAD_INPUT, "Unknown size or option '%s'.", given->name);
    }
    for (const wbi_directive *first = point->source->directives; first->kind; ++first) {
        if (!wbi_is_first(point->source, kinds, first)) continue;
        const wbi_directive *d = wbi_standing(s, &scope, kinds, first->name);
        const wbi_value *given = wbi_get(point->given, first->name);
        if (!d && given)
            wbi_fail(s, WB_BAD_INPUT, "'%s' doesn't apply when %s.", first->name,
                     wbi_described(s, point->all));
        if (!d) continue;
        wbi_value value = given && d->kind == WBI_SIZE ? *given : wbi_evaluate(s, &scope, d->value);
        if (d->kind == WBI_OPTION) {
            const wbi_value *listed = given ? wbi_among(given, &value) : value.items;
            if (!listed)
                wbi_fail(s, WB_BAD_INPUT, "%s=%s is not one of its listed values: %s.", d->name,
                         wbi_spelt(s, given), wbi_spelt(s, &value));
            value = *listed;
        } else {
            const wbi_value most = wbi_float(ldexp(1, 63));
            if (value.kind > WBI_FLOAT || wbi_real(&value) < 0 ||
                wbi_real_order(&value, &most) != -1)
                wbi_fail(s, WB_BAD_INPUT, "The size %s must be a number from 0 to 2**63, not %s.",
                         d->name, wbi_spelt(s, &value));
            wbi_make_whole(s, &value);
            point->sized |= given != NULL;
        }
        wbi_set(s, d->kind == WBI_OPTION ? &point->options : &point->sizes, d->name, value);
        wbi_set(s, &point->all, d->name, value);
        scope.known = wbi_before(s, scope.known, d->name, value);
    }
}

WBI_FUNCTION void wbi_cover(wb_selection *s, wbi_scope *scope, const wbi_pair *values) {
    for (; values; values = values->next)
        scope->known = wbi_before(s, scope->known, values->name, values->value);
}

/* The template's own names win over device limits of the same name. */
WBI_FUNCTION wbi_scope wbi_scope_of(wb_selection *s, const wbi_source *source,
                                    const wbi_pair *limits, const wbi_pair *point,
                                    const wbi_pair *config) {
    wbi_scope scope = {source, NULL};
    const wbi_value *warp = wbi_get(limits, "warp_size");
    if (warp && !wbi_get(limits, "compute_capability")) /* as older files have them */
        limits = wbi_before(s, (wbi_pair *)limits, "compute_capability",
                            wbi_int(warp->whole == 32 ? 80 : 0));
    for (; limits; limits = limits->next)
        if (!wbi_declared(source, WBI_LET | WBI_ARG, limits->name))
            scope.known = wbi_before(s, scope.known, limits->name, limits->value);
    wbi_cover(s, &scope, point);
    wbi_cover(s, &scope, config);
    return scope;
}

/* The values open to a knob, the default first. If no line applies, only the default. */
WBI_FUNCTION wbi_value wbi_choices(wb_selection *s, wbi_scope *scope, const char *knob) {
    const wbi_directive *d = wbi_standing(s, scope, WBI_TUNE, knob);
    wbi_value values =
        wbi_evaluate(s, scope, (d ? d : wbi_declared(scope->source, WBI_TUNE, knob))->value);
    if (!d) values.count = 1;
    return values;
}

WBI_FUNCTION wbi_value wbi_count(wb_selection *s, wbi_value value, const char *what) {
    if (!wbi_make_whole(s, &value) || wbi_real(&value) < 1)
        wbi_fail(s, WB_BAD_INPUT, "%s has %s, but a positive whole number is needed", what,
                 wbi_spelt(s, &value));
    return value;
}

WBI_FUNCTION wbi_value wbi_shape(wb_selection *s, wbi_scope *scope, const wbi_directive *buffer) {
    const wbi_value shape = wbi_evaluate(s, scope, buffer->value);
    wbi_value *extents = WBI_NEW(s, wbi_value, shape.count);
    for (size_t i = 0; i < shape.count; ++i)
        extents[i] = wbi_count(s, shape.items[i], buffer->name);
    return wbi_tuple(extents, shape.count);
}

/* Fills three extents, and returns how many were stated. */
WBI_FUNCTION size_t wbi_extents(wb_selection *s, wbi_scope *scope, const char *text,
                                wbi_value *extents) {
    extents[0] = extents[1] = extents[2] = wbi_int(1);
    if (!*text) return 0;
    const wbi_value value = wbi_evaluate(s, scope, text);
    const wbi_value all = value.kind == WBI_TUPLE ? value : wbi_tuple(&value, 1);
    if (all.count < 1 || all.count > 3) wbi_refuse(s, "a launch needs one to three extents");
    for (size_t i = 0; i < all.count; ++i) extents[i] = wbi_count(s, all.items[i], "a launch");
    return all.count;
}

typedef struct {
    const char *kernel;
    size_t rank;
    int has_local;
    wbi_value global[3], local[3], shared;
    wbi_pair *scalars;
} wbi_geometry;

WBI_FUNCTION void wbi_lay_out(wb_selection *s, wbi_scope *scope, const wbi_step *step,
                              wbi_geometry *g) {
    const size_t outer = wbi_extents(s, scope, *step->grid ? step->grid : step->global, g->global);
    const size_t inner = wbi_extents(s, scope, step->local, g->local);
    g->rank = outer > inner ? outer : inner;
    g->has_local = inner > 0;
    for (int i = 0; i < 3 && *step->grid; ++i)
        g->global[i] = wbi_product(s, &g->global[i], &g->local[i]);
    g->shared = *step->shared ? wbi_evaluate(s, scope, step->shared) : wbi_int(0);
    g->shared = wbi_truth(g->shared) ? wbi_count(s, g->shared, "shared") : wbi_int(0);
    g->scalars = NULL;
    for (const char *at = step->scalars; *at; at += *at == ' ') {
        const char *name = wbi_copy(s, at, wbi_token(at));
        at += strlen(name);
        wbi_set(s, &g->scalars, name, wbi_next(s, scope, &at));
    }
    g->kernel = step->kernel;
    if (*step->template_arguments) {
        const wbi_value arguments = wbi_evaluate(s, scope, step->template_arguments);
        g->kernel = wbi_format(s, "%s<%s>", step->kernel, wbi_spelt(s, &arguments));
    }
}

WBI_FUNCTION void wbi_require(wb_selection *s, wbi_scope *scope, const wbi_directive *d,
                              wb_status status) {
    if (wbi_holds(s, scope, d->condition) && !wbi_holds(s, scope, d->value))
        wbi_fail(s, status, "require %s fails", d->text);
}

/* Fail if a `require`, a launch or a shape rules out the configuration in a scope. */
WBI_FUNCTION void wbi_check_launches(wb_selection *s, void *data) {
    wbi_scope *scope = (wbi_scope *)data;
    const wbi_directive *const directives = scope->source->directives;
    int launches = 0;
    for (const wbi_directive *d = directives; d->kind; ++d)
        if (d->kind == WBI_REQUIRE) wbi_require(s, scope, d, WB_BAD_INPUT);
    for (const wbi_step *step = scope->source->steps; step->kernel; ++step) {
        wbi_geometry g;
        if (!wbi_holds(s, scope, step->condition)) continue;
        ++launches;
        wbi_lay_out(s, scope, step, &g);
        const wbi_value *limit = wbi_find(s, scope, "max_work_group_size");
        wbi_value group = wbi_int(1);
        for (int i = 0; i < 3; ++i) {
            group = wbi_product(s, &group, &g.local[i]);
            if (wbi_truth(wbi_compute(s, WBI_REMAINDER, &g.global[i], &g.local[i])))
                wbi_fail(s, WB_BAD_INPUT, "global = %s is not a multiple of local = %s",
                         wbi_spelt(s, &g.global[i]), wbi_spelt(s, &g.local[i]));
        }
        if (g.has_local && limit && wbi_truth(*limit) && wbi_order(s, &group, limit) == 1)
            wbi_fail(s, WB_BAD_INPUT, "a work-group of %s exceeds the device's limit of %s",
                     wbi_spelt(s, &group), wbi_spelt(s, limit));
    }
    if (!launches) wbi_refuse(s, "no launch directive's condition holds");
    for (const wbi_directive *d = directives; d->kind; ++d) {
        if (!wbi_is_first(scope->source, WBI_BUFFER, d)) continue;
        const wbi_directive *buffer = wbi_standing(s, scope, WBI_BUFFER, d->name);
        if (buffer) wbi_shape(s, scope, buffer);
    }
}

/* Fail if the configuration in a scope can't run there, as far as that shows without a build. */
WBI_FUNCTION void wbi_check(wb_selection *s, void *data) {
    wbi_scope *scope = (wbi_scope *)data;
    for (const wbi_directive *d = scope->source->directives; d->kind; ++d) {
        if (d->kind != WBI_TUNE || !*d->condition) continue;
        const wbi_value value = wbi_evaluate(s, scope, d->name),
                        choices = wbi_choices(s, scope, d->name);
        if (!wbi_among(&value, &choices))
            wbi_fail(s, WB_BAD_INPUT, "%s=%s is ruled out here", d->name, wbi_spelt(s, &value));
    }
    wbi_check_launches(s, scope);
}

typedef struct {
    wbi_scope scope;
    const wbi_directive *directive;
} wbi_requirement;

/* WB_NOT_FOUND means that it is false, and WB_BAD_INPUT that it has no value. */
WBI_FUNCTION void wbi_require_alone(wb_selection *s, void *data) {
    wbi_requirement *one = (wbi_requirement *)data;
    wbi_require(s, &one->scope, one->directive, WB_NOT_FOUND);
}

/* Fail if a `require` fails whatever the knobs and the device. */
WBI_FUNCTION void wbi_refuse_hopeless(wb_selection *s, const char *name, const wbi_point *point) {
    wbi_requirement one = {wbi_scope_of(s, point->source, NULL, point->all, NULL), NULL};
    for (one.directive = point->source->directives; one.directive->kind; ++one.directive)
        if (one.directive->kind == WBI_REQUIRE &&
            wbi_try(s, wbi_require_alone, &one) == WB_NOT_FOUND)
            wbi_fail(s, WB_BAD_INPUT, "%s can't run at %s: %s.", name, wbi_described(s, point->all),
                     s->message);
}
