#include "pdb/compiland.h"

#include "index/spelling.h"
#include "pdb/inlines.h"

void compiland_reader_deinit(struct compiland_reader *reader)
{
    buffer_deinit(&reader->stream_copy);
    buffer_deinit(&reader->name);
    records_deinit(&reader->records);
    lines_deinit(&reader->lines);
    inlinee_namer_deinit(&reader->namer);
    imports_deinit(&reader->imports);
    map_deinit(&reader->sharers);
    map_deinit(&reader->sharers_seen);
    VECTOR_FREE(&reader->pieces);
}

/** Adds one to the count at `address`, and returns what it was. */
static uint32_t count_piece(struct map *counts, uint32_t address)
{
    uint32_t count = map_get(counts, address);
    map_put(counts, address, count + 1);
    return count;
}

static void count_sharers(struct compiland_reader *reader)
{
    map_deinit(&reader->sharers);
    map_deinit(&reader->sharers_seen);
    map_reserve(&reader->sharers, reader->records.procedures.count + reader->records.blocks.count);
    VECTOR_FOR (procedure, &reader->records.procedures)
        count_piece(&reader->sharers, procedure->extent.address);
    VECTOR_FOR (block, &reader->records.blocks)
        count_piece(&reader->sharers, block->extent.address);
}

/** Returns 0 for data. */
static uint32_t add_linker_name(struct compiland_reader *reader, struct bytes name)
{
    reader->name.size = 0;
    if (!demangle_function(name, reader->pdb->publics.style, &reader->name))
        return 0;
    return index_unit_add_string(reader->unit, buffer_bytes(&reader->name));
}

static uint32_t add_recorded_name(struct compiland_reader *reader, struct bytes name)
{
    reader->name.size = 0;
    buffer_add(&reader->name, name.data, name.size);
    spelling_unify_recorded(&reader->name);
    return index_unit_add_string(reader->unit, buffer_bytes(&reader->name));
}

static void begin_function(struct compiland_reader *reader, uint32_t name, uint32_t entry)
{
    // Of folded functions, the linker kept the copy of the compiland that contributed the code.
    const struct contribution *from = sections_contribution_from(&reader->pdb->sections, entry);
    index_unit_begin_function(
        reader->unit,
        (struct index_function){
            .name = name,
            .entry = entry,
            .quality = QUALITY_FUNCTION,
            .is_preferred = from && from->address <= entry && from->compiland == reader->compiland,
        });
    reader->pieces.count = 0;
}

static enum status add_piece(struct compiland_reader *reader, struct extent piece,
                             struct error *err)
{
    VECTOR_PUSH(&reader->pieces, piece);
    if (piece.size == 0)
        return STATUS_OK;
    index_unit_add_piece(reader->unit, piece.address, piece.size);
    uint32_t sharers = map_get(&reader->sharers, piece.address);
    uint32_t nth = sharers > 1 ? count_piece(&reader->sharers_seen, piece.address) : 0;
    return lines_add(&reader->lines, piece, nth, sharers, err);
}

static enum status add_site(struct compiland_reader *reader, const struct inline_site *site,
                            struct error *err)
{
    struct inlinee *inlinee = lines_inlinee(&reader->lines, site->inlinee);
    if (inlinee->name == 0) {
        const struct pdb_tables *pdb = reader->pdb;
        uint32_t id = site->inlinee;
        if (imports_hold(id))
            TRY(imports_resolve(&reader->imports, &pdb->msf, &pdb->dbi, pdb->paths,
                                reader->lines.imports, err, &id));
        struct bytes name;
        TRY(inlinee_name(&reader->namer, id, err, &name));
        inlinee->name = index_unit_add_string(reader->unit, name);
    }
    uint32_t call =
        index_unit_add_call(reader->unit, site->caller, inlinee->name, (struct index_position){0});
    return inlines_add_ranges(&reader->lines, call, *inlinee, site->annotations,
                              reader->pieces.items, reader->pieces.count, err);
}

