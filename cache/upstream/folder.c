#include "cache/upstream/folder.h"

#include "base/deadline.h"
#include "base/file.h"
#include "cache/upstream/store.h"

#include <dirent.h>
#include <errno.h>
#include <libgen.h>

#define POINTER_SIZE_LIMIT (8 * KIB)
#define RECENT_TIME SECOND

struct folders {
    struct listings *listings;
    struct lanes *looks, *fills; // Apart, so that a long copy holds up no look.
};

struct task;
typedef enum status task_work(struct task *task);

// It may outlive the call that made it, so it has copies of all that it needs.
struct task {
    struct trip trip;
    task_work *work;
    struct listings *listings;
    struct arena arena;
    const char *path;
    size_t root_length; // If not 0, what follows it in `path` may be in any letter case.
    struct module_key module;
    const char *extension, *original;
    const struct rule *rules;

    enum status status;
    struct error err;
    found_files files;
    struct buffer pointer;
    bool has_pointer;
};

struct folders *folders_create(void)
{
    struct folders *folders = NEW(struct folders);
    *folders = (struct folders){listings_create(), lanes_create(), lanes_create()};
    return folders;
}

static void run_task(struct trip *trip)
{
    struct task *task = CONTAINER_OF(trip, struct task, trip);
    if (task->root_length > 0) {
        AUTO_FREE char *path =
            listings_respell(task->listings, trip, task->path, task->root_length);
        task->path = arena_text(&task->arena, bytes_of(path));
    }
    task->status = task->work(task);
}

static void task_destroy(struct task **task)
{
    if (!*task)
        return;
    arena_deinit(&(*task)->arena);
    found_files_clear(&(*task)->files);
    buffer_deinit(&(*task)->pointer);
    free(*task);
}

static void destroy_trip(struct trip *trip)
{
    task_destroy(&(struct task *){CONTAINER_OF(trip, struct task, trip)});
}

static struct task *task_create(struct folders *folders, task_work *work, const char *path)
{
    struct task *task = NEW(struct task);
    task->trip = (struct trip){.run = run_task, .destroy = destroy_trip};
    task->work = work;
    task->listings = folders->listings;
    task->path = arena_text(&task->arena, bytes_of(path));
    return task;
}

// All that lies under one mount or root stalls together, so it shares a lane. `*task` is NULL
// afterwards if it had to be left behind.
static enum status perform(struct lanes *lanes, const struct sources *sources, const char *folder,
                           struct task **task, struct error *err, found_files *files)
{
    size_t root_length = rules_root_length(sources->settings.rules, folder);
    AUTO_FREE char *lane = memory_copy_text(folder);
    if (root_length > 1)
        lane[root_length] = '\0';
    enum status status =
        lanes_run(lanes, lane, sources->settings.folder_timeout, &(*task)->trip, err);
    if (status != STATUS_OK) {
        *task = NULL;
        return status;
    }
    VECTOR_FOR (file, &(*task)->files)
        VECTOR_PUSH(files, *file);
    (*task)->files.count = 0;
    *err = (*task)->err;
    return (*task)->status;
}

static struct store_visit visit_of(struct task *task)
{
    return (struct store_visit){task->listings, &task->trip, task->path, &task->module};
}

static enum status search(struct task *task)
{
    AUTO_FREE char *pointer = NULL;
    const struct store_visit visit = visit_of(task);
    TRY(store_search(&visit, task->extension, &task->err, &task->files, &pointer));
    task->has_pointer = pointer != NULL;
    return pointer ? file_read_text(pointer, POINTER_SIZE_LIMIT, &task->err, &task->pointer)
                   : STATUS_OK;
}

// Most modules are in no folder. A listing that was checked since the request came in can say so
// for all of them, which spares each a trip.
static bool is_known_miss(struct folders *folders, const struct sources *sources,
                          const struct source *source, const struct module_key *module,
                          const char *extension)
{
    int64_t recently = monotonic_now() - RECENT_TIME;
    SCOPED(listing_release)
    struct listing *top =
        listings_get_recent(folders->listings, source->place, MAX(sources->created_at, recently));
    return top && store_rules_out(top, module, source->kind == SOURCE_FOLDER ? extension : NULL);
}

