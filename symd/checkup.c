#include "symd/checkup.h"

#include "cache/survey.h"
#include "symd/diagnosis.h"
#include "symd/folder_probe.h"

#define PROBE_NAME "symd-doctor.pdb"
#define PROBE_PDB_ID "0123456789ABCDEF0123456789ABCDEF1"
#define PROBE_BUILD_ID "0123456789abcdef0123456789abcdef01234567"

/** What is under way for one source. */
struct examination {
    struct ticket *probe, *search;
    struct errand *folder;
};

struct session {
    struct resolver *resolver;
    struct search_terms terms;
    const struct wire_module *module; // Or NULL.
    struct module_key key;            // The module's, or else the probe's.
    int64_t waited;
    struct arena *arena;
    struct wire_checkup *checkup;
    VECTOR(struct ticket *) tickets;
};

static const char *copy(struct arena *arena, const char *text)
{
    return arena_text(arena, bytes_of(text ?: ""));
}

// Only the host and port of a proxy are shown, since its URL may hold a login.
static const char *describe_proxy(const struct sources *sources, const struct source *server,
                                  struct arena *arena)
{
    const char *const *items = sources->environment.items;
    bool is_secure = strncmp(server->shown, "https:", 6) == 0;
    const char *proxy = items[is_secure ? ENVIRONMENT_HTTPS_PROXY : ENVIRONMENT_HTTP_PROXY];
    const char *at = strrchr(proxy, '@'), *scheme_end = strstr(proxy, "://");
    const char *host = at ? at + 1 : scheme_end ? scheme_end + 3 : proxy;
    bool has_exceptions = *proxy && *items[ENVIRONMENT_NO_PROXY];
    return arena_printf(arena, "%.*s%s%s%s", (int)strcspn(host, "/?#"), host,
                        at ? " with a login" : "", has_exceptions ? ", except for " : "",
                        has_exceptions ? items[ENVIRONMENT_NO_PROXY] : "");
}

static void describe_access(const struct sources *sources, const struct source *server,
                            struct arena *arena, struct wire_source *described)
{
    const char *const *items = sources->environment.items;
    if (server->token)
        described->login = server->user ? "a token, as a Basic password" : "a Bearer token";
    else if (strcmp(server->place, server->shown) != 0)
        described->login = "credentials in the URL";
    described->proxy = describe_proxy(sources, server, arena);
    if (strncmp(server->shown, "https:", 6) == 0)
        described->authority =
            copy(arena,
                 items[*items[ENVIRONMENT_CA_FILE] ? ENVIRONMENT_CA_FILE : ENVIRONMENT_CA_FOLDER]);
    described->is_trusted = server->is_trusted;
}

void checkup_describe(const struct sources *sources, const struct environment *asker,
                      struct arena *arena, struct wire_checkup *checkup)
{
    static const char *const kinds[] = {[SOURCE_CACHE] = "cache",
                                        [SOURCE_FOLDER] = "folder",
                                        [SOURCE_STORE] = "store",
                                        [SOURCE_SERVER] = "server",
                                        [SOURCE_DEBUGINFOD] = "debuginfod"};
    static const char *const variables[ENVIRONMENT_ITEM_COUNT] = {
        [ENVIRONMENT_ALT_SYMBOL_PATH] = "_NT_ALT_SYMBOL_PATH",
        [ENVIRONMENT_SYMBOL_PATH] = "_NT_SYMBOL_PATH",
        [ENVIRONMENT_DEBUGINFOD_URLS] = "DEBUGINFOD_URLS"};
    *checkup = (struct wire_checkup){
        .version = SYMD_VERSION,
        .warnings = ARENA_ARRAY(arena, const char *, sources->path.warnings.count),
        .sources = ARENA_ARRAY(arena, struct wire_source, sources->list.count),
        .module = "",
        .cached = WIRE_CHECK_NONE,
        .verdict = WIRE_CHECK_NONE,
    };
    VECTOR_FOR (warning, &sources->path.warnings)
        checkup->warnings[checkup->warning_count++] = copy(arena, *warning);
    VECTOR_FOR (source, &sources->list) {
        struct wire_source *described = &checkup->sources[checkup->source_count++];
        *described = (struct wire_source){
            .kind = kinds[source->kind],
            .place = copy(arena, source->shown),
            .origin = *asker->items[source->origin] ? variables[source->origin] : "",
            .written = copy(arena, source->written),
            .login = "",
            .proxy = "",
            .authority = "",
            .last_filler = (uint32_t)MIN(source->fill_end, sources->list.count),
            .probe = WIRE_CHECK_NONE,
            .module = WIRE_CHECK_NONE,
        };
        if (source_is_remote(source))
            describe_access(sources, source, arena, described);
    }
}

