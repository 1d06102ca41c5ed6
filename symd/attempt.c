#include "symd/attempt.h"

#include "base/thread.h"
#include "cache/upstream/download.h"
#include "symd/queue.h"

#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <unistd.h>

struct attempts {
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
    bool is_probe;
    char *path, *member;
    const char *origin;
    uint64_t size;
    struct download download;
    struct job job;
    atomic_bool has_file;
    VECTOR(struct attempt_waiter *) waiters;
};

struct attempts *attempts_create(const struct config *config, struct cache *cache)
{
    struct attempts *attempts = NEW(struct attempts);
    attempts->cache = cache;
    attempts->downloader = downloader_create();
    attempts->workers =
        workers_create(&config->workers, config->sources.transfer.file_size, cache->scratch);
    attempts->indexing = queue_create(config->workers.count);
    pthread_mutex_init(&attempts->lock, NULL);
    return attempts;
}

static void attempt_destroy(struct attempt *attempt)
{
    tempfile_discard(&attempt->download.file);
    sources_release(&attempt->sources);
    VECTOR_FREE(&attempt->waiters);
    free(attempt->download.pointed_path);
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

static void remember(const struct attempt *attempt, struct finding *finding)
{
    struct verdict verdict = {finding->status, finding->quality, wall_clock_now(), attempt->asker,
                              finding->reason};
    int64_t expiry = candidate_verdict_expiry(attempt->kind, &verdict, &attempt->sources->settings);
    if (expiry > verdict.time)
        catalogue_put(attempt->owner->cache->catalogue, &attempt->module, attempt->verdict_key,
                      &verdict);
    if (expiry > verdict.time && finding->status != SYMBOLS_FOUND)
        finding->ask_again_at = expiry;
}

static void conclude(struct attempt *attempt, struct finding *finding)
{
    finding->latency = attempt->download.latency;
    finding->ask_again_at = attempt->download.ask_again_at;
    if (!attempt->is_probe)
        remember(attempt, finding);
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

static enum status inspect(int index_fd, struct finding *finding, bool *is_only_an_image)
{
    SCOPED(file_unmap) struct bytes bytes = {0};
    struct index *index;
    TRY(file_map(index_fd, &finding->reason, &bytes));
    TRY(index_open(bytes, &finding->reason, &index));
    finding->quality = index_quality(index);
    *is_only_an_image = *index_symbol_file(index) != '\0';
    index_close(&index);
    return STATUS_OK;
}

// A file on disk stays where it is, unless the cache would be left holding a poorer one.
static bool needs_copy(const struct attempt *attempt, enum symbol_quality quality)
{
    struct cache *cache = attempt->owner->cache;
    bool has_file = candidate_kept_size(cache, &attempt->module) > 0;
    if (!attempt->download.pointed_path && (attempt->kind != CANDIDATE_FOUND || !has_file))
        return false;
    SCOPED(cached_index_release)
    struct cached_index *known = cache_find_index(cache, &attempt->module);
    return !has_file || (known && index_quality(cached_index_reader(known)) < quality);
}

static enum status publish(struct attempt *attempt, struct tempfile *index, struct finding *finding)
{
    struct cache *cache = attempt->owner->cache;
    struct error *err = &finding->reason;
    bool is_only_an_image;
    TRY(inspect(index->fd, finding, &is_only_an_image));
    // Under the key of its symbol file, an image would hide that file for good.
    if (attempt->kind == CANDIDATE_NAMED ||
        (attempt->module.id.kind != DEBUG_ID_IMAGE && is_only_an_image))
        return cache_accept_private(cache, attempt->verdict_key, index, err, &finding->index);

    bool copies = needs_copy(attempt, finding->quality);
    struct tempfile *file = &attempt->download.file;
    struct cache_offer offer = {&attempt->module, index,
                                file->path && !attempt->download.pointed_path ? file : NULL,
                                .origin = attempt->origin};
    TRY(cache_accept(cache, &offer, err, &finding->index));
    if (copies)
        (void)!cache_keep_copy(cache, &attempt->module, attempt->path, &(struct error){""});
    return STATUS_OK;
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
    // That the download has gone, or a pointer leads nowhere, is not the server's 404.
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
    if (download->status != SYMBOLS_FOUND) {
        conclude(attempt,
                 &(struct finding){.status = download->status, .reason = download->reason});
        return;
    }
    attempt->path = memory_copy_text(download->pointed_path ?: download->file.path);
    attempt->size = download->size;
    attempt->has_file = true;
    queue_add(attempt->owner->indexing, &attempt->job);
}

// Those who reach a server in different ways may get different answers.
static struct cache_key sharing_key_of(const struct candidate *candidate,
                                       const struct search_terms *terms)
{
    struct cache_key key = candidate_key(candidate);
    cache_key_add_number(&key, candidate->kind);
    cache_key_add_number(&key, terms->is_probe);
    if (candidate->kind == CANDIDATE_SERVED) {
        cache_key_add_text(&key, candidate->source->place);
        cache_key_add_text(&key, candidate->source->token ?: "");
        cache_key_add_text(&key, candidate->source->user ?: "");
        for (size_t i = ENVIRONMENT_HTTP_PROXY; i <= ENVIRONMENT_CA_FOLDER; i++)
            cache_key_add_text(&key, terms->sources->environment.items[i]);
    }
    return key;
}

static struct attempt *start(struct attempts *attempts, struct cache_key key,
                             const struct candidate *candidate, const struct search_terms *terms,
                             uint64_t weight)
{
    struct attempt *attempt = NEW(struct attempt);
    attempt->key = key;
    attempt->verdict_key = candidate_key(candidate);
    attempt->owner = attempts;
    attempt->kind = candidate->kind;
    attempt->module = *candidate->module;
    attempt->sources = sources_retain(terms->sources);
    attempt->asker = terms->asker;
    attempt->is_probe = terms->is_probe;
    attempt->origin = candidate->source ? candidate->source->shown : NULL;
    attempt->member = memory_copy_text(candidate->member);
    attempt->job = (struct job){.turn.weight = weight, .run = run_indexing};
    attempt->download = (struct download){
        .sources = terms->sources,
        .source = candidate->source,
        .module = &attempt->module,
        .scratch = attempts->cache->scratch,
        .asker = terms->asker,
        .refresh = terms->refresh,
        .is_probe = terms->is_probe,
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
        if (candidate_recall(attempts->cache, candidate, terms, &waiter->finding))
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
