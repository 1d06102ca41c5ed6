#include "pdb/dbi.h"

#include "base/cursor.h"
#include "base/map.h"

#define INFO_STREAM 1
#define DBI_STREAM 3
#define FIRST_VERSION_WITH_GUID 20000404
#define DBI_SIGNATURE UINT32_MAX

struct info {
    uint32_t age;
    uint8_t guid[DEBUG_ID_GUID_SIZE];
};

/** Searches the info stream's hash table of named streams. */
static uint32_t find_named_stream(struct cursor *c, const char *wanted)
{
    struct bytes names = cursor_bytes(c, cursor_u32(c));
    uint32_t count = cursor_u32(c);
    cursor_skip(c, 4);                           // The capacity.
    cursor_skip(c, 4 * (uint64_t)cursor_u32(c)); // Which slots are in use.
    cursor_skip(c, 4 * (uint64_t)cursor_u32(c)); // Which were deleted.
    for (uint32_t i = 0; i < count && !c->overrun; i++) {
        struct cursor name = cursor_over(names);
        cursor_skip(&name, cursor_u32(c));
        uint32_t stream = cursor_u32(c);
        if (bytes_equal(cursor_bytes(&name, strlen(wanted) + 1),
                        (struct bytes){(const uint8_t *)wanted, strlen(wanted) + 1}))
            return stream;
    }
    return MSF_NO_STREAM;
}

static enum status read_info(const struct msf *msf, struct dbi *dbi, struct error *err,
                             struct info *info)
{
    SCOPED(buffer_deinit) struct buffer copy = {0};
    struct bytes stream;
    TRY(msf_read_all(msf, INFO_STREAM, &copy, err, &stream));
    struct cursor c = cursor_over(stream);
    uint32_t version = cursor_u32(&c);
    cursor_skip(&c, 4); // A time stamp.
    info->age = cursor_u32(&c);
    struct bytes guid = cursor_bytes(&c, sizeof(info->guid));
    dbi->names_stream = find_named_stream(&c, "/names");
    if (c.overrun || version < FIRST_VERSION_WITH_GUID)
        return PDB_DAMAGED(err, "its identity cannot be read");
    memcpy(info->guid, guid.data, guid.size);
    return STATUS_OK;
}

static enum status read_compilands(const struct msf *msf, struct bytes list, struct dbi *dbi,
                                   struct error *err)
{
    SCOPED(map_deinit) struct map owners = {0};
    for (struct cursor c = cursor_over(list); cursor_left(&c) > 0;) {
        struct dbi_compiland compiland;
        cursor_skip(&c, 34); // Its first contribution, and flags.
        compiland.stream = cursor_u16(&c);
        compiland.symbols_size = cursor_u32(&c);
        // Lines in the format of Visual C++ 7 lie between.
        compiland.lines_offset = (uint64_t)compiland.symbols_size + cursor_u32(&c);
        compiland.lines_size = cursor_u32(&c);
        cursor_skip(&c, 16); // About its source files.
        compiland.name = cursor_string(&c);
        cursor_string(&c); // Its library.
        if (c.overrun)
            return PDB_DAMAGED(err, "its list of compilands is cut short");
        cursor_skip(&c, MIN(-(size_t)(c.pos - list.data) & 3, cursor_left(&c)));

        if (compiland.stream == MSF_NO_STREAM)
            compiland = (struct dbi_compiland){.stream = MSF_NO_STREAM};
        VECTOR_PUSH(&dbi->compilands, compiland);
        uint32_t number = (uint32_t)dbi->compilands.count;
        if (msf_size(msf, compiland.stream) > 0 &&
            map_get_or_put(&owners, compiland.stream, number) != number)
            return PDB_DAMAGED(err, "two compilands share stream %u", compiland.stream);
    }
    return STATUS_OK;
}

enum status dbi_open(const struct msf *msf, struct error *err, struct dbi *dbi)
{
    struct info info;
    TRY(read_info(msf, dbi, err, &info));
    if (msf_size(msf, DBI_STREAM) == 0)
        return FAIL(err, STATUS_UNSUPPORTED,
                    "this is a compiler's type-only PDB; use the one that the linker wrote");
    struct bytes stream;
    TRY(msf_read_all(msf, DBI_STREAM, &dbi->copy, err, &stream));

    struct cursor c = cursor_over(stream);
    uint32_t signature = cursor_u32(&c);
    cursor_skip(&c, 4); // The version.
    uint32_t age = cursor_u32(&c);
    cursor_skip(&c, 4); // The stream of globals, and a tool's version.
    dbi->publics_stream = cursor_u16(&c);
    cursor_skip(&c, 2);
    dbi->records_stream = cursor_u16(&c);
    cursor_skip(&c, 2);
    uint32_t compilands_size = cursor_u32(&c);
    uint32_t contributions_size = cursor_u32(&c);
    uint32_t section_map_size = cursor_u32(&c);
    uint64_t unused_size = cursor_u32(&c); // Source files.
    unused_size += cursor_u32(&c);         // Type servers.
    cursor_skip(&c, 4);
    uint32_t extras_size = cursor_u32(&c);
    unused_size += cursor_u32(&c); // Edit and Continue.
    cursor_skip(&c, 2);            // Flags.
    dbi->machine = cursor_u16(&c);
    cursor_skip(&c, 4);

    struct bytes compilands = cursor_bytes(&c, compilands_size);
    dbi->contributions = cursor_bytes(&c, contributions_size);
    dbi->section_map = cursor_bytes(&c, section_map_size);
    cursor_skip(&c, unused_size);
    dbi->extras = cursor_bytes(&c, extras_size);
    if (c.overrun || signature != DBI_SIGNATURE)
        return PDB_DAMAGED(err, "its DBI stream cannot be read");

    // Source indexing and stripping raise the info stream's age, but the image keeps this one.
    dbi->id = debug_id_from_guid(info.guid, age != 0 ? age : info.age);
    return read_compilands(msf, compilands, dbi, err);
}

void dbi_close(struct dbi *dbi)
{
    VECTOR_FREE(&dbi->compilands);
    buffer_deinit(&dbi->copy);
}
