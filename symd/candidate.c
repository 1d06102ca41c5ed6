#include "symd/candidate.h"

#define LOGIN_MARKS 4096

// A server may hide a file from the wrong login, so another login asks again. The mark is stored,
// so it has too few bits to tell the secret by.
static uint64_t login_mark(const struct source *server)
{
    if (!server->token && strcmp(server->shown, server->place) == 0)
        return LOGIN_MARKS;
    struct cache_key login = {0};
    cache_key_add_text(&login, server->place);
    cache_key_add_text(&login, server->token ?: "");
    return login.low % LOGIN_MARKS;
}

struct cache_key candidate_key(const struct candidate *candidate)
{
    struct cache_key key = {0};
    cache_key_add_module(&key, candidate->module);
    if (candidate->kind == CANDIDATE_SERVED) {
        const struct source *server = candidate->source;
        cache_key_add_text(&key, server->shown);
        cache_key_add_number(&key, server->kind);
        cache_key_add_number(&key, login_mark(server));
    } else {
        cache_key_add_text(&key, candidate->file->path);
        cache_key_add_text(&key, candidate->member);
        cache_key_add_stamp(&key, &candidate->file->facts);
    }
    return key;
}

// A fault that may pass, such as a timeout or a refused login, is never remembered.
int64_t candidate_verdict_expiry(enum candidate_kind kind, const struct verdict *verdict,
                                 const struct source_settings *settings)
{
    if (verdict->status == SYMBOLS_FOUND)
        return kind == CANDIDATE_NAMED || kind == CANDIDATE_KEPT ? 0 : INT64_MAX;
    if (verdict->time > wall_clock_now()) // The clock has been set back.
        return 0;
    switch (verdict->status) {
    case SYMBOLS_NOT_FOUND:
        return kind == CANDIDATE_SERVED ? verdict->time + settings->miss_expiry : 0;
    case SYMBOLS_MALFORMED:
    case SYMBOLS_MISMATCHED:
    case SYMBOLS_UNSUPPORTED:
    case SYMBOLS_OVER_LIMIT:
        return verdict->time + settings->bad_file_expiry;
    default:
        return 0;
    }
}

uint64_t candidate_kept_size(const struct cache *cache, const struct module_key *module)
{
    AUTO_FREE char *path = cache_file_path(cache, module);
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? (uint64_t)facts.st_size : 0;
}

bool candidate_stands_in(const struct candidate *candidate, const struct cached_index *index)
{
    return candidate->module->id.kind != DEBUG_ID_IMAGE &&
           *index_symbol_file(cached_index_reader(index));
}

// To pin a server's file, the cache must hold it or one as good.
static bool needs_download(struct cache *cache, const struct candidate *candidate,
                           const struct search_terms *terms, enum symbol_quality quality)
{
    return terms->pin && candidate->kind == CANDIDATE_SERVED &&
           (candidate_kept_size(cache, candidate->module) == 0 ||
            cache_file_quality(cache, candidate->module, quality) < quality);
}

static struct cached_index *recall_private_index(struct cache *cache,
                                                 const struct candidate *candidate,
                                                 const struct search_terms *terms)
{
    // A server that gave only the image may have its debug file by now.
    if (candidate->kind == CANDIDATE_SERVED &&
        (terms->refresh || needs_download(cache, candidate, terms, QUALITY_NONE)))
        return NULL;
    struct cached_index *index = cache_find_private_index(cache, candidate_key(candidate));
    // A file that was once named, and is now found on the path, has yet to be shared.
    if (index && candidate->kind != CANDIDATE_NAMED && !candidate_stands_in(candidate, index))
        cached_index_release(&index);
    return index;
}

// A candidate that was read before has nothing to add while the cache has an index as good.
static bool recall_success(struct cache *cache, const struct candidate *candidate,
                           const struct search_terms *terms, struct finding *finding)
{
    if (needs_download(cache, candidate, terms, finding->quality))
        return false;
    finding->index = cache_find_index(cache, candidate->module);
    if (finding->index && index_quality(cached_index_reader(finding->index)) < finding->quality)
        cached_index_release(&finding->index);
    return finding->index != NULL;
}

static bool recall_verdict(struct cache *cache, const struct candidate *candidate,
                           const struct search_terms *terms, struct finding *finding)
{
    struct cache_key key = candidate_key(candidate);
    *finding = (struct finding){.index = recall_private_index(cache, candidate, terms),
                                .is_remembered = true};
    if (finding->index) {
        finding->quality = index_quality(cached_index_reader(finding->index));
        return true;
    }
    struct verdict verdict;
    if (!catalogue_get(cache->catalogue, candidate->module, key, &verdict))
        return false;
    int64_t expiry = candidate_verdict_expiry(candidate->kind, &verdict, &terms->sources->settings);
    if (expiry <= wall_clock_now())
        return false;
    finding->status = verdict.status;
    finding->quality = verdict.quality;
    finding->is_remembered = verdict.asker != terms->asker;
    if (verdict.status == SYMBOLS_FOUND)
        return recall_success(cache, candidate, terms, finding);
    finding->reason = verdict.reason;
    finding->ask_again_at = expiry;
    return !terms->refresh || verdict.asker == terms->asker;
}

bool candidate_recall(struct cache *cache, const struct candidate *candidate,
                      const struct search_terms *terms, struct finding *finding)
{
    if (!terms->is_probe && recall_verdict(cache, candidate, terms, finding))
        return true;
    *finding = (struct finding){.is_unasked = true};
    finding->status = FAIL(&finding->reason, SYMBOLS_NOT_FOUND, "not asked while offline");
    return candidate->kind == CANDIDATE_SERVED && terms->offline;
}
