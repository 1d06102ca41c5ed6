// One pass collects the tables and the publics, and cuts the file into parts at FUNC records.
// The parts are then read in parallel.
#include "objfile/breakpad.h"

#include "base/arena.h"
#include "base/text.h"
#include "objfile/breakpad_functions.h"
#include "objfile/breakpad_name.h"

#define PART_SIZE (256 * KIB)
#define HEAD_SIZE (4 * KIB) // Holds the MODULE record.
#define UTF8_MARK "\xef\xbb\xbf"
#define UTF16_MARK "\xff\xfe"

struct reading {
    struct breakpad_tables tables;
    struct buffer decoded, name;
    struct arena names;
    VECTOR(struct index_symbol) publics;
    VECTOR(struct bytes) parts;
    uint64_t last_function;
    enum breakpad_kind previous_kind;
    bool has_module;
};

static void table_deinit(struct breakpad_table *table)
{
    VECTOR_FREE(&table->entries);
    map_deinit(&table->by_number);
}

static void reading_deinit(struct reading *reading)
{
    table_deinit(&reading->tables.files);
    table_deinit(&reading->tables.origins);
    buffer_deinit(&reading->decoded);
    buffer_deinit(&reading->name);
    arena_deinit(&reading->names);
    VECTOR_FREE(&reading->publics);
    VECTOR_FREE(&reading->parts);
}

/** Windows PowerShell saves a dumper's output as UTF-16. */
static struct bytes decode(struct bytes file, struct buffer *copy)
{
    if (bytes_start_with(file, bytes_of(UTF16_MARK))) {
        text_add_utf16(copy, file);
        file = buffer_bytes(copy);
    }
    struct cursor c = cursor_over(file);
    cursor_skip(&c, bytes_start_with(file, bytes_of(UTF8_MARK)) ? strlen(UTF8_MARK) : 0);
    return cursor_rest(&c);
}

static struct breakpad_record first_record(struct bytes file, struct buffer *copy)
{
    file.size = MIN(file.size, HEAD_SIZE);
    struct cursor c = cursor_over(text_trim(decode(file, copy)));
    return breakpad_next_record(&c);
}

bool breakpad_recognise(struct bytes file)
{
    SCOPED(buffer_deinit) struct buffer copy = {0};
    return first_record(file, &copy).kind == BREAKPAD_MODULE;
}

/** MODULE system machine id name */
enum status breakpad_identify(struct bytes file, struct error *err, struct debug_id *id)
{
    SCOPED(buffer_deinit) struct buffer copy = {0};
    struct breakpad_record record = first_record(file, &copy);
    breakpad_word(&record);
    breakpad_word(&record);
    struct bytes text = breakpad_word(&record);
    *id = (struct debug_id){0};
    uint64_t time_and_age; // What PDBs had before GUIDs.
    if (record.kind != BREAKPAD_MODULE ||
        !(debug_id_parse(text, id) || text_parse_hex(text, &time_and_age)))
        return FAIL(err, STATUS_MALFORMED, "the Breakpad file's MODULE record has no id");
    return STATUS_OK;
}

void breakpad_add_module_name(struct bytes file, struct buffer *name)
{
    SCOPED(buffer_deinit) struct buffer copy = {0};
    struct breakpad_record record = first_record(file, &copy);
    for (int i = 0; i < 3; i++)
        breakpad_word(&record);
    buffer_add(name, record.rest.data, record.rest.size);
}

/** FILE number path, or INLINE_ORIGIN number [file] name. The older form has the file. */
static void add_entry(struct breakpad_table *table, struct breakpad_record *record)
{
    uint32_t number = breakpad_number(record);
    struct breakpad_entry entry = {record->rest, BREAKPAD_NO_FILE};
    struct breakpad_record older = *record;
    uint32_t file = breakpad_file_number(&older);
    if (record->kind == BREAKPAD_ORIGIN && !older.is_damaged && older.rest.size > 0)
        entry = (struct breakpad_entry){older.rest, file};
    VECTOR_PUSH(&table->entries, entry);
    uint32_t place = map_get_or_put(&table->by_number, number, (uint32_t)table->entries.count);
    record->is_damaged |= !bytes_equal(table->entries.items[place - 1].text, entry.text);
}

static void add_symbol(struct reading *reading, uint64_t address, struct bytes name)
{
    VECTOR_PUSH(&reading->publics, (struct index_symbol){address, address, UINT32_MAX, name});
}

/** PUBLIC [m] address parameter_size name */
static void add_public(struct reading *reading, struct breakpad_record *record)
{
    breakpad_accept(record, "m");
    uint64_t address = breakpad_address(record);
    breakpad_size(record);
    reading->name.size = 0;
    breakpad_add_name(&reading->name, record->rest, reading->tables.is_windows);
    add_symbol(reading, address,
               bytes_of(arena_text(&reading->names, buffer_bytes(&reading->name))));
}

