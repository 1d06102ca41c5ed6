#include "pdb/sections.h"

#include "base/cursor.h"
#include "base/search.h"

#define HEADER_SIZE 40
#define HOLDS_CODE 0x20000020 // IMAGE_SCN_MEM_EXECUTE or IMAGE_SCN_CNT_CODE.
#define MAP_EXECUTE 0x4
#define MAP_ABSOLUTE 0x200
#define ASSUMED_ALIGNMENT 0x1000
#define CONTRIBUTIONS_V1 (0xeffe0000 + 19970605)
#define CONTRIBUTIONS_V2 (0xeffe0000 + 20140516)
#define SYZYGY_UNMAPPED 0x80000000

static enum status add_section(struct sections *sections, uint64_t address, uint32_t size,
                               bool is_code, struct error *err)
{
    if (address + size > UINT32_MAX)
        return PDB_DAMAGED(err, "section %zu ends beyond 4 GiB", sections->list.count + 1);
    VECTOR_PUSH(&sections->list, (struct section){(uint32_t)address, size, is_code});
    return STATUS_OK;
}

static enum status read_headers(struct bytes headers, struct sections *sections, struct error *err)
{
    if (headers.size % HEADER_SIZE != 0)
        return PDB_DAMAGED(err, "its section headers are cut short");
    for (struct cursor c = cursor_over(headers); cursor_left(&c) > 0;) {
        cursor_skip(&c, 8); // The name.
        uint32_t size = cursor_u32(&c);
        uint32_t address = cursor_u32(&c);
        uint32_t size_in_file = cursor_u32(&c);
        cursor_skip(&c, 16);
        bool is_code = cursor_u32(&c) & HOLDS_CODE;
        TRY(add_section(sections, address, size != 0 ? size : size_in_file, is_code, err));
    }
    return STATUS_OK;
}

/** PDBs of precompiled .NET images give only sizes. Their sections follow the first page in turn.
 */
static enum status read_section_map(struct bytes map, struct sections *sections, struct error *err)
{
    struct cursor c = cursor_over(map);
    uint16_t count = cursor_u16(&c);
    cursor_skip(&c, 2);
    uint64_t address = ASSUMED_ALIGNMENT;
    for (uint16_t i = 0; i < count; i++) {
        uint16_t flags = cursor_u16(&c);
        cursor_skip(&c, 14); // Groups, names and an offset, none of which is used.
        uint32_t size = cursor_u32(&c);
        if (c.overrun)
            return PDB_DAMAGED(err, "its section map is cut short");
        if (flags & MAP_ABSOLUTE)
            break;
        TRY(add_section(sections, address, size, flags & MAP_EXECUTE, err));
        address += roundup((uint64_t)size, ASSUMED_ALIGNMENT);
    }
    return STATUS_OK;
}

static int compare_contributions(const void *left_item, const void *right_item)
{
    const struct contribution *left = left_item, *right = right_item;
    return left->address != right->address ? COMPARE(left->address, right->address)
                                           : COMPARE(left->compiland, right->compiland);
}

static enum status read_contributions(struct bytes list, struct sections *sections,
                                      struct error *err)
{
    if (list.size == 0)
        return STATUS_OK;
    struct cursor c = cursor_over(list);
    uint32_t version = cursor_u32(&c);
    if (version != CONTRIBUTIONS_V1 && version != CONTRIBUTIONS_V2)
        return PDB_DAMAGED(err, "its section contributions have the unknown version %#x", version);
    while (cursor_left(&c) > 0) {
        uint16_t section = cursor_u16(&c);
        cursor_skip(&c, 2);
        uint32_t offset = cursor_u32(&c);
        struct extent extent = sections_locate(sections, section, offset, cursor_u32(&c));
        uint32_t flags = cursor_u32(&c);
        uint16_t compiland = cursor_u16(&c);
        if (!cursor_skip(&c, version == CONTRIBUTIONS_V1 ? 10 : 14))
            return PDB_DAMAGED(err, "its section contributions are cut short");
        if (extent.size > 0)
            VECTOR_PUSH(&sections->contributions,
                        (struct contribution){extent.address, extent.size, compiland,
                                              flags == 0 || (flags & HOLDS_CODE)});
    }
    VECTOR_SORT(&sections->contributions, compare_contributions);
    return STATUS_OK;
}

/** Reads the map from final addresses to original ones. The opposite map can lose code. */
static enum status read_moves(struct bytes omap, struct sections *sections, struct error *err)
{
    if (omap.size % 8 != 0)
        return PDB_DAMAGED(err, "its OMAP is cut short");
    for (size_t at = 0; at < omap.size; at += 8) {
        uint32_t to = load_u32(omap.data + at);
        uint32_t from = load_u32(omap.data + at + 4);
        uint32_t end = at + 8 < omap.size ? load_u32(omap.data + at + 8) : UINT32_MAX;
        if (end < to)
            return PDB_DAMAGED(err, "its OMAP is out of order");
        if (end > to && from != 0 && from != SYZYGY_UNMAPPED)
            VECTOR_PUSH(&sections->moves, (struct index_move){from, to, end - to});
    }
    return STATUS_OK;
}

enum status sections_open(const struct msf *msf, const struct dbi *dbi, struct error *err,
                          struct sections *sections)
{
    SCOPED(buffer_deinit) struct buffer copy = {0};
    struct bytes stream;
    TRY(msf_read_all(msf, dbi_extra_stream(dbi, DBI_OMAP_TO_SOURCE), &copy, err, &stream));
    TRY(read_moves(stream, sections, err));
    sections->is_rearranged = stream.size > 0;

    uint16_t headers = dbi_extra_stream(dbi, DBI_ORIGINAL_SECTIONS);
    if (msf_size(msf, headers) == 0)
        headers = dbi_extra_stream(dbi, DBI_SECTIONS);
    else if (!sections->is_rearranged)
        return PDB_DAMAGED(err, "its image was rearranged, but its OMAP is missing");
    TRY(msf_read_all(msf, headers, &copy, err, &stream));
    TRY(stream.size > 0 ? read_headers(stream, sections, err)
                        : read_section_map(dbi->section_map, sections, err));
    return read_contributions(dbi->contributions, sections, err);
}

void sections_close(struct sections *sections)
{
    VECTOR_FREE(&sections->list);
    VECTOR_FREE(&sections->contributions);
    VECTOR_FREE(&sections->moves);
}

struct extent sections_original(const struct sections *sections, uint32_t address, uint32_t size)
{
    if (!sections->is_rearranged)
        return (struct extent){address, size};
    const struct index_move *moves = sections->moves.items;
    size_t at = SEARCH_FIRST(i, sections->moves.count, moves[i].to + moves[i].size > address);
    if (at == sections->moves.count)
        return (struct extent){0, size};
    if (moves[at].to > address)
        return (struct extent){0, MIN(size, (uint32_t)moves[at].to - address)};
    uint32_t skip = address - (uint32_t)moves[at].to;
    return (struct extent){(uint32_t)moves[at].from + skip, MIN(size, moves[at].size - skip)};
}

const struct contribution *sections_contribution_from(const struct sections *sections,
                                                      uint32_t address)
{
    const struct contribution *all = sections->contributions.items;
    size_t count = sections->contributions.count;
    size_t at = SEARCH_FIRST(i, count, all[i].address + all[i].size > address);
    return at < count ? &all[at] : NULL;
}
