// How files and indexes get into the cache, and why neither ever gets poorer.
#include "base/memory.h"
#include "cache/cache.h"
#include "cache/entry.h"
#include "cache/keeper.h"
#include "cache/lock.h"

#include <stdio.h>
#include <unistd.h>

/** An entry, as it is while we hold the lock. */
struct change {
    struct cache *cache;
    const struct module_key *module;
    struct entry entry;
    int lock;
    struct cached_index *index;
    struct kept_file kept;
};

static enum symbol_quality quality_of(const struct cached_index *index)
{
    return index_quality(cached_index_reader(index));
}

static enum status change_begin(struct cache *cache, const struct module_key *module,
                                struct error *err, struct change *change)
{
    *change = (struct change){cache, module, entry_of(cache->root, module), .lock = -1};
    // Checking an index's seal takes a while, so that is done before the lock is taken.
    change->index = indexes_get(cache->indexes, change->entry.index);
    cached_index_release(&change->index);
    TRY(lock_take(cache->root, deadline_in(LOCK_TIME), err, &change->lock));
    change->index = indexes_get(cache->indexes, change->entry.index);
    // An index is never poorer than the file. Without one, the file may be of the best.
    change->kept =
        entry_read(&change->entry, change->index ? quality_of(change->index) : QUALITY_LINES);
    return STATUS_OK;
}

static void change_end(struct change *change)
{
    lock_release(&change->lock);
    cached_index_release(&change->index);
    entry_deinit(&change->entry);
}

static uint64_t size_of(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 ? (uint64_t)facts.st_size : 0;
}

// A NULL origin leaves it as it was.
static void record(const struct change *change, const char *origin)
{
    struct catalogue *catalogue = change->cache->catalogue;
    struct cache_name name = cache_name_of(change->module);
    struct catalogue_entry entry;
    uint64_t old_size = catalogue_get_entry(catalogue, name.text, &entry) ? entry.size : 0;
    if (origin || !*entry.origin)
        snprintf(entry.origin, sizeof(entry.origin), "%s", origin ?: change->kept.origin);
    if (origin || !*entry.name)
        snprintf(entry.name, sizeof(entry.name), "%s", change->module->name);
    entry.size = size_of(change->entry.file) + size_of(change->entry.index);
    entry.quality = change->index ? quality_of(change->index) : change->kept.quality;
    entry.hold = entry_hold(&change->entry);
    catalogue_note_use(catalogue, name.text);
    catalogue_put_entry(catalogue, name.text, &entry);
    keeper_note_growth(change->cache->keeper, entry.size - MIN(entry.size, old_size));
}

static void note_file(struct change *change, enum symbol_quality quality, bool is_measured,
                      const char *origin)
{
    struct kept_file kept = {.exists = true, .quality = quality, .is_measured = is_measured};
    snprintf(kept.origin, sizeof(kept.origin), "%s", origin ?: change->kept.origin);
    snprintf(kept.name, sizeof(kept.name), "%s", change->module->name);
    change->kept = kept;
    entry_write_note(&change->entry, change->cache->scratch, &kept);
}

static enum status replace_file(struct change *change, struct tempfile *file, struct error *err)
{
    // What was promised to survive a power cut gives way only to what will too.
    if (entry_hold(&change->entry) != HOLD_NONE && fsync(file->fd) != 0)
        return FAIL(err, STATUS_SYSTEM, "cannot write %s to disk: %m", change->entry.file);
    return tempfile_publish(file, change->entry.file, err);
}

static bool wants_file(const struct change *change, const struct cache_offer *offer,
                       enum symbol_quality quality)
{
    const struct kept_file *kept = &change->kept;
    if (!kept->exists)
        return offer->hold != HOLD_NONE || !change->index || quality >= quality_of(change->index);
    if (quality != kept->quality)
        return quality > kept->quality;
    // Of two that rank alike, the smaller may have been stripped of something.
    bool is_as_big = size_of(offer->file->path) >= kept->size;
    return kept->is_unreadable || kept->was_cut ||
           (is_as_big && (!kept->is_measured || offer->hold == HOLD_ADDED));
}

static enum status take_file(struct change *change, const struct cache_offer *offer,
                             enum symbol_quality quality, struct error *err)
{
    // The old index goes first, so that a kill cannot leave it to hide the better file.
    if (change->index && quality_of(change->index) <= quality) {
        unlink(change->entry.index);
        cached_index_release(&change->index);
    }
    TRY(replace_file(change, offer->file, err));
    note_file(change, quality, true, offer->origin);
    return STATUS_OK;
}

static bool wants_index(const struct change *change, enum symbol_quality quality)
{
    const struct kept_file *kept = &change->kept;
    return (!change->index || quality > quality_of(change->index)) &&
           (!kept->exists || kept->is_unreadable || quality >= kept->quality);
}

