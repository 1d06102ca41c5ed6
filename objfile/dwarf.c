// Reads a unit in two passes: it gathers the entries that have code, then describes them.
#include "objfile/dwarf.h"

#include "objfile/dwarf_lines.h"
#include "objfile/dwarf_names.h"

#define DEEPEST_ENTRY 1024
#define NO_SITE UINT32_MAX

/** A function, or a call that was inlined into one. */
struct site {
    uint64_t named_by; // The offset of an entry.
    uint64_t call_file, call_line;
    uint32_t first_range, range_count;
    uint32_t caller;     // NO_SITE for a function.
    uint32_t next, last; // A function starts the list of its calls, and knows where it ends.
    uint32_t name, call; // As the index's unit numbers them.
};

/** Where the walk is. */
struct place {
    uint32_t function, site;
    bool may_define_in_types;
};

/** Each process has its own copy, which ends with it. */
struct reading {
    const struct dwarf_input *input;
    struct dwarf_reader *reader;
    size_t units_passed;
    struct dwarf_names names;
    struct dwarf_lines lines;
    VECTOR(struct site) sites;
    dwarf_range_list ranges;
    struct map names_by_start;
};

/** Returns the entry's site, or NO_SITE if none of its code is in the file. */
static uint32_t add_site(struct reading *reading, struct dwarf_entry entry, uint32_t caller)
{
    dwarf_range_list *ranges = &reading->ranges;
    size_t first = ranges->count, kept = first;
    struct dwarf_facts facts = dwarf_entry_facts(entry, ranges);
    for (size_t i = first; i < ranges->count; i++) {
        struct dwarf_range range = ranges->items[i];
        if (range.start < range.end && range.end - range.start <= UINT32_MAX &&
            elf_file_has_code_at(reading->input->file, range.start))
            ranges->items[kept++] = range;
    }
    ranges->count = kept;
    if (kept == first)
        return NO_SITE;
    uint32_t number = (uint32_t)reading->sites.count;
    bool is_call = caller != NO_SITE;
    VECTOR_PUSH(&reading->sites,
                (struct site){
                    .named_by = is_call && facts.origin != 0 ? facts.origin : entry.offset,
                    .call_file = facts.call_file,
                    .call_line = facts.call_line,
                    .first_range = (uint32_t)first,
                    .range_count = (uint32_t)(kept - first),
                    .caller = caller,
                    .next = NO_SITE,
                    .last = number,
                });
    return number;
}

static uint32_t add_call(struct reading *reading, struct dwarf_entry entry, struct place place)
{
    uint32_t call = place.site == NO_SITE ? NO_SITE : add_site(reading, entry, place.site);
    if (call != NO_SITE) {
        struct site *function = &reading->sites.items[place.function];
        reading->sites.items[function->last].next = call;
        function->last = call;
    }
    return call;
}

/** Notes the entry if it has code, and moves `place` into it. Returns whether to look there. */
static bool visit(struct reading *reading, struct dwarf_entry entry, struct place *place)
{
    switch (entry.tag) {
    case DW_TAG_subprogram:
        place->function = place->site = add_site(reading, entry, NO_SITE);
        place->may_define_in_types = true; // GCC puts a lambda's code in its local class.
        return true;
    case DW_TAG_inlined_subroutine:
        place->site = add_call(reading, entry, *place);
        return true;
    case DW_TAG_class_type:
    case DW_TAG_enumeration_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        return place->may_define_in_types;
    case DW_TAG_catch_block:
    case DW_TAG_lexical_block:
    case DW_TAG_module:
    case DW_TAG_namespace:
    case DW_TAG_try_block:
        return true;
    default:
        return false;
    }
}

static void gather(struct reading *reading, struct dwarf_entry root, struct place top)
{
    struct level {
        struct dwarf_entry entry;
        struct place place;
    } levels[DEEPEST_ENTRY];
    levels[0] = (struct level){dwarf_entry_child(root), top};
    for (struct level *level = levels; levels[0].entry.handle;) {
        struct place inside = level->place;
        if (!level->entry.handle) {
            level--;
            dwarf_entry_advance(&level->entry);
        } else if (!visit(reading, level->entry, &inside)) {
            dwarf_entry_advance(&level->entry);
        } else if (level + 1 == levels + DEEPEST_ENTRY) {
            dwarf_reader_fail(reading->reader, "its entries nest too deeply");
            dwarf_entry_advance(&level->entry);
        } else {
            level[1] = (struct level){dwarf_entry_child(level->entry), inside};
            level++;
        }
    }
}

static void add_piece(struct reading *reading, struct index_unit *unit, struct dwarf_range range)
{
    index_unit_add_piece(unit, range.start, (uint32_t)(range.end - range.start));
    dwarf_lines_add(&reading->lines, range);
}

static void describe_call(struct reading *reading, struct index_unit *unit, struct site *site)
{
    uint32_t name = dwarf_names_find(&reading->names, site->named_by, 0);
    site->call = index_unit_add_call(
        unit, reading->sites.items[site->caller].call, name,
        dwarf_lines_position(&reading->lines, site->call_file, site->call_line));
    const struct dwarf_range *ranges = &reading->ranges.items[site->first_range];
    for (size_t i = 0; i < site->range_count; i++)
        index_unit_add_range(unit, site->call, ranges[i].start,
                             (uint32_t)(ranges[i].end - ranges[i].start),
                             (struct index_position){0});
}

