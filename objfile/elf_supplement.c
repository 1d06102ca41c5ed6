#include "objfile/elf_supplement.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"

#include <libgen.h>

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

static bool open_if_built_as(const char *path, struct bytes build_id,
                             struct elf_supplement *supplement)
{
    struct error ignored;
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    if (file_open_regular(path, &ignored, &fd, &size) == STATUS_OK &&
        file_map(fd, &ignored, &supplement->mapping) == STATUS_OK &&
        elf_file_init(supplement->mapping, &ignored, &supplement->file) == STATUS_OK &&
        bytes_equal(elf_file_build_id(&supplement->file), build_id))
        return true;
    elf_supplement_deinit(supplement);
    return false;
}

static bool find(const char *link, struct bytes build_id, const char *linking_path,
                 struct elf_supplement *supplement)
{
    // A relative link counts from where the file really is, and .build-id often holds symlinks.
    AUTO_FREE char *real_path = realpath(linking_path, NULL);
    const char *folder = real_path ? dirname(real_path) : "";
    struct debug_id id = debug_id_from_build_id(build_id);
    bool is_in_system = bytes_start_with(bytes_of(link), bytes_of(SYSTEM_DEBUG_FOLDER "/"));
    // The last two serve a debug package that was unpacked elsewhere.
    char *places[] = {
        memory_printf("%s/%s", link[0] == '/' ? "" : folder, link),
        memory_printf(SYSTEM_DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id.text, id.text + 2),
        memory_printf("%s/../%.2s/%s.debug", folder, id.text, id.text + 2),
        memory_printf("%s/../../%s", folder,
                      link + (is_in_system ? strlen(SYSTEM_DEBUG_FOLDER) : 0)),
    };
    bool is_found = false;
    for (size_t i = 0; i < ARRAY_COUNT(places); i++) {
        is_found = is_found || open_if_built_as(places[i], build_id, supplement);
        free(places[i]);
    }
    return is_found;
}

enum status elf_supplement_load(const struct elf_file *file, const char *path, struct error *err,
                                struct elf_supplement *supplement)
{
    if (elf_file_section(file, ".debug_sup"))
        return FAIL(err, STATUS_UNSUPPORTED,
                    "part of its DWARF is in a .debug_sup file; run dwz without --dwarf-5");
    const struct elf_section *section = elf_file_section(file, ".gnu_debugaltlink");
    if (!section)
        return STATUS_OK;
    struct cursor c = cursor_over(section->data);
    struct bytes link = cursor_string(&c), build_id = cursor_rest(&c);
    if (build_id.size == 0)
        return FAIL(err, STATUS_MALFORMED, "its link to a dwz file is damaged");
    if (!find((const char *)link.data, build_id, path, supplement)) {
        SCOPED(buffer_deinit) struct buffer shown = {0};
        text_add_clean(&shown, link);
        // This is no fault of the file, so it must not be remembered as one.
        return FAIL(err, STATUS_SYSTEM,
                    "it needs the dwz file %s with the build id %s, which was not found",
                    buffer_text(&shown), debug_id_from_build_id(build_id).text);
    }
    return dwarf_sections_load(&supplement->file, err, &supplement->sections);
}

void elf_supplement_deinit(struct elf_supplement *supplement)
{
    dwarf_sections_deinit(&supplement->sections);
    elf_file_deinit(&supplement->file);
    file_unmap(&supplement->mapping);
}
