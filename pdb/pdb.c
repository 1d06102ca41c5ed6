#include "pdb/pdb.h"

#include "base/cursor.h"
#include "base/parallel.h"
#include "pdb/compiland.h"
#include "pdb/thunks.h"

#define PATHS_SIGNATURE 0xeffeeffe

struct reading {
    struct pdb_tables pdb;
    struct index_builder *builder;
    struct compiland_reader *readers[PARALLEL_MAX_THREADS];
    trampoline_list *trampolines; // Of each compiland.
};

static void tables_close(struct pdb_tables *pdb)
{
    buffer_deinit(&pdb->paths_copy);
    types_close(&pdb->ids);
    types_close(&pdb->types);
    publics_close(&pdb->publics);
    sections_close(&pdb->sections);
    dbi_close(&pdb->dbi);
    msf_close(&pdb->msf);
}

static void reading_deinit(struct reading *reading)
{
    for (size_t i = 0; i < PARALLEL_MAX_THREADS; i++) {
        if (reading->readers[i])
            compiland_reader_deinit(reading->readers[i]);
        free(reading->readers[i]);
    }
    for (size_t i = 0; reading->trampolines && i < reading->pdb.dbi.compilands.count; i++)
        VECTOR_FREE(&reading->trampolines[i]);
    free(reading->trampolines);
    tables_close(&reading->pdb);
}

static enum status read_paths(struct pdb_tables *pdb, struct error *err)
{
    struct bytes stream;
    TRY(msf_read_all(&pdb->msf, pdb->dbi.names_stream, &pdb->paths_copy, err, &stream));
    struct cursor c = cursor_over(stream);
    uint32_t signature = cursor_u32(&c);
    cursor_skip(&c, 4); // The version of its hashes.
    pdb->paths = cursor_bytes(&c, cursor_u32(&c));
    if (stream.size > 0 && (c.overrun || signature != PATHS_SIGNATURE))
        return PDB_DAMAGED(err, "its table of file names cannot be read");
    return STATUS_OK;
}

static enum status tables_open(struct bytes file, struct error *err, struct pdb_tables *pdb)
{
    TRY(msf_open(file, err, &pdb->msf));
    TRY(dbi_open(&pdb->msf, err, &pdb->dbi));
    TRY(sections_open(&pdb->msf, &pdb->dbi, err, &pdb->sections));
    TRY(publics_open(&pdb->msf, &pdb->dbi, &pdb->sections, err, &pdb->publics));
    TRY(types_open(&pdb->msf, TYPES_TPI_STREAM, err, &pdb->types));
    TRY(types_open(&pdb->msf, TYPES_IPI_STREAM, err, &pdb->ids));
    return read_paths(pdb, err);
}

static enum status read_compiland(void *context, size_t nth, unsigned thread,
                                  struct index_unit *unit, struct error *err)
{
    struct reading *reading = context;
    if (!reading->readers[thread])
        reading->readers[thread] = NEW(struct compiland_reader);
    struct compiland_reader *reader = reading->readers[thread];
    TRY(compiland_read(reader, &reading->pdb, nth, unit, err));
    reading->trampolines[nth] = reader->records.trampolines;
    reader->records.trampolines = (trampoline_list){0};
    return STATUS_OK;
}

static enum status name_trampolines(void *context, __attribute__((unused)) size_t nth,
                                    __attribute__((unused)) unsigned thread,
                                    struct index_unit *unit, struct error *err)
{
    const struct reading *reading = context;
    const struct pdb_tables *pdb = &reading->pdb;
    AUTO_VECTOR trampoline_list all = {0};
    TRY(thunks_read_table(&pdb->msf, &pdb->dbi, &pdb->sections, err, &all));
    for (size_t i = 0; i < pdb->dbi.compilands.count; i++) {
        VECTOR_FOR (trampoline, &reading->trampolines[i])
            VECTOR_PUSH(&all, *trampoline);
    }
    thunks_add(&all, reading->builder, unit);
    return STATUS_OK;
}

static bool is_managed_only(const struct reading *reading)
{
    bool has_managed_code = false;
    for (size_t i = 0; i < PARALLEL_MAX_THREADS; i++)
        has_managed_code |= reading->readers[i] && reading->readers[i]->records.has_managed_code;
    return has_managed_code && reading->pdb.publics.symbols.count == 0;
}

enum status pdb_identify(struct bytes file, struct error *err, struct debug_id *id)
{
    SCOPED(tables_close) struct pdb_tables pdb = {0};
    TRY(msf_open(file, err, &pdb.msf));
    TRY(dbi_open(&pdb.msf, err, &pdb.dbi));
    *id = pdb.dbi.id;
    return STATUS_OK;
}

enum status pdb_read(struct bytes file, struct index_builder *builder, struct error *err)
{
    SCOPED(reading_deinit) struct reading reading = {.builder = builder};
    const struct pdb_tables *pdb = &reading.pdb;
    TRY(tables_open(file, err, &reading.pdb));
    index_builder_set_id(builder, &pdb->dbi.id);

    size_t count = pdb->dbi.compilands.count;
    reading.trampolines = NEW_ARRAY(trampoline_list, count);
    TRY(index_builder_add_units(builder, count, read_compiland, &reading, err));
    if (is_managed_only(&reading))
        return FAIL(err, STATUS_UNSUPPORTED,
                    "this is a managed .NET PDB, which describes no native code");

    const struct publics *publics = &pdb->publics;
    index_builder_add_symbols(builder, publics->symbols.items, publics->symbols.count,
                              QUALITY_PUBLIC, publics->style);
    index_builder_add_symbols(builder, publics->parts.items, publics->parts.count, QUALITY_PUBLIC,
                              publics->style);
    TRY(index_builder_add_units(builder, 1, name_trampolines, &reading, err));
    if (pdb->sections.is_rearranged)
        index_builder_set_moves(builder, pdb->sections.moves.items, pdb->sections.moves.count);
    return STATUS_OK;
}
