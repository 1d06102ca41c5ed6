#include "symd/attempt.h"

#include "base/thread.h"
#include "cache/upstream/download.h"
#include "symd/queue.h"

#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <unistd.h>

struct attempts {
    const struct config *config;
    struct cache *cache;
    struct downloader *downloader;
    struct workers *workers;
    struct queue *indexing;
    pthread_mutex_t lock;
    void *running;
    _Atomic uint64_t ended_count;
};

struct attempt {
    struct cache_key key, verdict_key;
    struct attempts *owner;
    enum candidate_kind kind;
    struct module_key module;
    struct sources *sources; // Keeps the download's source and environment alive.
    uint64_t asker;
    char *path, *member;
    uint64_t size;
    struct download download;
    struct job job;
    atomic_bool has_file;
    VECTOR(struct attempt_waiter *) waiters;
};

struct attempts *attempts_create(const struct config *config, struct cache *cache)
{
    struct attempts *attempts = NEW(struct attempts);
    attempts->config = config;
    attempts->cache = cache;
    attempts->downloader = downloader_create();
    attempts->workers =
        workers_create(&config->workers, config->sources.transfer.file_size, cache->scratch);
    attempts->indexing = queue_create(config->workers.count);
    pthread_mutex_init(&attempts->lock, NULL);
    return attempts;
}

// A fault that may pass, such as a timeout or a refused login, is never remembered.
static int64_t verdict_lifetime(const struct source_settings *config, enum candidate_kind kind,
                                enum symbol_status status)
{
    if (kind == CANDIDATE_KEPT && status != SYMBOLS_OVER_LIMIT)
        return 0;
    switch (status) {
    case SYMBOLS_NOT_FOUND:
        return kind == CANDIDATE_SERVED ? config->miss_expiry : 0;
    case SYMBOLS_MALFORMED:
    case SYMBOLS_MISMATCHED:
    case SYMBOLS_UNSUPPORTED:
    case SYMBOLS_OVER_LIMIT:
        return config->bad_file_expiry;
    default:
        return 0;
    }
}

static void attempt_destroy(struct attempt *attempt)
{
    tempfile_discard(&attempt->download.file);
    sources_release(&attempt->sources);
    VECTOR_FREE(&attempt->waiters);
    free(attempt->path);
    free(attempt->member);
    free(attempt);
}

static void retire(struct attempt *attempt)
{
    LOCK_SCOPE(&attempt->owner->lock);
    tdelete(attempt, &attempt->owner->running, cache_key_compare);
    attempt->owner->ended_count++;
    VECTOR_FOR (waiter, &attempt->waiters)
        (*waiter)->attempt = NULL;
}

static void conclude(struct attempt *attempt, struct finding *finding)
{
    struct attempts *attempts = attempt->owner;
    if (verdict_lifetime(&attempt->sources->settings, attempt->kind, finding->status) > 0)
        catalogue_put(attempts->cache->catalogue, &attempt->module, attempt->verdict_key,
                      &(struct verdict){finding->status, QUALITY_NONE, wall_clock_now(),
                                        attempt->asker, finding->reason});
    tempfile_discard(&attempt->download.file);
    retire(attempt);
    VECTOR_FOR (waiter, &attempt->waiters) {
        (*waiter)->finding = *finding;
        cached_index_retain(finding->index);
        (*waiter)->on_end(*waiter);
    }
    cached_index_release(&finding->index);
    attempt_destroy(attempt);
}

static bool is_only_an_image(int index_fd)
{
    struct error ignored;
    SCOPED(file_unmap) struct bytes bytes = {0};
    struct index *index;
    if (file_map(index_fd, &ignored, &bytes) != STATUS_OK ||
        index_open(bytes, &ignored, &index) != STATUS_OK)
        return false;
    bool needs_another = *index_symbol_file(index) != '\0';
    index_close(&index);
    return needs_another;
}

