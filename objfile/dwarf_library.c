#include "objfile/dwarf_library.h"

#include <libdwarf/libdwarf.h>

struct dwarf_reader {
    Dwarf_Obj_Access_Interface access[2];
    Dwarf_Debug main, supplement;
    struct dwarf_sections padded; // Those of the supplement.
    Dwarf_Error error;
    bool has_failed;
    struct error failure;

    // The current unit.
    Dwarf_Half version, address_size;
    uint64_t base_address;
    char **paths;
    Dwarf_Signed path_count;
};

// libdwarf gets its sections from us, since it cannot expand zstd. Section 0 must be empty.
static int describe_section(void *object, Dwarf_Half nth, Dwarf_Obj_Access_Section *section,
                            __attribute__((unused)) int *error)
{
    const struct dwarf_section *items = ((struct dwarf_sections *)object)->items;
    *section = (Dwarf_Obj_Access_Section){.name = ""};
    if (nth > 0 && items[nth - 1].data.size > 0)
        *section = (Dwarf_Obj_Access_Section){
            .type = SHT_PROGBITS, .name = items[nth - 1].name, .size = items[nth - 1].data.size};
    return DW_DLV_OK;
}

static int load_section(void *object, Dwarf_Half nth, Dwarf_Small **data,
                        __attribute__((unused)) int *error)
{
    if (nth == 0) // It asks so for a section that is not there.
        return DW_DLV_NO_ENTRY;
    *data = (Dwarf_Small *)((struct dwarf_sections *)object)->items[nth - 1].data.data;
    return DW_DLV_OK;
}

static Dwarf_Endianness byte_order(__attribute__((unused)) void *object)
{
    return DW_OBJECT_LSB;
}

static Dwarf_Small word_size(void *object)
{
    return ((struct dwarf_sections *)object)->address_size;
}

static Dwarf_Unsigned section_count(__attribute__((unused)) void *object)
{
    return DWARF_SECTION_COUNT + 1;
}

void dwarf_reader_fail(struct dwarf_reader *reader, const char *cause)
{
    if (!reader->has_failed)
        error_set(&reader->failure, "its DWARF is damaged: %s", cause);
    reader->has_failed = true;
}

/** Returns whether a call gave a result. */
static bool got(struct dwarf_reader *reader, int result)
{
    if (UNLIKELY(result == DW_DLV_ERROR)) {
        if (reader->error && dwarf_errno(reader->error) == DW_DLE_ALLOC_FAIL)
            memory_exhausted();
        dwarf_reader_fail(reader, reader->error ? dwarf_errmsg(reader->error) : "no cause given");
    }
    return result == DW_DLV_OK;
}

#define CALL(reader, function, ...) got((reader), function(__VA_ARGS__, &(reader)->error))

/** For what must be there. */
#define NEED(reader, function, ...)                                                                \
    (CALL(reader, function, __VA_ARGS__) ||                                                        \
     (dwarf_reader_fail((reader), "a record points to something that is missing"), false))

static void open_sections(struct dwarf_reader *reader, const struct dwarf_sections *sections,
                          Dwarf_Obj_Access_Interface *access, Dwarf_Debug *debug)
{
    static const Dwarf_Obj_Access_Methods methods = {
        describe_section, byte_order, word_size, word_size, section_count, load_section, NULL};
    *access = (Dwarf_Obj_Access_Interface){(void *)sections, &methods};
    (void)NEED(reader, dwarf_object_init, access, NULL, NULL, debug);
}

static void open_supplement(struct dwarf_reader *reader, const struct dwarf_sections *sections)
{
    // A dwz file may have only strings, but libdwarf opens nothing without these two.
    reader->padded = *sections;
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
        struct dwarf_section *section = &reader->padded.items[i];
        if (section->data.size == 0 && (strcmp(section->name, ".debug_info") == 0 ||
                                        strcmp(section->name, ".debug_abbrev") == 0))
            section->data = (struct bytes){(const uint8_t *)"", 1};
    }
    open_sections(reader, &reader->padded, &reader->access[1], &reader->supplement);
    if (!reader->has_failed)
        CALL(reader, dwarf_set_tied_dbg, reader->main, reader->supplement);
}

