#include "cache/upstream/fetch.h"

#include "cache/upstream/retry.h"

struct fetch {
    struct download *download;
    struct server *server;
    struct retry_terms terms;
    bool has_two_tiers, has_asked_all;
    struct spellings spellings;
    struct retry asks[LAYOUT_COUNT];
    struct retry marker; // For TIER_MARKER, which one fetch asks for on behalf of all.
    char *pointed_path;
};

static void ask_up_to(struct fetch *fetch, enum layout last)
{
    for (size_t i = 0; i <= last; i++) {
        if (fetch->spellings.paths[i] && fetch->asks[i].state == RETRY_UNASKED)
            retry_begin(&fetch->asks[i], fetch->spellings.paths[i]);
    }
}

static void drop_asks_from(struct fetch *fetch, size_t first)
{
    for (size_t i = first; i < LAYOUT_COUNT; i++)
        retry_reset(&fetch->asks[i]);
}

static void begin_first_round(struct fetch *fetch)
{
    const struct download *download = fetch->download;
    drop_asks_from(fetch, 0);
    spellings_deinit(&fetch->spellings);
    fetch->has_two_tiers = fetch->server->has_two_tiers;
    fetch->has_asked_all = false;
    fetch->spellings = spellings_of(download->module, download->source->kind, fetch->has_two_tiers);
    ask_up_to(fetch, download->is_probe ? LAYOUT_PLAIN
                                        : fetch->server->last_layout[download->module->id.kind]);
}

struct fetch *fetch_create(struct download *download, struct server *server, CURLM *multi)
{
    struct fetch *fetch = NEW(struct fetch);
    fetch->download = download;
    fetch->server = server;
    fetch->terms = (struct retry_terms){.health = &server->health,
                                        .module = download->module,
                                        .is_probe = download->is_probe,
                                        .started_at = monotonic_now()};
    struct transfer transfer = {.sources = download->sources,
                                .source = download->source,
                                .multi = multi,
                                .is_private =
                                    sources_keep_private(download->sources, download->module->name),
                                .body = BODY_NONE};
    fetch->marker.transfer = transfer;
    for (size_t i = 0; i < LAYOUT_COUNT; i++) {
        transfer.scratch = i == LAYOUT_POINTER ? NULL : download->scratch;
        fetch->asks[i].transfer = transfer;
    }
    begin_first_round(fetch);
    return fetch;
}

static bool is_busy(const struct retry *ask)
{
    return ask->state == RETRY_RESTING || ask->state == RETRY_RUNNING;
}

void fetch_destroy(struct fetch *fetch)
{
    if (is_busy(&fetch->marker))
        fetch->server->is_asked_for_tiers = false;
    retry_reset(&fetch->marker);
    drop_asks_from(fetch, 0);
    spellings_deinit(&fetch->spellings);
    free(fetch->pointed_path);
    free(fetch);
}

bool fetch_is_resting(const struct fetch *fetch)
{
    for (size_t i = 0; i < LAYOUT_COUNT; i++) {
        if (fetch->asks[i].state == RETRY_RUNNING)
            return false;
    }
    return fetch->marker.state != RETRY_RUNNING;
}

// Buckets and gateways refuse odd names in these ways. So for any name but the plain one, they
// only say that it is not there.
static bool is_absent(const struct transfer *transfer)
{
    long code = transfer->code;
    return code == 400 || (code >= 403 && code <= 406) || code == 410 || code == 414;
}

static void read_pointer(struct fetch *fetch, struct transfer *pointer)
{
    if (pointer->status != SYMBOLS_FOUND)
        return;
    free(fetch->pointed_path);
    fetch->pointed_path = NULL;
    enum status status =
        sources_read_pointer(fetch->download->sources, buffer_bytes(&pointer->body.start),
                             &pointer->reason, &fetch->pointed_path);
    if (status == STATUS_NOT_FOUND)
        pointer->status = SYMBOLS_NOT_FOUND;
    else if (status != STATUS_OK)
        pointer->status = status == STATUS_MALFORMED ? SYMBOLS_MALFORMED : SYMBOLS_DENIED;
}

static void step_asks(struct fetch *fetch)
{
    for (size_t i = 0; i < LAYOUT_COUNT; i++) {
        struct retry *ask = &fetch->asks[i];
        if (!is_busy(ask))
            continue;
        retry_step(ask, &fetch->terms);
        if (i == LAYOUT_POINTER && ask->state == RETRY_DONE)
            read_pointer(fetch, &ask->transfer);
        // A server that ignores letter case would otherwise send the file twice.
        if (i != LAYOUT_POINTER && ask->transfer.is_delivering) {
            drop_asks_from(fetch, i + 1);
            fetch->has_asked_all = false;
        }
    }
}

static void step_marker(struct fetch *fetch)
{
    struct transfer *transfer = &fetch->marker.transfer;
    const struct source_settings *settings = &fetch->download->sources->settings;
    if (!is_busy(&fetch->marker))
        return;
    retry_step(&fetch->marker, &fetch->terms);
    if (fetch->marker.state != RETRY_DONE)
        return;
    struct server *server = fetch->server;
    server->is_asked_for_tiers = false;
    bool exists = transfer->status == SYMBOLS_FOUND || transfer->status == SYMBOLS_OVER_LIMIT;
    if (exists || is_absent(transfer)) {
        server->has_two_tiers = exists;
        server->tiers_known = deadline_in(settings->miss_expiry);
        retry_reset(&fetch->marker);
    } else if (!health_is_set_aside(&server->health)) {
        error_prefix(&transfer->reason, TIER_MARKER);
        server->tiers_fault.until = deadline_in(settings->transfer.set_aside_time);
        server->tiers_fault.status = transfer->status;
        server->tiers_fault.reason = transfer->reason;
    }
}