/** Assemblers, and compilers for the code that they make up, record the linker's name. */
static bool is_linker_name(struct bytes name)
{
    return bytes_start_with(name, bytes_of("?")) || bytes_start_with(name, bytes_of("_ZN")) ||
           memchr(name.data, '@', name.size);
}

static enum status add_procedure(struct compiland_reader *reader, const struct procedure *procedure,
                                 struct error *err)
{
    if (procedure->extent.size == 0)
        return STATUS_OK;
    uint32_t name = is_linker_name(procedure->name) ? add_linker_name(reader, procedure->name) : 0;
    if (name == 0)
        name = add_recorded_name(reader, procedure->name);
    begin_function(reader, name, procedure->extent.address);

    const struct records *records = &reader->records;
    TRY(add_piece(reader, procedure->extent, err));
    for (uint32_t at = procedure->first_block; at != 0; at = records->blocks.items[at - 1].next)
        TRY(add_piece(reader, records->blocks.items[at - 1].extent, err));
    for (uint32_t i = 0; i < procedure->site_count; i++)
        TRY(add_site(reader, &records->sites.items[procedure->first_site + i], err));
    index_unit_end_function(reader->unit);
    return STATUS_OK;
}

/** Describes code that has no procedure record, if exactly one public names its function. */
static enum status add_by_public(struct compiland_reader *reader, struct extent piece,
                                 uint32_t entry, struct error *err)
{
    const struct index_symbol *symbol;
    if (publics_at(&reader->pdb->publics, entry, &symbol) != 1)
        return STATUS_OK;
    if (piece.address == entry) {
        const symbol_list *all = &reader->pdb->publics.symbols;
        piece.size = MIN(piece.size, symbol->max_size);
        if (symbol + 1 < all->items + all->count)
            piece.size = MIN(piece.size, (uint32_t)(symbol[1].address - entry));
    }
    begin_function(reader, add_linker_name(reader, symbol->name), entry);
    TRY(add_piece(reader, piece, err));
    index_unit_end_function(reader->unit);
    return STATUS_OK;
}

static enum status add_functions(struct compiland_reader *reader, struct error *err)
{
    count_sharers(reader);
    VECTOR_FOR (procedure, &reader->records.procedures)
        TRY(add_procedure(reader, procedure, err));
    VECTOR_FOR (block, &reader->records.blocks) {
        if (!block->has_procedure)
            TRY(add_by_public(reader, block->extent, block->parent_address, err));
    }
    // Fastlink PDBs and those of precompiled .NET images have lines without procedures.
    VECTOR_FOR (table, &reader->lines.tables) {
        if (!table->is_used && map_get(&reader->sharers, table->extent.address) == 0)
            TRY(add_by_public(reader, table->extent, table->extent.address, err));
    }
    return STATUS_OK;
}

enum status compiland_read(struct compiland_reader *reader, const struct pdb_tables *pdb,
                           size_t compiland, struct index_unit *unit, struct error *err)
{
    reader->pdb = pdb;
    reader->compiland = compiland;
    reader->unit = unit;
    reader->lines.paths = pdb->paths;
    reader->namer.types = &pdb->types;
    reader->namer.ids = &pdb->ids;

    const struct dbi_compiland *sizes = &pdb->dbi.compilands.items[compiland];
    struct bytes stream;
    TRY(msf_read(&pdb->msf, sizes->stream, 0, sizes->lines_offset + sizes->lines_size,
                 &reader->stream_copy, err, &stream));
    struct bytes symbols = {stream.data, sizes->symbols_size};
    struct bytes lines = {stream.data + sizes->lines_offset, sizes->lines_size};
    TRY(records_load(&reader->records, symbols, &pdb->sections, err));
    TRY(lines_load(&reader->lines, lines, &pdb->sections, unit, err));
    return add_functions(reader, err);
}
