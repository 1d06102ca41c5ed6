#include "objfile/pe.h"

#include "index/unwind.h"
#include "objfile/pe_code.h"
#include "objfile/pe_exports.h"

#include <inttypes.h>

#define DEBUG_ENTRY_SIZE 28
#define DEBUG_CODEVIEW 2
#define DEBUG_REARRANGED 10 // Left by the tool that also writes a PDB's OMAP.
#define CODEVIEW_RSDS 0x53445352
#define RANGES_PER_UNIT 1024

struct debug_directory {
    struct debug_id id;
    struct bytes pdb_path;
    bool is_rearranged;
};

struct reading {
    struct pe_image image;
    struct debug_directory debug;
    struct pe_exports exports;
    struct unwind unwind;
    VECTOR(struct unwind_range) ranges; // All the code that gets a name.
};

static void reading_deinit(struct reading *reading)
{
    VECTOR_FREE(&reading->ranges);
    unwind_close(&reading->unwind);
    pe_exports_close(&reading->exports);
}

static enum status read_codeview(const struct pe_image *image, const uint8_t *entry,
                                 struct error *err, struct debug_directory *debug)
{
    struct cursor file = cursor_over(image->file);
    cursor_skip(&file, load_u32(entry + 24));
    struct cursor c = cursor_over(cursor_bytes(&file, load_u32(entry + 16)));
    if (cursor_u32(&c) != CODEVIEW_RSDS && !file.overrun)
        return STATUS_OK;
    struct bytes guid = cursor_bytes(&c, DEBUG_ID_GUID_SIZE);
    uint32_t age = cursor_u32(&c);
    debug->pdb_path = cursor_string(&c);
    if (c.overrun)
        return PE_DAMAGED(err, "the record that names its PDB is cut short");
    debug->id = debug_id_from_guid(guid.data, age);
    return STATUS_OK;
}

static enum status read_debug_directory(const struct pe_image *image, struct error *err,
                                        struct debug_directory *debug)
{
    *debug = (struct debug_directory){.pdb_path = bytes_of("")};
    struct bytes table;
    TRY(pe_image_table(image, PE_DEBUG, err, &table));
    for (size_t at = 0; at + DEBUG_ENTRY_SIZE <= table.size; at += DEBUG_ENTRY_SIZE) {
        uint32_t type = load_u32(table.data + at + 12);
        debug->is_rearranged |= type == DEBUG_REARRANGED;
        // A precompiled .NET image names two PDBs; the first describes its native code.
        if (type == DEBUG_CODEVIEW && debug->id.kind == DEBUG_ID_NONE)
            TRY(read_codeview(image, table.data + at, err, debug));
    }
    return STATUS_OK;
}

static struct cursor read_image(const void *image, uint32_t address)
{
    return pe_image_at(image, address);
}

static enum status read_unwind_table(struct reading *reading, struct error *err)
{
    const struct pe_image *image = &reading->image;
    struct bytes table;
    TRY(pe_image_table(image, PE_UNWIND, err, &table));
    if (image->machine == PE_MACHINE_X64)
        unwind_read_x64(table, read_image, image, &reading->unwind);
    else if (image->machine == PE_MACHINE_ARM64)
        unwind_read_arm64(table, read_image, image, &reading->unwind);
    return STATUS_OK;
}

/** Keeps a range up to the first export inside it, which is another function's entry. */
static void add_range(struct reading *reading, struct unwind_range range)
{
    size_t next = pe_exports_from(&reading->exports, range.start + (range.start == range.entry));
    if (next < reading->exports.all.count)
        range.end = MIN(range.end, reading->exports.all.items[next].address);
    if (range.start < range.end && range.entry != 0)
        VECTOR_PUSH(&reading->ranges, range);
}

static void add_unwind_range(struct reading *reading, struct unwind_range range)
{
    struct bytes code = pe_image_code_at(&reading->image, range.start);
    if (code.size < range.end - range.start)
        return;
    code.size = range.end - range.start;
    // Rearranging stretches some ranges over the leaf functions that follow, as in Windows 7.
    if (reading->debug.is_rearranged)
        range.end = range.start + (uint32_t)pe_code_size_before_padding(code);
    add_range(reading, range);
}

/** Adds the code of an export, unless the unwind table has a function that starts there. */
static void add_exported_range(struct reading *reading, uint32_t address)
{
    const struct unwind_range *range = unwind_range_from(&reading->unwind, address);
    if (range && range->start == address && range->entry == address)
        return;
    struct bytes code = pe_image_code_at(&reading->image, address);
    code.size = MIN(code.size, unwind_limit(&reading->unwind, address) - address);
    uint32_t size = (uint32_t)pe_code_sure_size(reading->image.machine, code);
    add_range(reading, (struct unwind_range){address, address + size, address});
}