/** STACK CFI INIT address size rules. No public reaches past either end of such a function. */
static void add_bounds(struct reading *reading, struct breakpad_record *record)
{
    if (!breakpad_accept(record, "CFI") || !breakpad_accept(record, "INIT"))
        return;
    uint64_t address = breakpad_address(record);
    add_symbol(reading, address, bytes_of(""));
    add_symbol(reading, address + breakpad_address(record), bytes_of(""));
}

static void note_function(struct reading *reading, struct breakpad_record *record)
{
    breakpad_accept(record, "m");
    uint64_t address = breakpad_address(record);
    reading->last_function = MAX(reading->last_function, address);
    struct bytes *last = &reading->parts.items[reading->parts.count - 1];
    size_t size = (size_t)(record->start - last->data);
    // A run of FUNC records may be the pieces of one function.
    if (size >= PART_SIZE && reading->previous_kind != BREAKPAD_FUNC) {
        struct bytes rest = {record->start, last->size - size};
        last->size = size;
        VECTOR_PUSH(&reading->parts, rest);
    }
}

static void scan_record(struct reading *reading, struct breakpad_record *record)
{
    switch (record->kind) {
    case BREAKPAD_MODULE:
        record->is_damaged = reading->has_module;
        reading->has_module = true;
        reading->tables.is_windows = text_equal_any_case(breakpad_word(record), "windows");
        break;
    case BREAKPAD_FILE:
        add_entry(&reading->tables.files, record);
        break;
    case BREAKPAD_ORIGIN:
        add_entry(&reading->tables.origins, record);
        break;
    case BREAKPAD_FUNC:
        note_function(reading, record);
        break;
    case BREAKPAD_PUBLIC:
        add_public(reading, record);
        break;
    case BREAKPAD_STACK:
        add_bounds(reading, record);
        break;
    default:
        break;
    }
}

static enum status scan(struct reading *reading, struct error *err)
{
    struct bytes text = reading->tables.text;
    const uint8_t *nul = memchr(text.data, 0, text.size);
    VECTOR_PUSH(&reading->parts, text);
    for (struct cursor c = cursor_over(text); cursor_left(&c) > 0;) {
        struct breakpad_record record = breakpad_next_record(&c);
        if (c.pos[-1] != '\n' && (record.kind != BREAKPAD_OTHER || record.rest.size > 0))
            return FAIL(err, STATUS_MALFORMED,
                        "the Breakpad file is cut short: its last line has no line break");
        scan_record(reading, &record);
        if (record.kind != BREAKPAD_OTHER)
            reading->previous_kind = record.kind;
        record.is_damaged |= nul && nul < c.pos;
        TRY(breakpad_check(text, &record, err));
    }
    return STATUS_OK;
}

static int compare_publics(const void *left_symbol, const void *right_symbol)
{
    const struct index_symbol *left = left_symbol, *right = right_symbol;
    return left->address != right->address ? COMPARE(left->address, right->address)
                                           : COMPARE(right->name.size, left->name.size);
}

static void arrange_publics(struct reading *reading)
{
    VECTOR_SORT(&reading->publics, compare_publics);
    struct index_symbol *all = reading->publics.items;
    size_t count = 0;
    for (size_t i = 0; i < reading->publics.count; i++) {
        if (all[i].name.size > 0 || count == 0 || all[count - 1].address != all[i].address)
            all[count++] = all[i];
    }
    reading->publics.count = count;
    // Nothing says where the last one ends.
    VECTOR_FOR (symbol, &reading->publics) {
        if (symbol->address == all[count - 1].address && symbol->address > reading->last_function)
            symbol->max_size = 1;
    }
}

static enum status read_part(void *context, size_t nth, __attribute__((unused)) unsigned thread,
                             struct index_unit *unit, struct error *err)
{
    const struct reading *reading = context;
    return breakpad_read_functions(&reading->tables, reading->parts.items[nth], unit, err);
}

enum status breakpad_read(struct bytes file, struct index_builder *builder, struct error *err)
{
    struct debug_id id;
    TRY(breakpad_identify(file, err, &id));
    index_builder_set_id(builder, &id);

    SCOPED(reading_deinit) struct reading reading = {0};
    reading.tables.text = decode(file, &reading.decoded);
    TRY(scan(&reading, err));
    TRY(index_builder_add_units(builder, reading.parts.count, read_part, &reading, err));
    arrange_publics(&reading);
    index_builder_add_symbols(builder, reading.publics.items, reading.publics.count, QUALITY_PUBLIC,
                              DEMANGLE_PLAIN);
    return STATUS_OK;
}