static enum status take_offer(struct change *change, const struct cache_offer *offer,
                              struct cached_index *fresh, struct error *err)
{
    // Under the key of its symbol file, an image ranks below that file and leaves no index.
    bool is_stand_in = offer->module->id.kind != DEBUG_ID_IMAGE &&
                       *index_symbol_file(cached_index_reader(fresh)) != '\0';
    enum symbol_quality quality = is_stand_in ? QUALITY_NONE : quality_of(fresh);
    const struct kept_file *kept = &change->kept;
    enum cache_effect effect =
        kept->exists && kept->quality > quality ? CACHE_HAS_BETTER : CACHE_HAS_ALREADY;
    if (offer->hold != HOLD_NONE && (offer->file || kept->exists))
        TRY(entry_set_hold(&change->entry, offer->hold, err));
    bool takes_file = offer->file && wants_file(change, offer, quality);
    if (takes_file) {
        effect = !kept->exists ? CACHE_TOOK : quality > kept->quality ? CACHE_REPLACED : effect;
        TRY(take_file(change, offer, quality, err));
    } else if (!offer->origin && kept->exists && !kept->is_measured) {
        note_file(change, quality, true, NULL);
    }
    bool takes_index = !is_stand_in && wants_index(change, quality);
    if (takes_index) {
        TRY(indexes_publish(change->cache->indexes, fresh, offer->index, change->entry.index, err));
        cached_index_release(&change->index);
        change->index = cached_index_retain(fresh);
    }
    record(change, takes_index || takes_file ? offer->origin : NULL);
    if (offer->effect)
        *offer->effect = effect;
    return STATUS_OK;
}

enum status cache_accept(struct cache *cache, const struct cache_offer *offer, struct error *err,
                         struct cached_index **index)
{
    SCOPED(entry_deinit) struct entry entry = entry_of(cache->root, offer->module);
    SCOPED(cached_index_release) struct cached_index *fresh = NULL;
    TRY(indexes_seal(offer->index, entry.index, err, &fresh));
    bool is_held = offer->hold != HOLD_NONE;
    if (offer->file && (is_held || entry_hold(&entry) != HOLD_NONE) && fsync(offer->file->fd) != 0)
        return FAIL(err, STATUS_SYSTEM, "cannot write %s to disk: %m", entry.file);

    SCOPED(change_end) struct change change;
    enum status status = change_begin(cache, offer->module, err, &change);
    if (status == STATUS_OK)
        status = take_offer(&change, offer, fresh, err);
    lock_release(&change.lock);
    // An index that cannot be stored still answers those who are waiting for it.
    if (is_held)
        TRY(status ?: entry_sync(&entry, err));
    bool has_better = change.index && quality_of(change.index) >= quality_of(fresh);
    *index = cached_index_retain(has_better ? change.index : fresh);
    return STATUS_OK;
}

enum status cache_keep_copy(struct cache *cache, const struct module_key *module, const char *file,
                            enum symbol_quality quality, struct error *err)
{
    SCOPED(entry_deinit) struct entry entry = entry_of(cache->root, module);
    SCOPED(cached_index_release) struct cached_index *index = cache_find_index(cache, module);
    struct kept_file kept = entry_read(&entry, index ? QUALITY_NONE : QUALITY_LINES);
    if (strcmp(entry.file, file) == 0 ||
        (kept.exists && !kept.is_unreadable && kept.quality >= quality))
        return STATUS_OK;
    SCOPED(tempfile_discard) struct tempfile copy = TEMPFILE_NONE;
    TRY(tempfile_open(cache->scratch, err, &copy));
    AUTO_CLOSE int source = -1;
    uint64_t size;
    TRY(file_open_regular(file, err, &source, &size));
    TRY(file_copy(source, copy.fd, err));

    SCOPED(change_end) struct change change;
    TRY(change_begin(cache, module, err, &change));
    if (change.kept.exists && change.kept.quality > quality)
        return STATUS_OK;
    TRY(replace_file(&change, &copy, err));
    note_file(&change, quality, false, file);
    record(&change, NULL);
    return STATUS_OK;
}

static enum status set_hold(struct cache *cache, const struct module_key *module,
                            enum cache_hold hold, struct error *err)
{
    SCOPED(change_end) struct change change;
    TRY(change_begin(cache, module, err, &change));
    if (!change.kept.exists && hold != HOLD_NONE)
        return FAIL(err, STATUS_NOT_FOUND, "the cache does not hold its symbol file");
    TRY(entry_set_hold(&change.entry, hold, err));
    record(&change, NULL);
    lock_release(&change.lock);
    return entry_sync(&change.entry, err);
}

enum status cache_pin(struct cache *cache, const struct module_key *module, struct error *err)
{
    return set_hold(cache, module, HOLD_PINNED, err);
}

enum status cache_unpin(struct cache *cache, const struct module_key *module, struct error *err)
{
    return set_hold(cache, module, HOLD_NONE, err);
}

bool cache_reject_file(struct cache *cache, const struct module_key *module,
                       const struct stat *facts)
{
    struct error ignored;
    SCOPED(change_end) struct change change;
    if (change_begin(cache, module, &ignored, &change) != STATUS_OK)
        return false;
    struct stat now;
    if (stat(change.entry.file, &now) != 0)
        return true;
    struct cache_key read = {0}, current = {0};
    cache_key_add_stamp(&read, facts);
    cache_key_add_stamp(&current, &now);
    if (cache_key_compare(&read, &current) != 0)
        return true;
    if (entry_hold(&change.entry) == HOLD_NONE) {
        bool is_gone = entry_remove_file(&change.entry);
        entry_remove_empty_folders(&change.entry);
        return is_gone;
    }
    change.kept.quality = change.kept.was_cut ? QUALITY_NONE : change.kept.quality;
    change.kept.is_measured = false;
    change.kept.is_unreadable = true;
    entry_write_note(&change.entry, cache->scratch, &change.kept);
    return false;
}
