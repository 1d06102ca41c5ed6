#include "index/spelling.h"

#include <ctype.h>

#define ANONYMOUS "`anonymous namespace'"
#define ANONYMOUS_TAG "0x"
#define ANONYMOUS_TAG_DIGITS 8

struct respelling {
    const char *from, *to;
};

// Where LLVM's wording differs from that of Microsoft's procedure records.
static const struct respelling msvc_respellings[] = {
    {"class ", ""},
    {"struct ", ""},
    {"union ", ""},
    {"dtor'", "destructor'"},
    {"ctor'", "constructor'"},
    {"dtor iterator'", "destructor iterator'"},
    {"ctor iterator'", "constructor iterator'"},
    {"ctor closure'", "constructor closure'"},
    {"__cdecl *", "__cdecl*"},
    {"__stdcall *", "__stdcall*"},
    {"__cdecl &", "__cdecl&"},
    {", {flat}}", "}'"},
    {") const", ")const"},
    {", ", ","},
    {"operator>>", "operator>>"},
    {NULL, NULL},
};

static const struct respelling rust_escapes[] = {
    {"..", "::"},   {"$LT$", "<"},  {"$GT$", ">"},  {"$LP$", "("},  {"$RP$", ")"},  {"$RF$", "&"},
    {"$BP$", "*"},  {"$SP$", "@"},  {"$C$", ","},   {"$u20$", " "}, {"$u21$", "!"}, {"$u22$", "\""},
    {"$u27$", "'"}, {"$u2b$", "+"}, {"$u3b$", ";"}, {"$u3d$", "="}, {"$u5b$", "["}, {"$u5d$", "]"},
    {"$u7b$", "{"}, {"$u7d$", "}"}, {"$u7e$", "~"}, {NULL, NULL},
};

