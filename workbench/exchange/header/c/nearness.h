/* ---- How near a stored device, and stored sizes, are to those asked for. ---- */

enum { WBI_DEVICE, WBI_ARCHITECTURE, WBI_VENDOR, WBI_KIND, WBI_DEFAULT };

WBI_FUNCTION const char *wbi_level_name(int level) {
    static const char *const names[] = {"device", "architecture", "vendor", "type", "default"};
    return names[level];
}

/* One name for a vendor whose drivers spell it in several ways. */
WBI_FUNCTION const char *wbi_normal_vendor(const char *vendor) {
    static const struct {
        const char *name, *part;
        int first, word;
    } known[] = {{"NVIDIA", "nvidia", 0, 0},    {"AMD", "amd", 0, 1},
                 {"AMD", "authenticamd", 0, 0}, {"AMD", "advanced micro", 0, 0},
                 {"Intel", "intel", 0, 0},      {"ARM", "arm", 1, 1},
                 {"Apple", "apple", 1, 0},      {"Qualcomm", "qualcomm", 0, 0}};
    for (size_t i = 0; i < sizeof known / sizeof *known; ++i)
        for (const char *at = vendor; *at && (at == vendor || !known[i].first); ++at) {
            if (!wbi_starts_like(at, known[i].part)) continue;
            const int joined =
                (at > vendor && wbi_in_word(at[-1])) || wbi_in_word(at[strlen(known[i].part)]);
            if (!known[i].word || !joined) return known[i].name;
        }
    return vendor;
}

WBI_FUNCTION const char *wbi_field(wb_selection *s, const char *text) {
    return text ? wbi_trimmed(s, text, strlen(text)) : "";
}

WBI_FUNCTION wb_device wbi_described_device(wb_selection *s, const wb_device *given) {
    if (!given) wbi_refuse(s, "The device is NULL. Describe one, if only by its type.");
    wb_device d = {
        wbi_field(s, given->name),         wbi_normal_vendor(wbi_field(s, given->vendor)),
        wbi_field(s, given->architecture), wbi_field(s, given->type),
        wbi_field(s, given->backend),      wbi_field(s, given->limits)};
    if (*d.type && !wbi_alike(d.type, "GPU") && !wbi_alike(d.type, "ACCELERATOR") &&
        !wbi_alike(d.type, "CPU"))
        wbi_fail(s, WB_BAD_INPUT, "Unknown device type '%s'. Choose GPU, ACCELERATOR or CPU.",
                 d.type);
    if (*d.backend && !wbi_alike(d.backend, "opencl") && !wbi_alike(d.backend, "cuda"))
        wbi_fail(s, WB_BAD_INPUT, "Unknown driver '%s'. Choose opencl or cuda.", d.backend);
    return d;
}

WBI_FUNCTION int wbi_knows(const wb_device *d, int level) {
    const char *const fields[] = {d->name, d->architecture, d->vendor, d->type, "all"};
    return *fields[level] != 0;
}

/* The level of the fallback chain that a device is described to. */
WBI_FUNCTION int wbi_own_level(const wb_device *d) {
    int level = WBI_DEVICE;
    while (!wbi_knows(d, level)) ++level;
    return level;
}

WBI_FUNCTION int wbi_agrees(const char *stored, const char *wanted) {
    return !*wanted || wbi_alike(stored, wanted);
}

WBI_FUNCTION int wbi_kin(const wb_device *stored, int level, const wb_device *wanted) {
    if (level == WBI_DEVICE) return wbi_agrees(stored->name, wanted->name);
    if (level == WBI_DEFAULT) return 1;
    if (level != WBI_KIND && !wbi_agrees(stored->vendor, wanted->vendor)) return 0;
    if (level == WBI_ARCHITECTURE) return wbi_agrees(stored->architecture, wanted->architecture);
    return wbi_agrees(stored->type, wanted->type);
}

