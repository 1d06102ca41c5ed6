#include "symd/reading.h"

enum symbol_status reading_status_of_look(enum status status)
{
    return status == STATUS_NOT_FOUND   ? SYMBOLS_NOT_FOUND
           : status == STATUS_USAGE     ? SYMBOLS_DENIED
           : status == STATUS_MALFORMED ? SYMBOLS_MALFORMED
                                        : SYMBOLS_UNREACHABLE;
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
static bool needs_copy(struct cache *cache, const struct reading *reading,
                       enum symbol_quality quality)
{
    bool has_file = candidate_kept_size(cache, reading->module) > 0;
    if (!reading->is_pointed && (reading->kind != CANDIDATE_FOUND || !has_file))
        return false;
    SCOPED(cached_index_release)
    struct cached_index *known = cache_find_index(cache, reading->module);
    return !has_file || (known && index_quality(cached_index_reader(known)) < quality);
}

static enum status publish(struct cache *cache, const struct reading *reading,
                           struct tempfile *index, struct finding *finding)
{
    struct error *err = &finding->reason;
    bool is_only_an_image;
    TRY(inspect(index->fd, finding, &is_only_an_image));
    if (is_only_an_image && reading->module->id.kind == DEBUG_ID_ELF && reading->pins &&
        reading->kind == CANDIDATE_SERVED)
        TRY(cache_keep_copy(cache, reading->module, reading->file.path, QUALITY_NONE, err));
    // Under the key of its symbol file, an image would hide that file for good.
    if (reading->kind == CANDIDATE_NAMED ||
        (reading->module->id.kind != DEBUG_ID_IMAGE && is_only_an_image))
        return cache_accept_private(cache, reading->key, index, err, &finding->index);

    bool copies = needs_copy(cache, reading, finding->quality);
    struct cache_offer offer = {
        .module = reading->module, .index = index, .file = reading->download};
    if (reading->kind != CANDIDATE_KEPT)
        offer.origin = reading->source ? reading->source->shown : reading->file.path;
    if (reading->download) {
        // It was closed while it waited for a worker, and the cache may have to sync it.
        uint64_t size;
        TRY(file_open_regular(reading->download->path, err, &reading->download->fd, &size));
        offer.hold = reading->pins ? HOLD_PINNED : HOLD_NONE;
    }
    TRY(cache_accept(cache, &offer, err, &finding->index));
    if (copies)
        (void)!cache_keep_copy(cache, reading->module, reading->file.path, finding->quality,
                               &(struct error){""});
    return STATUS_OK;
}

static enum symbol_status read_file(const struct reading_tools *tools,
                                    const struct reading *reading, struct finding *finding)
{
    SCOPED(tempfile_discard) struct tempfile index = TEMPFILE_NONE;
    if (tempfile_open(tools->cache->scratch, &finding->reason, &index) != STATUS_OK)
        return SYMBOLS_UNREACHABLE;
    struct worker_input input = {.path = reading->file.path,
                                 .member = reading->member,
                                 .id = &reading->module->id,
                                 .size = (uint64_t)reading->file.facts.st_size,
                                 .size_limit = reading->sources->settings.transfer.file_size};
    enum symbol_status status = workers_run(tools->workers, &input, index.fd, &finding->reason);
    if (status == SYMBOLS_FOUND)
        return publish(tools->cache, reading, &index, finding) == STATUS_OK ? status
                                                                            : SYMBOLS_UNREACHABLE;
    // That the download has gone from our own folder says nothing about the server.
    if (status == SYMBOLS_NOT_FOUND && reading->kind == CANDIDATE_SERVED)
        return SYMBOLS_UNREACHABLE;
    if (reading->kind == CANDIDATE_KEPT && status != SYMBOLS_OVER_LIMIT &&
        status != SYMBOLS_UNREACHABLE &&
        cache_reject_file(tools->cache, reading->module, &reading->file.facts))
        return SYMBOLS_NOT_FOUND;
    return status;
}

static enum symbol_status read_pointed_file(const struct reading_tools *tools,
                                            struct reading reading, struct finding *finding)
{
    SCOPED(found_files_clear) found_files files = {0};
    enum status status = folders_find_pointed(tools->folders, reading.sources, reading.file.path,
                                              &finding->reason, &files);
    if (status != STATUS_OK)
        return reading_status_of_look(status);
    reading.file = files.items[0];
    return read_file(tools, &reading, finding);
}

void reading_run(const struct reading_tools *tools, const struct reading *reading,
                 struct finding *finding)
{
    finding->status = reading->is_pointed ? read_pointed_file(tools, *reading, finding)
                                          : read_file(tools, reading, finding);
}
