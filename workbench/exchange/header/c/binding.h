/* ---- From a selection to its exact source, buffers and launches. ---- */

#define WBI_CODE_MARK "#line 1 \"wb_source\"\n"

/* Add `code` with each @NAME@ filled in. One without a value stands in a comment, and stays. */
WBI_FUNCTION void wbi_fill(wb_selection *s, wbi_scope *scope, wbi_text *text, const char *code) {
    for (const char *at; (at = strchr(code, '@'));) {
        const char *end = at + 1;
        while (wbi_in_word(*end)) ++end;
        const int named = wbi_is_letter(at[1]) && *end == '@';
        const wbi_value *value =
            named ? wbi_find(s, scope, wbi_copy(s, at + 1, (size_t)(end - at - 1))) : NULL;
        wbi_append(s, text, code, (size_t)((value ? at : end + named) - code));
        if (value) wbi_write(s, text, value);
        code = end + named;
    }
    wbi_put(s, text, code);
}

WBI_FUNCTION size_t wbi_size(wb_selection *s, const wbi_value *count, const char *what) {
    if (count->big || (uint64_t)count->whole > SIZE_MAX / 16)
        wbi_fail(s, WB_BAD_INPUT, "%s is too large: %s.", what, wbi_spelt(s, count));
    return (size_t)count->whole;
}

WBI_FUNCTION void wbi_render(wb_selection *s, wbi_scope *scope) {
    const wbi_source *source = scope->source;
    const wbi_text code = wbi_joined(s, source->code);
    wbi_text text = wbi_new_text(s, code.length + 2048), options = wbi_new_text(s, 63);
    size_t most = 0;
    for (const char *const *name = source->macros; *name; ++name) {
        const wbi_value *value = wbi_find(s, scope, *name);
        if (value) wbi_print(s, &text, "#define %s %s\n", *name, wbi_spelt(s, value));
    }
    wbi_put(s, &text, WBI_CODE_MARK);
    wbi_fill(s, scope, &text, code.data);
    for (const wbi_directive *d = source->directives; d->kind; ++d) most += d->kind == WBI_FLAGS;
    s->flags = WBI_NEW(s, const char *, most);
    for (const wbi_directive *d = source->directives; d->kind; ++d) {
        if (d->kind != WBI_FLAGS || !wbi_holds(s, scope, d->condition)) continue;
        wbi_text flag = wbi_new_text(s, 31);
        wbi_fill(s, scope, &flag, d->text);
        wbi_print(s, &options, "%s%s", s->flag_count ? " " : "", flag.data);
        s->flags[s->flag_count++] = flag.data;
    }
    s->build_options = options.data;
    s->source = text.data;
}

WBI_FUNCTION wb_buffer *wb_buffer_named(const wb_selection *s, const char *name) {
    for (size_t i = 0; i < s->buffer_count; ++i)
        if (wbi_same(s->buffers[i].name, name)) return &s->buffers[i];
    return NULL;
}

WBI_FUNCTION void wbi_bind_buffers(wb_selection *s, wbi_scope *scope) {
    size_t most = 0;
    for (const wbi_directive *d = scope->source->directives; d->kind; ++d)
        most += !!(d->kind & WBI_BUFFER);
    s->buffers = WBI_NEW(s, wb_buffer, most);
    for (const wbi_directive *first = scope->source->directives; first->kind; ++first) {
        if (!(first->kind & WBI_BUFFER) || wb_buffer_named(s, first->name)) continue;
        if (!wbi_holds(s, scope, first->condition)) continue;
        const wbi_directive *d = wbi_standing(s, scope, WBI_BUFFER, first->name);
        const wbi_value shape = wbi_shape(s, scope, d);
        wbi_value elements = wbi_int(1);
        wb_buffer *buffer = &s->buffers[s->buffer_count++];
        size_t *extents = WBI_NEW(s, size_t, shape.count);
        for (size_t i = 0; i < shape.count; ++i) {
            extents[i] = wbi_size(s, &shape.items[i], d->name);
            elements = wbi_product(s, &elements, &shape.items[i]);
        }
        buffer->name = d->name;
        buffer->role = d->kind == WBI_IN      ? "in"
                       : d->kind == WBI_OUT   ? "out"
                       : d->kind == WBI_INOUT ? "inout"
                                              : "scratch";
        buffer->rank = shape.count;
        buffer->shape = extents;
        buffer->elements = wbi_size(s, &elements, d->name);
        buffer->type = d->text;
        const wbi_directive *init =
            d->kind & (WBI_OUT | WBI_SCRATCH) ? wbi_standing(s, scope, WBI_INIT, d->name) : NULL;
        buffer->zeroed = init && *init->text;
    }
}