struct dwarf_reader *dwarf_reader_create(const struct dwarf_sections *sections,
                                         const struct dwarf_sections *supplement)
{
    struct dwarf_reader *reader = NEW(struct dwarf_reader);
    open_sections(reader, sections, &reader->access[0], &reader->main);
    if (supplement)
        open_supplement(reader, supplement);
    return reader;
}

void dwarf_reader_destroy(struct dwarf_reader **reader)
{
    struct dwarf_reader *self = *reader;
    if (self->main)
        dwarf_object_finish(self->main, &self->error);
    if (self->supplement)
        dwarf_object_finish(self->supplement, &self->error);
    free(self);
    *reader = NULL;
}

void dwarf_reader_stop_tracking(void)
{
    dwarf_set_de_alloc_flag(0);
}

enum status dwarf_reader_check(const struct dwarf_reader *reader, struct error *err)
{
    return reader->has_failed ? FAIL(err, STATUS_MALFORMED, "%s", reader->failure.message)
                              : STATUS_OK;
}

bool dwarf_reader_next_unit(struct dwarf_reader *reader)
{
    while (reader->path_count > 0)
        dwarf_dealloc(reader->main, reader->paths[--reader->path_count], DW_DLA_STRING);
    dwarf_dealloc(reader->main, (void *)reader->paths, DW_DLA_LIST);
    reader->paths = NULL;
    return !reader->has_failed &&
           CALL(reader, dwarf_next_cu_header_d, reader->main, true, NULL, &reader->version, NULL,
                &reader->address_size, NULL, NULL, NULL, NULL, NULL, NULL);
}

static Dwarf_Debug debug_of(const struct dwarf_reader *reader, uint64_t offset)
{
    return offset & DWARF_IN_SUPPLEMENT ? reader->supplement : reader->main;
}

/** `neighbour` is any offset in the same file. */
static struct dwarf_entry entry_of(struct dwarf_reader *reader, Dwarf_Die die, uint64_t neighbour)
{
    Dwarf_Off offset = 0;
    Dwarf_Half tag = 0;
    if (die && CALL(reader, dwarf_dieoffset, die, &offset))
        CALL(reader, dwarf_tag, die, &tag);
    return (struct dwarf_entry){reader, die, offset | (neighbour & DWARF_IN_SUPPLEMENT), tag};
}

static struct dwarf_entry current_root(struct dwarf_reader *reader)
{
    Dwarf_Die die = NULL;
    (void)NEED(reader, dwarf_siblingof_b, reader->main, NULL, true, &die);
    return entry_of(reader, die, 0);
}

struct dwarf_entry dwarf_reader_root(struct dwarf_reader *reader, struct dwarf_facts *facts)
{
    struct dwarf_entry root = current_root(reader);
    *facts = dwarf_entry_facts(root, NULL);
    reader->base_address = facts->low_address;
    return root;
}

struct dwarf_entry dwarf_entry_at(struct dwarf_reader *reader, uint64_t offset)
{
    Dwarf_Die die = NULL;
    if (!reader->has_failed)
        (void)NEED(reader, dwarf_offdie_b, debug_of(reader, offset), offset & ~DWARF_IN_SUPPLEMENT,
                   true, &die);
    return entry_of(reader, die, offset);
}

struct dwarf_entry dwarf_entry_child(struct dwarf_entry parent)
{
    Dwarf_Die die = NULL;
    if (!parent.reader->has_failed)
        CALL(parent.reader, dwarf_child, parent.handle, &die);
    return entry_of(parent.reader, die, parent.offset);
}

void dwarf_entry_advance(struct dwarf_entry *entry)
{
    struct dwarf_reader *reader = entry->reader;
    uint64_t offset = entry->offset;
    Dwarf_Die die = NULL;
    if (!reader->has_failed)
        CALL(reader, dwarf_siblingof_b, debug_of(reader, offset), entry->handle, true, &die);
    dwarf_entry_release(entry);
    *entry = entry_of(reader, die, offset);
    if (die && entry->offset <= offset)
        dwarf_reader_fail(reader, "an entry is its own sibling");
}

void dwarf_entry_release(struct dwarf_entry *entry)
{
    if (entry->handle)
        dwarf_dealloc_die(entry->handle);
    entry->handle = NULL;
}

