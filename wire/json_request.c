#include "wire/json_request.h"

#include "base/deadline.h"
#include "base/json_reader.h"
#include "base/text.h"

#define QUOTED_LIMIT 64

#define LAST(vector) (&(vector)->items[(vector)->count - 1])

void wire_json_request_deinit(struct wire_json_request *json)
{
    VECTOR_FREE(&json->bad_addresses);
    VECTOR_FREE(&json->module_faults);
    wire_warnings_deinit(&json->warnings);
    arena_deinit(&json->arena);
    VECTOR_FREE(&json->modules);
    VECTOR_FREE(&json->is_kernel);
    VECTOR_FREE(&json->addresses);
    VECTOR_FREE(&json->stacks);
    VECTOR_FREE(&json->frames);
    pool_deinit(&json->labels);
}

static enum status check_room(size_t count, size_t limit, const char *things, struct error *err)
{
    if (count < limit)
        return STATUS_OK;
    return FAIL(err, STATUS_OVER_LIMIT, "the batch has more than %zu %s", limit, things);
}

static enum status enter(struct json_value *value, enum json_kind kind, json_visitor *on_member,
                         struct error *err)
{
    TRY(json_expect(value, kind, err));
    value->on_member = on_member;
    return STATUS_OK;
}

static void warn(struct wire_json_request *json, const struct json_value *value, const char *text)
{
    if (wire_warnings_are_full(&json->warnings))
        return;
    struct error warning;
    error_set(&warning, "%s", text);
    json_locate(value, &warning);
    wire_warnings_add(&json->warnings, warning.message);
}

// A NUL would cut a name short, and so becomes U+FFFD like the other control characters.
static const char *copy_clean(struct wire_json_request *json, struct bytes text)
{
    SCOPED(buffer_deinit) struct buffer clean = {0};
    text_add_clean(&clean, text);
    return arena_text(&json->arena, buffer_bytes(&clean));
}

#define ADDRESS_FORMS "a hex string or a whole number, from 0 to 2^64 - 1"

static bool parse_address(const struct json_value *value, uint64_t *address)
{
    return value->kind == JSON_TEXT ? text_parse_hex(text_trim(value->text), address)
                                    : json_parse_count(value, address);
}

static enum status on_address(void *context, struct json_value *value, struct error *err)
{
    struct wire_json_request *json = context;
    TRY(check_room(json->addresses.count, WIRE_ADDRESS_LIMIT, "addresses", err));
    uint64_t address = 0;
    if (UNLIKELY(!parse_address(value, &address))) {
        struct bytes start = {value->text.data, MIN(value->text.size, QUOTED_LIMIT)};
        VECTOR_PUSH(&json->bad_addresses,
                    (struct wire_bad_address){copy_clean(json, start), json->addresses.count});
        warn(json, value, "an address is " ADDRESS_FORMS);
    }
    VECTOR_PUSH(&json->addresses, address);
    LAST(&json->modules)->address_count++;
    return STATUS_OK;
}

static enum status take_module_field(struct wire_json_request *json, struct json_value *value,
                                     struct error *err)
{
    const char *keys[] = {
        "debug_file", "debug_id", "code_file", "code_id", json->is_fold ? "kernel" : "addresses",
        NULL};
    struct wire_module *module = LAST(&json->modules);
    const char **texts[] = {&module->debug_file, &module->debug_id, &module->code_file,
                            &module->code_id};
    unsigned key;
    TRY(json_match_key(value, keys, err, &key));
    if (value->kind == JSON_NULL)
        return STATUS_OK;
    if (key == ARRAY_COUNT(texts) && json->is_fold) {
        bool is_kernel;
        TRY(json_take_bool(value, err, &is_kernel));
        *LAST(&json->is_kernel) = is_kernel;
        return STATUS_OK;
    }
    if (key == ARRAY_COUNT(texts))
        return enter(value, JSON_ARRAY, on_address, err);
    TRY(json_expect(value, JSON_TEXT, err));
    *texts[key] = copy_clean(json, text_trim(value->text));
    return STATUS_OK;
}

