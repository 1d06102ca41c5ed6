#include "pdb/lines.h"

#include "base/search.h"
#include "pdb/subsections.h"

#define HAS_COLUMNS 1
#define HAS_EXTRA_FILES 1
#define ROW_SIZE 8
#define LINE_MASK 0xffffff
#define NEVER_STEP_INTO 0xf00f00
#define ALWAYS_STEP_INTO 0xfeefee

void lines_deinit(struct lines *lines)
{
    VECTOR_FREE(&lines->files);
    VECTOR_FREE(&lines->tables);
    VECTOR_FREE(&lines->inlinees);
    map_deinit(&lines->inlinee_by_id);
}

struct inlinee *lines_inlinee(struct lines *lines, uint32_t id)
{
    uint32_t fresh = (uint32_t)lines->inlinees.count + 1;
    uint32_t number = map_get_or_put(&lines->inlinee_by_id, id, fresh);
    if (number == fresh)
        VECTOR_PUSH(&lines->inlinees, (struct inlinee){0});
    return &lines->inlinees.items[number - 1];
}

static void read_inlinees(struct lines *lines, struct cursor *c)
{
    bool has_extra_files = cursor_u32(c) == HAS_EXTRA_FILES;
    map_reserve(&lines->inlinee_by_id, cursor_left(c) / 12);
    while (cursor_left(c) > 0) {
        struct inlinee *inlinee = lines_inlinee(lines, cursor_u32(c));
        inlinee->file_id = cursor_u32(c);
        inlinee->line = cursor_u32(c);
        if (has_extra_files)
            cursor_skip(c, 4 * (uint64_t)cursor_u32(c));
    }
}

static void read_table(struct lines *lines, const struct sections *sections, struct cursor *c)
{
    uint32_t offset = cursor_u32(c);
    uint16_t section = cursor_u16(c);
    bool has_columns = cursor_u16(c) & HAS_COLUMNS;
    struct extent extent = sections_locate(sections, section, offset, cursor_u32(c));
    if (extent.size > 0)
        VECTOR_PUSH(&lines->tables,
                    (struct line_table){extent, cursor_rest(c), has_columns, false});
}

static int compare_tables(const void *left_table, const void *right_table)
{
    const struct line_table *left = left_table, *right = right_table;
    return left->extent.address != right->extent.address
               ? COMPARE(left->extent.address, right->extent.address)
               : COMPARE(left->blocks.data, right->blocks.data);
}

enum status lines_load(struct lines *lines, struct bytes subsections,
                       const struct sections *sections, struct index_unit *unit, struct error *err)
{
    lines->unit = unit;
    lines->checksums = lines->imports = (struct bytes){0};
    lines->files.count = lines->tables.count = lines->inlinees.count = 0;
    map_deinit(&lines->inlinee_by_id);
    for (struct cursor c = cursor_over(subsections); cursor_left(&c) > 0;) {
        struct cursor body;
        uint32_t kind = subsection_next(&c, &body);
        if (kind == DEBUG_S_LINES)
            read_table(lines, sections, &body);
        else if (kind == DEBUG_S_INLINEELINES)
            read_inlinees(lines, &body);
        else if (kind == DEBUG_S_FILECHKSMS)
            lines->checksums = cursor_rest(&body);
        else if (kind == DEBUG_S_CROSSSCOPEIMPORTS)
            lines->imports = cursor_rest(&body);
        if (c.overrun || body.overrun || kind == 0)
            return PDB_DAMAGED(err, "line information is cut short");
    }
    VECTOR_PAD_TO(&lines->files, lines->checksums.size / 4);
    VECTOR_SORT(&lines->tables, compare_tables);
    return STATUS_OK;
}

static enum status add_file(struct lines *lines, uint32_t file_id, struct error *err)
{
    struct cursor c = cursor_over(lines->paths);
    cursor_skip(&c, load_u32(lines->checksums.data + file_id));
    struct bytes path = cursor_string(&c);
    if (c.overrun)
        return PDB_DAMAGED(err, "the name of a source file is missing");
    lines->files.items[file_id / 4] = index_unit_add_string(lines->unit, path);
    return STATUS_OK;
}

