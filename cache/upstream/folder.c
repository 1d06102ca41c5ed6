#include "cache/upstream/folder.h"

#include "base/thread.h"
#include "cache/cache.h"

#include <dirent.h>
#include <errno.h>
#include <strings.h>
#include <sys/queue.h>

#define LISTING_SLOTS 1024

// Time stamps move in ticks, and a change in the tick of a listing would go unseen. File systems
// that keep no fractions of a second have the longest.
#define FINE_TICK (20 * MILLISECOND)
#define COARSE_TICK (2 * SECOND)

typedef VECTOR(const char *) name_list;

// A folder's names, sorted without regard to case, so that a miss costs one stat().
struct listing {
    atomic_uint references;
    struct cache_key key; // Of the folder's path and stamp.
    struct arena arena;
    name_list names;
};

struct look {
    const char *place;
    int64_t patience;
    struct deadline overdue;
    LIST_ENTRY(look) link;
};

struct folders {
    pthread_mutex_t lock;
    pthread_cond_t visit_ended;
    LIST_HEAD(, look) visits;
    struct listing *listings[LISTING_SLOTS];
};

struct folders *folders_create(void)
{
    struct folders *folders = NEW(struct folders);
    pthread_mutex_init(&folders->lock, NULL);
    pthread_cond_init(&folders->visit_ended, NULL);
    return folders;
}

void found_files_clear(found_files *files)
{
    VECTOR_FOR (file, files)
        free(file->path);
    VECTOR_FREE(files);
}

static const struct look *visit_to(struct folders *folders, const char *place)
{
    const struct look *visit = LIST_FIRST(&folders->visits);
    while (visit && strcmp(visit->place, place) != 0)
        visit = LIST_NEXT(visit, link);
    return visit;
}

static enum status begin_visit(struct folders *folders, struct look *visit, struct error *err)
{
    LOCK_SCOPE(&folders->lock);
    for (const struct look *other; (other = visit_to(folders, visit->place));) {
        if (deadline_passed(other->overdue))
            return FAIL(err, STATUS_TIMED_OUT, "its file system does not answer");
        thread_wait(&folders->visit_ended, &folders->lock, other->overdue);
    }
    visit->overdue = deadline_in(visit->patience);
    LIST_INSERT_HEAD(&folders->visits, visit, link);
    return STATUS_OK;
}

static void end_visit(struct folders *folders, struct look *visit)
{
    LOCK_SCOPE(&folders->lock);
    LIST_REMOVE(visit, link);
    pthread_cond_broadcast(&folders->visit_ended);
}

static enum status failure_from_errno(struct error *err)
{
    enum status status = errno == ENOENT || errno == ENOTDIR ? STATUS_NOT_FOUND : STATUS_SYSTEM;
    return FAIL(err, status, "%m");
}

static void listing_release(struct listing **listing)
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

static enum status read_listing(const char *path, struct error *err, struct listing **listing)
{
    DIR *folder = opendir(path);
    if (!folder)
        return failure_from_errno(err);
    struct listing *fresh = NEW(struct listing);
    fresh->references = 1;
    for (struct dirent *entry; (entry = readdir(folder));)
        VECTOR_PUSH(&fresh->names, arena_text(&fresh->arena, bytes_of(entry->d_name)));
    closedir(folder);
    VECTOR_SORT(&fresh->names, compare_names);
    *listing = fresh;
    return STATUS_OK;
}

static bool changed_this_tick(const struct stat *facts)
{
    int64_t age = wall_clock_now() - (facts->st_ctim.tv_sec * SECOND + facts->st_ctim.tv_nsec);
    return llabs(age) < (facts->st_ctim.tv_nsec != 0 ? FINE_TICK : COARSE_TICK);
}

static bool take_listing(struct folders *folders, size_t slot, struct cache_key key,
                         struct listing **listing)
{
    LOCK_SCOPE(&folders->lock);
    if (!folders->listings[slot] || cache_key_compare(&folders->listings[slot]->key, &key) != 0)
        return false;
    *listing = folders->listings[slot];
    (*listing)->references++;
    return true;
}