static bool may_hold_module(const struct session *session, const struct source *source)
{
    return session->module && source->kind != SOURCE_CACHE &&
           (source->kind != SOURCE_DEBUGINFOD || session->key.id.kind == DEBUG_ID_ELF);
}

static struct ticket *begin_search(struct session *session, const struct source *source,
                                   const struct wire_module *module, bool is_probe)
{
    struct search_terms terms = session->terms;
    terms.only_source = source;
    terms.is_probe = is_probe;
    struct ticket *ticket = resolver_begin_one(session->resolver, &terms, module);
    VECTOR_PUSH(&session->tickets, ticket);
    return ticket;
}

static struct examination begin_examination(struct session *session, size_t nth)
{
    const struct source *source = &session->terms.sources->list.items[nth];
    struct wire_module probe = {
        .debug_file = PROBE_NAME,
        .debug_id = source->kind == SOURCE_DEBUGINFOD ? PROBE_BUILD_ID : PROBE_PDB_ID,
        .code_file = "",
        .code_id = "",
        .weight = UINT64_MAX, // Behind other downloads it would time the queue, not the server.
    };
    struct examination examination = {0};
    if (source_is_remote(source))
        examination.probe = begin_search(session, source, &probe, true);
    else if (source->kind != SOURCE_CACHE)
        examination.folder = folder_probe_start(
            resolver_tools(session->resolver)->folders, session->terms.sources, source,
            &session->key, session->checkup->sources[nth].last_filler > nth + 1);
    if (may_hold_module(session, source))
        examination.search = begin_search(session, source, session->module, false);
    return examination;
}

static struct response collect(const struct session *session, const struct source *source,
                               struct ticket *ticket)
{
    struct response response = {.source = source, .waited = session->waited};
    response.outcome = resolver_collect(session->resolver, ticket, &response.progress);
    return response;
}

static const char *url_of_module(const struct session *session, const struct source *server)
{
    const struct module_key *key = &session->key;
    if (server->kind == SOURCE_DEBUGINFOD)
        return arena_printf(session->arena, "%s/buildid/%s/debuginfo", server->shown, key->id.text);
    return arena_printf(session->arena, "%s/%s/%s/%s", server->shown, key->name, key->id.text,
                        key->name);
}

static void finish_examination(const struct session *session, size_t nth,
                               const struct examination *examination, struct deadline deadline)
{
    const struct source *source = &session->terms.sources->list.items[nth];
    struct wire_source *described = &session->checkup->sources[nth];
    const char *file = "";
    if (examination->folder)
        described->probe =
            folder_probe_finish(examination->folder, deadline, session->arena, &file);
    if (examination->probe) {
        struct response response = collect(session, source, examination->probe);
        described->probe = diagnosis_of_probe(&response, session->arena);
    }
    if (examination->search) {
        struct response response = collect(session, source, examination->search);
        described->module = diagnosis_of_module(&response, session->arena);
        // A search that is still trying again has met what the probe met.
        if (!response.outcome && described->module.health == HEALTH_PROBLEM &&
            strcmp(described->probe.status, described->module.status) == 0)
            described->module = described->probe;
        if (strcmp(described->module.status, "not_asked") != 0)
            described->module.place = examination->probe ? url_of_module(session, source) : file;
    }
}

static struct wire_check check_cache(const struct session *session)
{
    struct cache *cache = resolver_tools(session->resolver)->cache;
    struct wire_check check = WIRE_CHECK_NONE;
    SCOPED(cached_index_release)
    struct cached_index *index = cache_find_index(cache, &session->key);
    bool has_file = candidate_kept_size(cache, &session->key) > 0;
    check.health = HEALTH_OK;
    check.status = symbol_status_name(index || has_file ? SYMBOLS_FOUND : SYMBOLS_NOT_FOUND);
    check.text = "nothing";
    if (!index && !has_file)
        return check;
    AUTO_FREE char *origin = cache_origin(cache, &session->key);
    AUTO_FREE char *file = cache_file_path(cache, &session->key);
    check.text =
        arena_printf(session->arena, "%s%s%s%s",
                     index ? diagnosis_quality_text(index_quality(cached_index_reader(index)))
                           : "a file that is not indexed yet",
                     origin ? ", from " : "", origin ?: "",
                     cache_is_pinned(cache, &session->key) ? ", pinned" : "");
    check.place = copy(session->arena, has_file ? file : "");
    return check;
}

