#include "objfile/dwarf_names.h"

#include "base/search.h"
#include "index/demangle.h"

#define LONGEST_ORIGIN_CHAIN 16
#define DEEPEST_SCOPE 64
#define MOST_KEPT_CHILDREN (4 * MIB)

/** An entry, with what it inherits from its origins. */
struct subject {
    uint64_t chain[LONGEST_ORIGIN_CHAIN]; // It ends at the linkage name or the declaration.
    size_t length;
    unsigned tag;
    const char *name, *mangled;
    bool is_external;
};

static bool is_mangled(struct bytes name)
{
    return bytes_start_with(name, bytes_of("_Z")) || bytes_start_with(name, bytes_of("_R"));
}

static bool has_scopes(uint64_t language)
{
    return language != DW_LANG_C89 && language != DW_LANG_C && language != DW_LANG_C99 &&
           language != DW_LANG_C11 && language != DW_LANG_Mips_Assembler;
}

void dwarf_names_begin_unit(struct dwarf_names *names, struct dwarf_reader *reader,
                            struct index_unit *unit, uint64_t language)
{
    names->reader = reader;
    names->unit = unit;
    names->has_scopes = has_scopes(language);
    map_deinit(&names->strings_by_offset);
    if (names->children.count > MOST_KEPT_CHILDREN) {
        names->children.count = 0;
        map_deinit(&names->children_by_parent);
    }
}

static struct subject subject_at(struct dwarf_names *names, uint64_t offset)
{
    struct subject subject = {0};
    do {
        SCOPED(dwarf_entry_release)
        struct dwarf_entry entry = dwarf_entry_at(names->reader, offset);
        struct dwarf_facts facts = dwarf_entry_facts(entry, NULL);
        subject.chain[subject.length++] = offset;
        subject.tag = entry.tag;
        subject.is_external |= facts.is_external;
        subject.name = subject.name ? subject.name : facts.name;
        if (facts.linkage_name && is_mangled(bytes_of(facts.linkage_name)))
            subject.mangled = facts.linkage_name;
        offset = facts.origin;
    } while (offset != 0 && !subject.mangled && subject.length < LONGEST_ORIGIN_CHAIN);
    return subject;
}

/** The child of `parent` that is, or holds, the entry at `offset`. 0 if there is none. */
static uint64_t child_towards(struct dwarf_names *names, uint64_t parent, uint64_t offset)
{
    uint32_t fresh = (uint32_t)names->children.count + 1;
    uint32_t first = map_get_or_put(&names->children_by_parent, parent, fresh);
    if (first == fresh) {
        SCOPED(dwarf_entry_release)
        struct dwarf_entry entry = dwarf_entry_at(names->reader, parent);
        VECTOR_PUSH(&names->children, 0);
        DWARF_FOR_CHILDREN (child, entry)
            VECTOR_PUSH(&names->children, child.offset);
        names->children.items[first - 1] = names->children.count - first;
    }
    const uint64_t *children = names->children.items + first;
    size_t after = SEARCH_FIRST(i, children[-1], children[i] > offset);
    return after > 0 ? children[after - 1] : 0;
}

/** The nearest entry around the one at `offset` that is no mere block. 0 at the top of a unit. */
static uint64_t scope_around(struct dwarf_names *names, uint64_t offset)
{
    SCOPED(dwarf_entry_release) struct dwarf_entry entry = dwarf_entry_at(names->reader, offset);
    if (!entry.handle)
        return 0;
    uint64_t scope = 0, at = dwarf_entry_root_offset(entry);
    // A child lies after its parent, so this ends.
    while ((at = child_towards(names, at, offset)) != 0 && at != offset) {
        dwarf_entry_release(&entry);
        entry = dwarf_entry_at(names->reader, at);
        scope = entry.tag == DW_TAG_lexical_block ? scope : at;
    }
    return scope;
}

static struct bytes demangled(struct dwarf_names *names, struct bytes mangled)
{
    uint32_t id = map_get(&names->demangled_by_text, (uintptr_t)mangled.data);
    if (id == 0) {
        SCOPED(buffer_deinit) struct buffer text = {0};
        bool is_code = demangle_function(mangled, DEMANGLE_PLAIN, &text);
        id = pool_intern(&names->demangled, is_code ? buffer_bytes(&text) : mangled);
        map_put(&names->demangled_by_text, (uintptr_t)mangled.data, id);
    }
    return pool_bytes(&names->demangled, id);
}

static struct bytes own_name(struct dwarf_names *names, const struct subject *subject)
{
    if (subject->mangled)
        return demangled(names, bytes_of(subject->mangled));
    const char *unnamed = subject->tag == DW_TAG_namespace ? "(anonymous namespace)" : "'unnamed'";
    return bytes_of(subject->name ? subject->name : unnamed);
}

static struct bytes qualified_name(struct dwarf_names *names, struct subject subject)
{
    struct bytes parts[DEEPEST_SCOPE] = {own_name(names, &subject)};
    size_t count = 1;
    while (!subject.mangled && count < DEEPEST_SCOPE) {
        uint64_t scope = scope_around(names, subject.chain[subject.length - 1]);
        if (scope == 0)
            break;
        bool is_external = subject.is_external;
        subject = subject_at(names, scope);
        if (is_external && subject.tag == DW_TAG_namespace)
            break; // Only extern "C" leaves such a function without a linkage name.
        parts[count++] = own_name(names, &subject);
    }
    names->scratch.size = 0;
    while (count-- > 0) {
        buffer_add(&names->scratch, parts[count].data, parts[count].size);
        buffer_add_text(&names->scratch, count > 0 ? "::" : "");
    }
    return buffer_bytes(&names->scratch);
}

/** Empty if there is no mangled symbol, or if folding left several functions there. */
static struct bytes sole_symbol_at(struct dwarf_names *names, uint64_t address)
{
    const struct elf_symbols *symbols = names->symbols;
    struct bytes found = {0};
    for (size_t at = elf_symbols_from(symbols, address);
         at < symbols->count && symbols->items[at].address == address; at++) {
        if (!is_mangled(symbols->items[at].name))
            return (struct bytes){0};
        struct bytes name = demangled(names, symbols->items[at].name);
        if (found.size > 0 && !bytes_equal(found, name))
            return (struct bytes){0};
        found = name;
    }
    return found;
}

static struct bytes name_of(struct dwarf_names *names, const struct subject *subject,
                            uint64_t address)
{
    if (subject->mangled)
        return own_name(names, subject);
    struct bytes symbol =
        names->has_scopes && address != 0 ? sole_symbol_at(names, address) : (struct bytes){0};
    if (symbol.size > 0)
        return symbol;
    if (!subject->name || !names->has_scopes)
        return bytes_of(subject->name ? subject->name : "");
    return qualified_name(names, *subject);
}

uint32_t dwarf_names_find(struct dwarf_names *names, uint64_t offset, uint64_t address)
{
    uint32_t known = map_get(&names->strings_by_offset, offset);
    if (known != 0)
        return known - 1;
    struct subject subject = subject_at(names, offset);
    for (size_t i = 1; i < subject.length && known == 0; i++)
        known = map_get(&names->strings_by_offset, subject.chain[i]);
    if (known == 0)
        known = index_unit_add_string(names->unit, name_of(names, &subject, address)) + 1;
    for (size_t i = 0; i < subject.length; i++)
        map_put(&names->strings_by_offset, subject.chain[i], known);
    return known - 1;
}
