#include "symd/attempt.h"

#include "base/thread.h"
#include "cache/upstream/download.h"
#include "symd/queue.h"
#include "symd/reading.h"

#include <search.h>
#include <stdio.h>

struct attempts {
    struct reading_tools tools;
    struct downloader *downloader;
    struct queue *indexing;
    pthread_mutex_t lock;
    void *running;
    _Atomic uint64_t ended_count;
};

struct attempt {
    struct cache_key key;
    struct attempts *owner;
    struct module_key module;
    struct sources *sources; // Keeps the source and its settings alive.
    uint64_t asker;
    bool is_probe;
    char *member;
    struct reading reading; // Its path is the attempt's own.
    struct download download;
    struct job job;
    atomic_bool has_file;
    VECTOR(struct attempt_waiter *) waiters;
};

struct attempts *attempts_create(const struct config *config, struct cache *cache,
                                 struct folders *folders)
{
    struct attempts *attempts = NEW(struct attempts);
    attempts->tools = (struct reading_tools){
        cache, folders,
        workers_create(&config->workers, config->sources.transfer.file_size, cache->scratch)};
    attempts->downloader = downloader_create();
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
    free(attempt->reading.file.path);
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
    int64_t expiry =
        candidate_verdict_expiry(attempt->reading.kind, &verdict, &attempt->sources->settings);
    if (expiry > verdict.time)
        catalogue_put(attempt->owner->tools.cache->catalogue, &attempt->module,
                      attempt->reading.key, &verdict);
    if (expiry > verdict.time && finding->status != SYMBOLS_FOUND)
        finding->ask_again_at = expiry;
}

static void conclude(struct attempt *attempt, struct finding *finding)
{
    finding->latency = attempt->download.latency;
    finding->ask_again_at = attempt->download.ask_again_at;
    // The cause may be a full disk.
    if (finding->status == SYMBOLS_UNREACHABLE)
        cache_want_room(attempt->owner->tools.cache,
                        2 * MAX((uint64_t)attempt->download.expected,
                                (uint64_t)attempt->reading.file.facts.st_size));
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

static void run_indexing(struct job *job)
{
    struct attempt *attempt = CONTAINER_OF(job, struct attempt, job);
    struct finding finding = {0};
    reading_run(&attempt->owner->tools, &attempt->reading, &finding);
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
    struct reading *reading = &attempt->reading;
    reading->is_pointed = download->pointed_path != NULL;
    reading->download = reading->is_pointed ? NULL : &download->file;
    reading->file.path = memory_copy_text(download->pointed_path ?: download->file.path);
    reading->file.facts.st_size = (off_t)download->size;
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
    attempt->owner = attempts;
    attempt->module = *candidate->module;
    attempt->sources = sources_retain(terms->sources);
    attempt->asker = terms->asker;
    attempt->is_probe = terms->is_probe;
    attempt->member = memory_copy_text(candidate->member);
    attempt->reading = (struct reading){
        .kind = candidate->kind,
        .module = &attempt->module,
        .key = candidate_key(candidate),
        .sources = terms->sources,
        .source = candidate->source,
        .member = attempt->member,
        .pins = terms->pin,
    };
    attempt->job = (struct job){.turn.weight = weight, .run = run_indexing};
    attempt->download = (struct download){
        .sources = terms->sources,
        .source = candidate->source,
        .module = &attempt->module,
        .scratch = attempts->tools.cache->scratch,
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
        attempt->reading.file =
            (struct found_file){memory_copy_text(candidate->file->path), candidate->file->facts};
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
        if (candidate_recall(attempts->tools.cache, candidate, terms, &waiter->finding))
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
    if (attempt->reading.kind == CANDIDATE_SERVED)
        downloader_describe(attempts->downloader, &attempt->download, &download);
    progress->bytes_received = download.received;
    progress->bytes_expected = download.expected;
    progress->stage = attempt->has_file ? STAGE_INDEXING : STAGE_DOWNLOADING;
    snprintf(progress->text, sizeof(progress->text), "%s",
             attempt->has_file ? "indexing" : download.text);
    return true;
}