static void note_module_fault(struct wire_json_request *json, const struct json_value *value,
                              struct error *fault)
{
    if (*LAST(&json->module_faults))
        return;
    json_locate(value, fault);
    *LAST(&json->module_faults) = copy_clean(json, bytes_of(fault->message));
}

static enum status on_module_field(void *json, struct json_value *value, struct error *err)
{
    if (take_module_field(json, value, err) != STATUS_OK)
        note_module_fault(json, value, err);
    return STATUS_OK;
}

static enum status on_module(void *context, struct json_value *value, struct error *err)
{
    struct wire_json_request *json = context;
    TRY(check_room(json->modules.count, WIRE_MODULE_LIMIT, "modules", err));
    VECTOR_PUSH(
        &json->modules,
        (struct wire_module){.debug_file = "", .debug_id = "", .code_file = "", .code_id = ""});
    VECTOR_PUSH(&json->module_faults, NULL);
    VECTOR_PUSH(&json->is_kernel, false);
    if (enter(value, JSON_OBJECT, on_module_field, err) != STATUS_OK)
        note_module_fault(json, value, err);
    return STATUS_OK;
}

#define FRAME_FORMS "a frame is a string, [module, offset] or [module, offset, \"exact\"]"

static enum status spoil_frame(struct wire_json_request *json, const struct json_value *value,
                               const char *reason)
{
    if (LAST(&json->frames)->kind != FOLD_BAD)
        warn(json, value, reason);
    LAST(&json->frames)->kind = FOLD_BAD;
    return STATUS_OK;
}

static enum status on_frame_part(void *context, struct json_value *value, struct error *err)
{
    (void)err;
    struct wire_json_request *json = context;
    struct wire_fold_frame *frame = LAST(&json->frames);
    if (value->nth == 0) {
        uint64_t module = WIRE_NO_MODULE;
        if (value->kind != JSON_NULL &&
            (!json_parse_count(value, &module) || module >= WIRE_NO_MODULE))
            return spoil_frame(json, value, "a module is its place in the list, from 0, or null");
        frame->module = (uint32_t)module;
    } else if (value->nth == 1) {
        if (!parse_address(value, &frame->offset))
            return spoil_frame(json, value, "an offset is " ADDRESS_FORMS);
    } else if (frame->kind == FOLD_ADDRESS && bytes_equal(value->text, bytes_of("exact"))) {
        frame->kind = FOLD_EXACT;
    } else {
        return spoil_frame(json, value, FRAME_FORMS);
    }
    return STATUS_OK;
}

static enum status on_frame_end(void *json, struct json_value *value, struct error *err)
{
    (void)err;
    return value->member_count < 2 ? spoil_frame(json, value, FRAME_FORMS) : STATUS_OK;
}

static enum status on_frame(void *context, struct json_value *value, struct error *err)
{
    struct wire_json_request *json = context;
    TRY(check_room(json->frames.count, WIRE_ADDRESS_LIMIT, "frames", err));
    VECTOR_PUSH(&json->frames, (struct wire_fold_frame){.kind = FOLD_ADDRESS});
    LAST(&json->stacks)->depth++;
    if (value->kind == JSON_TEXT) {
        *LAST(&json->frames) = (struct wire_fold_frame){
            .kind = FOLD_LABEL, .offset = pool_intern(&json->labels, value->text)};
        return STATUS_OK;
    }
    if (value->kind != JSON_ARRAY)
        return spoil_frame(json, value, FRAME_FORMS);
    value->on_member = on_frame_part;
    value->on_close = on_frame_end;
    return STATUS_OK;
}

static enum status on_stack_field(void *context, struct json_value *value, struct error *err)
{
    struct wire_json_request *json = context;
    unsigned key;
    TRY(json_match_key(value, (const char *const[]){"weight", "frames", NULL}, err, &key));
    return key == 0 ? json_take_count(value, err, &LAST(&json->stacks)->weight)
                    : enter(value, JSON_ARRAY, on_frame, err);
}

static enum status on_stack(void *context, struct json_value *value, struct error *err)
{
    struct wire_json_request *json = context;
    TRY(check_room(json->stacks.count, WIRE_ADDRESS_LIMIT, "stacks", err));
    VECTOR_PUSH(&json->stacks, (struct wire_stack){.weight = 1});
    return enter(value, JSON_OBJECT, on_stack_field, err);
}