enum status lines_position(struct lines *lines, uint32_t file_id, uint32_t line, struct error *err,
                           struct index_position *position)
{
    *position = (struct index_position){0};
    if (line == 0 || line > LINE_MASK || line == NEVER_STEP_INTO || line == ALWAYS_STEP_INTO)
        return STATUS_OK;
    if (file_id % 4 != 0 || file_id / 4 >= lines->files.count)
        return PDB_DAMAGED(err, "a line refers to the unknown file %#x", file_id);
    if (lines->files.items[file_id / 4] == 0)
        TRY(add_file(lines, file_id, err));
    *position = (struct index_position){lines->files.items[file_id / 4], line};
    return STATUS_OK;
}

/** Adds the rows of one file. Each runs to the table's end, and the builder cuts it at the next. */
static enum status add_block(struct lines *lines, struct extent table, struct extent piece,
                             uint32_t file_id, struct bytes rows, struct error *err)
{
    size_t count = rows.size / ROW_SIZE;
    size_t at = 0;
    if (table.address < piece.address)
        at = SEARCH_FIRST(i, count,
                          load_u32(rows.data + i * ROW_SIZE) >= piece.address - table.address);
    uint32_t end = MIN(table.size, piece.address + piece.size - table.address);
    for (; at < count; at++) {
        uint32_t offset = load_u32(rows.data + at * ROW_SIZE);
        uint32_t line = load_u32(rows.data + at * ROW_SIZE + 4) & LINE_MASK;
        if (offset >= end)
            break;
        struct index_position position;
        TRY(lines_position(lines, file_id, line, err, &position));
        index_unit_add_range(lines->unit, INDEX_OUTERMOST, table.address + offset, end - offset,
                             position);
    }
    return STATUS_OK;
}

static enum status add_table(struct lines *lines, struct line_table *table, struct extent piece,
                             struct error *err)
{
    if (table->extent.address + table->extent.size <= piece.address)
        return STATUS_OK;
    table->is_used = true;
    for (struct cursor c = cursor_over(table->blocks); cursor_left(&c) > 0;) {
        uint32_t file_id = cursor_u32(&c);
        uint64_t count = cursor_u32(&c);
        cursor_skip(&c, 4); // The block's size.
        struct bytes rows = cursor_bytes(&c, count * ROW_SIZE);
        cursor_skip(&c, table->has_columns ? count * 4 : 0);
        if (c.overrun)
            return PDB_DAMAGED(err, "a line table is cut short");
        TRY(add_block(lines, table->extent, piece, file_id, rows, err));
    }
    return STATUS_OK;
}

/** Picks from several tables that start where the piece does. Returns NULL rather than guess. */
static struct line_table *own_table(struct line_table *tables, size_t count, struct extent piece,
                                    uint32_t nth, uint32_t sharers)
{
    if (count == sharers)
        return &tables[nth];
    // The arm64 assembler can put the tables of all a file's functions at one address.
    struct line_table *found = NULL;
    size_t matches = 0;
    for (size_t i = 0; i < count; i++) {
        if (tables[i].extent.size == piece.size) {
            found = &tables[i];
            matches++;
        }
    }
    return matches == 1 ? found : NULL;
}

enum status lines_add(struct lines *lines, struct extent piece, uint32_t nth, uint32_t sharers,
                      struct error *err)
{
    struct line_table *tables = lines->tables.items;
    size_t count = lines->tables.count;
    size_t at = SEARCH_FIRST(i, count, tables[i].extent.address >= piece.address);
    size_t here = SEARCH_FIRST(i, count - at, tables[at + i].extent.address > piece.address);
    if (here > 1) {
        struct line_table *table = own_table(&tables[at], here, piece, nth, sharers);
        return table ? add_table(lines, table, piece, err) : STATUS_OK;
    }
    // A table that starts earlier may be that of a whole section.
    if (here == 0 && at > 0)
        at--;
    for (; at < count && tables[at].extent.address < piece.address + piece.size; at++)
        TRY(add_table(lines, &tables[at], piece, err));
    return STATUS_OK;
}
