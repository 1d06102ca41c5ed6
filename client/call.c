// A call asks in rounds. The first sends every module with its addresses, and is the only one when
// all is cached. Later rounds send only the modules that are pending, and leave out long lists of
// addresses until their module has been found.
#include "client/client.h"
#include "client/result.h"
#include "client/transport.h"
#include "wire/request.h"

#include <stdio.h>

#define ROUND_TIME_MS 100
#define SHORT_LIST 1024
#define LONGEST_TIMEOUT_MS (INT64_C(1) << 40)

// How long past the timeout a reply may take, so that what is cached is answered even at 0.
#define GRACE_TIME (500 * MILLISECOND)
#define GRACE_PER_ADDRESS 300

enum need {
    NEED_FIRST_ASK,
    NEED_POLL,
    NEED_ANSWERS, // It was found in a round that left its addresses out.
    NEED_NOTHING,
};

struct slot {
    struct wire_module module;
    enum need need;
    enum wire_stage stage;
    uint64_t bytes_received, bytes_expected;
    char *stage_text;
};

struct call {
    struct symd_client *client;
    struct arena arena;
    struct slot *slots;
    size_t count, address_count;
    struct symd_result *result;
};

// To the daemon, a path such as /proc/self/exe or /dev/stdin would mean a file of its own.
static const char *path_for_daemon(struct call *call, const char *given)
{
    const char *path = environment_path(&call->client->environment, &call->arena, given);
    const char *top = path + strspn(path, "/");
    if (strncmp(top, "proc/", 5) != 0 && strncmp(top, "dev/", 4) != 0)
        return path;
    AUTO_FREE char *real = realpath(path, NULL);
    return real ? arena_text(&call->arena, bytes_of(real))
                : arena_printf(&call->arena, "%s (deleted, or a pipe)", path);
}

static void call_init(struct call *call, const struct symd_module *modules)
{
    struct symd_client *client = call->client;
    call->slots = ARENA_ARRAY(&call->arena, struct slot, call->count);
    for (size_t i = 0; i < call->count; i++) {
        const struct symd_module *module = &modules[i];
        size_t file_count = client->options.server ? 0 : MIN(module->file_count, WIRE_FILE_LIMIT);
        struct wire_file *files = ARENA_ARRAY(&call->arena, struct wire_file, file_count);
        for (size_t k = 0; k < file_count; k++)
            files[k] = (struct wire_file){path_for_daemon(call, module->files[k].path),
                                          module->files[k].member};
        call->slots[i].module = (struct wire_module){
            .debug_file = module->debug_file,
            .debug_id = module->debug_id,
            .code_file = module->code_file,
            .code_id = module->code_id,
            .weight = module->weight,
            .files = files,
            .file_count = file_count,
            .addresses = module->addresses,
            .address_count = module->address_count,
        };
        call->address_count += module->address_count;
    }
}

static void call_deinit(struct call *call)
{
    for (size_t i = 0; i < call->count; i++)
        free(call->slots[i].stage_text);
    arena_deinit(&call->arena);
}

static void warn(const struct symd_client *client, const char *message)
{
    if (client->options.on_warning)
        client->options.on_warning(client->options.context, message);
}

static enum status exchange(struct symd_client *client, struct wire_request *request,
                            struct deadline deadline, struct error *err, struct buffer *body)
{
    request->offline = client->options.offline;
    request->refresh = client->options.refresh;
    request->pin = client->options.pin && !client->options.server;
    request->wants_trails = true;
    request->asker = client->asker;
    if (!client->options.server)
        request->environment = client->environment;
    SCOPED(buffer_deinit) struct buffer encoded = {0};
    size_t likely_size = 64 * KIB;
    for (size_t i = 0; i < request->module_count; i++)
        likely_size += request->modules[i].address_count * sizeof(uint64_t) + KIB;
    if (!buffer_try_reserve(&encoded, likely_size))
        return FAIL(err, STATUS_OVER_LIMIT, CLIENT_NO_MEMORY);
    wire_request_encode(request, &encoded);
    return transport_exchange(client, WIRE_RESOLVE_PATH, buffer_bytes(&encoded), deadline, err,
                              body);
}

static void take_symbols(struct call *call, struct slot *slot, const struct wire_symbols *symbols,
                         const struct wire_trail *trail)
{
    bool found = symbols->status == SYMBOLS_FOUND;
    if (symbols->status != SYMBOLS_PENDING &&
        (!found || symbols->answer_count == slot->module.address_count)) {
        result_set(call->result, (size_t)(slot - call->slots), symbols, trail);
        slot->need = NEED_NOTHING;
        slot->bytes_received = slot->bytes_expected;
        return;
    }
    slot->need = found ? NEED_ANSWERS : NEED_POLL;
    slot->stage = symbols->stage;
    slot->bytes_received = MAX(slot->bytes_received, symbols->bytes_received);
    slot->bytes_expected = MAX(slot->bytes_expected, symbols->bytes_expected);
    free(slot->stage_text);
    slot->stage_text = memory_copy_text(found ? "looking up addresses" : symbols->detail);
}

static enum status take_reply(struct call *call, const struct wire_request *request,
                              struct buffer *body, struct error *err)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct wire_reply reply;
    TRY(wire_reply_decode(buffer_bytes(body), &arena, err, &reply));
    bool fits = reply.module_count == request->module_count, is_needed = false;
    for (size_t i = 0; fits && i < reply.module_count; i++) {
        const struct wire_symbols *symbols = &reply.modules[i];
        is_needed |= symbols->status != SYMBOLS_PENDING;
        fits = symbols->status != SYMBOLS_FOUND ||
               symbols->answer_count == request->modules[i].address_count;
    }
    if (!fits)
        return FAIL(err, STATUS_MALFORMED, "the daemon's reply does not fit the request");
    if (is_needed)
        result_keep_body(call->result, body);
    if (!atomic_exchange(&call->client->has_warned, true)) {
        for (size_t i = 0; i < reply.warning_count; i++)
            warn(call->client, reply.warnings[i]);
    }
    for (size_t i = 0, next = 0; i < call->count; i++) {
        if (call->slots[i].need == NEED_NOTHING)
            continue;
        take_symbols(call, &call->slots[i], &reply.modules[next], &reply.trails[next]);
        next++;
    }
    return STATUS_OK;
}

