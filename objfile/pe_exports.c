#include "objfile/pe_exports.h"

#include "base/search.h"

struct directory {
    struct bytes addresses; // Of each ordinal.
    struct bytes names;     // Where each is.
    struct bytes ordinals;  // Of each name.
};

/** Reads a list's address from `header`, which fails if the list is not there. */
static struct bytes read_list(const struct pe_image *image, struct cursor *header, uint64_t size)
{
    struct cursor c = pe_image_at(image, cursor_u32(header));
    struct bytes list = cursor_bytes(&c, size);
    if (list.size < size)
        cursor_fail(header);
    return list;
}

static enum status read_directory(const struct pe_image *image, struct error *err,
                                  struct directory *directory)
{
    struct bytes table;
    TRY(pe_image_table(image, PE_EXPORTS, err, &table));
    if (table.size == 0)
        return STATUS_OK;
    struct cursor c = cursor_over(table);
    cursor_skip(&c, 20);
    uint64_t address_count = cursor_u32(&c);
    uint64_t name_count = cursor_u32(&c);
    directory->addresses = read_list(image, &c, 4 * address_count);
    directory->names = read_list(image, &c, 4 * name_count);
    directory->ordinals = read_list(image, &c, 2 * name_count);
    return c.overrun ? PE_DAMAGED(err, "its lists of exports are cut short") : STATUS_OK;
}

static void add_export(const struct pe_image *image, struct pe_export export,
                       struct pe_exports *exports)
{
    // A forwarder points at text in the export table, which may lie in a code section.
    struct pe_extent table = image->tables[PE_EXPORTS];
    if (export.address - table.address >= table.size &&
        pe_image_code_at(image, export.address).size > 0)
        VECTOR_PUSH(&exports->all, export);
}

static int compare_exports(const void *left, const void *right)
{
    return COMPARE(((const struct pe_export *)left)->address,
                   ((const struct pe_export *)right)->address);
}

enum status pe_exports_open(const struct pe_image *image, struct error *err,
                            struct pe_exports *exports)
{
    struct directory directory = {0};
    TRY(read_directory(image, err, &directory));
    for (struct cursor c = cursor_over(directory.addresses); cursor_left(&c) > 0;)
        add_export(image, (struct pe_export){.address = cursor_u32(&c)}, exports);

    for (size_t i = 0; i < directory.names.size / 4; i++) {
        struct cursor text = pe_image_at(image, load_u32(directory.names.data + 4 * i));
        struct cursor slot = cursor_over(directory.addresses);
        cursor_skip(&slot, 4 * (size_t)load_u16(directory.ordinals.data + 2 * i));
        struct pe_export export = {cursor_u32(&slot), cursor_string(&text)};
        if (text.overrun || slot.overrun)
            return PE_DAMAGED(err, "export %zu cannot be read", i + 1);
        add_export(image, export, exports);
    }
    VECTOR_SORT(&exports->all, compare_exports);
    return STATUS_OK;
}

void pe_exports_close(struct pe_exports *exports)
{
    VECTOR_FREE(&exports->all);
}

size_t pe_exports_from(const struct pe_exports *exports, uint32_t address)
{
    return SEARCH_FIRST(i, exports->all.count, exports->all.items[i].address >= address);
}