static enum status publish(struct attempt *attempt, struct tempfile *index, struct finding *finding)
{
    struct cache *cache = attempt->owner->cache;
    // Under the key of its symbol file, an image would hide that file for good.
    if (attempt->kind == CANDIDATE_NAMED ||
        (attempt->module.id.kind != DEBUG_ID_IMAGE && is_only_an_image(index->fd)))
        return cache_accept_private(cache, attempt->verdict_key, index, &finding->reason,
                                    &finding->index);
    bool is_served = attempt->kind == CANDIDATE_SERVED;
    struct cache_offer offer = {&attempt->module, index, is_served ? &attempt->download.file : NULL,
                                is_served ? attempt->download.source->shown : NULL};
    return cache_accept(cache, &offer, &finding->reason, &finding->index);
}

static enum symbol_status build_index(struct attempt *attempt, struct finding *finding)
{
    struct attempts *attempts = attempt->owner;
    SCOPED(tempfile_discard) struct tempfile index = TEMPFILE_NONE;
    if (tempfile_open(attempts->cache->scratch, &finding->reason, &index) != STATUS_OK)
        return SYMBOLS_UNREACHABLE;
    struct worker_input input = {attempt->path, attempt->member, &attempt->module.id,
                                 attempt->size};
    enum symbol_status status = workers_run(attempts->workers, &input, index.fd, &finding->reason);
    if (status == SYMBOLS_FOUND)
        return publish(attempt, &index, finding) == STATUS_OK ? status : SYMBOLS_UNREACHABLE;
    // The download has gone from our own folder, which says nothing about the server.
    if (status == SYMBOLS_NOT_FOUND && attempt->kind == CANDIDATE_SERVED)
        return SYMBOLS_UNREACHABLE;
    if (attempt->kind == CANDIDATE_KEPT && status != SYMBOLS_OVER_LIMIT &&
        status != SYMBOLS_UNREACHABLE) {
        unlink(attempt->path);
        return SYMBOLS_NOT_FOUND;
    }
    return status;
}

static void run_indexing(struct job *job)
{
    struct attempt *attempt = CONTAINER_OF(job, struct attempt, job);
    struct finding finding = {0};
    finding.status = build_index(attempt, &finding);
    conclude(attempt, &finding);
}

static void on_downloaded(struct download *download)
{
    struct attempt *attempt = CONTAINER_OF(download, struct attempt, download);
    const struct download *transfer = download;
    if (transfer->status != SYMBOLS_FOUND) {
        conclude(attempt, &(struct finding){transfer->status, transfer->reason, NULL});
        return;
    }
    attempt->path = memory_copy_text(transfer->file.path);
    attempt->size = transfer->size;
    attempt->has_file = true;
    queue_add(attempt->owner->indexing, &attempt->job);
}

// What was said of a file holds until the file changes.
static struct cache_key verdict_key_of(const struct candidate *candidate)
{
    struct cache_key key = {0};
    cache_key_add_module(&key, candidate->module);
    if (candidate->kind == CANDIDATE_SERVED) {
        // A server may hide a file from those who bring no credentials.
        cache_key_add_text(&key, candidate->server->shown);
        cache_key_add_number(&key, strcmp(candidate->server->shown, candidate->server->place) != 0);
    } else {
        cache_key_add_text(&key, candidate->file->path);
        cache_key_add_text(&key, candidate->member);
        cache_key_add_stamp(&key, &candidate->file->facts);
    }
    return key;
}

static struct cache_key sharing_key_of(const struct candidate *candidate,
                                       const struct search_terms *terms)
{
    struct cache_key key = verdict_key_of(candidate);
    cache_key_add_number(&key, candidate->kind);
    if (candidate->kind == CANDIDATE_SERVED) {
        cache_key_add_text(&key, candidate->server->place);
        for (size_t i = ENVIRONMENT_HTTP_PROXY; i < ENVIRONMENT_ITEM_COUNT; i++)
            cache_key_add_text(&key, terms->sources->environment.items[i]);
    }
    return key;
}