static void describe_function(struct reading *reading, struct index_unit *unit,
                              const struct site *function)
{
    // Compilers list the range with the entry first, and cold code after it.
    const struct dwarf_range *ranges = &reading->ranges.items[function->first_range];
    index_unit_begin_function(
        unit, (struct index_function){function->name, ranges[0].start, QUALITY_FUNCTION, true});
    for (size_t i = 0; i < function->range_count; i++)
        add_piece(reading, unit, ranges[i]);
    for (uint32_t at = function->next; at != NO_SITE; at = reading->sites.items[at].next)
        describe_call(reading, unit, &reading->sites.items[at]);
    index_unit_end_function(unit);
}

/** Assembly and thunks often have lines and a symbol, but no entry. */
static void describe_bare_symbols(struct reading *reading, struct index_unit *unit,
                                  struct dwarf_range range)
{
    const struct elf_symbols *symbols = reading->input->symbols;
    SCOPED(buffer_deinit) struct buffer name = {0};
    for (size_t at = elf_symbols_from(symbols, range.start);
         at < symbols->count && symbols->items[at].address < range.end; at++) {
        const struct index_symbol *symbol = &symbols->items[at];
        name.size = 0;
        if (map_get(&reading->names_by_start, symbol->address) ||
            !demangle_function(symbol->name, DEMANGLE_PLAIN, &name))
            continue;
        uint32_t string = index_unit_add_string(unit, buffer_bytes(&name));
        index_unit_begin_function(
            unit, (struct index_function){string, symbol->address, QUALITY_FUNCTION, false});
        add_piece(reading, unit,
                  (struct dwarf_range){symbol->address, symbol->address + symbol->max_size});
        index_unit_end_function(unit);
    }
}

// gold gives a dropped function its offset in the dropped section, which can look like live code.
static bool was_dropped(const struct reading *reading, uint64_t start)
{
    const struct elf_symbols *symbols = reading->input->symbols;
    if (start >= reading->lines.dropped_size)
        return false;
    size_t at = elf_symbols_from(symbols, start);
    bool has_symbol = at < symbols->count && symbols->items[at].address == start;
    return !dwarf_lines_cover(&reading->lines, start) || (symbols->count > 0 && !has_symbol);
}

static void survey_function(struct reading *reading, struct site *function)
{
    const struct dwarf_range *ranges = &reading->ranges.items[function->first_range];
    if (was_dropped(reading, ranges[0].start))
        return;
    function->name = dwarf_names_find(&reading->names, function->named_by, ranges[0].start);
    for (size_t i = 0; i < function->range_count && function->name != 0; i++) {
        if (map_get_or_put(&reading->names_by_start, ranges[i].start, function->name) !=
            function->name)
            dwarf_lines_note_folding(&reading->lines, ranges[i].start);
    }
}

static void describe(struct reading *reading, struct index_unit *unit)
{
    // All functions are named before any call, which may need the symbol of a copy further on.
    map_deinit(&reading->names_by_start);
    VECTOR_FOR (site, &reading->sites) {
        if (site->caller == NO_SITE)
            survey_function(reading, site);
    }
    VECTOR_FOR (site, &reading->sites) {
        if (site->name != 0 && site->caller == NO_SITE)
            describe_function(reading, unit, site);
    }
    VECTOR_FOR (sequence, &reading->lines.sequences)
        describe_bare_symbols(reading, unit, sequence->range);
}

static bool is_cpp(uint64_t language)
{
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

static enum status read_unit(void *context, size_t nth, __attribute__((unused)) unsigned process,
                             struct index_unit *unit, struct error *err)
{
    struct reading *reading = context;
    dwarf_reader_stop_tracking();
    for (; reading->units_passed <= nth; reading->units_passed++)
        dwarf_reader_next_unit(reading->reader);
    struct dwarf_facts facts;
    SCOPED(dwarf_entry_release)
    struct dwarf_entry root = dwarf_reader_root(reading->reader, &facts);
    if (facts.is_split)
        return FAIL(err, STATUS_UNSUPPORTED,
                    "its DWARF is split into .dwo files; build it without -gsplit-dwarf");
    if (root.tag == DW_TAG_compile_unit) {
        reading->sites.count = reading->ranges.count = 0;
        // Rust and others define methods inside their types. C++ only declares them there.
        gather(reading, root, (struct place){NO_SITE, NO_SITE, !is_cpp(facts.language)});
        dwarf_names_begin_unit(&reading->names, reading->reader, unit, facts.language);
        dwarf_lines_load(&reading->lines, reading->input, reading->reader, &facts, unit);
        describe(reading, unit);
    }
    return dwarf_reader_check(reading->reader, err);
}

enum status dwarf_read(const struct dwarf_input *input, struct index_builder *builder,
                       struct error *err)
{
    SCOPED(dwarf_reader_destroy)
    struct dwarf_reader *reader = dwarf_reader_create(input->sections, input->supplement);
    size_t count = 0;
    while (dwarf_reader_next_unit(reader))
        count++;
    TRY(dwarf_reader_check(reader, err));
    struct reading reading = {.input = input, .reader = reader, .names.symbols = input->symbols};
    return index_builder_add_units_in_processes(builder, count, read_unit, &reading, err);
}
