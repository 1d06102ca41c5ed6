#include "objfile/breakpad_functions.h"

#include "base/search.h"
#include "objfile/breakpad_name.h"

#include <inttypes.h>

struct piece {
    uint64_t address;
    uint32_t size;
};

/** An INLINE record. */
struct site {
    uint32_t name;
    uint32_t origin_file;
    struct index_position position;
    bool has_file;
    uint32_t caller, call; // The last that it was added to the unit with.
};

struct site_range {
    uint64_t start, end;
    uint32_t depth, site;
    uint32_t call; // Once it is placed.
};

struct reading {
    const struct breakpad_tables *tables;
    struct index_unit *unit;
    struct map paths, names; // From the file's numbers to the unit's.
    struct buffer name;

    bool is_in_function;
    VECTOR(struct site) sites;
    VECTOR(struct site_range) ranges, placed;
};

static void reading_deinit(struct reading *reading)
{
    map_deinit(&reading->paths);
    map_deinit(&reading->names);
    buffer_deinit(&reading->name);
    VECTOR_FREE(&reading->sites);
    VECTOR_FREE(&reading->ranges);
    VECTOR_FREE(&reading->placed);
}

/** A number that the table lacks damages the record. */
static struct breakpad_entry look_up(const struct breakpad_table *table, uint32_t number,
                                     struct breakpad_record *record)
{
    uint32_t place = map_get(&table->by_number, number);
    record->is_damaged |= place == 0;
    return place ? table->entries.items[place - 1]
                 : (struct breakpad_entry){bytes_of(""), BREAKPAD_NO_FILE};
}

static uint32_t path_of(struct reading *reading, uint32_t number, struct breakpad_record *record)
{
    uint32_t path = map_get(&reading->paths, number);
    if (path != 0 || number == BREAKPAD_NO_FILE)
        return path;
    path =
        index_unit_add_string(reading->unit, look_up(&reading->tables->files, number, record).text);
    return path ? map_get_or_put(&reading->paths, number, path) : 0;
}

static uint32_t origin_name(struct reading *reading, uint32_t number, struct bytes signature)
{
    uint32_t name = map_get(&reading->names, number);
    if (name != 0)
        return name;
    reading->name.size = 0;
    breakpad_add_name(&reading->name, signature, reading->tables->is_windows);
    // The frame stays even without a name, since the lines inside it are not its caller's.
    if (reading->name.size == 0)
        buffer_add_text(&reading->name, "<name omitted>");
    name = index_unit_add_string(reading->unit, buffer_bytes(&reading->name));
    return map_get_or_put(&reading->names, number, name);
}

/** Microsoft's reader passes the debugger's markers on as lines. */
static uint32_t read_line_number(struct breakpad_record *record)
{
    uint32_t line = breakpad_number(record);
    return line == 0xfeefee || line == 0xf00f00 ? 0 : line;
}

/** address size line file */
static void read_line(struct reading *reading, struct breakpad_record *record)
{
    uint64_t address = breakpad_address(record);
    uint32_t size = breakpad_size(record);
    uint32_t line = read_line_number(record);
    uint32_t file = path_of(reading, breakpad_file_number(record), record);
    record->is_damaged |= record->rest.size > 0;
    index_unit_add_range(reading->unit, INDEX_INNERMOST, address, size,
                         (struct index_position){file, line});
}

static size_t count_fields(struct breakpad_record record)
{
    size_t count = 0;
    while (breakpad_word(&record).size > 0)
        count++;
    return count;
}

/** INLINE depth call_line [call_file] origin [address size]... The older form has no file. */
static void read_inline(struct reading *reading, struct breakpad_record *record)
{
    struct site site = {.has_file = count_fields(*record) % 2 == 0};
    uint32_t depth = breakpad_number(record);
    site.position.line = read_line_number(record);
    if (site.has_file)
        site.position.file = path_of(reading, breakpad_file_number(record), record);
    uint32_t number = breakpad_number(record);
    struct breakpad_entry origin = look_up(&reading->tables->origins, number, record);
    site.name = origin_name(reading, number, origin.text);
    site.origin_file = path_of(reading, origin.file, record);
    do {
        uint64_t start = breakpad_address(record);
        uint64_t end = start + breakpad_size(record);
        if (start < end && depth < INDEX_MAX_INLINE_DEPTH)
            VECTOR_PUSH(&reading->ranges,
                        (struct site_range){start, end, depth, (uint32_t)reading->sites.count, 0});
    } while (record->rest.size > 0);
    VECTOR_PUSH(&reading->sites, site);
}

static int compare_ranges(const void *left_range, const void *right_range)
{
    const struct site_range *left = left_range, *right = right_range;
    if (left->depth != right->depth)
        return COMPARE(left->depth, right->depth);
    return left->start != right->start ? COMPARE(left->start, right->start)
                                       : COMPARE(left->site, right->site);
}

