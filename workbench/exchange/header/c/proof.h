/* ---- A device that never checked a configuration must first get a small case right. ---- */

/* What a program knows of its device. It outlasts the program's builds. */
typedef struct {
    wb_selection own; /* holds its memory */
    const char *checker;
    wbi_pair *limits;
    wbi_pair *verdicts; /* by configuration, what was wrong; "" if nothing was */
} wbi_record;

typedef struct wbi_prover {
    const wb_selection *selection;
    wbi_record *record;
    /* The driver's part. `run` takes a bound selection and this prover, and `end` frees what it
       made, however far it came. */
    void *job;
    void (*identify)(wb_selection *, struct wbi_prover *);
    void (*run)(wb_selection *, void *);
    void (*end)(wb_selection *, struct wbi_prover *);
    const wbi_proof *proof;
} wbi_prover;

WBI_FUNCTION void wbi_identify(wb_selection *s, wbi_record *record, const wb_device *device,
                               const char *driver) {
    record->limits = wbi_read_list(s, device->limits);
    record->checker = wbi_format(s, "%s\n%s\n%s", device->backend, device->name, driver);
}

WBI_FUNCTION wbi_text wbi_decoded(wb_selection *s, const char *const *pieces) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    wbi_text text = wbi_joined(s, pieces);
    unsigned bits = 0, count = 0;
    text.length = 0; /* the bytes take the digits' place */
    for (const char *at = text.data, *digit; *at && (digit = strchr(digits, *at)); ++at) {
        bits = bits << 6 | (unsigned)(digit - digits);
        if ((count += 6) >= 8) text.data[text.length++] = (char)(bits >> (count -= 8));
    }
    return text;
}

WBI_FUNCTION uint64_t wbi_little_endian(const char *at, size_t width) {
    uint64_t word = 0;
    while (width--) word = word << 8 | (unsigned char)at[width];
    return word;
}

/* What a buffer holds before the run. What is no input holds NaN, in the usual float formats. */
WBI_FUNCTION char *wbi_contents(wb_selection *s, const wbi_proof *proof, const wb_buffer *b) {
    char *data = WBI_NEW(s, char, b->bytes);
    if (!wbi_starts(b->role, "in")) return (char *)memset(data, 0xFF, b->bytes);
    const wbi_part *part = proof->parts;
    while (part->buffer && (part->width || !wbi_same(part->buffer, b->name))) ++part;
    const wbi_text stock = part->buffer ? wbi_decoded(s, part->data) : wbi_new_text(s, 0);
    const size_t width = b->bytes / b->elements, count = stock.length / width;
    if (!count) wbi_fail(s, WB_NOT_FOUND, "it has nothing to fill %s with", b->name);
    for (size_t i = 0; i < b->elements; ++i) {
        uint32_t mixed = (uint32_t)i + part->seed;
        for (int turn = 0; turn < 2; ++turn) mixed *= 0x9E3779B1u, mixed ^= mixed >> 15;
        const size_t drawn = count == b->elements ? i : mixed % count;
        memcpy(data + i * width, stock.data + drawn * width, width);
    }
    return data;
}

/* Fail if a word of the results is out of bounds. `results` follows the order of the buffers. */
WBI_FUNCTION void wbi_judge(wb_selection *s, const wbi_proof *proof, char *const *results) {
    for (const wbi_part *part = proof->parts; part->buffer; ++part) {
        if (!part->width) continue;
        const wb_buffer *b = wb_buffer_named(s, part->buffer);
        const wbi_text samples = wbi_decoded(s, part->data);
        const size_t width = part->width, count = samples.length / (4 + 2 * width);
        const char *lows = samples.data + 4 * count, *spans = lows + width * count;
        const uint64_t sign = (uint64_t)1 << (8 * width - 1), mask = 2 * sign - 1;
        for (size_t i = 0; i < count; ++i) {
            const uint64_t offset = wbi_little_endian(samples.data + 4 * i, 4);
            if (!b || offset + width > b->bytes)
                wbi_fail(s, WB_NOT_FOUND, "%s was not written in full", part->buffer);
            uint64_t rank = wbi_little_endian(results[b - s->buffers] + offset, width);
            if (part->is_float && rank >= sign) rank = sign - rank;
            rank = (rank - wbi_little_endian(lows + width * i, width)) & mask;
            if (rank > wbi_little_endian(spans + width * i, width))
                wbi_fail(s, WB_NOT_FOUND, "element %llu of %s was wrong",
                         (unsigned long long)(offset / (b->bytes / b->elements)), b->name);
        }
    }
}

