#include "objfile/pe_image.h"

#include "base/search.h"

#define HEADER_POINTER_OFFSET 0x3c
#define PE_SIGNATURE 0x4550
#define PE32_MAGIC 0x10b
#define PE32_PLUS_MAGIC 0x20b
#define SECTION_HEADER_SIZE 40
#define SECTION_EXECUTABLE 0x20000000

struct section {
    uint32_t address;
    uint32_t offset, size; // Of what is loaded from the file.
    uint32_t stored_size;  // With the padding that follows it.
    bool is_code;
};

static size_t section_count(const struct pe_image *image)
{
    return image->sections.size / SECTION_HEADER_SIZE;
}

static struct section nth_section(const struct pe_image *image, size_t nth)
{
    const uint8_t *header = image->sections.data + nth * SECTION_HEADER_SIZE;
    uint32_t loaded_size = load_u32(header + 8), offset = load_u32(header + 20);
    uint32_t stored_size = offset ? load_u32(header + 16) : 0;
    return (struct section){
        .address = load_u32(header + 12),
        .offset = stored_size ? offset : 0,
        .size = loaded_size ? MIN(loaded_size, stored_size) : stored_size,
        .stored_size = stored_size,
        .is_code = load_u32(header + 36) & SECTION_EXECUTABLE,
    };
}

static enum status read_optional_header(struct cursor c, struct error *err, struct pe_image *image)
{
    uint16_t magic = cursor_u16(&c);
    if (magic != PE32_MAGIC && magic != PE32_PLUS_MAGIC)
        return PE_DAMAGED(err, "its header is neither PE32 nor PE32+");
    cursor_skip(&c, 54);
    image->image_size = cursor_u32(&c);
    cursor_skip(&c, 4); // The headers' size.
    image->checksum = cursor_u32(&c);
    cursor_skip(&c, magic == PE32_MAGIC ? 24 : 40);
    uint32_t table_count = cursor_u32(&c);
    for (uint32_t i = 0; i < MIN(table_count, PE_TABLE_COUNT); i++) {
        image->tables[i].address = cursor_u32(&c);
        image->tables[i].size = cursor_u32(&c);
    }
    return c.overrun ? PE_DAMAGED(err, "its header is too short") : STATUS_OK;
}

static enum status check_sections(const struct pe_image *image, struct error *err)
{
    uint64_t previous_end = 0;
    for (size_t i = 0; i < section_count(image); i++) {
        struct section section = nth_section(image, i);
        if ((uint64_t)section.offset + section.stored_size > image->file.size)
            return FAIL(err, STATUS_MALFORMED, "the image is cut short in section %zu", i + 1);
        uint64_t end = (uint64_t)section.address + section.size;
        if (section.address < previous_end || end > UINT32_MAX)
            return PE_DAMAGED(err, "section %zu overlaps another", i + 1);
        previous_end = end;
    }
    return STATUS_OK;
}

enum status pe_image_open(struct bytes file, struct error *err, struct pe_image *image)
{
    *image = (struct pe_image){.file = file};
    struct cursor stub = cursor_over(file), c = stub;
    cursor_skip(&stub, HEADER_POINTER_OFFSET);
    cursor_skip(&c, cursor_u32(&stub));
    uint32_t signature = cursor_u32(&c);
    if (!bytes_start_with(file, bytes_of("MZ")) || signature != PE_SIGNATURE)
        return FAIL(err, STATUS_MALFORMED, "it has no PE header: it is cut short, or no image");

    image->machine = cursor_u16(&c);
    size_t count = cursor_u16(&c);
    image->link_time = cursor_u32(&c);
    cursor_skip(&c, 8); // The COFF symbol table.
    uint16_t optional_size = cursor_u16(&c);
    cursor_skip(&c, 2);
    struct bytes optional_header = cursor_bytes(&c, optional_size);
    image->sections = cursor_bytes(&c, count * SECTION_HEADER_SIZE);
    if (c.overrun)
        return FAIL(err, STATUS_MALFORMED, "the image is cut short in its headers");
    TRY(read_optional_header(cursor_over(optional_header), err, image));
    return check_sections(image, err);
}

/** The last section that starts at or below `address`, or an empty one. */
static struct section section_at(const struct pe_image *image, uint32_t address)
{
    size_t after = SEARCH_FIRST(i, section_count(image), nth_section(image, i).address > address);
    return after > 0 ? nth_section(image, after - 1) : (struct section){0};
}

struct cursor pe_image_at(const struct pe_image *image, uint32_t address)
{
    struct section section = section_at(image, address);
    struct cursor c = cursor_over((struct bytes){image->file.data + section.offset, section.size});
    cursor_skip(&c, address - section.address);
    return c;
}

struct bytes pe_image_code_at(const struct pe_image *image, uint32_t address)
{
    struct cursor c = pe_image_at(image, address);
    return cursor_bytes(&c, section_at(image, address).is_code ? cursor_left(&c) : 0);
}

enum status pe_image_table(const struct pe_image *image, enum pe_table table, struct error *err,
                           struct bytes *contents)
{
    static const char *const names[PE_TABLE_COUNT] = {
        [PE_EXPORTS] = "export", [PE_UNWIND] = "unwind", [PE_DEBUG] = "debug"};
    struct pe_extent extent = image->tables[table];
    struct cursor c = pe_image_at(image, extent.address);
    *contents = cursor_bytes(&c, extent.address ? extent.size : 0);
    if (extent.address && contents->size < extent.size)
        return PE_DAMAGED(err, "its %s table lies outside its sections", names[table]);
    return STATUS_OK;
}
