#include "symd/resolver.h"

#include "base/thread.h"

#include <search.h>
#include <sys/queue.h>

#define DISK_THREAD_LIMIT 256
#define OUTCOME_LIFETIME MINUTE

// What is cached for a file or folder is known only once it has been looked at.
#define LOCAL_LOOK_TIME (200 * MILLISECOND)
#define LOCAL_LOOK_STEP (2 * MILLISECOND)

struct ticket {
    struct cache_key key;
    struct resolver *resolver;
    struct search *search;
    size_t references; // Of the table, of the search while it runs, and of each request.
    bool has_outcome, has_ended;
    bool is_unread; // It was announced, and the announcer has not had the outcome yet.
    bool is_listed;
    int64_t end_time;
    TAILQ_ENTRY(ticket) by_end;
};

struct resolver {
    struct search_tools tools;
    pthread_mutex_t lock;
    pthread_cond_t search_ended;
    void *by_key;
    TAILQ_HEAD(, ticket) ended; // Those in the table, oldest first.
    size_t running;
    atomic_bool stopped;
};

struct resolver *resolver_create(const struct config *config, struct cache *cache)
{
    struct resolver *resolver = NEW(struct resolver);
    struct folders *folders = folders_create();
    resolver->tools = (struct search_tools){cache, folders, attempts_create(config, cache, folders),
                                            queue_create(DISK_THREAD_LIMIT)};
    pthread_mutex_init(&resolver->lock, NULL);
    pthread_cond_init(&resolver->search_ended, NULL);
    TAILQ_INIT(&resolver->ended);
    return resolver;
}

static void release(struct ticket *ticket)
{
    if (--ticket->references == 0) {
        search_destroy(ticket->search);
        free(ticket);
    }
}

static void unlist(struct resolver *resolver, struct ticket *ticket)
{
    tdelete(ticket, &resolver->by_key, cache_key_compare);
    if (ticket->has_ended)
        TAILQ_REMOVE(&resolver->ended, ticket, by_end);
    ticket->is_listed = false;
    release(ticket);
}

static void on_outcome(void *context)
{
    struct ticket *ticket = context;
    LOCK_SCOPE(&ticket->resolver->lock);
    ticket->has_outcome = true;
}

static void on_end(void *context)
{
    struct ticket *ticket = context;
    struct resolver *resolver = ticket->resolver;
    LOCK_SCOPE(&resolver->lock);
    ticket->has_ended = true;
    ticket->end_time = monotonic_now();
    if (ticket->is_listed)
        TAILQ_INSERT_TAIL(&resolver->ended, ticket, by_end);
    resolver->running--;
    pthread_cond_broadcast(&resolver->search_ended);
    release(ticket);
}

// Clients share attempts, not searches, since files may change between one client and the next.
static struct cache_key key_of(const struct search_terms *terms, const struct wire_module *module)
{
    struct cache_key key = terms->sources->key;
    cache_key_add_number(&key, terms->offline);
    cache_key_add_number(&key, terms->refresh);
    cache_key_add_number(&key, terms->pin);
    cache_key_add_number(&key, terms->asker);
    cache_key_add_number(&key, terms->is_probe);
    if (terms->only_source)
        cache_key_add_number(&key, (uint64_t)(terms->only_source - terms->sources->list.items));
    cache_key_add_text(&key, module->debug_file);
    cache_key_add_text(&key, module->debug_id);
    cache_key_add_text(&key, module->code_file);
    cache_key_add_text(&key, module->code_id);
    for (size_t i = 0; i < module->file_count; i++) {
        cache_key_add_text(&key, module->files[i].path);
        cache_key_add_text(&key, module->files[i].member);
    }
    return key;
}

// A new question gets a new search, which sees what has changed. An announcement's outcome is kept
// for its announcer, unless it is a plain miss, which is cheap to check again.
static bool may_join(const struct ticket *ticket, const struct wire_module *module)
{
    return module->is_poll || !ticket->has_outcome ||
           (ticket->is_unread && search_outcome(ticket->search)->status != SYMBOLS_NOT_FOUND);
}