/** Adds the part of `range` that lies in `outer`, a range of its caller. */
static void place_within(struct reading *reading, struct site_range range, struct site_range outer)
{
    struct site *site = &reading->sites.items[range.site];
    if (site->call == 0 || site->caller != outer.call) {
        struct index_position position = site->position;
        if (!site->has_file && range.depth > 0)
            position.file = reading->sites.items[outer.site].origin_file;
        site->caller = outer.call;
        site->call = index_unit_add_call(reading->unit, outer.call, site->name, position);
    }
    range.start = MAX(range.start, outer.start);
    range.end = MIN(range.end, outer.end);
    range.call = site->call;
    index_unit_add_range(reading->unit, range.call, range.start,
                         (uint32_t)(range.end - range.start), (struct index_position){0});
    VECTOR_PUSH(&reading->placed, range);
}

/** Goes by address, since Mozilla's dumper merges equal calls from different callers. */
static void place(struct reading *reading, struct site_range range)
{
    if (range.depth == 0) {
        place_within(reading, range, (struct site_range){.end = UINT64_MAX});
        return;
    }
    uint32_t above = range.depth - 1;
    size_t count = reading->placed.count;
    const struct site_range *placed = reading->placed.items;
    size_t first = SEARCH_FIRST(i, count,
                                placed[i].depth > above ||
                                    (placed[i].depth == above && placed[i].end > range.start));
    for (size_t i = first; i < count; i++) {
        struct site_range outer = reading->placed.items[i];
        if (outer.depth != above || outer.start >= range.end)
            break;
        place_within(reading, range, outer);
    }
}

static void end_function(struct reading *reading)
{
    if (!reading->is_in_function)
        return;
    VECTOR_SORT(&reading->ranges, compare_ranges);
    for (size_t i = 0; i < reading->ranges.count; i++) {
        struct site_range *range = &reading->ranges.items[i];
        if (i + 1 < reading->ranges.count && range[1].depth == range->depth)
            range->end = MIN(range->end, range[1].start);
        if (range->start < range->end)
            place(reading, *range);
    }
    index_unit_end_function(reading->unit);
    reading->sites.count = reading->ranges.count = reading->placed.count = 0;
    reading->is_in_function = false;
}

/** FUNC [m] address size parameter_size name. The name is left in `record`. */
static struct piece read_piece(struct breakpad_record *record)
{
    breakpad_accept(record, "m");
    struct piece piece = {.address = breakpad_address(record)};
    piece.size = breakpad_size(record);
    breakpad_size(record);
    return piece;
}

/** A rearranged function has a run of FUNC records, then the lines of them all. */
static bool accept_piece(struct cursor *text, struct bytes signature, struct piece *piece)
{
    struct cursor ahead = *text;
    struct breakpad_record record;
    do
        record = breakpad_next_record(&ahead);
    while (record.kind == BREAKPAD_OTHER && cursor_left(&ahead) > 0);
    if (record.kind != BREAKPAD_FUNC)
        return false;
    *piece = read_piece(&record);
    if (record.is_damaged || !bytes_equal(record.rest, signature))
        return false;
    *text = ahead;
    return true;
}

static void begin_function(struct reading *reading, struct breakpad_record *record,
                           struct cursor *text)
{
    struct piece first = read_piece(record), next = {0};
    reading->name.size = 0;
    breakpad_add_name(&reading->name, record->rest, reading->tables->is_windows);
    bool has_more = reading->name.size > 0 && accept_piece(text, record->rest, &next);
    if (reading->name.size == 0)
        buffer_printf(&reading->name, "sub_%" PRIx64, first.address);
    // Nothing says which piece is the entry. One above them all makes each count from its start.
    struct index_function function = {
        .name = index_unit_add_string(reading->unit, buffer_bytes(&reading->name)),
        .entry = has_more ? UINT64_MAX : first.address,
        .quality = QUALITY_FUNCTION,
    };
    index_unit_begin_function(reading->unit, function);
    index_unit_add_piece(reading->unit, first.address, first.size);
    for (; has_more; has_more = accept_piece(text, record->rest, &next))
        index_unit_add_piece(reading->unit, next.address, next.size);
    reading->is_in_function = true;
}

enum status breakpad_read_functions(const struct breakpad_tables *tables, struct bytes part,
                                    struct index_unit *unit, struct error *err)
{
    SCOPED(reading_deinit) struct reading reading = {.tables = tables, .unit = unit};
    for (struct cursor c = cursor_over(part); cursor_left(&c) > 0;) {
        struct breakpad_record record = breakpad_next_record(&c);
        if (record.kind == BREAKPAD_FUNC || record.kind == BREAKPAD_PUBLIC)
            end_function(&reading);
        if (record.kind == BREAKPAD_FUNC)
            begin_function(&reading, &record, &c);
        else if (record.kind != BREAKPAD_LINE && record.kind != BREAKPAD_INLINE)
            continue;
        else if (!reading.is_in_function)
            record.is_damaged = true;
        else if (record.kind == BREAKPAD_LINE)
            read_line(&reading, &record);
        else
            read_inline(&reading, &record);
        TRY(breakpad_check(tables->text, &record, err));
    }
    end_function(&reading);
    return STATUS_OK;
}
