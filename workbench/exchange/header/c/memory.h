/* ---- Failures, memory and text. A failure jumps to the nearest wbi_try. ---- */

WBI_FUNCTION WBI_NO_RETURN WBI_FORMAT(3, 4) void wbi_fail(wb_selection *s, wb_status status,
                                                          const char *format, ...) {
    char message[sizeof s->message]; /* the old message may be one of the arguments */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(s->message, message, strlen(message) + 1);
    s->status_ = status;
    longjmp(*s->handler_, 1);
}

WBI_FUNCTION wb_status wbi_try(wb_selection *selection, void (*job)(wb_selection *, void *),
                               void *data) {
    wb_selection *volatile s = selection;
    jmp_buf handler;
    jmp_buf *volatile outer = s->handler_;
    s->handler_ = &handler;
    if (!setjmp(handler)) {
        job(s, data);
        s->status_ = WB_OK;
        s->message[0] = 0;
    }
    s->handler_ = outer;
    return s->status_;
}

WBI_FUNCTION void wbi_free(wbi_block **blocks) {
    while (*blocks) {
        wbi_block *previous = (*blocks)->previous;
        free(*blocks);
        *blocks = previous;
    }
}

/* Give back the memory of this stage and the later ones, and allocate in this one from now on. */
WBI_FUNCTION void wbi_begin(wb_selection *s, int stage) {
    for (int later = stage; later < WBI_STAGES; ++later) wbi_free(&s->memory_[later]);
    s->stage_ = stage;
}

WBI_FUNCTION void wb_release(wb_selection *s) {
    wbi_begin(s, WBI_LOOKUP);
    memset(s, 0, sizeof *s);
}

WBI_FUNCTION void *wbi_allocate(wb_selection *s, size_t size) {
    const size_t head = (sizeof(wbi_block) + 15) / 16 * 16;
    wbi_block *block = s->memory_[s->stage_];
    size = (size + 15) / 16 * 16;
    if (!block || block->size - block->used < size) {
        const size_t room = size > 16384 ? size : 16384;
        block = (wbi_block *)malloc(head + room);
        if (!block) wbi_fail(s, WB_NO_MEMORY, "The host is out of memory.");
        block->previous = s->memory_[s->stage_];
        block->size = room;
        block->used = 0;
        s->memory_[s->stage_] = block;
    }
    block->used += size;
    return memset((char *)block + head + block->used - size, 0, size);
}

#define WBI_NEW(s, type, count) ((type *)wbi_allocate(s, sizeof(type) * (count)))

WBI_FUNCTION char *wbi_copy(wb_selection *s, const char *text, size_t length) {
    return (char *)memcpy(WBI_NEW(s, char, length + 1), text, length);
}

typedef struct {
    char *data;
    size_t length, room;
} wbi_text;

WBI_FUNCTION wbi_text wbi_new_text(wb_selection *s, size_t room) {
    wbi_text text = {WBI_NEW(s, char, room + 1), 0, room};
    return text;
}

WBI_FUNCTION char *wbi_extend(wb_selection *s, wbi_text *text, size_t length) {
    if (text->length + length > text->room) {
        text->room = 2 * (text->length + length);
        text->data = (char *)memcpy(WBI_NEW(s, char, text->room + 1), text->data, text->length);
    }
    text->length += length;
    return text->data + text->length - length;
}

WBI_FUNCTION void wbi_append(wb_selection *s, wbi_text *text, const char *more, size_t length) {
    memcpy(wbi_extend(s, text, length), more, length);
}

WBI_FUNCTION void wbi_put(wb_selection *s, wbi_text *text, const char *more) {
    wbi_append(s, text, more, strlen(more));
}

WBI_FUNCTION WBI_FORMAT(3, 0) void wbi_vprint(wb_selection *s, wbi_text *text, const char *format,
                                              va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    const int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0) wbi_fail(s, WB_BAD_INPUT, "'%s' is no format for printf.", format);
    vsnprintf(wbi_extend(s, text, (size_t)length), (size_t)length + 1, format, arguments);
}

WBI_FUNCTION WBI_FORMAT(3, 4) void wbi_print(wb_selection *s, wbi_text *text, const char *format,
                                             ...) {
    va_list arguments;
    va_start(arguments, format);
    wbi_vprint(s, text, format, arguments);
    va_end(arguments);
}

WBI_FUNCTION WBI_FORMAT(2, 3) const char *wbi_format(wb_selection *s, const char *format, ...) {
    wbi_text text = wbi_new_text(s, 63);
    va_list arguments;
    va_start(arguments, format);
    wbi_vprint(s, &text, format, arguments);
    va_end(arguments);
    return text.data;
}

/* The arguments of a public function that takes a format. */
typedef struct {
    const char *format;
    va_list arguments;
} wbi_formatted;

WBI_FUNCTION const char *wbi_expanded(wb_selection *s, wbi_formatted *given) {
    /* Through a pointer, because compilers warn of a format that they can't read. */
    void (*const print)(wb_selection *, wbi_text *, const char *, va_list) = wbi_vprint;
    wbi_text text = wbi_new_text(s, 63);
    if (given->format) print(s, &text, given->format, given->arguments);
    return text.data;
}

/* Long texts are stored in pieces that end with NULL, since compilers limit a literal's length. */
WBI_FUNCTION wbi_text wbi_joined(wb_selection *s, const char *const *pieces) {
    size_t length = 0;
    for (size_t i = 0; pieces[i]; ++i) length += strlen(pieces[i]);
    wbi_text text = wbi_new_text(s, length);
    while (*pieces) wbi_put(s, &text, *pieces++);
    return text;
}

/* <ctype.h> would answer by the program's locale. Bytes of UTF-8 count as letters. */
WBI_FUNCTION int wbi_is_digit(char c) { return c >= '0' && c <= '9'; }
WBI_FUNCTION int wbi_is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
WBI_FUNCTION int wbi_lower(char c) { return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c; }
WBI_FUNCTION int wbi_is_letter(char c) {
    return (wbi_lower(c) >= 'a' && wbi_lower(c) <= 'z') || c == '_' || (c & 0x80);
}
WBI_FUNCTION int wbi_in_word(char c) { return wbi_is_letter(c) || wbi_is_digit(c); }

WBI_FUNCTION int wbi_same(const char *a, const char *b) { return *a == *b && !strcmp(a, b); }

WBI_FUNCTION int wbi_spells(const char *text, size_t length, const char *word) {
    return *text == *word && !strncmp(text, word, length) && !word[length];
}

WBI_FUNCTION int wbi_starts(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

/* The same two, whatever the case. */
WBI_FUNCTION int wbi_starts_like(const char *text, const char *start) {
    while (*start && wbi_lower(*text) == wbi_lower(*start)) ++text, ++start;
    return !*start;
}

WBI_FUNCTION int wbi_alike(const char *a, const char *b) {
    return wbi_starts_like(a, b) && !a[strlen(b)];
}

WBI_FUNCTION const char *wbi_trimmed(wb_selection *s, const char *text, size_t length) {
    while (length && wbi_is_space(*text)) ++text, --length;
    while (length && wbi_is_space(text[length - 1])) --length;
    return wbi_copy(s, text, length);
}