/* A device's name as CLBlast's tables hold it. */
WBI_FUNCTION const char *wbi_table_name(wb_selection *s, const char *name) {
    wbi_text text = wbi_new_text(s, strlen(name));
    const char *end = name + strlen(name), *chip = strrchr(name, '(');
    if (chip && chip > name && chip[-1] == ' ' && end - chip > 5 && !strcmp(end - 5, " CUs)"))
        end = chip - 1;
    for (int letters = 0; name < end;) {
        if (wbi_starts(name, "pthread-")) name += strlen("pthread-");
        else if ((letters += (*name & 0xC0) != 0x80) > 50) break;
        else wbi_append(s, &text, name++, 1);
    }
    return wbi_field(s, text.data);
}

/* Whether another tool's row serves a device at a level. Unless it `lends`, only at its own. */
WBI_FUNCTION int wbi_fits(wb_selection *s, const wb_device *row, int level, const wb_device *wanted,
                          int lends) {
    if (level != wbi_own_level(row) && (!lends || level == WBI_DEFAULT)) return 0;
    if (level != WBI_DEVICE) return wbi_kin(row, level, wanted);
    return (!*row->vendor || wbi_agrees(row->vendor, wanted->vendor)) &&
           (!*row->architecture || wbi_agrees(row->architecture, wanted->architecture)) &&
           (wbi_alike(row->name, wanted->name) ||
            wbi_alike(row->name, wbi_table_name(s, wanted->name)));
}

typedef struct {
    const wbi_entry *entry;
    int group;     /* counts before the distance */
    double far;    /* the square of the doublings between the sizes, in billionths */
    int64_t place; /* settles a tie */
    int exact;
} wbi_ranked;

/* Sets `far` and `exact`, and says whether the entry is in reach: no size is more than 8 times off.
   With `partly`, sizes that the entry lacks don't count. */
WBI_FUNCTION int wbi_measure(wb_selection *s, const wbi_point *point, int partly, wbi_ranked *r) {
    int missing = 0, foreign = 0, beyond = 0;
    double sum = 0;
    r->exact = 1;
    for (const wbi_pair *size = point->sizes; size; size = size->next) ++missing;
    /* Read in place, since this runs for every winner. */
    for (const char *at = r->entry->sizes; *at; at += strspn(at, ", ")) {
        const char *name = at;
        size_t length = strcspn(at, "=");
        if (*at == '\'') length = strlen(name = wbi_read_quoted(s, &at));
        else at += length;
        ++at;
        const wbi_value tuned = wbi_read_item(s, &at);
        const wbi_pair *wanted = point->sizes;
        while (wanted && !wbi_spells(name, length, wanted->name)) wanted = wanted->next;
        if (!wanted) {
            foreign = 1;
            continue;
        }
        const double a = wbi_real(&wanted->value), b = wbi_real(&tuned);
        const double step = log2((a != 0 ? a : 0.5) / (b != 0 ? b : 0.5));
        --missing;
        r->exact &= wbi_equal(&wanted->value, &tuned);
        beyond |= fabs(step) > 3;
        sum += step * step;
    }
    foreign |= missing && !partly;
    r->exact &= !foreign;
    r->far = foreign ? ldexp(1, 62) : floor(sum / 1e-9 + 0.5);
    return !point->sized || !(foreign || beyond);
}

WBI_FUNCTION int wbi_rank_order(const void *first, const void *second) {
    const wbi_ranked *a = (const wbi_ranked *)first, *b = (const wbi_ranked *)second;
    if (a->group != b->group) return a->group < b->group ? -1 : 1;
    if (a->far != b->far) return a->far < b->far ? -1 : 1;
    return (a->place > b->place) - (a->place < b->place);
}

WBI_FUNCTION int wbi_has_options(wb_selection *s, const char *stored, const wbi_pair *options) {
    const wbi_pair *own = wbi_read_list(s, stored);
    return wbi_within(own, options) && wbi_within(options, own);
}

/* The first entry after this one that has other options. */
WBI_FUNCTION const wbi_entry *wbi_next_options(const wbi_entry *entry) {
    const char *options = entry->options;
    while (entry->options && (entry->options == options || wbi_same(entry->options, options)))
        ++entry;
    return entry;
}

/* The first entry for these options, or the end of the table. */
WBI_FUNCTION const wbi_entry *wbi_with_options(wb_selection *s, const wbi_entry *entry,
                                               const wbi_pair *options) {
    while (entry->options && !wbi_has_options(s, entry->options, options))
        entry = wbi_next_options(entry);
    return entry;
}
