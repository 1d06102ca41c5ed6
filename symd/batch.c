#include "symd/batch.h"

#include "symd/answers.h"

static void add_unfinished(struct resolver *resolver, const struct attempt_progress *progress,
                           struct buffer *reply)
{
    bool stopped = resolver_is_stopped(resolver);
    AUTO_FREE char *detail =
        memory_printf("%s%s", stopped ? "the daemon was stopped while " : "", progress->text);
    wire_reply_add(reply, &(struct wire_symbols){
                              .status = stopped ? SYMBOLS_UNREACHABLE : SYMBOLS_PENDING,
                              .stage = progress->stage,
                              .bytes_received = progress->bytes_received,
                              .bytes_expected = progress->bytes_expected,
                              .detail = detail,
                          });
}

static void add_module(struct resolver *resolver, const struct wire_module *module,
                       struct ticket *ticket, struct buffer *reply)
{
    struct attempt_progress progress;
    const struct search_outcome *outcome = resolver_collect(resolver, ticket, &progress);
    if (!outcome)
        add_unfinished(resolver, &progress, reply);
    else if (outcome->status == SYMBOLS_FOUND)
        answers_add(reply, cached_index_reader(outcome->index), module->addresses,
                    module->address_count, outcome->shortfall, outcome->detail);
    else
        wire_reply_add(
            reply, &(struct wire_symbols){.status = outcome->status, .detail = outcome->detail});
}

static struct sources *sources_for(const struct wire_request *request, struct sources *own)
{
    const char *const *items = request->environment.items;
    if (*items[ENVIRONMENT_SYMBOL_PATH] || *items[ENVIRONMENT_ALT_SYMBOL_PATH])
        return sources_create(&request->environment);
    return sources_retain(own);
}

enum status batch_answer(struct resolver *resolver, struct sources *own, bool is_owner,
                         struct bytes body, struct error *err, struct buffer *reply)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct wire_request request;
    TRY(wire_request_decode(body, &arena, err, &request));
    if (!is_owner && wire_request_names_places(&request))
        return FAIL(err, STATUS_USAGE, "a request over TCP cannot name a path, URL or proxy");

    SCOPED(sources_release) struct sources *sources = sources_for(&request, own);
    struct ticket **tickets = ARENA_ARRAY(&arena, struct ticket *, request.module_count);
    struct deadline deadline = deadline_in(request.wait_ms * MILLISECOND);
    resolver_begin(resolver, &request, sources, tickets);

    size_t count = request.is_announcement ? 0 : request.module_count;
    resolver_wait(resolver, tickets, count, deadline);
    wire_reply_begin(reply, sources->path.warnings.items,
                     sources == own ? 0 : sources->path.warnings.count, count);
    for (size_t i = 0; i < count; i++)
        add_module(resolver, &request.modules[i], tickets[i], reply);
    resolver_release(resolver, tickets, request.module_count);
    return STATUS_OK;
}