// Returns whether the search is new, and so has to be started.
static bool take_ticket(struct resolver *resolver, const struct search_terms *terms,
                        const struct wire_module *module, bool announces, struct ticket **taken)
{
    struct cache_key key = key_of(terms, module);
    LOCK_SCOPE(&resolver->lock);
    struct ticket **listed = tfind(&key, &resolver->by_key, cache_key_compare);
    if (listed && may_join(*listed, module)) {
        *taken = *listed;
        (*taken)->references++;
        search_promote((*taken)->search, module->weight);
        return false;
    }
    if (listed)
        unlist(resolver, *listed);
    struct ticket *ticket = *taken = NEW(struct ticket);
    *ticket = (struct ticket){.key = key,
                              .resolver = resolver,
                              .references = 3,
                              .is_unread = announces,
                              .is_listed = true};
    ticket->search = search_create(&resolver->tools, terms, module,
                                   (struct search_observer){on_outcome, on_end, ticket});
    if (!tsearch(ticket, &resolver->by_key, cache_key_compare))
        memory_exhausted();
    resolver->running++;
    return true;
}

static int heavier_first(const void *left_module, const void *right_module)
{
    const struct wire_module *left = *(const struct wire_module *const *)left_module;
    const struct wire_module *right = *(const struct wire_module *const *)right_module;
    return left->weight != right->weight ? COMPARE(right->weight, left->weight)
                                         : COMPARE(left, right);
}

void resolver_begin(struct resolver *resolver, const struct wire_request *request,
                    struct sources *sources, struct ticket **tickets)
{
    struct search_terms terms = {.sources = sources,
                                 .asker = request->asker,
                                 .offline = request->offline,
                                 .refresh = request->refresh,
                                 .pin = request->pin};
    AUTO_VECTOR VECTOR(const struct wire_module *) order = {0};
    for (size_t i = 0; i < request->module_count; i++)
        VECTOR_PUSH(&order, &request->modules[i]);
    VECTOR_SORT(&order, heavier_first);
    VECTOR_FOR (module, &order) {
        struct ticket **ticket = &tickets[*module - request->modules];
        if (take_ticket(resolver, &terms, *module, request->is_announcement, ticket))
            search_start((*ticket)->search);
    }
}

struct ticket *resolver_begin_one(struct resolver *resolver, const struct search_terms *terms,
                                  const struct wire_module *module)
{
    struct ticket *ticket;
    if (take_ticket(resolver, terms, module, false, &ticket))
        search_start(ticket->search);
    return ticket;
}

const struct search_tools *resolver_tools(const struct resolver *resolver)
{
    return &resolver->tools;
}

static bool is_looking_locally(const struct ticket *ticket)
{
    if (ticket->has_outcome)
        return false;
    struct attempt_progress progress;
    search_describe(ticket->search, &progress);
    return progress.stage == STAGE_SEARCHING;
}

void resolver_wait(struct resolver *resolver, struct ticket *const *tickets, size_t count,
                   struct deadline deadline)
{
    struct deadline last_look = deadline_in(LOCAL_LOOK_TIME);
    LOCK_SCOPE(&resolver->lock);
    for (size_t i = 0; i < count; i++) {
        while (!tickets[i]->has_ended && !resolver->stopped && !deadline_passed(deadline))
            thread_wait(&resolver->search_ended, &resolver->lock, deadline);
        while (is_looking_locally(tickets[i]) && !resolver->stopped && !deadline_passed(last_look))
            thread_wait(&resolver->search_ended, &resolver->lock, deadline_in(LOCAL_LOOK_STEP));
    }
}

const struct search_outcome *resolver_collect(struct resolver *resolver, struct ticket *ticket,
                                              struct attempt_progress *progress)
{
    LOCK_SCOPE(&resolver->lock);
    if (!ticket->has_outcome) {
        search_describe(ticket->search, progress);
        return NULL;
    }
    ticket->is_unread = false;
    return search_outcome(ticket->search);
}

void resolver_release(struct resolver *resolver, struct ticket *const *tickets, size_t count)
{
    LOCK_SCOPE(&resolver->lock);
    for (size_t i = 0; i < count; i++)
        release(tickets[i]);
}

bool resolver_tidy(struct resolver *resolver)
{
    LOCK_SCOPE(&resolver->lock);
    int64_t oldest_kept = monotonic_now() - OUTCOME_LIFETIME;
    for (struct ticket *oldest;
         (oldest = TAILQ_FIRST(&resolver->ended)) && oldest->end_time < oldest_kept;)
        unlist(resolver, oldest);
    return resolver->running > 0;
}

void resolver_stop(struct resolver *resolver)
{
    LOCK_SCOPE(&resolver->lock);
    resolver->stopped = true;
    pthread_cond_broadcast(&resolver->search_ended);
}

bool resolver_is_stopped(const struct resolver *resolver)
{
    return resolver->stopped;
}
