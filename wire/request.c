#include "wire/request.h"

#include "index/placement.h"
#include "wire/fields.h"

#define MAGIC "SYMQ"
#define LEAST_MODULE_SIZE 21
#define FIRST_ITEM_COUNT ENVIRONMENT_DEBUGINFOD_URLS // Of the environment. The rest need a flag.

// The layout is the same. A daemon that knows no placements would take offsets for addresses, and
// it ignores flags that it does not know, so only a version makes it refuse.
#define VERSION_WITH_PLACEMENTS 2

enum {
    FLAG_OFFLINE = 1,
    FLAG_REFRESH = 2,
    FLAG_ANNOUNCEMENT = 4,
    FLAG_MORE_ENVIRONMENT = 8,
    FLAG_PIN = 16,
    FLAG_TRAILS = 32,
};

static void add_module(struct buffer *out, const struct wire_module *module)
{
    wire_add_text(out, module->debug_file);
    wire_add_text(out, module->debug_id);
    wire_add_text(out, module->code_file);
    wire_add_text(out, module->code_id);
    buffer_add_u8(out, module->is_poll);
    buffer_add_u64(out, module->weight);
    buffer_add_u32(out, (uint32_t)module->file_count);
    for (size_t i = 0; i < module->file_count; i++) {
        wire_add_text(out, module->files[i].path);
        wire_add_text(out, module->files[i].member);
    }
    wire_add_array(out, module->addresses, module->address_count, sizeof(uint64_t));
}

static uint32_t version_of(const struct wire_request *request)
{
    for (size_t i = 0; i < request->module_count; i++) {
        const struct wire_module *module = &request->modules[i];
        if (module->address_count > 0 && module->code_id && placement_is(module->code_id))
            return VERSION_WITH_PLACEMENTS;
    }
    return WIRE_VERSION;
}

void wire_request_encode(const struct wire_request *request, struct buffer *out)
{
    const char *const *items = request->environment.items;
    bool has_more = false;
    for (size_t i = FIRST_ITEM_COUNT; i < ENVIRONMENT_ITEM_COUNT; i++)
        has_more |= items[i] && *items[i];
    buffer_add_text(out, MAGIC);
    buffer_add_u32(out, version_of(request));
    buffer_add_u32(out, request->offline * FLAG_OFFLINE | request->refresh * FLAG_REFRESH |
                            request->is_announcement * FLAG_ANNOUNCEMENT |
                            has_more * FLAG_MORE_ENVIRONMENT | request->pin * FLAG_PIN |
                            request->wants_trails * FLAG_TRAILS);
    buffer_add_u32(out, request->wait_ms);
    buffer_add_u64(out, request->asker);
    for (size_t i = 0; i < (has_more ? ENVIRONMENT_ITEM_COUNT : FIRST_ITEM_COUNT); i++)
        wire_add_text(out, items[i]);
    buffer_add_u32(out, (uint32_t)request->module_count);
    for (size_t i = 0; i < request->module_count; i++)
        add_module(out, &request->modules[i]);
}

static enum status take_module(struct cursor *in, struct arena *arena, struct error *err,
                               struct wire_module *module)
{
    module->debug_file = wire_take_text(in);
    module->debug_id = wire_take_text(in);
    module->code_file = wire_take_text(in);
    module->code_id = wire_take_text(in);
    module->is_poll = cursor_u8(in) != 0;
    module->weight = cursor_u64(in);
    module->file_count = wire_take_count(in, 2);
    if (module->file_count > WIRE_FILE_LIMIT)
        return FAIL(err, STATUS_OVER_LIMIT, "a module names more than %zu files", WIRE_FILE_LIMIT);
    struct wire_file *files = ARENA_ARRAY(arena, struct wire_file, module->file_count);
    for (size_t i = 0; i < module->file_count; i++) {
        files[i].path = wire_take_text(in);
        files[i].member = wire_take_text(in);
    }
    module->files = files;
    module->addresses = wire_take_array(in, sizeof(uint64_t), &module->address_count);
    return STATUS_OK;
}

static enum status take_modules(struct cursor *in, struct arena *arena, struct error *err,
                                struct wire_request *request)
{
    request->module_count = wire_take_count(in, LEAST_MODULE_SIZE);
    if (request->module_count > WIRE_MODULE_LIMIT)
        return FAIL(err, STATUS_OVER_LIMIT, "the batch has more than %zu modules",
                    WIRE_MODULE_LIMIT);
    struct wire_module *modules = ARENA_ARRAY(arena, struct wire_module, request->module_count);
    request->modules = modules;
    size_t addresses = 0;
    for (size_t i = 0; i < request->module_count; i++) {
        TRY(take_module(in, arena, err, &modules[i]));
        addresses += modules[i].address_count;
    }
    if (addresses > WIRE_ADDRESS_LIMIT)
        return FAIL(err, STATUS_OVER_LIMIT, "the batch has more than %zu addresses",
                    WIRE_ADDRESS_LIMIT);
    return STATUS_OK;
}

enum status wire_request_decode(struct bytes body, struct arena *arena, struct error *err,
                                struct wire_request *request)
{
    struct cursor in = cursor_over(body);
    TRY(wire_take_header_up_to(&in, MAGIC, VERSION_WITH_PLACEMENTS, err));
    uint32_t flags = cursor_u32(&in);
    request->offline = flags & FLAG_OFFLINE;
    request->refresh = flags & FLAG_REFRESH;
    request->is_announcement = flags & FLAG_ANNOUNCEMENT;
    request->pin = flags & FLAG_PIN;
    request->wants_trails = flags & FLAG_TRAILS;
    uint32_t wait_ms = cursor_u32(&in);
    request->wait_ms = MIN(wait_ms, WIRE_WAIT_LIMIT_MS);
    request->asker = cursor_u64(&in);
    size_t sent = flags & FLAG_MORE_ENVIRONMENT ? ENVIRONMENT_ITEM_COUNT : FIRST_ITEM_COUNT;
    for (size_t i = 0; i < ENVIRONMENT_ITEM_COUNT; i++)
        request->environment.items[i] = i < sent ? wire_take_text(&in) : "";
    TRY(take_modules(&in, arena, err, request));
    return wire_take_end(&in, err);
}

bool wire_request_names_places(const struct wire_request *request)
{
    bool names = request->pin;
    for (size_t i = 0; i < ENVIRONMENT_ITEM_COUNT; i++)
        names |= *request->environment.items[i] != '\0';
    for (size_t i = 0; i < request->module_count; i++)
        names |= request->modules[i].file_count > 0;
    return names;
}
