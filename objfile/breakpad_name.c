#include "objfile/breakpad_name.h"

#include "base/text.h"
#include "index/demangle.h"

#include <ctype.h>

#define ITANIUM_ANONYMOUS "(anonymous namespace)"
#define PDB_ANONYMOUS "`anonymous namespace'"

static const char *const placeholders[] = {"<name omitted>", "<unknown", "<unnamed function>"};
static const char *const data_suffixes[] = {"`string'", "`vftable'", "`vbtable'"};
static const char *const qualifiers[] = {"const", "volatile", "&", "__ptr64", "noexcept"};
static const char *const thunk_prefixes[] = {DEMANGLE_THUNK_PREFIX, "non-virtual thunk to ",
                                             "virtual thunk to ", "covariant return thunk to "};

static struct bytes after(struct bytes text, size_t size)
{
    return (struct bytes){text.data + size, text.size - size};
}

/** These two give the length of the choice that matches, or 0. */
static size_t match_start(struct bytes text, const char *const *choices, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (bytes_start_with(text, bytes_of(choices[i])))
            return strlen(choices[i]);
    }
    return 0;
}

static size_t match_end(struct bytes text, const char *const *choices, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (text_ends_with_any_case(text, choices[i]))
            return strlen(choices[i]);
    }
    return 0;
}

static bool is_in_word(uint8_t character)
{
    return isalnum(character) || character == '_';
}

static bool is_operator_at(struct bytes name, size_t at)
{
    size_t end = at + strlen("operator");
    return bytes_start_with(after(name, at), bytes_of("operator")) &&
           (at == 0 || !is_in_word(name.data[at - 1])) &&
           (end == name.size || !is_in_word(name.data[end]));
}

/** What comes before the parameter list, or nothing if there is none. */
static struct bytes before_parameters(struct bytes name)
{
    struct bytes none = {name.data, 0};
    const uint8_t *clone = memmem(name.data, name.size, " [clone ", strlen(" [clone "));
    if (clone)
        name.size = (size_t)(clone - name.data);
    for (size_t size; (size = match_end(name, qualifiers, ARRAY_COUNT(qualifiers))) > 0;)
        name = text_trim((struct bytes){name.data, name.size - size});
    if (!text_ends_with_any_case(name, ")"))
        return none;
    size_t depth = 0;
    do {
        name.size--;
        depth += (size_t)(name.data[name.size] == ')') - (name.data[name.size] == '(');
    } while (depth > 0 && name.size > 0);
    // The parentheses of a bare "operator()" are its name.
    size_t word = strlen("operator");
    return name.size >= word && is_operator_at(name, name.size - word) ? none : text_trim(name);
}

/** The name starts after the last space, `*` or `&` that no bracket or quote holds. */
static struct bytes after_return_type(struct bytes name)
{
    size_t start = 0, depth = 0;
    for (size_t at = 0; at < name.size && !(depth == 0 && is_operator_at(name, at)); at++) {
        uint8_t character = name.data[at];
        bool is_arrow = character == '>' && at > 0 && name.data[at - 1] == '-';
        if (strchr("<([{`", character))
            depth++;
        else if (strchr(">)]}'", character))
            depth -= depth > 0 && !is_arrow;
        else if (depth == 0 && strchr(" *&", character) &&
                 !bytes_start_with(after(name, at), bytes_of(" const::")))
            start = at + 1;
    }
    return start < name.size ? after(name, start) : name;
}

/** Mozilla's dumper spells the anonymous namespace as Itanium does, also for a PDB. */
static void add_with_pdb_spelling(struct buffer *out, struct bytes name)
{
    size_t size = strlen(ITANIUM_ANONYMOUS);
    for (const uint8_t *at; (at = memmem(name.data, name.size, ITANIUM_ANONYMOUS, size));) {
        buffer_add(out, name.data, (size_t)(at - name.data));
        buffer_add_text(out, PDB_ANONYMOUS);
        name = after(name, (size_t)(at - name.data) + size);
    }
    buffer_add(out, name.data, name.size);
}

void breakpad_add_name(struct buffer *out, struct bytes signature, bool is_windows)
{
    if (match_start(signature, placeholders, ARRAY_COUNT(placeholders)) > 0 ||
        match_end(signature, data_suffixes, ARRAY_COUNT(data_suffixes)) > 0)
        return;
    size_t thunk = match_start(signature, thunk_prefixes, ARRAY_COUNT(thunk_prefixes));
    if (thunk > 0)
        buffer_add_text(out, DEMANGLE_THUNK_PREFIX);
    signature = after(signature, thunk);

    struct bytes name = before_parameters(signature);
    name = name.size > 0 ? after_return_type(name) : signature;
    const uint8_t *adjustor = memmem(name.data, name.size, "`adjustor{", strlen("`adjustor{"));
    if (adjustor)
        name.size = (size_t)(adjustor - name.data);
    // Dumpers pass on the names that they cannot demangle, and some of x86's `@f@8`.
    enum demangle_style style =
        bytes_start_with(name, bytes_of("@")) ? DEMANGLE_X86 : DEMANGLE_PLAIN;
    size_t size = out->size;
    if (is_windows && memchr(name.data, '(', name.size))
        add_with_pdb_spelling(out, name);
    else if (!demangle_function(name, style, out))
        out->size = size;
}
