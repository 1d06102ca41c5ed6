#include "cache/upkeep.h"

#include "cache/entry.h"
#include "cache/lock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define VERDICT_LIFETIME (30 * 24 * HOUR)
#define FREE_MARGIN (64 * MIB)
#define FREE_MARGIN_SHARE 20 // On a small disk, the margin is this part of it.

void upkeep_empty_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    int fd = dirfd(folder);
    for (struct dirent *entry; fd >= 0 && (entry = readdir(folder));) {
        if (bytes_start_with(bytes_of(entry->d_name), bytes_of(".symd-")) ||
            bytes_start_with(bytes_of(entry->d_name), bytes_of("symd-")))
            unlinkat(fd, entry->d_name, 0);
    }
    closedir(folder);
}

static void remove_if_abandoned(const struct cache *cache, const char *name)
{
    struct error ignored;
    AUTO_FREE char *path = memory_printf("%s/%s", cache->root, name);
    AUTO_UNLOCK int root = -1;
    AUTO_UNLOCK int owner = -1;
    if (lock_take(cache->root, deadline_in(LOCK_TIME), &ignored, &root) != STATUS_OK ||
        lock_take(path, deadline_in(0), &ignored, &owner) != STATUS_OK)
        return;
    lock_release(&root);
    upkeep_empty_folder(path);
    rmdir(path);
}

static void remove_abandoned_scratch(const struct cache *cache)
{
    DIR *root = opendir(cache->root);
    if (!root)
        return;
    for (struct dirent *entry; (entry = readdir(root));) {
        if (entry->d_type != DT_LNK &&
            bytes_start_with(bytes_of(entry->d_name), bytes_of(UPKEEP_SCRATCH_PREFIX)))
            remove_if_abandoned(cache, entry->d_name);
    }
    closedir(root);
}

void upkeep_adopt(struct cache *cache)
{
    AUTO_FREE char *old = memory_printf("%s/catalogue.v1", cache->root);
    AUTO_FREE char *old_lock = memory_printf("%s-lock", old);
    if (unlink(old) != 0)
        return;
    unlink(old_lock);
    SCOPED(survey_deinit) struct survey survey;
    survey_take(cache, &survey);
}

static bool remove_module(struct cache *cache, const struct survey_item *item, bool even_if_held,
                          bool keeps_index)
{
    struct error ignored;
    SCOPED(entry_deinit) struct entry entry = entry_of(cache->root, &item->module);
    // Freeing a big file's blocks is slow. While it is open, that waits until the lock is released.
    AUTO_CLOSE __attribute__((unused)) int file = open(entry.file, O_PATH | O_CLOEXEC);
    AUTO_UNLOCK int lock = -1;
    if (lock_take(cache->root, deadline_in(LOCK_TIME), &ignored, &lock) != STATUS_OK)
        return false;
    bool has_file = access(entry.file, F_OK) == 0;
    if (has_file && (!item->has_file || (!even_if_held && entry_hold(&entry) != HOLD_NONE)))
        return false;
    // The file goes first: a kill must not leave one that is poorer than its index was.
    if (!entry_remove_file(&entry) || (!keeps_index && unlink(entry.index) != 0 && errno != ENOENT))
        return false;
    entry_remove_empty_folders(&entry);
    if (!keeps_index)
        catalogue_erase_entry(cache->catalogue, item->name);
    return true;
}

bool upkeep_remove(struct cache *cache, const struct survey_item *item, bool even_if_held)
{
    if (item->kind == ITEM_MODULE)
        return remove_module(cache, item, even_if_held, false);
    AUTO_FREE char *path = survey_index_path(cache, item);
    return unlink(path) == 0;
}

uint64_t upkeep_shortage(const struct cache *cache, uint64_t room)
{
    struct statvfs disk;
    if (statvfs(cache->root, &disk) != 0)
        return 0;
    uint64_t available = disk.f_bavail * disk.f_frsize;
    uint64_t wanted = room + MIN(FREE_MARGIN, disk.f_blocks * disk.f_frsize / FREE_MARGIN_SHARE);
    return wanted - MIN(wanted, available);
}

struct sweep {
    struct cache *cache;
    const struct upkeep_goal *goal;
    int64_t now;
    struct upkeep_result result;
};

static bool may_go(struct sweep *sweep, const struct survey_item *item)
{
    if (item->facts.hold != HOLD_NONE && item->has_file)
        return false;
    // A time far in the future must not protect it for good.
    bool is_in_use = llabs(sweep->now - item->last_use) < sweep->goal->grace;
    sweep->result.is_unfinished |= is_in_use;
    return !is_in_use;
}

static void evict(struct sweep *sweep, struct survey_item *item, bool keeps_index)
{
    if (!may_go(sweep, item) || !(keeps_index ? remove_module(sweep->cache, item, false, true)
                                              : upkeep_remove(sweep->cache, item, false)))
        return;
    uint64_t size = keeps_index ? item->file_size : item->facts.size;
    item->facts.size -= size;
    sweep->result.size -= size;
    sweep->result.removed_size += size;
    sweep->result.removed_count += size > 0 && item->facts.size == 0;
}

static int compare_worth(const void *left, const void *right)
{
    const struct survey_item *first = left, *second = right;
    return COMPARE(first->kind != ITEM_STALE, second->kind != ITEM_STALE)
               ?: COMPARE(first->last_use, second->last_use);
}

// What could not stay anyway goes first, so that it does not push out everything else.
static void evict_misfits(struct sweep *sweep, struct survey *survey, uint64_t budget)
{
    VECTOR_FOR (item, &survey->items) {
        bool is_leftover =
            item->kind == ITEM_STALE ? sweep->goal->drops_stale : item->facts.size == 0;
        if (is_leftover || item->facts.size > budget)
            evict(sweep, item, !is_leftover && item->has_index && item->index_size <= budget);
    }
}

struct upkeep_result upkeep_sweep(struct cache *cache, const struct upkeep_goal *goal)
{
    remove_abandoned_scratch(cache);
    SCOPED(survey_deinit) struct survey survey;
    survey_take(cache, &survey);
    VECTOR_SORT(&survey.items, compare_worth);
    struct sweep sweep = {
        cache, goal, wall_clock_now(), {.size = survey.size, .held_size = survey.held_size}};
    uint64_t limit = MAX(goal->limit, survey.held_size + goal->reserve);
    uint64_t budget = limit - survey.held_size;
    evict_misfits(&sweep, &survey, budget);
    indexes_close_removed(cache->indexes);

    uint64_t size = sweep.result.size;
    uint64_t excess = size > limit ? size - limit + MIN(goal->slack, budget / 2) : 0;
    // The room is a generous guess. If not even half of it can be had, evicting is no use.
    bool can_fit = upkeep_shortage(cache, goal->room / 2) <= size - survey.held_size;
    uint64_t shortage = upkeep_shortage(cache, can_fit ? goal->room : 0);
    excess = MAX(excess, shortage);
    bool awaits_misfit = sweep.result.is_unfinished;
    VECTOR_FOR (item, &survey.items) {
        if (awaits_misfit && item->facts.hold == HOLD_NONE && item->facts.size > budget)
            excess -= MIN(excess, item->facts.size);
    }
    VECTOR_FOR (item, &survey.items) {
        if (size - sweep.result.size < excess && item->facts.size > 0)
            evict(&sweep, item, false);
    }
    indexes_close_removed(cache->indexes);
    catalogue_prune(cache->catalogue, sweep.now - VERDICT_LIFETIME);
    return sweep.result;
}