uint64_t dwarf_entry_root_offset(struct dwarf_entry entry)
{
    Dwarf_Off offset = 0;
    CALL(entry.reader, dwarf_CU_dieoffset_given_die, entry.handle, &offset);
    return offset | (entry.offset & DWARF_IN_SUPPLEMENT);
}

static Dwarf_Half form_of(struct dwarf_reader *reader, Dwarf_Attribute attribute)
{
    Dwarf_Half form = 0;
    CALL(reader, dwarf_whatform, attribute, &form);
    return form;
}

static uint64_t number_of(struct dwarf_reader *reader, Dwarf_Attribute attribute)
{
    Dwarf_Unsigned value = 0;
    Dwarf_Signed constant = 0;
    if (form_of(reader, attribute) != DW_FORM_implicit_const)
        CALL(reader, dwarf_formudata, attribute, &value);
    else if (CALL(reader, dwarf_formsdata, attribute, &constant))
        value = (Dwarf_Unsigned)constant;
    return value;
}

static uint64_t offset_of(struct dwarf_reader *reader, Dwarf_Attribute attribute)
{
    Dwarf_Off offset = 0;
    CALL(reader, dwarf_global_formref, attribute, &offset);
    return offset;
}

static uint64_t address_of(struct dwarf_reader *reader, Dwarf_Attribute attribute)
{
    Dwarf_Addr address = 0;
    (void)NEED(reader, dwarf_formaddr, attribute, &address);
    return address;
}

static const char *text_of(struct dwarf_reader *reader, Dwarf_Attribute attribute)
{
    char *text = NULL;
    // libdwarf would answer with a placeholder.
    if (!reader->supplement && form_of(reader, attribute) == DW_FORM_GNU_strp_alt)
        dwarf_reader_fail(reader, "it has lost the link to its dwz file");
    (void)NEED(reader, dwarf_formstring, attribute, &text);
    return text;
}

static uint64_t reference_of(struct dwarf_entry entry, Dwarf_Attribute attribute)
{
    Dwarf_Half form = form_of(entry.reader, attribute);
    if (form == DW_FORM_ref_sig8)
        return 0; // Type units are not read.
    bool is_in_supplement = form == DW_FORM_GNU_ref_alt || entry.offset & DWARF_IN_SUPPLEMENT;
    return offset_of(entry.reader, attribute) | (is_in_supplement ? DWARF_IN_SUPPLEMENT : 0);
}

static void add_ranges_before_5(struct dwarf_entry entry, uint64_t offset, dwarf_range_list *ranges)
{
    struct dwarf_reader *reader = entry.reader;
    Dwarf_Ranges *items;
    Dwarf_Signed count;
    if (!NEED(reader, dwarf_get_ranges_a, reader->main, offset, entry.handle, &items, &count, NULL))
        return;
    uint64_t base = reader->base_address;
    for (const Dwarf_Ranges *item = items; item < items + count; item++) {
        if (item->dwr_type == DW_RANGES_ADDRESS_SELECTION)
            base = item->dwr_addr2;
        else if (item->dwr_type == DW_RANGES_ENTRY)
            VECTOR_PUSH(ranges,
                        (struct dwarf_range){base + item->dwr_addr1, base + item->dwr_addr2});
    }
    dwarf_ranges_dealloc(reader->main, items, count);
}

static void add_ranges(struct dwarf_entry entry, Dwarf_Attribute attribute,
                       dwarf_range_list *ranges)
{
    struct dwarf_reader *reader = entry.reader;
    Dwarf_Half form = form_of(reader, attribute);
    uint64_t value =
        form == DW_FORM_rnglistx ? number_of(reader, attribute) : offset_of(reader, attribute);
    if (reader->version < 5) {
        add_ranges_before_5(entry, value, ranges);
        return;
    }
    Dwarf_Rnglists_Head head;
    Dwarf_Unsigned count, unused, start, end;
    if (!NEED(reader, dwarf_rnglists_get_rle_head, attribute, form, value, &head, &count, &unused))
        return;
    for (Dwarf_Unsigned i = 0; i < count; i++) {
        unsigned size, kind;
        Dwarf_Bool lacks_address;
        if (!NEED(reader, dwarf_get_rnglists_entry_fields_a, head, i, &size, &kind, &unused,
                  &unused, &lacks_address, &start, &end))
            break;
        if (lacks_address)
            dwarf_reader_fail(reader, "a range has no base address");
        if (kind != DW_RLE_end_of_list && kind != DW_RLE_base_address &&
            kind != DW_RLE_base_addressx)
            VECTOR_PUSH(ranges, (struct dwarf_range){start, end});
    }
    dwarf_dealloc_rnglists_head(head);
}

