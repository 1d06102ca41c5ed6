#include "objfile/minidump.h"

#include "base/cursor.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define MODULE_LIST_STREAM 4
#define MODULE_SIZE 108
#define LIST_PADDING 4
#define MOST_MODULES 65536
#define LONGEST_PATH (4 * KIB)

#define CODEVIEW_RSDS 0x53445352
#define CODEVIEW_NB10 0x3031424e
#define CODEVIEW_BUILD_ID 0x4270454c

#define DAMAGED(err, ...)                                                                          \
    FAIL((err), STATUS_MALFORMED, "the minidump is damaged or cut short: " __VA_ARGS__)

bool minidump_recognise(struct bytes file)
{
    return bytes_start_with(file, bytes_of("MDMP\x93\xa7"));
}

static struct cursor file_from(struct bytes file, uint32_t offset)
{
    struct cursor c = cursor_over(file);
    cursor_skip(&c, offset);
    return c;
}

/** Reads a size and an offset. Returns whether what they describe is in the file. */
static bool follow(struct bytes file, struct cursor *location, struct cursor *contents)
{
    uint32_t size = cursor_u32(location);
    struct cursor c = file_from(file, cursor_u32(location));
    *contents = cursor_over(cursor_bytes(&c, size));
    return size == 0 || !c.overrun;
}

static enum status find_module_list(struct bytes file, struct error *err, struct cursor *list)
{
    struct cursor header = file_from(file, 8);
    uint32_t count = cursor_u32(&header);
    struct cursor directory = file_from(file, cursor_u32(&header));
    for (uint32_t i = 0; i < count && !directory.overrun; i++) {
        uint32_t type = cursor_u32(&directory);
        bool is_whole = follow(file, &directory, list);
        if (type == MODULE_LIST_STREAM && !directory.overrun)
            return is_whole ? STATUS_OK : DAMAGED(err, "its list of modules is not all there");
    }
    return header.overrun || directory.overrun
               ? DAMAGED(err, "its directory is not all there")
               : FAIL(err, STATUS_UNSUPPORTED, "the minidump has no list of modules");
}

static bool read_path(struct cursor c, struct arena *arena, struct minidump_module *module)
{
    struct bytes utf16 = cursor_bytes(&c, cursor_u32(&c));
    if (c.overrun || utf16.size > 2 * LONGEST_PATH)
        return false;
    SCOPED(buffer_deinit) struct buffer path = {0};
    text_add_utf16(&path, utf16);
    module->path = arena_text(arena, bytes_of(buffer_text(&path)));
    return true;
}

// A record of another kind, or none, leaves the module with only its code id.
static bool read_codeview(struct cursor c, struct arena *arena, struct minidump_module *module)
{
    uint32_t signature = cursor_u32(&c);
    if (signature == CODEVIEW_BUILD_ID) {
        if (cursor_left(&c) > 0)
            module->id = debug_id_from_build_id(cursor_rest(&c));
        return true;
    }
    if (signature == CODEVIEW_RSDS) {
        struct bytes guid = cursor_bytes(&c, DEBUG_ID_GUID_SIZE);
        uint32_t age = cursor_u32(&c);
        if (!c.overrun)
            module->id = debug_id_from_guid(guid.data, age);
    } else if (signature == CODEVIEW_NB10) {
        cursor_skip(&c, 4);
        uint32_t time = cursor_u32(&c), age = cursor_u32(&c);
        snprintf(module->id.text, sizeof(module->id.text), "%08" PRIX32 "%" PRIx32, time, age);
    } else {
        return true;
    }
    module->symbol_path = arena_text(arena, cursor_bytes(&c, MIN(cursor_left(&c), LONGEST_PATH)));
    return !c.overrun;
}

static bool read_module(struct bytes file, struct cursor c, struct arena *arena,
                        struct minidump_module *module)
{
    cursor_skip(&c, 8); // Base address.
    uint32_t size = cursor_u32(&c);
    cursor_skip(&c, 4); // Checksum.
    uint32_t link_time = cursor_u32(&c), path_offset = cursor_u32(&c);
    cursor_skip(&c, 52); // Version numbers.
    *module = (struct minidump_module){.symbol_path = ""};
    struct cursor codeview;
    if (!read_path(file_from(file, path_offset), arena, module) || !follow(file, &c, &codeview) ||
        !read_codeview(codeview, arena, module))
        return false;
    // Dumps from macOS have times too, but only a Windows image is filed under its time.
    if (link_time != 0 && module->path[0] != '/')
        module->code_id = code_id_from_pe(link_time, size);
    return true;
}

enum status minidump_read_modules(struct bytes file, struct arena *arena, struct error *err,
                                  minidump_modules *modules)
{
    struct cursor list;
    TRY(find_module_list(file, err, &list));
    size_t count = cursor_u32(&list);
    // Some writers align the records to 8 bytes.
    if (cursor_left(&list) == count * MODULE_SIZE + LIST_PADDING)
        cursor_skip(&list, LIST_PADDING);
    if (list.overrun || cursor_left(&list) < count * MODULE_SIZE)
        return DAMAGED(err, "its list is too short for %zu modules", count);
    if (count > MOST_MODULES)
        return FAIL(err, STATUS_OVER_LIMIT, "it has over the limit of %d modules", MOST_MODULES);
    for (size_t i = 0; i < count; i++) {
        struct minidump_module module;
        if (!read_module(file, cursor_over(cursor_bytes(&list, MODULE_SIZE)), arena, &module))
            return DAMAGED(err, "the name or identity of module %zu cannot be read", i + 1);
        VECTOR_PUSH(modules, module);
    }
    return STATUS_OK;
}