/* Make `s` the prover's selection at the sizes of the proof, with the template's own scalars. */
WBI_FUNCTION void wbi_bind_proof(wb_selection *s, void *data) {
    const wbi_prover *p = (const wbi_prover *)data;
    const wb_selection *real = p->selection;
    wbi_formatted none;
    memset(&none, 0, sizeof none);
    s->source_ = real->source_;
    s->entry_ = real->entry_;
    s->config_ = real->config_;
    s->limits_ = p->record->limits;
    s->point_ = wbi_read_list(s, p->proof->sizes);
    for (const wbi_pair *given = real->point_; given; given = given->next)
        if (wbi_declared(s->source_, WBI_OPTION, given->name))
            wbi_set(s, &s->point_, given->name, given->value);
    wbi_scope scope = wbi_scope_of(s, s->source_, s->limits_, s->point_, s->config_);
    /* The conditions on a built-in's knobs only suggest what is fast. */
    (real->entry_->cases == real->kernel_->cases ? wbi_check_launches : wbi_check)(s, &scope);
    wbi_bind(s, &none);
}

/* Run each of the cases that the configuration can run here, and say what was wrong, or "". */
WBI_FUNCTION const char *wbi_verdict(wb_selection *s, wbi_prover *p, const wbi_case *cases) {
    const char *verdict = "neither the device nor its driver has checked it, and it has no case to "
                          "prove itself with";
    for (; cases->options; ++cases) {
        if (!wbi_within(wbi_read_list(s, cases->options), p->selection->point_)) continue;
        wb_selection trial;
        memset(&trial, 0, sizeof trial);
        p->proof = cases->proof();
        wb_status status = wbi_try(&trial, wbi_bind_proof, p);
        const int applies = status != WB_BAD_INPUT;
        if (!status) status = wbi_try(&trial, p->run, p), p->end(&trial, p);
        memcpy(s->message, trial.message, sizeof s->message);
        wb_release(&trial);
        if (!applies) continue;
        if (status && status != WB_NOT_FOUND)
            wbi_fail(s, status, "The configuration's proof at %s can't run. %s", p->proof->sizes,
                     s->message);
        if (status)
            return wbi_format(s, "it failed its proof: at %s, %s", p->proof->sizes, s->message);
        verdict = "";
    }
    return verdict;
}

/* Why the device must not run the selection, or "". `s` is the record's own. */
WBI_FUNCTION const char *wbi_doubt(wb_selection *s, wbi_prover *p) {
    const wb_selection *real = p->selection;
    wbi_record *record = p->record;
    for (const char *const *checker = real->entry_->checkers; checker && *checker; ++checker)
        if (wbi_same(*checker, record->checker)) return "";
    wbi_begin(s, WBI_BINDING);
    for (const wbi_failure *f = real->kernel_->failures; f->checker; ++f)
        if (wbi_same(f->checker, record->checker) &&
            wbi_within(wbi_read_list(s, f->point), real->point_) &&
            wbi_within(wbi_read_list(s, f->config), real->config_))
            return wbi_format(s, "a study on this device found it %s", f->status);
    const wbi_case *cases = real->entry_->cases;
    if (!cases) return "";
    const char *key = wbi_format(s, "%s\n%s\n%s\n%s", real->source_hash, real->options,
                                 real->config, cases->options ? cases->proof()->digest : "");
    if (!wbi_get(record->verdicts, key)) {
        const char *verdict = wbi_verdict(s, p, cases);
        s->stage_ = WBI_LOOKUP;
        wbi_set(s, &record->verdicts, wbi_copy(s, key, strlen(key)),
                wbi_word(wbi_field(s, verdict)));
        s->stage_ = WBI_BINDING;
    }
    return wbi_get(record->verdicts, key)->word;
}

WBI_FUNCTION void wbi_decide(wb_selection *s, void *data) {
    wbi_prover *p = (wbi_prover *)data;
    if (!p->record->checker) p->identify(s, p);
    const char *doubt = wbi_doubt(s, p), *config = p->selection->config;
    if (*doubt)
        wbi_fail(s, WB_NOT_FOUND,
                 "This device may not run '%s' with %.200s: %s. Tune it on this device, or run "
                 "`workbench verify` after a change of driver, and export again.",
                 p->selection->kernel_->name, *config ? config : "no knobs", doubt);
}

/* Fail, and leave the selection unprepared, unless the program's device may run it. */
WBI_FUNCTION void wbi_prove(wb_selection *s, wbi_prover *p) {
    const wb_status status = wbi_try(&p->record->own, wbi_decide, p);
    if (!status) return;
    s->prepared_ = NULL;
    wbi_fail(s, status, "%s", p->record->own.message);
}