WBI_FUNCTION void wbi_bind_launches(wb_selection *s, wbi_scope *scope, const wbi_pair *scalars) {
    size_t most = 0;
    while (scope->source->steps[most].kernel) ++most;
    s->launches = WBI_NEW(s, wb_launch, most);
    for (const wbi_step *step = scope->source->steps; step->kernel; ++step) {
        wbi_geometry g;
        if (!wbi_holds(s, scope, step->condition)) continue;
        wbi_lay_out(s, scope, step, &g);
        wb_launch *launch = &s->launches[s->launch_count++];
        launch->kernel = launch->named_ = g.kernel;
        launch->dimensions = (unsigned)g.rank;
        for (int i = 0; i < 3; ++i) {
            launch->global[i] = wbi_size(s, &g.global[i], "A launch");
            launch->local[i] = g.has_local ? wbi_size(s, &g.local[i], "A launch") : 0;
        }
        launch->shared_bytes = wbi_size(s, &g.shared, "shared");
        for (const wbi_pair *p = scalars; p; p = p->next)
            wbi_set(s, &launch->scalars_, p->name, p->value);
        for (const wbi_pair *p = g.scalars; p; p = p->next)
            wbi_set(s, &launch->scalars_, p->name, p->value);
        launch->scalars = wbi_described(s, launch->scalars_);
        launch->renamed_ = wbi_read_list(s, step->renamed);
    }
}

WBI_FUNCTION void wbi_bind(wb_selection *s, void *data) {
    const wbi_source *source = s->source_;
    const int arguments = WBI_ARG | WBI_ARG_ONLY;
    if (!source) wbi_refuse(s, "Nothing is selected. A lookup must succeed first.");
    if (!source->code)
        wbi_fail(s, WB_NOT_FOUND, "This entry was imported without a source, so it can't be run.");
    wbi_pair *given = wbi_read_list(s, wbi_expanded(s, (wbi_formatted *)data)), *scalars = NULL;
    for (wbi_pair *p = given; p; p = p->next) {
        const char *word = p->value.word ? p->value.word + (*p->value.word == '-') : "";
        if (wbi_declared(source, WBI_SIZE | WBI_OPTION, p->name))
            wbi_fail(s, WB_BAD_INPUT, "'%s' is a size or an option. Give it to the lookup.",
                     p->name);
        if (!wbi_declared(source, arguments, p->name))
            wbi_fail(s, WB_BAD_INPUT, "The kernel takes no scalar argument '%s'.", p->name);
        if (wbi_alike(word, "inf") || wbi_alike(word, "nan"))
            p->value = wbi_float(strtod(p->value.word, NULL));
        if (p->value.word)
            wbi_fail(s, WB_BAD_INPUT, "%s must be a number, not '%s'.", p->name, p->value.word);
    }
    wbi_scope scope = wbi_scope_of(s, source, s->limits_, s->point_, s->config_);
    wbi_cover(s, &scope, given);
    const wb_status status = given ? wbi_try(s, wbi_check, &scope) : WB_OK;
    if (status)
        wbi_fail(s, status, "It can't run with %s: %s.", wbi_described(s, given), s->message);
    for (const wbi_directive *d = s->entry_->bounds; d && d->kind; ++d)
        if (wbi_holds(s, &scope, d->condition) && !wbi_holds(s, &scope, d->value))
            wbi_fail(s, WB_BAD_INPUT,
                     "It can't run with %s: the configuration was checked only where %s. "
                     "State such a value in the template, tune it and export again.",
                     wbi_described(s, given), d->text);
    for (const wbi_pair *p = s->point_; p; p = p->next)
        if (wbi_declared(source, WBI_SIZE | WBI_OPTION, p->name))
            wbi_set(s, &scalars, p->name, p->value);
    for (const wbi_directive *d = source->directives; d->kind; ++d) {
        if (d->kind == WBI_TYPE && wbi_holds(s, &scope, d->condition))
            wbi_set(s, &s->types_, d->name, wbi_word(d->text));
        if (!(d->kind & arguments) || wbi_standing(s, &scope, arguments, d->name) != d) continue;
        const wbi_value *own = wbi_get(given, d->name);
        wbi_set(s, &scalars, d->name, own ? *own : wbi_evaluate(s, &scope, d->value));
    }
    wbi_bind_buffers(s, &scope);
    wbi_bind_launches(s, &scope, scalars);
    wbi_render(s, &scope);
}

WBI_FUNCTION wb_status wb_bind(wb_selection *s, const char *scalars, ...) {
    wbi_formatted given;
    wbi_begin(s, WBI_BINDING);
    s->source = s->build_options = s->log = NULL;
    s->flag_count = s->buffer_count = s->launch_count = 0;
    s->types_ = NULL;
    s->prepared_ = NULL;
    given.format = scalars;
    va_start(given.arguments, scalars);
    const wb_status status = wbi_try(s, wbi_bind, &given);
    va_end(given.arguments);
    if (status) s->flag_count = s->buffer_count = s->launch_count = 0;
    return status;
}