static bool needs_tiers(const struct fetch *fetch)
{
    return spellings_have_tiers(fetch->download->module, fetch->download->source->kind);
}

// What held when the fetch began holds to its end, so that it cannot ask for ever.
static bool knows_tiers(const struct fetch *fetch)
{
    return !needs_tiers(fetch) || fetch->server->tiers_known.at > fetch->terms.started_at;
}

static void ask_for_tiers(struct fetch *fetch)
{
    struct server *server = fetch->server;
    if (!deadline_passed(server->tiers_fault.until)) {
        fetch->marker.state = RETRY_DONE;
        fetch->marker.transfer.status = server->tiers_fault.status;
        fetch->marker.transfer.reason = server->tiers_fault.reason;
        return;
    }
    server->is_asked_for_tiers = true;
    retry_begin(&fetch->marker, TIER_MARKER);
    step_marker(fetch);
}

static void begin_second_round(struct fetch *fetch)
{
    fetch->has_asked_all = true;
    ask_up_to(fetch, LAYOUT_COUNT - 1);
    if (!knows_tiers(fetch) && !fetch->server->is_asked_for_tiers &&
        fetch->marker.state == RETRY_UNASKED)
        ask_for_tiers(fetch);
}

static void show_progress(const struct fetch *fetch)
{
    struct download *download = fetch->download;
    const struct retry *plain = &fetch->asks[LAYOUT_PLAIN];
    const struct body *body = &plain->transfer.body;
    if (download->latency == 0)
        download->latency = plain->transfer.latency;
    for (size_t i = 0; i < LAYOUT_COUNT && body->size == 0; i++)
        body = &fetch->asks[i].transfer.body;
    download->received = body->size;
    download->expected = MAX(body->expected, body->size);
    download->phase = fetch_is_resting(fetch) ? DOWNLOAD_RESTING
                      : body->size > 0        ? DOWNLOAD_RECEIVING
                                              : DOWNLOAD_ASKING;
}

static void take_file(struct fetch *fetch, enum layout layout)
{
    struct download *download = fetch->download;
    struct body *body = &fetch->asks[layout].transfer.body;
    download->status = SYMBOLS_FOUND;
    if (!download->is_probe)
        fetch->server->last_layout[download->module->id.kind] = layout;
    if (layout == LAYOUT_POINTER) {
        download->pointed_path = memory_copy_text(fetch->pointed_path);
        return;
    }
    // Thousands of files may wait for a worker, and need no descriptor meanwhile.
    file_close(&body->file.fd);
    download->file = body->file;
    download->size = body->size;
    body->file = TEMPFILE_NONE;
}

// The transfer that best says why there is no file. It is a miss only if all of them are.
static const struct transfer *excuse(const struct fetch *fetch)
{
    const struct transfer *best = &fetch->asks[LAYOUT_PLAIN].transfer;
    for (size_t i = 1; i < LAYOUT_COUNT && best->status == SYMBOLS_NOT_FOUND; i++) {
        if (fetch->asks[i].state == RETRY_DONE && !is_absent(&fetch->asks[i].transfer))
            best = &fetch->asks[i].transfer;
    }
    bool lacks_marker = fetch->marker.state == RETRY_DONE;
    return best->status == SYMBOLS_NOT_FOUND && lacks_marker ? &fetch->marker.transfer : best;
}

// Returns whether the fetch has gone on to another round, or has to wait for one.
static bool look_further(struct fetch *fetch)
{
    const struct server *server = fetch->server;
    // A bucket that may not be listed answers 403 for what it does not have.
    long code = fetch->asks[LAYOUT_PLAIN].transfer.code;
    if (fetch->download->is_probe || (code != 404 && code != 403))
        return false;
    if (needs_tiers(fetch) && fetch->has_two_tiers != server->has_two_tiers) {
        begin_first_round(fetch);
    } else if (!fetch->has_asked_all) {
        begin_second_round(fetch);
    } else if (knows_tiers(fetch) || fetch->marker.state == RETRY_DONE) {
        return false;
    } else if (!server->is_asked_for_tiers) {
        ask_for_tiers(fetch);
    }
    return true;
}

static bool fail(struct fetch *fetch, const struct transfer *cause)
{
    fetch->download->status = cause->status;
    fetch->download->reason = cause->reason;
    return true;
}

bool fetch_step(struct fetch *fetch)
{
    const struct transfer *fault = NULL;
    step_marker(fetch);
    step_asks(fetch);
    show_progress(fetch);
    for (size_t i = 0; i < LAYOUT_COUNT; i++) {
        const struct retry *ask = &fetch->asks[i];
        if (is_busy(ask))
            return false;
        if (ask->state == RETRY_UNASKED)
            continue;
        if (ask->transfer.status == SYMBOLS_FOUND) {
            // A poorer file would stay in the cache long after the fault has passed.
            if (fault && i >= LAYOUT_BREAKPAD)
                return fail(fetch, fault);
            take_file(fetch, i);
            return true;
        }
        if (!fault && ask->transfer.status == SYMBOLS_UNREACHABLE && !is_absent(&ask->transfer))
            fault = &ask->transfer;
    }
    if (!look_further(fetch))
        return fail(fetch, excuse(fetch));
    step_asks(fetch);
    return false;
}