enum status folders_search(struct folders *folders, const struct sources *sources,
                           const struct source *source, const struct module_key *module,
                           const char *extension, struct error *err, found_files *files)
{
    if (is_known_miss(folders, sources, source, module, extension))
        return STATUS_OK;
    SCOPED(task_destroy) struct task *task = task_create(folders, search, source->place);
    task->root_length = source->root_length;
    task->module = *module;
    if (source->kind == SOURCE_FOLDER)
        task->extension = arena_text(&task->arena, bytes_of(extension));
    TRY(perform(folders->looks, sources, source->place, &task, err, files));
    if (!task->has_pointer)
        return STATUS_OK;
    AUTO_FREE char *path = NULL;
    enum status status = sources_read_pointer(sources, buffer_bytes(&task->pointer), err, &path);
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND ? STATUS_OK : status; // A message is a plain miss.
    return folders_find_pointed(folders, sources, path, err, files);
}

static enum status check_listable(struct task *task)
{
    DIR *folder = opendir(task->path);
    if (!folder) {
        enum status status = errno == ENOENT || errno == ENOTDIR ? STATUS_NOT_FOUND : STATUS_SYSTEM;
        return FAIL(&task->err, status, "%m");
    }
    closedir(folder);
    return STATUS_OK;
}

enum status folders_locate(struct folders *folders, const struct sources *sources,
                           const struct source *source, struct error *err, char **path)
{
    SCOPED(task_destroy) struct task *task = task_create(folders, check_listable, source->place);
    task->root_length = source->root_length;
    found_files none = {0};
    enum status status = perform(folders->looks, sources, source->place, &task, err, &none);
    found_files_clear(&none);
    *path = memory_copy_text(task ? task->path : source->place);
    return status;
}

static enum status find_file(struct task *task)
{
    return found_files_add(&task->files, task->path, &task->err);
}

enum status folders_find_file(struct folders *folders, const struct sources *sources,
                              const char *path, struct error *err, found_files *files)
{
    SCOPED(task_destroy) struct task *task = task_create(folders, find_file, path);
    AUTO_FREE char *copy = memory_copy_text(path);
    return perform(folders->looks, sources, dirname(copy), &task, err, files);
}

static enum status find_pointed(struct task *task)
{
    AUTO_FREE char *root = memory_printf("%.*s", (int)task->root_length, task->path);
    AUTO_FREE char *real_root = realpath(root, NULL);
    AUTO_FREE char *real = real_root ? realpath(task->path, NULL) : NULL;
    if (!real)
        return FAIL(&task->err, STATUS_SYSTEM, "%m");
    rules_add(&task->rules, &task->arena, RULE_ROOT, "", real_root);
    if (rules_root_length(task->rules, real) == 0)
        return FAIL(&task->err, STATUS_USAGE, "a link there leads outside the configured roots");
    return found_files_add(&task->files, real, &task->err);
}

enum status folders_find_pointed(struct folders *folders, const struct sources *sources,
                                 const char *path, struct error *err, found_files *files)
{
    SCOPED(task_destroy) struct task *task = task_create(folders, find_pointed, path);
    task->rules = rules_copy(sources->settings.rules, &task->arena);
    task->root_length = rules_root_length(task->rules, path);
    AUTO_FREE char *copy = memory_copy_text(path);
    enum status status = perform(folders->looks, sources, dirname(copy), &task, err, files);
    if (status != STATUS_OK)
        error_prefix(err, "its file.ptr leads to %s", path);
    return status;
}

static enum status fill(struct task *task)
{
    const struct store_visit visit = visit_of(task);
    return store_fill(&visit, task->original, &task->err);
}

void folders_fill(struct folders *folders, const struct sources *sources,
                  const struct source *store, const struct module_key *module, const char *file)
{
    SCOPED(task_destroy) struct task *task = task_create(folders, fill, store->place);
    task->root_length = store->root_length;
    task->module = *module;
    task->original = arena_text(&task->arena, bytes_of(file));
    perform(folders->fills, sources, store->place, &task, &(struct error){""}, &(found_files){0});
}
