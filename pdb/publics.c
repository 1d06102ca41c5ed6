#include "pdb/publics.h"

#include "base/cursor.h"
#include "base/search.h"

#define S_PUB32 0x110e
#define IS_FUNCTION 0x2

struct reading {
    const struct msf *msf;
    const struct dbi *dbi;
    const struct sections *sections;
    struct publics *publics;
    struct buffer record_copy;
};

static enum status read_public(struct reading *reading, uint32_t record_offset, struct error *err)
{
    struct bytes record;
    TRY(msf_read_record(reading->msf, reading->dbi->records_stream, record_offset,
                        &reading->record_copy, err, &record));
    struct cursor c = cursor_over(record);
    uint16_t kind = cursor_u16(&c);
    uint32_t flags = cursor_u32(&c);
    uint32_t offset = cursor_u32(&c);
    struct extent extent = sections_locate(reading->sections, cursor_u16(&c), offset, UINT32_MAX);
    struct bytes name = cursor_string(&c);
    if (kind != S_PUB32 || c.overrun)
        return PDB_DAMAGED(err, "there is no public symbol at offset %u", record_offset);
    if (extent.size == 0)
        return STATUS_OK;

    const struct contribution *from = sections_contribution_from(reading->sections, extent.address);
    if (from && from->address > extent.address) {
        extent.size = MIN(extent.size, from->address - extent.address);
    } else if (from) {
        extent.size = MIN(extent.size, from->address + from->size - extent.address);
        if (!from->is_code && !(flags & IS_FUNCTION))
            name.size = 0;
    }
    if (record.data == reading->record_copy.data)
        name.data = (const uint8_t *)arena_text(&reading->publics->names, name);
    VECTOR_PUSH(&reading->publics->symbols,
                (struct index_symbol){extent.address, extent.address, extent.size, name});
    return STATUS_OK;
}

/** Goes by the address map, since relinking leaves dead records in the stream. */
static enum status read_address_map(struct reading *reading, struct error *err)
{
    SCOPED(buffer_deinit) struct buffer copy = {0};
    uint16_t stream = reading->dbi->publics_stream;
    if (stream == MSF_NO_STREAM)
        return STATUS_OK;
    struct bytes header, map;
    TRY(msf_read(reading->msf, stream, 0, PUBLICS_HEADER_SIZE, &copy, err, &header));
    uint64_t hash_size = load_u32(header.data);
    uint32_t map_size = load_u32(header.data + 4);
    TRY(msf_read(reading->msf, stream, PUBLICS_HEADER_SIZE + hash_size, map_size, &copy, err,
                 &map));
    VECTOR_RESERVE(&reading->publics->symbols, map.size / 4);
    for (size_t at = 0; at + 4 <= map.size; at += 4)
        TRY(read_public(reading, load_u32(map.data + at), err));
    return STATUS_OK;
}

static int compare_symbols(const void *left, const void *right)
{
    return COMPARE(((const struct index_symbol *)left)->address,
                   ((const struct index_symbol *)right)->address);
}

static void sort_symbols(symbol_list *symbols)
{
    for (size_t i = 1; i < symbols->count; i++) {
        if (symbols->items[i - 1].address > symbols->items[i].address) {
            VECTOR_SORT(symbols, compare_symbols);
            return;
        }
    }
}

static void bound_symbols(struct publics *publics, const struct unwind *unwind)
{
    VECTOR_FOR (symbol, &publics->symbols) {
        uint32_t address = (uint32_t)symbol->address;
        symbol->max_size = MIN(symbol->max_size, unwind_limit(unwind, address) - address);
    }
}

/** Names a range that continues a function as that function's publics do. */
static void add_part(struct publics *publics, const struct sections *sections,
                     const struct unwind_range *range)
{
    const struct index_symbol *owners;
    uint32_t entry = sections_original(sections, range->entry, 1).address;
    size_t count = publics_at(publics, entry, &owners);
    for (uint32_t at = range->start; at < range->end && count > 0;) {
        struct extent run = sections_original(sections, at, range->end - at);
        for (size_t i = 0; i < count && run.address != 0; i++)
            VECTOR_PUSH(&publics->parts,
                        (struct index_symbol){run.address, entry, run.size, owners[i].name});
        at += run.size;
    }
}

enum status publics_open(const struct msf *msf, const struct dbi *dbi,
                         const struct sections *sections, struct error *err,
                         struct publics *publics)
{
    // Old linkers, which made only x86 code, leave the machine out.
    bool is_x86 = dbi->machine == DBI_MACHINE_X86 || dbi->machine == 0;
    publics->style = is_x86 ? DEMANGLE_X86 : DEMANGLE_PLAIN;

    struct reading reading = {msf, dbi, sections, publics, {0}};
    enum status status = read_address_map(&reading, err);
    buffer_deinit(&reading.record_copy);
    TRY(status);
    sort_symbols(&publics->symbols);

    SCOPED(unwind_close) struct unwind unwind = {0};
    TRY(unwind_open(msf, dbi, err, &unwind));
    // The unwind tables hold final addresses, in which a rearranged function is not one run.
    if (!sections->is_rearranged)
        bound_symbols(publics, &unwind);
    VECTOR_FOR (range, &unwind.ranges) {
        if (range->entry != range->start && range->entry != 0)
            add_part(publics, sections, range);
    }
    sort_symbols(&publics->parts);
    return STATUS_OK;
}

void publics_close(struct publics *publics)
{
    VECTOR_FREE(&publics->symbols);
    VECTOR_FREE(&publics->parts);
    arena_deinit(&publics->names);
}

size_t publics_at(const struct publics *publics, uint32_t address,
                  const struct index_symbol **first)
{
    const struct index_symbol *all = publics->symbols.items;
    size_t start = SEARCH_FIRST(i, publics->symbols.count, all[i].address >= address);
    size_t end = SEARCH_FIRST(i, publics->symbols.count, all[i].address > address);
    if (end <= start)
        return 0;
    *first = &all[start];
    return end - start;
}
