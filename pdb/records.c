#include "pdb/records.h"

#include "base/cursor.h"

enum record_kind {
    S_THUNK32 = 0x1102,
    S_LPROC32 = 0x110f,
    S_GPROC32 = 0x1110,
    S_GMANPROC = 0x112a,
    S_LMANPROC = 0x112b,
    S_TRAMPOLINE = 0x112c,
    S_SEPCODE = 0x1132,
    S_LPROC32_ID = 0x1146,
    S_GPROC32_ID = 0x1147,
    S_INLINESITE = 0x114d,
    S_INLINESITE_END = 0x114e,
    S_LPROC32_DPC = 0x1155,
    S_LPROC32_DPC_ID = 0x1156,
    S_INLINESITE2 = 0x115d,
};

#define PREFETCH_DISTANCE 1024

struct walk {
    struct records *records;
    const struct sections *sections;
    uint32_t procedure_end; // The offset of the record that closes the last procedure.
    uint32_t open_site;     // As inline_site.caller.
    struct map procedure_at;
    size_t procedures_mapped;
};

void records_deinit(struct records *records)
{
    VECTOR_FREE(&records->procedures);
    VECTOR_FREE(&records->blocks);
    VECTOR_FREE(&records->sites);
    VECTOR_FREE(&records->trampolines);
}

static void read_procedure(struct walk *walk, struct cursor *c, bool is_thunk)
{
    cursor_skip(c, 4); // The enclosing scope.
    walk->procedure_end = cursor_u32(c);
    walk->open_site = 0;
    cursor_skip(c, 4); // The next procedure.
    uint32_t size = 0;
    if (!is_thunk) {
        size = cursor_u32(c);
        cursor_skip(c, 12); // The bounds of its body, and its type.
    }
    uint32_t offset = cursor_u32(c);
    uint16_t section = cursor_u16(c);
    if (is_thunk)
        size = cursor_u16(c);
    cursor_skip(c, 1); // Flags.
    VECTOR_PUSH(&walk->records->procedures,
                (struct procedure){
                    .extent = sections_locate(walk->sections, section, offset, size),
                    .name = cursor_string(c),

                    .first_site = (uint32_t)walk->records->sites.count,
                });
}

/** A block nearly always follows its procedure, so the others are mapped only when it does not. */
static struct procedure *find_parent(struct walk *walk, uint32_t address)
{
    struct procedure *procedures = walk->records->procedures.items;
    size_t count = walk->records->procedures.count;
    if (count > 0 &&
        address - procedures[count - 1].extent.address < procedures[count - 1].extent.size)
        return &procedures[count - 1];
    for (; walk->procedures_mapped < count; walk->procedures_mapped++)
        map_put(&walk->procedure_at, procedures[walk->procedures_mapped].extent.address,
                (uint32_t)walk->procedures_mapped + 1);
    uint32_t number = map_get(&walk->procedure_at, address);
    return number != 0 ? &procedures[number - 1] : NULL;
}

static void read_separated_block(struct walk *walk, struct cursor *c)
{
    cursor_skip(c, 8); // Its enclosing scope, and its end.
    uint32_t size = cursor_u32(c);
    cursor_skip(c, 4); // Flags.
    uint32_t offset = cursor_u32(c);
    uint32_t parent_offset = cursor_u32(c);
    struct extent extent = sections_locate(walk->sections, cursor_u16(c), offset, size);
    struct extent parent = sections_locate(walk->sections, cursor_u16(c), parent_offset, 1);
    if (parent.size == 0)
        return;

    struct records *records = walk->records;
    struct procedure *procedure = find_parent(walk, parent.address);
    VECTOR_PUSH(&records->blocks,
                (struct separated_block){extent, parent.address, 0, procedure != NULL});
    if (!procedure)
        return;
    uint32_t number = (uint32_t)records->blocks.count;
    if (procedure->last_block != 0)
        records->blocks.items[procedure->last_block - 1].next = number;
    else
        procedure->first_block = number;
    procedure->last_block = number;
}

static void open_site(struct walk *walk, struct cursor *c, bool has_count)
{
    struct records *records = walk->records;
    cursor_skip(c, 8); // Its enclosing scope, and its end.
    uint32_t inlinee = cursor_u32(c);
    cursor_skip(c, has_count ? 4 : 0);
    VECTOR_PUSH(&records->sites, (struct inline_site){inlinee, walk->open_site, cursor_rest(c)});
    walk->open_site = ++records->procedures.items[records->procedures.count - 1].site_count;
}

static void close_site(struct walk *walk)
{
    const struct records *records = walk->records;
    if (walk->open_site == 0)
        return;
    uint32_t first = records->procedures.items[records->procedures.count - 1].first_site;
    walk->open_site = records->sites.items[first + walk->open_site - 1].caller;
}

static void read_trampoline(struct walk *walk, struct cursor *c)
{
    cursor_skip(c, 2); // Its purpose.
    uint16_t size = cursor_u16(c);
    uint32_t offset = cursor_u32(c);
    uint32_t target_offset = cursor_u32(c);
    struct extent extent = sections_locate(walk->sections, cursor_u16(c), offset, size);
    struct extent target = sections_locate(walk->sections, cursor_u16(c), target_offset, 1);
    if (extent.size > 0 && target.size > 0)
        VECTOR_PUSH(&walk->records->trampolines, (struct trampoline){extent, target.address});
}

static inline void read_record(struct walk *walk, size_t offset, struct cursor *c)
{
    uint16_t kind = cursor_u16(c);
    switch (kind) {
    case S_LPROC32:
    case S_GPROC32:
    case S_LPROC32_ID:
    case S_GPROC32_ID:
    case S_LPROC32_DPC:
    case S_LPROC32_DPC_ID:
    case S_THUNK32:
        read_procedure(walk, c, kind == S_THUNK32);
        break;
    case S_SEPCODE:
        read_separated_block(walk, c);
        break;
    case S_INLINESITE:
    case S_INLINESITE2:
        if (offset < walk->procedure_end)
            open_site(walk, c, kind == S_INLINESITE2);
        break;
    case S_INLINESITE_END:
        close_site(walk);
        break;
    case S_TRAMPOLINE:
        read_trampoline(walk, c);
        break;
    case S_GMANPROC:
    case S_LMANPROC:
        walk->records->has_managed_code = true;
        break;
    default:
        break;
    }
}

enum status records_load(struct records *records, struct bytes symbols,
                         const struct sections *sections, struct error *err)
{
    records->procedures.count = records->blocks.count = records->sites.count = 0;
    records->trampolines.count = 0;
    struct walk walk = {.records = records, .sections = sections};
    struct cursor c = cursor_over(symbols);
    cursor_skip(&c, 4); // A signature.

    enum status status = STATUS_OK;
    while (cursor_left(&c) > 0 && status == STATUS_OK) {
        size_t offset = (size_t)(c.pos - symbols.data);
        __builtin_prefetch(c.pos + MIN(cursor_left(&c), PREFETCH_DISTANCE));
        struct cursor record = cursor_over(cursor_bytes(&c, cursor_u16(&c)));
        read_record(&walk, offset, &record);
        if (record.overrun)
            status = PDB_DAMAGED(err, "the symbol record at offset %zu is cut short", offset);
    }
    map_deinit(&walk.procedure_at);
    return status;
}