static enum status list(struct folders *folders, const char *path, struct error *err,
                        struct listing **listing)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return failure_from_errno(err);
    struct cache_key key = {0};
    cache_key_add_text(&key, path);
    size_t slot = key.low % LISTING_SLOTS;
    cache_key_add_stamp(&key, &facts);
    if (take_listing(folders, slot, key, listing))
        return STATUS_OK;

    bool may_keep = !changed_this_tick(&facts);
    TRY(read_listing(path, err, listing));
    if (may_keep) {
        LOCK_SCOPE(&folders->lock);
        (*listing)->key = key;
        (*listing)->references++;
        listing_release(&folders->listings[slot]);
        folders->listings[slot] = *listing;
    }
    return STATUS_OK;
}

static size_t first_not_before(const name_list *names, const char *name)
{
    size_t low = 0, high = names->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcasecmp(names->items[middle], name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static enum status add_file(const char *path, struct error *err, found_files *files)
{
    struct found_file file;
    if (stat(path, &file.facts) != 0)
        return failure_from_errno(err);
    file.path = memory_copy_text(path);
    VECTOR_PUSH(files, file);
    return STATUS_OK;
}

// Follows `parts`, up to a NULL, through every spelling of each.
// NOLINTNEXTLINE(misc-no-recursion): as deep as there are parts.
static enum status descend(struct folders *folders, const char *path, const struct listing *listing,
                           const char *const *parts, struct error *err, found_files *files)
{
    const name_list *names = &listing->names;
    for (size_t at = first_not_before(names, parts[0]);
         at < names->count && strcasecmp(names->items[at], parts[0]) == 0; at++) {
        AUTO_FREE char *child = memory_printf("%s/%s", path, names->items[at]);
        SCOPED(listing_release) struct listing *inner = NULL;
        enum status status =
            parts[1] ? list(folders, child, err, &inner) : add_file(child, err, files);
        if (inner)
            status = descend(folders, child, inner, parts + 1, err, files);
        else if (status == STATUS_OK && S_ISDIR(files->items[files->count - 1].facts.st_mode))
            free(files->items[--files->count].path);
        if (status != STATUS_NOT_FOUND)
            TRY(status);
    }
    return STATUS_OK;
}

static enum status search_layouts(struct folders *folders, const struct source *source,
                                  const struct module_key *module, const char *extension,
                                  struct error *err, found_files *files)
{
    const char *const layouts[][4] = {
        {module->name, module->id.text, module->name},
        {module->name},
        {extension, module->name},
        {"symbols", extension, module->name},
    };
    SCOPED(listing_release) struct listing *listing = NULL;
    TRY(list(folders, source->place, err, &listing));
    // A plain folder may be a store too, whether or not a pingme.txt says so.
    size_t count = source->kind == SOURCE_STORE ? 1 : ARRAY_COUNT(layouts);
    for (size_t i = 0; i < count; i++)
        TRY(descend(folders, source->place, listing, layouts[i], err, files));
    return STATUS_OK;
}

enum status folders_search(struct folders *folders, const struct sources *sources,
                           const struct source *source, const struct module_key *module,
                           const char *extension, struct error *err, found_files *files)
{
    struct look visit = {.place = source->place, .patience = sources->settings.folder_timeout};
    TRY(begin_visit(folders, &visit, err));
    enum status status = search_layouts(folders, source, module, extension, err, files);
    end_visit(folders, &visit);
    return status;
}

enum status folders_find_file(struct folders *folders, const struct sources *sources,
                              const char *path, struct error *err, found_files *files)
{
    struct look visit = {.place = path, .patience = sources->settings.folder_timeout};
    TRY(begin_visit(folders, &visit, err));
    enum status status = add_file(path, err, files);
    end_visit(folders, &visit);
    return status;
}

void folders_fill(struct folders *folders, const struct sources *sources,
                  const struct source *store, const struct module_key *module, const char *file)
{
    (void)folders, (void)sources;
    AUTO_FREE char *path =
        memory_printf("%s/%s/%s/%s", store->place, module->name, module->id.text, module->name);
    struct error ignored;
    if (strcmp(path, file) != 0)
        (void)!cache_copy_file(file, path, &ignored);
}
