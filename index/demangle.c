#include "index/demangle.h"

#include "base/text.h"
#include "index/llvm_names.h"
#include "index/spelling.h"

#include <ctype.h>

// LLVM recurses about once for each character, so this also bounds its use of the stack.
#define LONGEST_MANGLED_NAME 4096
#define RUST_HASH_DIGITS 16
#define DOTNET_COLD "[COLD] "

static const char *const data_prefixes[] = {
    "??_C@",
    "__real@",
    "__xmm@",
    "__ymm@",
    "__zmm@",
    "__mask@",
    "__imp_",
    "__enc$textbss$", // The bounds of the room that is kept for edit and continue.
    "_enc$textbss$",
    "__IMPORT_DESCRIPTOR_",
    "__NULL_IMPORT_DESCRIPTOR",
    "\x7f",
};

static bool starts_with(struct bytes text, const char *prefix)
{
    return bytes_start_with(text, bytes_of(prefix));
}

/** Rust's older scheme is Itanium's with escapes, and a hash as the last part. */
static char *find_rust_hash(char *text)
{
    char *last = strrchr(text, ':');
    bool is_hash = last && last > text && last[1] == 'h' && strlen(last + 2) == RUST_HASH_DIGITS &&
                   strspn(last + 2, "0123456789abcdef") == RUST_HASH_DIGITS;
    return is_hash ? last - 1 : NULL;
}

static void add_itanium_name(struct buffer *out, char *text)
{
    char *hash = find_rust_hash(text);
    if (!hash) {
        buffer_add_text(out, text);
        return;
    }
    *hash = '\0';
    spelling_add_rust(out, text);
}

/** Takes off what a calling convention added: _f, _f@8, @f@8 or f@@8. */
static struct bytes undecorate(struct bytes name, enum demangle_style style)
{
    size_t end = name.size;
    while (end > 0 && isdigit(name.data[end - 1]))
        end--;
    bool has_size = end > 2 && end < name.size && name.data[end - 1] == '@';
    if (has_size && name.data[end - 2] == '@')
        return (struct bytes){name.data, end - 2};
    if (style == DEMANGLE_X86 && name.size > 1 &&
        (name.data[0] == '_' || (name.data[0] == '@' && has_size)))
        return (struct bytes){name.data + 1, (has_size ? end - 1 : name.size) - 1};
    return name;
}

/** Returns whether a demangler knew the name. */
static bool add_demangled(struct buffer *out, struct bytes name, bool *is_data)
{
    bool is_msvc = starts_with(name, "?"), is_itanium = starts_with(name, "_Z");
    if (name.size > LONGEST_MANGLED_NAME || !(is_msvc || is_itanium || starts_with(name, "_R")))
        return false;
    char mangled[LONGEST_MANGLED_NAME + 1];
    memcpy(mangled, name.data, name.size);
    mangled[name.size] = '\0';

    struct llvm_name found = is_msvc      ? llvm_name_from_msvc(mangled)
                             : is_itanium ? llvm_name_from_itanium(mangled)
                                          : llvm_name_from_rust(mangled);
    AUTO_FREE char *text = found.text;
    *is_data = found.is_data;
    if (!text)
        return found.is_data;
    if (found.is_thunk)
        buffer_add_text(out, DEMANGLE_THUNK_PREFIX);
    if (is_msvc)
        spelling_add_demangled(out, text);
    else if (is_itanium)
        add_itanium_name(out, text);
    else
        buffer_add_text(out, text);
    return true;
}

/** Crossgen2 writes "Result Type::Method". The runtime's events spell that "Type.Method". */
static void add_dotnet_method(struct buffer *out, struct bytes name)
{
    const uint8_t *colons = memmem(name.data, name.size, "::", 2), *end = name.data + name.size;
    if (!colons) {
        buffer_add(out, name.data, name.size);
        return;
    }
    const uint8_t *type = colons;
    for (int depth = 0; type > name.data && (depth > 0 || type[-1] != ' '); type--)
        depth += (type[-1] == '>' || type[-1] == ']') - (type[-1] == '<' || type[-1] == '[');
    buffer_add(out, type, (size_t)(colons - type));
    buffer_add_u8(out, '.');
    buffer_add(out, colons + 2, (size_t)(end - colons - 2));
}

/** Precompiled .NET code is named "[COLD] Type.Method(arguments)$#assembly#token". */
static bool add_dotnet_name(struct buffer *out, struct bytes name)
{
    const uint8_t *end = memmem(name.data, name.size, ")$#", 3);
    if (!end)
        return false;
    const uint8_t *start = name.data + (starts_with(name, DOTNET_COLD) ? strlen(DOTNET_COLD) : 0);
    for (int depth = 1; end > start && depth > 0;) {
        end--;
        depth += (*end == ')') - (*end == '(');
    }
    add_dotnet_method(out, (struct bytes){start, (size_t)(end - start)});
    return end > start;
}

bool demangle_function(struct bytes name, enum demangle_style style, struct buffer *out)
{
    if (name.size == 0)
        return false;
    for (size_t i = 0; i < ARRAY_COUNT(data_prefixes); i++) {
        if (starts_with(name, data_prefixes[i]))
            return false;
    }
    if (add_dotnet_name(out, name))
        return true;
    bool is_data = false;
    struct bytes bare = starts_with(name, "?") ? name : undecorate(name, style);
    if (!add_demangled(out, bare, &is_data))
        buffer_add(out, bare.data, bare.size);
    return !is_data;
}