static bool any_says(const struct wire_checkup *checkup, const char *status)
{
    bool says = strcmp(checkup->cached.status, status) == 0;
    for (size_t i = 0; i < checkup->source_count; i++)
        says |= strcmp(checkup->sources[i].module.status, status) == 0;
    return says;
}

static struct wire_check sum_up(const struct wire_checkup *checkup)
{
    struct wire_check verdict = WIRE_CHECK_NONE;
    if (any_says(checkup, "found")) {
        verdict.health = HEALTH_OK;
        verdict.status = "found";
        verdict.text = "symd has its symbols";
    } else if (any_says(checkup, "pending")) {
        verdict.status = "pending";
        verdict.text = "a file is on its way";
        verdict.advice = "the daemon carries on; run this again to see the end";
    } else {
        verdict.health = HEALTH_PROBLEM;
        verdict.status = "not_found";
        verdict.text = "no source gave its symbols";
        verdict.advice = "add the place that has them to the path, or run 'symd add FILE'; "
                         "--refresh asks again where an answer is remembered";
    }
    return verdict;
}

struct measuring {
    struct cache *cache;
    struct cache_usage usage;
};

// A daemon that has only just started does not know the size yet.
static void measure_cache(void *state)
{
    struct measuring *measuring = state;
    measuring->usage = cache_usage(measuring->cache);
    if (measuring->usage.has_size)
        return;
    SCOPED(survey_deinit) struct survey survey;
    survey_take(measuring->cache, &survey);
    measuring->usage.size = survey.size;
}

static void examine(struct session *session, const struct inquiry_desk *desk,
                    const struct wire_request *request)
{
    struct wire_checkup *checkup = session->checkup;
    int64_t start = monotonic_now();
    struct deadline deadline = {start + request->wait_ms * MILLISECOND};
    if (session->module) {
        checkup->module =
            arena_printf(session->arena, "%s/%s", session->key.name, session->key.id.text);
        checkup->cached = check_cache(session);
    }
    struct measuring measuring = {.cache = resolver_tools(session->resolver)->cache};
    struct errand *errand = errand_start(measure_cache, &measuring, sizeof(measuring));
    AUTO_FREE struct examination *examinations =
        NEW_ARRAY(struct examination, checkup->source_count);
    for (size_t i = 0; i < checkup->source_count; i++)
        examinations[i] = begin_examination(session, i);
    inquiry_wait(desk, request, session->tickets.items, session->tickets.count);
    session->waited = monotonic_now() - start;
    for (size_t i = 0; i < checkup->source_count; i++)
        finish_examination(session, i, &examinations[i], deadline);
    resolver_release(session->resolver, session->tickets.items, session->tickets.count);
    VECTOR_FREE(&session->tickets);
    if (errand_finish(errand, deadline, &measuring)) {
        checkup->cache_size = measuring.usage.size;
        checkup->cache_limit = measuring.usage.limit;
    }
    if (session->module)
        checkup->verdict = sum_up(checkup);
}

static bool read_key(const struct wire_module *module, struct module_key *key)
{
    if (*module->debug_id)
        return module_key_set_name(key, module->debug_file) &&
               debug_id_parse(bytes_of(module->debug_id), &key->id);
    return module_key_set_name(key, module->code_file) &&
           code_id_parse(bytes_of(module->code_id), &key->id);
}

enum status checkup_run(const struct inquiry_desk *desk, const struct wire_request *request,
                        struct arena *arena, struct error *err, struct wire_checkup *checkup)
{
    struct session session = {
        .resolver = desk->resolver,
        .terms = {.asker = request->asker,
                  .offline = request->offline,
                  .refresh = request->refresh},
        .module = request->module_count > 0 ? request->modules : NULL,
        .arena = arena,
        .checkup = checkup,
    };
    const struct wire_module probe = {.debug_file = PROBE_NAME, .debug_id = PROBE_PDB_ID};
    if (request->module_count > 1 || !read_key(session.module ?: &probe, &session.key))
        return FAIL(err, STATUS_MALFORMED, "a checkup takes at most one module, by name and id");
    TRY(inquiry_choose_sources(desk, request, err, &session.terms.sources));
    checkup_describe(session.terms.sources, &request->environment, arena, checkup);
    examine(&session, desk, request);
    sources_release(&session.terms.sources);
    if (resolver_is_stopped(desk->resolver))
        return FAIL(err, STATUS_TIMED_OUT, "the daemon was stopped during the checkup");
    return STATUS_OK;
}