static void add_single_range(struct dwarf_reader *reader, uint64_t start, Dwarf_Attribute high,
                             dwarf_range_list *ranges)
{
    bool is_address = dwarf_get_form_class(reader->version, DW_AT_high_pc, reader->address_size,
                                           form_of(reader, high)) == DW_FORM_CLASS_ADDRESS;
    uint64_t end = is_address ? address_of(reader, high) : start + number_of(reader, high);
    VECTOR_PUSH(ranges, (struct dwarf_range){start, end});
}

static void note_fact(struct dwarf_entry entry, Dwarf_Half kind, Dwarf_Attribute attribute,
                      struct dwarf_facts *facts)
{
    struct dwarf_reader *reader = entry.reader;
    if (kind == DW_AT_name)
        facts->name = text_of(reader, attribute);
    else if (kind == DW_AT_linkage_name || kind == DW_AT_MIPS_linkage_name)
        facts->linkage_name = text_of(reader, attribute);
    else if (kind == DW_AT_abstract_origin || kind == DW_AT_specification)
        facts->origin = reference_of(entry, attribute);
    else if (kind == DW_AT_call_file)
        facts->call_file = number_of(reader, attribute);
    else if (kind == DW_AT_call_line)
        facts->call_line = number_of(reader, attribute);
    else if (kind == DW_AT_low_pc)
        facts->low_address = address_of(reader, attribute);
    else if (kind == DW_AT_comp_dir)
        facts->folder = text_of(reader, attribute);
    else if (kind == DW_AT_language)
        facts->language = number_of(reader, attribute);
    else if (kind == DW_AT_stmt_list)
        facts->line_table = offset_of(reader, attribute);
    facts->has_line_table |= kind == DW_AT_stmt_list;
    facts->is_external |= kind == DW_AT_external;
    facts->is_split |= kind == DW_AT_dwo_name || kind == DW_AT_GNU_dwo_name;
}

struct dwarf_facts dwarf_entry_facts(struct dwarf_entry entry, dwarf_range_list *ranges)
{
    struct dwarf_reader *reader = entry.reader;
    struct dwarf_facts facts = {0};
    Dwarf_Attribute *attributes, high = NULL;
    Dwarf_Signed count;
    if (reader->has_failed || !CALL(reader, dwarf_attrlist, entry.handle, &attributes, &count))
        return facts;
    for (Dwarf_Signed i = 0; i < count; i++) {
        Dwarf_Half kind = 0;
        CALL(reader, dwarf_whatattr, attributes[i], &kind);
        if (kind == DW_AT_ranges && ranges)
            add_ranges(entry, attributes[i], ranges);
        else if (kind == DW_AT_high_pc)
            high = attributes[i];
        else
            note_fact(entry, kind, attributes[i], &facts);
    }
    if (high && ranges)
        add_single_range(reader, facts.low_address, high, ranges);
    for (Dwarf_Signed i = 0; i < count; i++)
        dwarf_dealloc_attribute(attributes[i]);
    dwarf_dealloc(debug_of(reader, entry.offset), attributes, DW_DLA_LIST);
    return facts;
}

const char *dwarf_reader_path(struct dwarf_reader *reader, uint64_t nth)
{
    if (!reader->paths) {
        SCOPED(dwarf_entry_release) struct dwarf_entry root = current_root(reader);
        if (!reader->has_failed)
            CALL(reader, dwarf_srcfiles, root.handle, &reader->paths, &reader->path_count);
    }
    if (nth < (uint64_t)reader->path_count)
        return reader->paths[nth];
    dwarf_reader_fail(reader, "a line is in a file that is not listed");
    return "";
}
