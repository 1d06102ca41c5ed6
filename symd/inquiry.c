#include "symd/inquiry.h"

#include <stdatomic.h>

// A request holds its thread while it waits. Past this many long waits the next ones are cut short,
// so that threads are left for what is cached.
#define LONG_WAIT_LIMIT (INQUIRY_THREAD_LIMIT / 2)
#define SHORT_WAIT SECOND

void inquiry_wait(const struct inquiry_desk *desk, const struct wire_request *request,
                  struct ticket *const *tickets, size_t count)
{
    static atomic_uint long_waits;
    int64_t time = request->wait_ms * MILLISECOND;
    bool is_long = time > SHORT_WAIT;
    if (is_long && long_waits++ >= LONG_WAIT_LIMIT)
        time = SHORT_WAIT;
    resolver_wait(desk->resolver, tickets, count, deadline_in(time));
    long_waits -= is_long;
}

enum status inquiry_choose_sources(const struct inquiry_desk *desk,
                                   const struct wire_request *request, struct error *err,
                                   struct sources **sources)
{
    if (!desk->is_owner && wire_request_names_places(request))
        return FAIL(err, STATUS_USAGE, "a request over TCP cannot name a path, URL or proxy");
    return request_sources(desk->baseline, &request->environment, err, sources);
}

enum status inquiry_open(const struct inquiry_desk *desk, const struct wire_request *request,
                         struct error *err, struct inquiry *inquiry)
{
    struct sources *sources;
    TRY(inquiry_choose_sources(desk, request, err, &sources));
    *inquiry = (struct inquiry){
        .desk = desk,
        .request = request,
        .sources = sources,
        .tickets = NEW_ARRAY(struct ticket *, request->module_count),
        .module_count = request->is_announcement ? 0 : request->module_count,
        .warnings = sources->path.warnings.items,
        .warning_count =
            request_sources_are_own(&request->environment) ? sources->path.warnings.count : 0,
    };
    resolver_begin(desk->resolver, request, sources, inquiry->tickets);
    inquiry_wait(desk, request, inquiry->tickets, inquiry->module_count);
    return STATUS_OK;
}

void inquiry_close(struct inquiry *inquiry)
{
    if (!inquiry->desk)
        return;
    resolver_release(inquiry->desk->resolver, inquiry->tickets, inquiry->request->module_count);
    free(inquiry->tickets);
    sources_release(&inquiry->sources);
}

static void describe_unfinished(const struct resolver *resolver,
                                const struct attempt_progress *progress, struct answers *answers)
{
    bool stopped = resolver_is_stopped(resolver);
    AUTO_FREE char *detail =
        memory_printf("%s%s", stopped ? "the daemon was stopped while " : "", progress->text);
    answers_init_empty(answers, stopped ? SYMBOLS_UNREACHABLE : SYMBOLS_PENDING, detail);
    answers->symbols.stage = progress->stage;
    answers->symbols.bytes_received = progress->bytes_received;
    answers->symbols.bytes_expected = progress->bytes_expected;
}

static void answer_from(const struct search_outcome *outcome, const struct wire_module *module,
                        struct answers *answers)
{
    const struct index *index = cached_index_reader(outcome->index);
    uint64_t bias = 0;
    if (module->address_count > 0 && placement_is(module->code_id) &&
        !placement_find_bias(module->code_id, index_code_layout(index), &bias)) {
        answers_init_empty(answers, SYMBOLS_UNSUPPORTED,
                           "its symbol file does not show which addresses the mapped part has; "
                           "the binary itself is needed, at its recorded path or in ~/.debug");
        return;
    }
    AUTO_FREE uint64_t *moved = bias ? NEW_ARRAY(uint64_t, module->address_count) : NULL;
    for (size_t i = 0; moved && i < module->address_count; i++)
        moved[i] = module->addresses[i] + bias;
    answers_init(answers, index, moved ?: module->addresses, module->address_count,
                 outcome->detail);
    answers->symbols.shortfall = outcome->shortfall;
}

void inquiry_answer(const struct inquiry *inquiry, size_t nth, struct answers *answers)
{
    struct resolver *resolver = inquiry->desk->resolver;
    const struct wire_module *module = &inquiry->request->modules[nth];
    struct attempt_progress progress;
    const struct search_outcome *outcome =
        resolver_collect(resolver, inquiry->tickets[nth], &progress);
    if (!outcome) {
        describe_unfinished(resolver, &progress, answers);
    } else if (outcome->status == SYMBOLS_FOUND) {
        answer_from(outcome, module, answers);
    } else {
        answers_init_empty(answers, outcome->status, outcome->detail);
    }
    if (outcome && *outcome->inferred_key)
        answers->symbols.inferred_key = memory_copy_text(outcome->inferred_key);
}

struct wire_trail inquiry_trail(const struct inquiry *inquiry, size_t nth, struct arena *arena)
{
    struct attempt_progress progress;
    const struct search_outcome *outcome =
        resolver_collect(inquiry->desk->resolver, inquiry->tickets[nth], &progress);
    if (!outcome)
        return (struct wire_trail){.inferred_key = ""};
    struct wire_visit *visits = ARENA_ARRAY(arena, struct wire_visit, outcome->visit_count);
    for (size_t i = 0; i < outcome->visit_count; i++) {
        const struct visit *visit = &outcome->visits[i];
        visits[i] = (struct wire_visit){visit->source->shown, visit->status, visit->is_remembered};
    }
    return (struct wire_trail){visits, outcome->pinned, outcome->visit_count, outcome->pinned_count,
                               outcome->inferred_key};
}