static bool recall(struct attempts *attempts, const struct candidate *candidate,
                   const struct search_terms *terms, struct finding *finding)
{
    finding->index = candidate->kind == CANDIDATE_NAMED
                         ? NULL
                         : cache_find_index(attempts->cache, candidate->module);
    if (!finding->index)
        finding->index = cache_find_private_index(attempts->cache, verdict_key_of(candidate));
    finding->status = SYMBOLS_FOUND;
    if (finding->index)
        return true;

    struct verdict verdict;
    if (catalogue_get(attempts->cache->catalogue, candidate->module, verdict_key_of(candidate),
                      &verdict) &&
        (!terms->refresh || verdict.asker == terms->asker) &&
        (uint64_t)wall_clock_now() - (uint64_t)verdict.time <
            (uint64_t)verdict_lifetime(&terms->sources->settings, candidate->kind,
                                       verdict.status)) {
        finding->status = verdict.status;
        finding->reason = verdict.reason;
        return true;
    }
    finding->status = FAIL(&finding->reason, SYMBOLS_NOT_FOUND, "not asked while offline");
    return candidate->kind == CANDIDATE_SERVED && terms->offline;
}

static struct attempt *start(struct attempts *attempts, struct cache_key key,
                             const struct candidate *candidate, const struct search_terms *terms,
                             uint64_t weight)
{
    struct attempt *attempt = NEW(struct attempt);
    attempt->key = key;
    attempt->verdict_key = verdict_key_of(candidate);
    attempt->owner = attempts;
    attempt->kind = candidate->kind;
    attempt->module = *candidate->module;
    attempt->sources = sources_retain(terms->sources);
    attempt->asker = terms->asker;
    attempt->member = memory_copy_text(candidate->member);
    attempt->job = (struct job){.turn.weight = weight, .run = run_indexing};
    attempt->download = (struct download){
        .sources = terms->sources,
        .source = candidate->server,
        .module = &attempt->module,
        .scratch = attempts->cache->scratch,
        .asker = terms->asker,
        .refresh = terms->refresh,
        .file = TEMPFILE_NONE,
        .turn.weight = weight,
        .on_end = on_downloaded,
    };
    if (!tsearch(attempt, &attempts->running, cache_key_compare))
        memory_exhausted();
    if (candidate->kind == CANDIDATE_SERVED) {
        downloader_add(attempts->downloader, &attempt->download);
    } else {
        attempt->path = memory_copy_text(candidate->file->path);
        attempt->size = (uint64_t)candidate->file->facts.st_size;
        attempt->has_file = true;
        queue_add(attempts->indexing, &attempt->job);
    }
    return attempt;
}

static void promote(struct attempt *attempt, uint64_t weight)
{
    downloader_promote(attempt->owner->downloader, &attempt->download, weight);
    queue_promote(attempt->owner->indexing, &attempt->job, weight);
}

bool attempts_try(struct attempts *attempts, const struct candidate *candidate,
                  const struct search_terms *terms, uint64_t weight, struct attempt_waiter *waiter)
{
    // An attempt that ends while we look in the cache may be this one, so then we look again.
    for (;;) {
        uint64_t ended_before = attempts->ended_count;
        if (recall(attempts, candidate, terms, &waiter->finding))
            return true;
        struct cache_key key = sharing_key_of(candidate, terms);
        LOCK_SCOPE(&attempts->lock);
        struct attempt **running = tfind(&key, &attempts->running, cache_key_compare);
        if (!running && attempts->ended_count != ended_before)
            continue;
        waiter->attempt = running ? *running : start(attempts, key, candidate, terms, weight);
        promote(waiter->attempt, weight);
        VECTOR_PUSH(&waiter->attempt->waiters, waiter);
        return false;
    }
}

void attempts_promote(struct attempts *attempts, const struct attempt_waiter *waiter,
                      uint64_t weight)
{
    LOCK_SCOPE(&attempts->lock);
    if (waiter->attempt)
        promote(waiter->attempt, weight);
}

bool attempts_describe(struct attempts *attempts, const struct attempt_waiter *waiter,
                       struct attempt_progress *progress)
{
    LOCK_SCOPE(&attempts->lock);
    const struct attempt *attempt = waiter->attempt;
    if (!attempt)
        return false;
    struct download_progress download = {0};
    if (attempt->kind == CANDIDATE_SERVED)
        downloader_describe(attempts->downloader, &attempt->download, &download);
    progress->bytes_received = download.received;
    progress->bytes_expected = download.expected;
    progress->stage = attempt->has_file ? STAGE_INDEXING : STAGE_DOWNLOADING;
    snprintf(progress->text, sizeof(progress->text), "%s",
             attempt->has_file ? "indexing" : download.text);
    return true;
}