static bool starts_with(const char *text, const char *prefix)
{
    return *text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_in_word(char c)
{
    return isalnum((uint8_t)c) || c == '_';
}

/** Returns where the new text ends. The name stays NUL-ended. */
static size_t replace(struct buffer *name, size_t at, size_t size, const char *text)
{
    size_t new_size = strlen(text);
    buffer_reserve(name, new_size + 1);
    memmove(name->data + at + new_size, name->data + at + size, name->size - at - size + 1);
    memcpy(name->data + at, text, new_size);
    name->size += new_size - size;
    return at + new_size;
}

static bool find(const struct buffer *name, const char *wanted, size_t *at)
{
    const char *text = (const char *)name->data, *found = strstr(text + *at, wanted);
    if (found)
        *at = (size_t)(found - text);
    return found;
}

static void replace_all(struct buffer *name, const char *from, const char *to)
{
    for (size_t at = 0; find(name, from, &at);)
        at = replace(name, at, strlen(from), to);
}

/** An anonymous namespace may appear as its tag, `?A0x1234abcd`, or as the end of that. */
static void replace_anonymous_tags(struct buffer *name, size_t from)
{
    const size_t size = strlen(ANONYMOUS_TAG) + ANONYMOUS_TAG_DIGITS;
    for (size_t at = from; find(name, ANONYMOUS_TAG, &at);) {
        const char *text = (const char *)name->data, *digits = text + at + strlen(ANONYMOUS_TAG);
        size_t start = at;
        start -= start > from && text[start - 1] == 'A';
        start -= start > from && text[start - 1] == '?';
        bool is_tag = (start == from || !is_in_word(text[start - 1])) &&
                      strspn(digits, "0123456789abcdef") == ANONYMOUS_TAG_DIGITS &&
                      starts_with(text + at + size, "::");
        at = is_tag ? replace(name, start, at + size - start, ANONYMOUS) : at + 1;
    }
}

/** If the table has what `*text` starts with, appends its other spelling and moves past it. */
static bool respell(struct buffer *out, const char **text, const struct respelling *table)
{
    for (; table->from; table++) {
        if (starts_with(*text, table->from)) {
            buffer_add_text(out, table->to);
            *text += strlen(table->from);
            return true;
        }
    }
    return false;
}

static bool ends_with(const struct buffer *text, const char *suffix)
{
    size_t size = strlen(suffix);
    return text->size >= size && memcmp(text->data + text->size - size, suffix, size) == 0;
}

/** Microsoft writes `A<B<int> >`, `char * * const` and `A<int const >`. */
static bool needs_space(const struct buffer *out, char next)
{
    if (ends_with(out, " *"))
        return next == '*' || next == '&' || isalpha((uint8_t)next);
    if (next == '*' || next == '&')
        return ends_with(out, "_");
    if (next != '>' && next != ',')
        return false;
    return (next == '>' && ends_with(out, ">")) || ends_with(out, ")const") ||
           (ends_with(out, " const") && !ends_with(out, "* const"));
}

/** The calling convention that `text` starts with, and the space after it. 0 if there is none. */
static size_t convention_size(const char *text)
{
    static const char *const conventions[] = {"__cdecl ", "__thiscall ", "__stdcall ",
                                              "__fastcall ", "__vectorcall "};
    for (size_t i = 0; i < ARRAY_COUNT(conventions) && *text == '_'; i++) {
        if (starts_with(text, conventions[i]))
            return strlen(conventions[i]);
    }
    return 0;
}

/** If a function's declaration runs from `start` to a comma or closing mark, leaves its name. */
static void reduce_declaration(char *start)
{
    char *name = NULL, *parameters = NULL, *end = start;
    for (size_t depth = 0; depth > 0 || !strchr(",>)'}", *end); end++) {
        // The marks in these operators' names do not pair up.
        if (!*end || (starts_with(end, "operator") && strchr("<>-,", end[strlen("operator")])))
            return;
        if (depth == 0 && convention_size(end) > 0)
            name = end + convention_size(end);
        if (depth == 0 && *end == '(' && name)
            parameters = end;
        depth += strchr("<(`{", *end) != NULL;
        depth -= strchr(">)'}", *end) != NULL;
    }
    if (!name || (parameters && parameters < name))
        return;
    size_t size = (size_t)((parameters ? parameters : end) - name);
    memmove(start, name, size);
    memmove(start + size, end, strlen(end) + 1);
}

/** LLVM declares in full a function that is a template's argument, or the scope of a local name. */
static void reduce_declarations(char *text)
{
    for (char *at = text; (at = strpbrk(at, "&`")); at++) {
        if (*at == '`' || (at - text >= 2 && (at[-1] == '<' || at[-2] == ',')))
            reduce_declaration(at + 1);
    }
}

void spelling_add_demangled(struct buffer *out, char *demangled)
{
    reduce_declarations(demangled);
    size_t start = out->size;
    for (const char *text = demangled; *text;) {
        if (needs_space(out, *text))
            buffer_add_u8(out, ' ');
        size_t word = 0;
        while (is_in_word(text[word]))
            word++;
        if (!respell(out, &text, msvc_respellings)) {
            buffer_add(out, text, MAX(word, 1));
            text += MAX(word, 1);
        }
    }
    buffer_text(out);
    replace_anonymous_tags(out, start);
}

void spelling_add_rust(struct buffer *out, const char *text)
{
    for (const char *at = text; *at;) {
        // An underscore is put before a part that would start with an escape.
        at += at[0] == '_' && at[1] == '$' && (at == text || at[-1] == ':');
        if (!respell(out, &at, rust_escapes))
            buffer_add_u8(out, (uint8_t)*at++);
    }
}

/** Where the last part of the qualified name that ends at `end` starts. NULL if it is unclear. */
static const char *last_part(const char *text, const char *end)
{
    int depth = 0;
    for (; end > text && (depth != 0 || end[-1] != ':'); end--)
        depth += (end[-1] == '>') - (end[-1] == '<');
    return depth == 0 ? end : NULL;
}

/** Turns `A<T>::{ctor}` and `A<T>::A` into `A<T>::A<T>`, and likewise for destructors. */
static void spell_out_structor(struct buffer *name)
{
    const char *text = (const char *)name->data, *colon = strrchr(text, ':');
    if (!colon || colon - text < 2)
        return;
    const char *own = colon + 1 + (colon[1] == '~'), *owner_end = colon - 1;
    bool is_destructor_id = strcmp(own, "{dtor}") == 0;
    bool is_id = is_destructor_id || strcmp(own, "{ctor}") == 0;
    if (!is_id && (owner_end[-1] != '>' || strstr(text, own) == own))
        return;
    const char *owner = last_part(text, owner_end);
    if (!owner || !(is_id || (starts_with(owner, own) && owner[strlen(own)] == '<')))
        return;
    AUTO_FREE char *spelled =
        memory_printf("%s%.*s", is_destructor_id ? "~" : "", (int)(owner_end - owner), owner);
    replace(name, (size_t)(own - text), strlen(own), spelled);
}

void spelling_unify_recorded(struct buffer *name)
{
    buffer_text(name);
    replace_all(name, ")const __ptr64", ")const ");
    replace_all(name, " __ptr64", "");
    replace_all(name, "`anonymous-namespace'", ANONYMOUS);
    replace_anonymous_tags(name, 0);
    spell_out_structor(name);
}