static void find_ranges(struct reading *reading)
{
    VECTOR_FOR (range, &reading->unwind.ranges)
        add_unwind_range(reading, *range);
    VECTOR_FOR (export, &reading->exports.all) {
        if (export == reading->exports.all.items || export[-1].address != export->address)
            add_exported_range(reading, export->address);
    }
}

static void add_function(struct index_unit *unit, const struct unwind_range *range,
                         struct buffer *name)
{
    index_unit_begin_function(unit, (struct index_function){
                                        .name = index_unit_add_string(unit, buffer_bytes(name)),
                                        .entry = range->entry,
                                        .quality = QUALITY_EXPORT,
                                    });
    index_unit_add_piece(unit, range->start, range->end - range->start);
    index_unit_end_function(unit);
}

/** The linker takes the underscore off a plain C name that it exports, but not off `_f@8`. */
static enum demangle_style style_of(const struct pe_image *image, struct bytes name)
{
    bool is_decorated = name.size > 0 && memchr(name.data, '@', name.size);
    return image->machine == PE_MACHINE_X86 && is_decorated ? DEMANGLE_X86 : DEMANGLE_PLAIN;
}

static void name_range(const struct reading *reading, const struct unwind_range *range,
                       struct buffer *name, struct index_unit *unit)
{
    const struct pe_exports *exports = &reading->exports;
    bool has_name = false;
    for (size_t i = pe_exports_from(exports, range->entry);
         i < exports->all.count && exports->all.items[i].address == range->entry; i++) {
        struct bytes exported = exports->all.items[i].name;
        has_name |= exported.size > 0;
        name->size = 0;
        if (demangle_function(exported, style_of(&reading->image, exported), name))
            add_function(unit, range, name);
    }
    if (!has_name) {
        name->size = 0;
        buffer_printf(name, "sub_%" PRIx32, range->entry);
        add_function(unit, range, name);
    }
}

static enum status name_ranges(void *context, size_t nth, __attribute__((unused)) unsigned thread,
                               struct index_unit *unit, __attribute__((unused)) struct error *err)
{
    const struct reading *reading = context;
    SCOPED(buffer_deinit) struct buffer name = {0};
    size_t end = MIN((nth + 1) * RANGES_PER_UNIT, reading->ranges.count);
    for (size_t i = nth * RANGES_PER_UNIT; i < end; i++)
        name_range(reading, &reading->ranges.items[i], &name, unit);
    return STATUS_OK;
}

enum status pe_find_pdb(struct bytes file, struct error *err, struct debug_id *id,
                        struct bytes *path)
{
    struct pe_image image;
    TRY(pe_image_open(file, err, &image));
    struct debug_directory debug;
    TRY(read_debug_directory(&image, err, &debug));
    *id = debug.id;
    *path = debug.pdb_path;
    return STATUS_OK;
}

enum status pe_identify(struct bytes file, struct error *err, struct debug_id *id)
{
    struct bytes path;
    return pe_find_pdb(file, err, id, &path);
}

enum status pe_code_id(struct bytes file, struct error *err, struct code_id *id)
{
    struct pe_image image;
    TRY(pe_image_open(file, err, &image));
    *id = code_id_from_pe(image.link_time, image.image_size);
    return STATUS_OK;
}

enum status pe_checksum_id(struct bytes file, struct error *err, struct code_id *id)
{
    struct pe_image image;
    TRY(pe_image_open(file, err, &image));
    *id = code_id_from_checksum(image.checksum, image.image_size);
    return STATUS_OK;
}

enum status pe_read(struct bytes file, struct index_builder *builder, struct error *err)
{
    SCOPED(reading_deinit) struct reading reading = {0};
    TRY(pe_image_open(file, err, &reading.image));
    TRY(read_debug_directory(&reading.image, err, &reading.debug));
    index_builder_set_id(builder, &reading.debug.id);
    index_builder_set_symbol_file(builder, reading.debug.pdb_path);

    TRY(pe_exports_open(&reading.image, err, &reading.exports));
    TRY(read_unwind_table(&reading, err));
    find_ranges(&reading);
    return index_builder_add_units(builder, howmany(reading.ranges.count, RANGES_PER_UNIT),
                                   name_ranges, &reading, err);
}