static enum status take_deadline(struct wire_json_request *json, const struct json_value *value,
                                 struct error *err)
{
    int64_t duration;
    struct bytes start = {value->text.data, MIN(value->text.size, QUOTED_LIMIT)};
    if (duration_parse(copy_clean(json, start), err, &duration) != STATUS_OK)
        return STATUS_MALFORMED;
    json->fold.request.wait_ms = (uint32_t)MIN(duration / MILLISECOND, WIRE_WAIT_LIMIT_MS);
    return STATUS_OK;
}

static enum status on_field(void *context, struct json_value *value, struct error *err)
{
    struct wire_json_request *json = context;
    struct wire_fold *fold = &json->fold;
    enum {
        MODULES,
        DEADLINE,
        OFFLINE,
        REFRESH,
        STACKS,
        INLINES,
        LINES,
        KEEP_OFFSETS
    };
    const char *keys[] = {"modules", "deadline", "offline",      "refresh", "stacks",
                          "inlines", "lines",    "keep_offsets", NULL};
    bool *flags[] = {
        [OFFLINE] = &fold->request.offline,   [REFRESH] = &fold->request.refresh,
        [INLINES] = &fold->inlines,           [LINES] = &fold->lines,
        [KEEP_OFFSETS] = &fold->keep_offsets,
    };
    if (!json->is_fold)
        keys[STACKS] = NULL;
    unsigned key;
    TRY(json_match_key(value, keys, err, &key));
    if (value->kind == JSON_NULL)
        return STATUS_OK;
    if (key == MODULES || key == STACKS)
        return enter(value, JSON_ARRAY, key == MODULES ? on_module : on_stack, err);
    return key == DEADLINE ? take_deadline(json, value, err)
                           : json_take_bool(value, err, flags[key]);
}

static enum status on_request(void *json, struct json_value *value, struct error *err)
{
    (void)json;
    return enter(value, JSON_OBJECT, on_field, err);
}

static enum status read_request(struct bytes body, struct error *err,
                                struct wire_json_request *json)
{
    struct wire_request *request = &json->fold.request;
    request->wait_ms = WIRE_JSON_DEFAULT_WAIT_MS;
    TRY(json_read(body, on_request, json, err));
    for (size_t i = 0; i < ENVIRONMENT_ITEM_COUNT; i++)
        request->environment.items[i] = "";
    // A refresh asks once for each asker, and here each request is one.
    request->asker = request->refresh ? (uint64_t)wall_clock_now() : 0;
    request->modules = json->modules.items;
    request->module_count = json->modules.count;

    VECTOR_RESERVE(&json->addresses, 0);
    const uint64_t *addresses = json->addresses.items;
    for (size_t i = 0; i < json->modules.count; i++) {
        struct wire_module *module = &json->modules.items[i];
        module->addresses = addresses;
        module->weight = module->address_count;
        addresses += module->address_count;
        if (json->module_faults.items[i])
            module->debug_id = module->code_id = "";
    }
    return STATUS_OK;
}

enum status wire_json_read_resolve(struct bytes body, struct error *err,
                                   struct wire_json_request *json)
{
    return read_request(body, err, json);
}

enum status wire_json_read_fold(struct bytes body, struct error *err,
                                struct wire_json_request *json)
{
    struct wire_fold *fold = &json->fold;
    json->is_fold = fold->inlines = true;
    TRY(read_request(body, err, json));
    fold->is_kernel = json->is_kernel.items;
    fold->stacks = json->stacks.items;
    fold->stack_count = json->stacks.count;
    fold->frames = json->frames.items;
    fold->frame_count = json->frames.count;
    fold->label_count = pool_id_limit(&json->labels);
    fold->labels = ARENA_ARRAY(&json->arena, const char *, fold->label_count);
    for (uint32_t i = 0; i < fold->label_count; i++)
        fold->labels[i] = copy_clean(json, pool_bytes(&json->labels, i));
    return STATUS_OK;
}
