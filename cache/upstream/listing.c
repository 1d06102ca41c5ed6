#include "cache/upstream/listing.h"

#include "base/thread.h"

#include <dirent.h>
#include <errno.h>
#include <strings.h>

#define SLOTS 1024

// Time stamps move in ticks, and a change in the tick of a listing would go unseen. File systems
// that keep no fractions of a second have the longest.
#define FINE_TICK (20 * MILLISECOND)
#define COARSE_TICK (2 * SECOND)

struct listings {
    pthread_mutex_t lock;
    struct listing *slots[SLOTS];
};

struct listings *listings_create(void)
{
    struct listings *listings = NEW(struct listings);
    pthread_mutex_init(&listings->lock, NULL);
    return listings;
}

enum status listing_failure(struct error *err)
{
    return errno == ENOENT || errno == ENOTDIR ? FAIL(err, STATUS_NOT_FOUND, "it does not exist")
                                               : FAIL(err, STATUS_SYSTEM, "%m");
}

void listing_release(struct listing **listing)
{
    if (*listing && --(*listing)->references == 0) {
        arena_deinit(&(*listing)->arena);
        VECTOR_FREE(&(*listing)->names);
        free(*listing);
    }
    *listing = NULL;
}

static int compare_names(const void *left_name, const void *right_name)
{
    const char *left = *(const char *const *)left_name, *right = *(const char *const *)right_name;
    int order = strcasecmp(left, right);
    return order != 0 ? order : strcmp(left, right);
}

static enum status read_listing(struct trip *trip, const char *path, struct error *err,
                                struct listing **listing)
{
    DIR *folder = opendir(path);
    if (!folder)
        return listing_failure(err);
    struct listing *fresh = *listing = NEW(struct listing);
    fresh->references = 1;
    fresh->path = arena_text(&fresh->arena, bytes_of(path));
    for (struct dirent *entry; errno = 0, (entry = readdir(folder));) {
        VECTOR_PUSH(&fresh->names, arena_text(&fresh->arena, bytes_of(entry->d_name)));
        trip_note_progress(trip);
    }
    // Half a listing would be kept, and hide the other half for good.
    enum status status = errno == 0 ? STATUS_OK : listing_failure(err);
    closedir(folder);
    VECTOR_SORT(&fresh->names, compare_names);
    if (status != STATUS_OK)
        listing_release(listing);
    return status;
}

static bool changed_this_tick(const struct stat *facts)
{
    int64_t age = wall_clock_now() - (facts->st_ctim.tv_sec * SECOND + facts->st_ctim.tv_nsec);
    return llabs(age) < (facts->st_ctim.tv_nsec != 0 ? FINE_TICK : COARSE_TICK);
}

static bool take_kept(struct listings *listings, size_t slot, struct cache_key key,
                      struct listing **listing)
{
    LOCK_SCOPE(&listings->lock);
    if (!listings->slots[slot] || cache_key_compare(&listings->slots[slot]->key, &key) != 0)
        return false;
    *listing = listings->slots[slot];
    (*listing)->references++;
    return true;
}

struct listing *listings_get_recent(struct listings *listings, const char *path, int64_t since)
{
    struct cache_key key = {0};
    cache_key_add_text(&key, path);
    LOCK_SCOPE(&listings->lock);
    struct listing *listing = listings->slots[key.low % SLOTS];
    if (!listing || listing->checked_at <= since || strcmp(listing->path, path) != 0)
        return NULL;
    listing->references++;
    return listing;
}

enum status listings_get(struct listings *listings, struct trip *trip, const char *path,
                         struct error *err, struct listing **listing)
{
    int64_t start = monotonic_now();
    struct stat facts;
    if (stat(path, &facts) != 0)
        return listing_failure(err);
    trip_note_progress(trip);
    struct cache_key key = {0};
    cache_key_add_text(&key, path);
    size_t slot = key.low % SLOTS;
    cache_key_add_stamp(&key, &facts);
    if (take_kept(listings, slot, key, listing)) {
        (*listing)->checked_at = start;
        return STATUS_OK;
    }

    bool may_keep = !changed_this_tick(&facts);
    TRY(read_listing(trip, path, err, listing));
    if (may_keep) {
        LOCK_SCOPE(&listings->lock);
        (*listing)->key = key;
        (*listing)->checked_at = start;
        (*listing)->references++;
        listing_release(&listings->slots[slot]);
        listings->slots[slot] = *listing;
    }
    return STATUS_OK;
}

struct name_run listing_find(const struct listing *listing, const char *name)
{
    const char *const *names = listing->names.items;
    size_t low = 0, high = listing->names.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcasecmp(names[middle], name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < listing->names.count && strcasecmp(names[high], name) == 0)
        high++;
    return (struct name_run){low, high};
}

static void respell_part(const struct listing *listing, char *part)
{
    struct name_run found = listing_find(listing, part);
    for (size_t i = found.first; i < found.end; i++) {
        if (strcmp(listing->names.items[i], part) == 0)
            return;
    }
    if (found.first < found.end)
        memcpy(part, listing->names.items[found.first], strlen(part) + 1);
}

char *listings_respell(struct listings *listings, struct trip *trip, const char *path,
                       size_t root_length)
{
    char *spelled = memory_copy_text(path);
    for (char *slash = strchr(spelled + root_length, '/'); slash;) {
        SCOPED(listing_release) struct listing *listing = NULL;
        *slash = '\0';
        enum status status = listings_get(listings, trip, spelled, &(struct error){""}, &listing);
        *slash = '/';
        char *part = slash + 1;
        slash = strchr(part, '/');
        if (slash)
            *slash = '\0';
        if (status == STATUS_OK)
            respell_part(listing, part);
        if (slash)
            *slash = '/';
    }
    return spelled;
}