static size_t count_needing(const struct call *call, enum need need)
{
    size_t count = 0;
    for (size_t i = 0; i < call->count; i++)
        count += call->slots[i].need == need;
    return count;
}

static enum status run_round(struct call *call, struct deadline deadline, struct deadline cutoff,
                             struct error *err)
{
    AUTO_VECTOR VECTOR(struct wire_module) modules = {0};
    for (size_t i = 0; i < call->count; i++) {
        const struct slot *slot = &call->slots[i];
        struct wire_module module = slot->module;
        module.is_poll = slot->need != NEED_FIRST_ASK;
        if (slot->need == NEED_POLL && module.address_count > SHORT_LIST)
            module.address_count = 0;
        if (slot->need != NEED_NOTHING)
            VECTOR_PUSH(&modules, module);
    }
    struct wire_request request = {.modules = modules.items, .module_count = modules.count};
    if (count_needing(call, NEED_ANSWERS) == 0)
        request.wait_ms = (uint32_t)MIN(deadline_left_ms(deadline), ROUND_TIME_MS);
    SCOPED(buffer_deinit) struct buffer body = {0};
    TRY(exchange(call->client, &request, cutoff, err, &body));
    return take_reply(call, &request, &body, err);
}

static void report_progress(const struct call *call)
{
    struct symd_progress progress = {.modules = call->count};
    for (size_t i = 0; i < call->count; i++) {
        const struct slot *slot = &call->slots[i];
        progress.finished += slot->need == NEED_NOTHING;
        progress.downloading += slot->need == NEED_POLL && slot->stage == STAGE_DOWNLOADING;
        progress.indexing += slot->need == NEED_POLL && slot->stage == STAGE_INDEXING;
        progress.bytes_downloaded += slot->bytes_received;
        progress.bytes_expected += slot->bytes_expected;
    }
    const struct symd_options *options = &call->client->options;
    if (options->on_progress)
        options->on_progress(options->context, &progress);
}

static enum status run_rounds(struct call *call, struct deadline deadline, struct error *err)
{
    if (call->count > WIRE_MODULE_LIMIT || call->address_count > WIRE_ADDRESS_LIMIT)
        return FAIL(err, STATUS_OVER_LIMIT, "a batch holds at most %zu modules and %zu addresses",
                    WIRE_MODULE_LIMIT, WIRE_ADDRESS_LIMIT);
    struct deadline cutoff = {deadline.at + GRACE_TIME +
                              (int64_t)call->address_count * GRACE_PER_ADDRESS};
    while (count_needing(call, NEED_NOTHING) < call->count) {
        TRY(run_round(call, deadline, cutoff, err));
        if (deadline_passed(count_needing(call, NEED_ANSWERS) > 0 ? cutoff : deadline))
            break;
        if (count_needing(call, NEED_POLL) > 0)
            report_progress(call);
    }
    return STATUS_OK;
}

static void give_up(struct call *call, size_t nth, enum status status, const struct error *err)
{
    const char *stage = call->slots[nth].stage_text;
    enum symd_status outcome = status == STATUS_TIMED_OUT    ? SYMD_PENDING
                               : status == STATUS_OVER_LIMIT ? SYMD_OVER_LIMIT
                                                             : SYMD_UNREACHABLE;
    if (status == STATUS_OK)
        result_set_failed(call->result, nth, SYMD_PENDING, "time ran out while %s", stage);
    else
        result_set_failed(call->result, nth, outcome, "%s%s%s", err->message,
                          stage ? "; it was last " : "", stage ? stage : "");
}

static struct deadline deadline_from(int64_t timeout_ms)
{
    return deadline_in(MIN(MAX(timeout_ms, 0), LONGEST_TIMEOUT_MS) * MILLISECOND);
}

struct symd_result *symd_resolve(struct symd_client *client, const struct symd_module *modules,
                                 size_t module_count, int64_t timeout_ms)
{
    struct deadline deadline = deadline_from(timeout_ms);
    SCOPED(call_deinit)
    struct call call = {
        .client = client, .count = module_count, .result = result_create(module_count)};
    call_init(&call, modules);
    struct error err;
    enum status status = run_rounds(&call, deadline, &err);
    for (size_t i = 0; i < module_count; i++) {
        if (call.slots[i].need != NEED_NOTHING)
            give_up(&call, i, status, &err);
    }
    return call.result;
}

bool symd_announce(struct symd_client *client, const struct symd_module *modules,
                   size_t module_count, int64_t timeout_ms)
{
    struct deadline deadline = deadline_from(timeout_ms);
    SCOPED(call_deinit) struct call call = {.client = client, .count = module_count};
    call_init(&call, modules);
    struct wire_module *bare = ARENA_ARRAY(&call.arena, struct wire_module, module_count);
    for (size_t i = 0; i < module_count; i++) {
        bare[i] = call.slots[i].module;
        bare[i].address_count = 0;
    }
    struct wire_request request = {
        .is_announcement = true, .modules = bare, .module_count = module_count};
    SCOPED(buffer_deinit) struct buffer body = {0};
    struct error ignored;
    return exchange(client, &request, deadline, &ignored, &body) == STATUS_OK;
}
