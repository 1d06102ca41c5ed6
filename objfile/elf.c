#include "objfile/elf.h"

#include "base/cursor.h"
#include "objfile/dwarf.h"
#include "objfile/elf_supplement.h"

#include <isa-l/crc.h>

#define UNNAMED_DEBUG_FILE "_.debug"

struct debug_link {
    struct bytes name; // Empty if the file has no link.
    uint32_t crc;
};

static struct debug_link debug_link_of(const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".gnu_debuglink");
    struct cursor c = cursor_over(section ? section->data : (struct bytes){0});
    struct bytes name = cursor_string(&c);
    cursor_skip(&c, roundup(name.size + 1, 4) - (name.size + 1));
    uint32_t crc = cursor_u32(&c);
    return c.overrun ? (struct debug_link){0} : (struct debug_link){name, crc};
}

static enum status open_linked(struct bytes bytes, struct error *err, struct elf_file *file)
{
    TRY(elf_file_init(bytes, err, file));
    if (file->header.e_type != ET_EXEC && file->header.e_type != ET_DYN)
        return FAIL(err, STATUS_UNSUPPORTED,
                    "it is a relocatable object, such as a .o file or a kernel module, whose code "
                    "has no addresses yet");
    return STATUS_OK;
}

static struct debug_id id_of(const struct elf_file *file, struct bytes bytes)
{
    struct bytes build_id = elf_file_build_id(file);
    if (build_id.size > 0)
        return debug_id_from_build_id(build_id);
    struct debug_link link = debug_link_of(file);
    bool is_stripped = link.name.size > 0 && !dwarf_sections_are_in(file);
    uint8_t crc[sizeof(link.crc)];
    store_u32(crc, __builtin_bswap32(is_stripped ? link.crc
                                                 : crc32_gzip_refl(0, bytes.data, bytes.size)));
    return debug_id_from_build_id((struct bytes){crc, sizeof(crc)});
}

enum status elf_identify(struct bytes bytes, struct error *err, struct debug_id *id)
{
    SCOPED(elf_file_deinit) struct elf_file file;
    TRY(open_linked(bytes, err, &file));
    *id = id_of(&file, bytes);
    return STATUS_OK;
}

static struct bytes debug_file_name(const struct elf_file *file)
{
    struct debug_link link = debug_link_of(file);
    if (link.name.size > 0)
        return link.name;
    const char *soname = elf_file_soname(file);
    return bytes_of(soname && *soname ? soname : UNNAMED_DEBUG_FILE);
}

enum status elf_summarise(struct bytes bytes, struct error *err, struct elf_summary *summary)
{
    SCOPED(elf_file_deinit) struct elf_file file;
    TRY(open_linked(bytes, err, &file));
    *summary = (struct elf_summary){id_of(&file, bytes), debug_file_name(&file),
                                    dwarf_sections_are_in(&file), elf_file_code_layout(&file)};
    return STATUS_OK;
}

static enum status read_dwarf(const struct elf_file *file, const char *path,
                              const struct elf_symbols *symbols, struct index_builder *builder,
                              struct error *err)
{
    SCOPED(elf_supplement_deinit) struct elf_supplement supplement = {0};
    TRY(elf_supplement_load(file, path, err, &supplement));
    SCOPED(dwarf_sections_deinit) struct dwarf_sections sections = {0};
    TRY(dwarf_sections_load(file, err, &sections));
    struct dwarf_input input = {file, symbols, &sections,
                                supplement.mapping.data ? &supplement.sections : NULL};
    return dwarf_read(&input, builder, err);
}

enum status elf_read(struct bytes bytes, const char *path, struct index_builder *builder,
                     struct error *err)
{
    SCOPED(elf_file_deinit) struct elf_file file;
    TRY(open_linked(bytes, err, &file));
    struct debug_id id = id_of(&file, bytes);
    index_builder_set_id(builder, &id);

    SCOPED(elf_symbols_deinit) struct elf_symbols symbols = {0};
    TRY(elf_symbols_read(&file, err, &symbols));
    struct code_layout code = elf_file_code_layout(&file);
    code.kernel_text = symbols.kernel_text;
    code.kernel_stext = symbols.kernel_stext;
    index_builder_set_code_layout(builder, &code);
    if (dwarf_sections_are_in(&file))
        TRY(read_dwarf(&file, path, &symbols, builder, err));
    else
        index_builder_set_symbol_file(builder, debug_file_name(&file));
    index_builder_add_symbols(builder, symbols.items, symbols.count, QUALITY_FUNCTION,
                              DEMANGLE_PLAIN);
    return STATUS_OK;
}
